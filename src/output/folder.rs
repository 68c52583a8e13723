//! A rendered folder: one file an object, and a kustomization that lists them.
//!
//! Every file is written in full under a temporary name before the first is renamed into place.
//! So an error until then changes nothing, a later one says so, a kill leaves no half-written file, and the next run repairs the
//! rest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha224};

use super::stream;
use crate::deploy::kustomize;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Location, message, words};
use crate::model::Generated;
use crate::parallel;
use crate::rbac::{Identity, Kind, Object};
use crate::tree::{self, Files, Obstacle};
use crate::yaml::{self, Node};

const INDEX: &str = "kustomization.yaml";

/// No consumer reads a file with this ending.
const TEMPORARY_SUFFIX: &str = ".rolecast-tmp";

/// Leaves room under Windows' 260 characters for a path.
const LONGEST_STEM: usize = 96;

/// Safe on Windows and on file systems that ignore case. A name that had to change gets a hash
/// of the exact identity, after an underscore that no unchanged name has.
pub(crate) fn file_name(id: &Identity) -> String {
    let is_safe = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '.' || c == '-';
    let safe = |text: &str| {
        text.chars()
            .map(|c| c.to_ascii_lowercase())
            .map(|c| if is_safe(c) { c } else { '-' })
            .collect::<String>()
    };
    let namespace = if id.kind.is_namespaced() {
        safe(&id.namespace) + "_"
    } else {
        String::new()
    };
    let mut stem = format!("{}_{namespace}{}", safe(id.kind.name()), safe(&id.name));
    if stem.len() > LONGEST_STEM || !id.name.chars().all(is_safe) {
        stem.truncate(LONGEST_STEM - 13);
        stem.push('_');
        stem.extend(
            Sha224::digest(id.path())[..6]
                .iter()
                .map(|byte| format!("{byte:02x}")),
        );
    }
    stem + ".yaml"
}

/// Whether rolecast might have given a file this name.
pub(crate) fn is_own_name(name: &str) -> bool {
    let kind = name
        .strip_suffix(".yaml")
        .and_then(|stem| stem.split_once('_'))
        .map(|(kind, _)| kind);
    name == INDEX
        || Kind::WRITTEN
            .iter()
            .any(|known| kind == Some(&known.name().to_lowercase()))
}

