//! Tells the bundles among some files from the manifests that stand by themselves.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::bundle::{Bundle, BundleFolder, is_manifests_folder, without_csv};
use super::metadata::Metadata;
use crate::diagnostic::{Code, Diagnostic, Diagnostics};
use crate::model::csv::Csv;
use crate::model::{Document, Manifest, ManifestKind, ParsedFile};
use crate::tree::{self, Entry, Files};
use crate::yaml::KeyCase;

/// The metadata in each folder's package file, if it has one.
type PackageFiles = BTreeMap<PathBuf, Option<Metadata>>;

#[derive(Default)]
pub(crate) struct Extracted {
    pub bundles: Vec<Bundle>,
    /// Every manifest that was taken out, even for a bundle that turned out to be broken.
    pub taken: Vec<Manifest>,
}

/// Takes the bundles and lone CSVs out of `parsed`, and leaves the other manifests.
pub(crate) fn extract_bundles(
    files: &Files,
    parsed: &mut [ParsedFile],
    diagnostics: &mut Diagnostics,
) -> Extracted {
    let mut by_folder: BTreeMap<Option<PathBuf>, Vec<&mut ParsedFile>> = BTreeMap::new();
    for file in parsed {
        let folder = file
            .entry
            .as_ref()
            .map(|entry| tree::normalized(&tree::parent(&entry.path)));
        by_folder.entry(folder).or_default().push(file);
    }
    let (mut extracted, mut package_files) = (Extracted::default(), PackageFiles::new());
    for (path, mut members) in by_folder {
        members.sort_by_cached_key(|file| file.entry.as_ref().map(|entry| entry.path.clone()));
        let has_csv = manifests(&members).any(|manifest| manifest.may_be(ManifestKind::Csv));
        let mut placed = None;
        if let Some(path) = path.filter(|path| has_csv || path.ends_with("manifests")) {
            let found = bundle_folder(
                files,
                files.find(&path),
                &members,
                &mut package_files,
                diagnostics,
            );
            placed = diagnostics.ok(found).flatten();
        }
        match placed {
            Some(folder) => {
                let uninstallable = members
                    .iter()
                    .filter_map(|file| file.uninstallable.clone())
                    .collect();
                let manifests = take_bundled(&folder, members);
                extracted.taken.extend_from_slice(&manifests);
                let bundle = diagnostics.ok(folder.bundle(files, manifests));
                extracted.bundles.extend(bundle.map(|bundle| Bundle {
                    uninstallable,
                    ..bundle
                }));
            }
            None if !has_csv => forget_unlisted_names(members),
            None => take_lone_csvs(members, &mut extracted),
        }
    }
    extracted
}

fn manifests<'a>(members: &'a [&mut ParsedFile]) -> impl Iterator<Item = &'a Manifest> {
    members.iter().flat_map(|file| &file.manifests)
}

/// `None` if the files of `folder` are not one bundle.
fn bundle_folder(
    files: &Files,
    folder: Entry,
    members: &[&mut ParsedFile],
    package_files: &mut PackageFiles,
    diagnostics: &mut Diagnostics,
) -> Result<Option<BundleFolder>, Diagnostic> {
    let above = files.parent_of(&folder);
    let csvs = manifests(members)
        .filter(|manifest| matches!(manifest, Manifest::Csv(_)))
        .count();
    if !is_manifests_folder(&folder) {
        let metadata = if csvs > 0 {
            package_file_in(files, &above, package_files)?
        } else {
            None
        };
        return Ok(metadata.map(|metadata| BundleFolder {
            folder,
            is_package_version: true,
            metadata,
        }));
    }
    // Above the top of a fenced-in repository there is nothing to find.
    let is_top = files.is_outside_fence(&above);
    let metadata = if is_top {
        Ok(Metadata::default())
    } else {
        Metadata::of_bundle(files, &above)
    };
    let is_partial = || {
        files
            .excluding(None)
            .list(&folder)
            .is_ok_and(|all| all.len() > members.len())
    };
    let Some(csv) = manifests(members).find(|manifest| manifest.may_be(ManifestKind::Csv)) else {
        if metadata.is_ok_and(|metadata| !metadata.package.is_empty()) && !is_partial() {
            return Err(without_csv(&files.location(&folder.path)));
        }
        return Ok(None);
    };
    // A part of a bundle must not pass for the whole.
    if members.iter().all(|file| file.is_named) && is_partial() {
        let cause = "only the named files of this bundle are read, and it may ship RBAC in others";
        diagnostics.push(
            Diagnostic::unread(Code::Bundle, cause)
                .at(&csv.header().at)
                .help("name the bundle's folder"),
        );
    }
    let metadata = metadata?;
    // Many GitOps repositories keep what they deploy in a folder of this name.
    let is_deployed = manifests(members).any(is_never_shipped);
    // Several CSVs with nothing that could belong to one of them are only a collection.
    let is_collection = csvs > 1 && !manifests(members).any(Manifest::may_be_rbac);
    let is_bundle = csvs > 0 && (!metadata.package.is_empty() || !(is_deployed || is_collection));
    Ok(if is_bundle {
        Some(BundleFolder {
            folder,
            is_package_version: false,
            metadata,
        })
    } else {
        None
    })
}

