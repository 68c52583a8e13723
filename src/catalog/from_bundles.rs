//! A package as its bundles describe it, for when there is no file-based catalog.

use std::collections::BTreeMap;

use super::bundle::{Bundle, Layout, read_metadata_file};
use super::package::{Api, Basis, Channel, Entry, Member, Package, Requirement};
use super::range::parse_version;
use crate::diagnostic::{Code, Diagnostic};
use crate::input::{self, Files};
use crate::manifests::csv::{ApiDescription, Csv};
use crate::yaml::{self, KeyCase, Value};

/// From the package's `ci.yaml`.
#[derive(Default)]
struct Publishing {
    by_catalog: bool,
    by_version: bool,
}

pub fn package(files: &Files, name: &str, bundles: &[Bundle]) -> Result<Option<Package>, Diagnostic> {
    let Some(first) = bundles.first() else { return Ok(None) };
    let mut known = Vec::new();
    for bundle in bundles {
        known.push((entry(files, name, bundle)?, member(bundle)?, bundle));
    }
    known.sort_by(|(a, ..), (b, ..)| (&b.version, &b.name).cmp(&(&a.version, &a.name)));
    known.dedup_by(|(a, ..), (b, ..)| a.name == b.name);
    let members: BTreeMap<&str, &Member> = known.iter().map(|(_, member, _)| (member.name.as_str(), member)).collect();
    let publishing = publishing(files, first);

    let mut channels: BTreeMap<String, Channel> = BTreeMap::new();
    for (channel, head) in bundles.iter().flat_map(|bundle| &bundle.metadata.heads) {
        channels.insert(channel.clone(), Channel { members: Vec::new(), head: Some(head.clone()) });
    }
    let has_package_file = !channels.is_empty();
    for (_, member, bundle) in &known {
        for channel in &bundle.metadata.channels {
            let channel = channels.entry(channel.clone()).or_default();
            channel.head.get_or_insert_with(|| member.name.clone());
            if let Some(higher) = channel.members.last_mut().filter(|_| publishing.by_version) {
                higher.replaces.clone_from(&member.name);
            }
            channel.members.push(member.clone());
        }
    }
    for channel in channels.values_mut().filter(|_| !publishing.by_version) {
        let chain = std::iter::successors(members.get(channel.head.as_deref().unwrap_or_default()), |member| {
            members.get(member.replaces.as_str())
        });
        let unlisted: Vec<Member> = chain
            .take(members.len())
            .filter(|member| !channel.has(&member.name))
            .map(|&member| member.clone())
            .collect();
        channel.members.extend(unlisted);
    }

    let named_default = known.iter().map(|(.., bundle)| &bundle.metadata.default_channel).find(|name| !name.is_empty());
    let default_channel =
        named_default.or(channels.keys().next().filter(|_| channels.len() == 1)).cloned().unwrap_or_default();
    // Without distinct versions there is no telling which bundle is a channel's head.
    let is_ordered = known.windows(2).all(|pair| pair[1].0.version.is_some() && pair[0].0.version != pair[1].0.version);
    let basis = match () {
        _ if has_package_file => Basis::PackageFile,
        _ if publishing.by_catalog
            || !is_ordered
            || bundles.iter().any(|bundle| bundle.metadata.channels.is_empty()) =>
        {
            Basis::Unknown
        }
        _ => Basis::Annotations,
    };
    let entries = known.iter().map(|(entry, ..)| (entry.name.clone(), entry.clone())).collect();
    Ok(Some(Package { name: name.into(), at: first.csv.at.clone(), basis, default_channel, channels, entries }))
}

fn publishing(files: &Files, bundle: &Bundle) -> Publishing {
    let Layout::Manifests(manifests) = &bundle.layout else { return Publishing::default() };
    let path = input::parent(&input::parent(manifests)).join("ci.yaml");
    let stated = read_metadata_file(files, &path, |root| Publishing {
        by_catalog: root
            .get("fbc")
            .and_then(|fbc| fbc.get("enabled"))
            .is_some_and(|enabled| matches!(enabled.value, Value::Bool(true))),
        by_version: root.text_at(&["updateGraph"]).starts_with("semver"),
    });
    // The name is a common one, so a file that does not parse is taken to be somebody else's.
    stated.ok().flatten().unwrap_or_default()
}

fn member(bundle: &Bundle) -> Result<Member, Diagnostic> {
    let csv = bundle.csv.read::<Csv>(KeyCase::Folded)?;
    Ok(Member {
        name: csv.name().into(),
        replaces: csv.spec.replaces.clone(),
        skips: csv.spec.skips.clone(),
        skip_range: csv.annotation("olm.skipRange").into(),
    })
}

fn api(description: &ApiDescription, is_crd: bool) -> Api {
    let (_, group) = description.resource_and_group(is_crd);
    Api { group: group.into(), version: description.version.clone(), kind: description.kind.clone() }
}

pub fn provided_apis(csv: &Csv) -> impl Iterator<Item = Api> {
    csv.owned_apis().map(|(description, is_crd)| api(description, is_crd))
}

/// Gathers dependencies from the four places where a bundle can state them.
pub fn entry(files: &Files, package: &str, bundle: &Bundle) -> Result<Entry, Diagnostic> {
    let csv = bundle.csv.read::<Csv>(KeyCase::Folded)?;
    let mut entry = Entry::new(package, csv.name(), csv.at());
    if let Layout::Manifests(manifests) = &bundle.layout {
        for path in files.list(&input::parent(manifests).join("metadata")).unwrap_or_default() {
            if input::has_manifest_extension(&path) {
                read_metadata_file(files, &path, |root| {
                    entry.add_properties(root.items_at("properties"));
                    let dependencies = root.items_at("dependencies").iter();
                    entry.requires.extend(dependencies.filter_map(|item| Requirement::from_property(item, true)));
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
    let required = csv.spec.crds.required.iter().map(|description| api(description, true));
    let required = required.chain(csv.spec.api_services.required.iter().map(|description| api(description, false)));
    entry.requires.extend(required.map(Requirement::Api));
    entry.provides.extend(provided_apis(&csv));
    entry.version = parse_version(&csv.spec.version);
    Ok(entry)
}
