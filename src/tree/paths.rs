//! What can be told from a path's spelling alone.

use std::path::{Component, Path, PathBuf};

/// Resolves `.` and `..` without regard to links.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

/// The folder that holds `path`, even if that is `.` or ends in `..`.
pub(crate) fn parent(path: &Path) -> PathBuf {
    match (path.file_name(), path.parent()) {
        (Some(_), Some(parent)) => parent.to_owned(),
        _ => path.join(".."),
    }
}

pub(crate) fn has_manifest_extension(path: &Path) -> bool {
    let extension = path
        .as_os_str()
        .as_encoded_bytes()
        .rsplit(|&b| b == b'.')
        .next()
        .unwrap_or_default();
    [&b"yaml"[..], b"yml", b"json"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// The way from `folder` to `path`, such as `../base/a.yaml`. Both must be absolute.
pub(crate) fn relative(path: &Path, folder: &Path) -> PathBuf {
    let mut way = PathBuf::new();
    for above in folder.ancestors() {
        if let Ok(below) = path.strip_prefix(above) {
            return way.join(below);
        }
        way.push("..");
    }
    path.to_owned()
}
