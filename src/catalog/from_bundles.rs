//! A package as its bundles describe it, for when there is no file-based catalog.

use std::collections::BTreeMap;

use super::bundle::{Bundle, Layout};
use super::metadata::{Metadata, read_first_document};
use super::package::{Basis, BrokenBundle, BundleInfo, Channel, ChannelEntry, Package};
use super::range::parse_version;
use super::requirement::{Api, Requirement};
use crate::diagnostic::{Code, Diagnostic};
use crate::model::csv::{ApiDescription, Csv};
use crate::tree::{self, Entry, Files};
use crate::yaml::{self, KeyCase, Value};

/// From the package's `ci.yaml`.
#[derive(Default)]
struct Publishing {
    by_catalog: bool,
    by_version: bool,
}

/// Each bundle comes with the tree that it is in.
pub(crate) fn package(
    name: &str,
    copies: &[(&Files, Bundle)],
    mut broken: Vec<BrokenBundle>,
) -> Result<Option<Package>, Diagnostic> {
    let (mut known, mut sound) = (Vec::new(), Vec::new());
    for (files, bundle) in copies {
        match info(files, name, bundle).and_then(|info| Ok((info, member(bundle)?, bundle))) {
            Ok(one) => {
                known.push(one);
                sound.push((files, bundle));
            }
            Err(error) => broken.push(BrokenBundle::of(bundle, error)),
        }
    }
    let Some(&(first_files, first)) = sound.first() else {
        return broken.pop().map_or(Ok(None), |last| Err(*last.error));
    };
    let bundles = || sound.iter().map(|(_, bundle)| *bundle);
    known.sort_by(|(a, ..), (b, ..)| (&b.version, &b.name).cmp(&(&a.version, &a.name)));
    known.dedup_by(|(a, ..), (b, ..)| a.name == b.name);
    let members: BTreeMap<&str, &ChannelEntry> = known
        .iter()
        .map(|(_, member, _)| (member.name.as_str(), member))
        .collect();
    let publishing = publishing(first_files, first);

    let mut channels: BTreeMap<String, Channel> = BTreeMap::new();
    for (channel, head) in bundles().flat_map(|bundle| &bundle.metadata.heads) {
        channels.insert(
            channel.clone(),
            Channel {
                entries: Vec::new(),
                head: Some(head.clone()),
            },
        );
    }
    let has_package_file = !channels.is_empty();
    for (_, member, bundle) in &known {
        for channel in &bundle.metadata.channels {
            let channel = channels.entry(channel.clone()).or_default();
            channel.head.get_or_insert_with(|| member.name.clone());
            if publishing.by_version
                && let Some(higher) = channel.entries.last_mut()
            {
                higher.replaces.clone_from(&member.name);
            }
            channel.entries.push(member.clone());
        }
    }
    if !publishing.by_version {
        for channel in channels.values_mut() {
            let chain = std::iter::successors(
                members.get(channel.head.as_deref().unwrap_or_default()),
                |member| members.get(member.replaces.as_str()),
            );
            let unlisted: Vec<ChannelEntry> = chain
                .take(members.len())
                .filter(|member| !channel.has(&member.name))
                .map(|&member| member.clone())
                .collect();
            channel.entries.extend(unlisted);
        }
    }

    let named_default = known
        .iter()
        .map(|(.., bundle)| &bundle.metadata.default_channel)
        .find(|name| !name.is_empty());
    let only_channel = if channels.len() == 1 {
        channels.keys().next()
    } else {
        None
    };
    let default_channel = named_default.or(only_channel).cloned().unwrap_or_default();
    // Without distinct versions there is no telling which bundle is a channel's head.
    let is_ordered = known
        .windows(2)
        .all(|pair| pair[1].0.version.is_some() && pair[0].0.version != pair[1].0.version);
    let lacks_channels = bundles().any(|bundle| bundle.metadata.channels.is_empty());
    let basis = if has_package_file {
        Basis::PackageFile
    } else if publishing.by_catalog || !is_ordered || lacks_channels {
        Basis::Unknown
    } else {
        Basis::Annotations
    };
    let bundles = known
        .iter()
        .map(|(entry, ..)| (entry.name.clone(), entry.clone()))
        .collect();
    Ok(Some(Package {
        name: name.into(),
        at: first.csv.at.clone(),
        basis,
        default_channel,
        channels,
        bundles,
        is_in_input: false,
        broken,
    }))
}

