//! Stops a walk from reading, as they are, files that kustomize would change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::files::{has_manifest_extension, is_manifests_folder, parent};
use super::kustomization::{Included, Kustomization};
use super::{File, Files, Reader};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message, words};
use crate::text::{listed, printable};

/// Checks the files read under `root` against the kustomizations met there.
pub fn check(
    files: &Files,
    reader: &Reader,
    root: &Path,
    nested: &[Kustomization],
    read: &[File],
    diagnostics: &mut Diagnostics,
) -> Result<(), Diagnostic> {
    let included = Included::by(files, nested)?;
    let altered = Included::by(files, nested.iter().filter(|kustomization| kustomization.alters()))?;
    let folders: BTreeSet<&Path> = nested.iter().map(|kustomization| kustomization.folder.as_path()).collect();
    let (mut affected, mut bundles): (Vec<(PathBuf, Location)>, _) = (Vec::new(), BTreeSet::new());
    for file in read {
        let (Some(path), Some(first)) = (&file.path, file.documents.first()) else { continue };
        let canonical = files.canonical(path)?;
        let is_altered = altered.paths.contains_key(&canonical);
        // A file beside a kustomization that does not list it is a patch, or is not deployed.
        let is_left_out = !included.paths.contains_key(&canonical) && folders.contains(parent(&canonical).as_path());
        match file.documents.iter().find(|document| document.drives_install) {
            Some(installer) if is_altered || is_left_out => affected.push((canonical, installer.at.clone())),
            Some(_) if is_manifests_folder(&parent(path)) => _ = bundles.insert(files.location(&parent(&parent(path)))),
            None if is_altered && first.group() == crate::rbac::API_GROUP => diagnostics.push(
                Diagnostic::assumption(
                    Code::Clusters,
                    "RBAC under a nested kustomization is read as written, not as built",
                )
                .at(&first.at)
                .help("name the overlay as PATH to build it"),
            ),
            _ => {}
        }
    }
    let real_root = files.canonical(root)?;
    let is_hidden = |path: &Path| parent(path).iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    for (path, by) in &included.paths {
        let is_unwalked = path.strip_prefix(&real_root).map_or(true, is_hidden) || !has_manifest_extension(path);
        if is_unwalked
            && path.is_file()
            && reader.file(files, path).documents.iter().any(|document| document.drives_install && !document.is_stub)
        {
            affected.push((path.clone(), by.clone()));
        }
    }
    let with_charts = nested
        .iter()
        .filter(|kustomization| kustomization.has_key("helmcharts"))
        .map(|kustomization| &kustomization.at);
    let unread: Vec<&Location> = included.absent.iter().chain(with_charts).collect();
    if !unread.is_empty() {
        diagnostics.push(
            Diagnostic::incomplete(
                Code::Clusters,
                "a nested kustomization includes a chart, or something remote or missing, which was not read",
            )
            .at_each(unread)
            .help("name the overlay as PATH to build it"),
        );
    }
    if affected.is_empty() {
        return Ok(());
    }

    let mut choices = Vec::new();
    for overlay in
        nested.iter().filter(|overlay| !overlay.is_component && !included.paths.contains_key(&overlay.folder))
    {
        let reached = Included::by(files, [overlay])?;
        if affected.iter().any(|(path, _)| reached.paths.contains_key(path) || parent(path) == overlay.folder) {
            choices.push(parent(Path::new(&overlay.at.source.name)).to_string_lossy().into_owned());
        }
    }
    choices.extend(bundles.iter().map(|bundle| bundle.source.name.clone()));
    Err(Diagnostic::error(
        Code::Clusters,
        "these installers are under kustomizations that may change them, so the files alone would mislead",
    )
    .at_each(affected.iter().map(|(_, at)| at))
    .help(message!(
        "pass --raw to read the files as they are, or name as PATH the overlays and bundles that you mean: {}",
        words(listed(choices.iter().map(|choice| printable(choice)), 40))
    )))
}