fn is_never_shipped(manifest: &Manifest) -> bool {
    match manifest {
        Manifest::Csv(csv) => is_copy(csv),
        Manifest::Namespace(_) | Manifest::Catalog(_) => true,
        other => other.is_installer(),
    }
}

fn is_copy(csv: &Document<Csv>) -> bool {
    // A CSV that was exported from a cluster into a bundle may still have the annotation.
    csv.read(KeyCase::Exact).is_ok_and(|csv| csv.is_copy())
        && !csv.namespace.eq_ignore_ascii_case("placeholder")
}

fn package_file_in(
    files: &Files,
    folder: &Entry,
    known: &mut PackageFiles,
) -> Result<Option<Metadata>, Diagnostic> {
    if !known.contains_key(&folder.real) {
        let children = files.list(folder).unwrap_or_default();
        let found = children
            .iter()
            .find_map(|child| Metadata::of_package_file(files, child).transpose());
        known.insert(folder.real.clone(), found.transpose()?);
    }
    Ok(known.get(&folder.real).cloned().flatten())
}

fn take_bundled(folder: &BundleFolder, members: Vec<&mut ParsedFile>) -> Vec<Manifest> {
    let is_certain = !folder.metadata.package.is_empty();
    let mut taken = Vec::new();
    for file in members {
        file.manifests.retain(|manifest| {
            let is_rbac = manifest.may_be_rbac() || manifest.may_be(ManifestKind::RbacLookalike);
            // OLM would not act on an installer in somebody's bundle.
            let belongs = is_rbac || manifest.may_be(ManifestKind::Csv) || manifest.is_installer();
            if belongs {
                taken.push(manifest.clone());
            }
            // A bundle may be for any platform.
            if is_certain && matches!(manifest, Manifest::Foreign(_)) {
                return false;
            }
            // Without metadata it may be applied as it stands, so its RBAC counts as plain too.
            !belongs || (!is_certain && matches!(manifest, Manifest::Rbac(_)))
        });
    }
    taken
}

/// It was read only because a bundle's files may have any name.
fn is_read_as_bundled(file: &ParsedFile) -> bool {
    let has_other_name = |entry: &Entry| !tree::has_manifest_extension(&entry.path);
    !file.is_named && file.entry.as_ref().is_some_and(has_other_name)
}

/// Without a CSV beside it, nothing applies a file such as `manifests/README.md`.
fn forget_unlisted_names(members: Vec<&mut ParsedFile>) {
    for file in members.into_iter().filter(|file| is_read_as_bundled(file)) {
        file.manifests.clear();
    }
}

fn take_lone_csvs(members: Vec<&mut ParsedFile>, extracted: &mut Extracted) {
    for file in members {
        if is_read_as_bundled(file) {
            extracted.taken.append(&mut file.manifests);
        }
        for manifest in std::mem::take(&mut file.manifests) {
            match manifest {
                Manifest::Csv(csv) => {
                    extracted.taken.push(Manifest::Csv(csv.clone()));
                    if !is_copy(&csv) {
                        extracted.bundles.push(Bundle::lone(csv));
                    }
                }
                other => file.manifests.push(other),
            }
        }
    }
}