impl BrokenBundle {
    /// `folder` is named after the version, or is the `manifests/` in such a folder.
    pub(super) fn in_folder(folder: &Entry, metadata: &Metadata, error: Diagnostic) -> Self {
        let name = folder
            .path
            .iter()
            .rfind(|name| *name != "manifests")
            .unwrap_or_default()
            .to_string_lossy();
        let name = name.trim_start_matches('v');
        let spellings = [name.into(), format!("{name}.0"), format!("{name}.0.0")];
        Self {
            version: spellings.iter().find_map(|one| parse_version(one)),
            channels: metadata.channels.clone(),
            error: Box::new(error),
        }
    }

    fn of(bundle: &Bundle, error: Diagnostic) -> Self {
        let stated = bundle
            .csv
            .read(KeyCase::Folded)
            .ok()
            .and_then(|csv| parse_version(&csv.spec.version));
        let named = bundle
            .csv
            .name
            .split_once('.')
            .and_then(|(_, version)| parse_version(version.trim_start_matches('v')));
        let of_folder =
            || Self::in_folder(bundle.layout.folder()?, &bundle.metadata, error.clone()).version;
        Self {
            version: stated.or(named).or_else(of_folder),
            channels: bundle.metadata.channels.clone(),
            error: Box::new(error),
        }
    }
}

fn publishing(files: &Files, bundle: &Bundle) -> Publishing {
    let Layout::Manifests(manifests) = &bundle.layout else {
        return Publishing::default();
    };
    let file = files.find_in(&files.parent_of(&files.parent_of(manifests)), "ci.yaml");
    let stated = read_first_document(files, &file, |root| Publishing {
        by_catalog: root
            .get("fbc")
            .and_then(|fbc| fbc.get("enabled"))
            .is_some_and(|enabled| matches!(enabled.value, Value::Bool(true))),
        by_version: root.text_at(&["updateGraph"]).starts_with("semver"),
    });
    // The name is a common one, so a file that does not parse is taken to be somebody else's.
    stated.ok().flatten().unwrap_or_default()
}

fn member(bundle: &Bundle) -> Result<ChannelEntry, Diagnostic> {
    let csv = bundle.csv.read(KeyCase::Folded)?;
    Ok(ChannelEntry {
        name: csv.name().into(),
        replaces: csv.spec.replaces.clone(),
        skips: csv.spec.skips.clone(),
        skip_range: csv.annotation("olm.skipRange").into(),
    })
}

fn api(description: &ApiDescription, is_crd: bool) -> Api {
    let (_, group) = description.resource_and_group(is_crd);
    Api {
        group: group.into(),
        version: description.version.clone(),
        kind: description.kind.clone(),
    }
}

pub(crate) fn provided_apis(csv: &Csv) -> impl Iterator<Item = Api> {
    csv.owned_apis()
        .map(|(description, is_crd)| api(description, is_crd))
}

impl Bundle {
    /// What it depends on and does not provide itself.
    pub(crate) fn requirements(&self, files: &Files) -> Vec<Requirement> {
        let Ok(info) = info(files, self.operator(), self) else {
            return vec![Requirement::Opaque];
        };
        let unmet = info.requires.iter().filter(|one| !one.is_met_by(&info));
        unmet.cloned().collect()
    }
}

/// Gathers dependencies from the four places where a bundle can state them.
fn info(files: &Files, package: &str, bundle: &Bundle) -> Result<BundleInfo, Diagnostic> {
    let csv = bundle.csv.read(KeyCase::Folded)?;
    let mut entry = BundleInfo::new(package, csv.name(), csv.at());
    if let Layout::Manifests(manifests) = &bundle.layout {
        for file in files
            .list(&files.find_in(&files.parent_of(manifests), "metadata"))
            .unwrap_or_default()
        {
            if tree::has_manifest_extension(&file.path) {
                read_first_document(files, &file, |root| {
                    entry.add_properties(root.items_at("properties"));
                    let dependencies = root.items_at("dependencies").iter();
                    entry.requires.extend(
                        dependencies.filter_map(|item| Requirement::from_property(item, true)),
                    );
                })?;
            }
        }
    }
    for chunk in yaml::split(csv.annotation("olm.properties")) {
        let properties = chunk.parse().map_err(|_| {
            Diagnostic::error(Code::Bundle, "the annotation `olm.properties` is not JSON")
                .at(csv.at())
                .help("correct it")
        })?;
        entry.add_properties(properties.as_list().unwrap_or_default());
    }
    let required = csv
        .spec
        .crds
        .required
        .iter()
        .map(|description| api(description, true));
    let required = required.chain(
        csv.spec
            .api_services
            .required
            .iter()
            .map(|description| api(description, false)),
    );
    entry.requires.extend(required.map(Requirement::Api));
    entry.provides.extend(provided_apis(&csv));
    entry.version = parse_version(&csv.spec.version);
    Ok(entry)
}