pub(crate) struct Change {
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// How `folder` differs from what it should hold. Writes nothing.
pub(crate) fn drift(
    folder: &Path,
    objects: &[Object],
    header: Generated,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Change>, Failed> {
    let mut wanted = diagnostics.require(contents(objects, header))?;
    for object in objects.iter().filter(|object| object.id.name.contains('_')) {
        let cause = message!(
            "Flux cannot track {}, because its name has an underscore",
            object.id
        );
        diagnostics.push(Diagnostic::warning(Code::OutputFolder, cause).at(&object.origin.at));
    }
    let files = diagnostics.require(Files::on_disk())?;
    let entries = match files.list(&files.find(folder)) {
        Err(Obstacle::Missing) => Vec::new(),
        listed => {
            diagnostics.require(listed.map_err(|obstacle| obstacle.at(&files.location(folder))))?
        }
    };
    let paths: Vec<&Path> = entries.iter().map(|entry| entry.path.as_path()).collect();
    let name_of = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let texts = parallel::map(&entries, |entry| {
        let path = &entry.path;
        let is_candidate = is_own_name(&name_of(path))
            && path
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_file());
        // Git may have checked the folder out with CRLF.
        is_candidate
            .then(|| {
                files
                    .require(entry)
                    .map(|bytes| yaml::decode_text(&bytes).replace("\r\n", "\n"))
            })
            .transpose()
    });
    let texts: Vec<Option<String>> = diagnostics.require(texts.into_iter().collect())?;
    let index = paths.iter().zip(&texts).find_map(|(path, text)| {
        text.as_ref()
            .filter(|text| path.ends_with(INDEX) && Generated::of(text).is_some())
    });
    let listed: BTreeSet<String> = index
        .iter()
        .flat_map(|index| index.lines())
        .filter_map(|line| line.trim_start().strip_prefix("- "))
        .map(String::from)
        .collect();

    let mut changes = Vec::new();
    for (path, old) in paths.iter().zip(texts) {
        let (name, at) = (name_of(path), files.location(path));
        let new = wanted.remove(&name);
        let has_header = old.as_deref().and_then(Generated::of).is_some();
        // A listed file that lost its header is damaged. An unlisted one with a header may be
        // somebody's copy.
        let is_own = old.as_ref().is_some_and(|old| match &new {
            Some(_) => has_header || listed.contains(&name),
            None => {
                has_header
                    && (listed.contains(&name) || name_from_content(old).as_ref() == Some(&name))
            }
        });
        if is_own {
            if old != new {
                changes.push(Change { name, old, new });
            }
        } else if new.is_some() || kustomize::is_file_name(path) {
            diagnostics.push(
                Diagnostic::error(
                    Code::OutputFolder,
                    "this is in the way, and is not rolecast's",
                )
                .at(&at)
                .help("move it, or give --out a folder of its own"),
            );
        } else if tree::has_manifest_extension(path) {
            diagnostics.push(
                Diagnostic::warning(
                    Code::OutputFolder,
                    "this is not rolecast's, so the folder's kustomization.yaml does not deploy it",
                )
                .at(&at)
                .help("move it out of the rendered folder"),
            );
        }
    }
    changes.extend(wanted.into_iter().map(|(name, new)| Change {
        name,
        old: None,
        new: Some(new),
    }));
    // In this order, the kustomization never lists a file that is not there.
    changes.sort_by(|a, b| {
        (a.new.is_none(), a.name == INDEX, &a.name).cmp(&(
            b.new.is_none(),
            b.name == INDEX,
            &b.name,
        ))
    });
    diagnostics.check().map(|()| changes)
}

fn contents(objects: &[Object], header: Generated) -> Result<BTreeMap<String, String>, Diagnostic> {
    let mut files: BTreeMap<String, String> = parallel::map(objects, |object| {
        (file_name(&object.id), stream::file(object, header))
    })
    .into_iter()
    .collect();
    if files.len() < objects.len() {
        return Err(Diagnostic::error(
            Code::OutputFolder,
            "two objects would get the same file name",
        )
        .help("rename one, or render to standard output"));
    }
    let mut index = String::from(header.header());
    let fields = [
        ("apiVersion", Node::text("kustomize.config.k8s.io/v1beta1")),
        ("kind", Node::text("Kustomization")),
        (
            "resources",
            Node::list(files.keys().map(|name| Node::text(name))),
        ),
    ];
    yaml::write_document(&mut index, &Node::map(fields), 0);
    files.insert(INDEX.into(), index);
    Ok(files)
}

fn name_from_content(text: &str) -> Option<String> {
    let object = yaml::split(text).first()?.parse().ok()?;
    let kind = Kind::from_name(object.text_at(&["kind"]))?;
    Some(file_name(&Identity::new(
        kind,
        object.text_at(&["metadata", "namespace"]),
        object.text_at(&["metadata", "name"]),
    )))
}

/// Brings `folder` up to date, and returns what changed.
pub(crate) fn update(
    folder: &Path,
    objects: &[Object],
    header: Generated,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Change>, Failed> {
    let failure = |error: io::Error| {
        Diagnostic::error(
            Code::CannotWrite,
            message!("cannot write the folder: {}", words(error)),
        )
        .at(&Location::whole(folder.to_string_lossy()))
        .help("correct that, and run again")
    };
    let missing: Vec<&Path> = folder
        .ancestors()
        .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
        .collect();
    let updated = diagnostics
        .require(lock(folder).map_err(failure))
        .and_then(|_lock| {
            let changes = drift(folder, objects, header, diagnostics)?;
            let staged = remove_temporary_files(folder).and_then(|()| stage(folder, &changes));
            let applied = staged.map_err(failure).and_then(|()| {
                commit(folder, &changes).map_err(|(done, error)| match done {
                    0 => failure(error),
                    _ => part_way(failure(error), done, changes.len()),
                })
            });
            if applied.is_err() {
                remove_temporary_files(folder).ok();
            }
            diagnostics.require(applied).map(|()| changes)
        });
    if updated.is_err() {
        missing.into_iter().try_for_each(fs::remove_dir).ok();
    }
    updated
}

/// Makes two runs take turns. The lock is on the folder itself, so it leaves nothing behind;
/// where the system has no such lock, there is none.
fn lock(folder: &Path) -> io::Result<Option<fs::File>> {
    fs::create_dir_all(folder)?;
    Ok(fs::File::open(folder)
        .ok()
        .filter(|handle| handle.lock().is_ok()))
}

fn temporary(folder: &Path, change: &Change) -> PathBuf {
    folder.join(format!(".{}{TEMPORARY_SUFFIX}", change.name))
}

fn stage(folder: &Path, changes: &[Change]) -> io::Result<()> {
    for change in changes {
        if let Some(text) = &change.new {
            fs::File::create_new(temporary(folder, change))?.write_all(text.as_bytes())?;
        }
    }
    Ok(())
}

/// An error comes with the number of changes that were made before it.
fn commit(folder: &Path, changes: &[Change]) -> Result<(), (usize, io::Error)> {
    for (done, change) in changes.iter().enumerate() {
        let file = folder.join(&change.name);
        let made = match change.new {
            Some(_) => fs::rename(temporary(folder, change), file),
            None => fs::remove_file(file),
        };
        made.map_err(|error| (done, error))?;
    }
    Ok(())
}

/// Putting the files back could fail in the same way, and the next run finishes the job.
fn part_way(error: Diagnostic, done: usize, all: usize) -> Diagnostic {
    let message = message!(
        "{}; it is left part-way, with {} of {} changes made",
        error.message,
        done,
        all
    );
    Diagnostic { message, ..error }
        .help("do not commit it; correct the cause, and run again to finish it")
}

fn remove_temporary_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry
            .file_name()
            .to_string_lossy()
            .ends_with(TEMPORARY_SUFFIX)
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
