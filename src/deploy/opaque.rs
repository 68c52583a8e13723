//! Files that a program other than kustomize turns into manifests. Each is unread, unless a
//! deployer is followed to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Found;
use crate::tree::{self, Entry};

/// Endings that mark a template, as in `role.yaml.j2`.
const TEMPLATE_ENDINGS: [&str; 11] = [
    "envsubst", "erb", "gotmpl", "in", "j2", "jinja", "jinja2", "template", "tftpl", "tmpl", "tpl",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OpaqueKind {
    Chart,
    Jsonnet,
    Template,
    /// A kustomize Component that no kustomization includes. A deployer may add it.
    Component {
        /// It has no remote base and no chart.
        is_whole: bool,
    },
    /// It tells Argo CD, Fleet or helmfile how to deploy its folder.
    DeployerSettings,
}

#[derive(Clone)]
pub(crate) struct Opaque {
    pub kind: OpaqueKind,
    /// The file to name.
    pub file: Entry,
    /// Everything that may go into the result, `file` too.
    pub inputs: Vec<Entry>,
    /// The other YAML files in a chart's folder. They are read as manifests, but may be values.
    pub beside: Vec<Entry>,
    /// Other files, which count only if a chart's template reads files, or the settings name them.
    pub attachments: Vec<Entry>,
}

impl Opaque {
    /// `used` are the real paths of the files that deployers read.
    pub(super) fn is_followed(&self, used: &BTreeSet<PathBuf>) -> bool {
        match self.kind {
            OpaqueKind::Component { .. } => {
                self.inputs.iter().all(|input| used.contains(&input.real))
            }
            _ => used.contains(&self.file.real),
        }
    }

    pub(super) fn new(kind: OpaqueKind, file: &Entry, inputs: Vec<Entry>) -> Self {
        Self {
            kind,
            file: file.clone(),
            inputs,
            beside: Vec::new(),
            attachments: Vec::new(),
        }
    }
}

/// The opaque things among `walked`, which is sorted by place, and the places of the files that are
/// part of a chart.
pub(super) fn find(walked: &[Found]) -> (Vec<Opaque>, BTreeSet<&Path>) {
    let (mut found, mut taken) = (Vec::new(), BTreeSet::<&Path>::new());
    let mut charts: Vec<&Found> = walked
        .iter()
        .filter(|file| file.place.ends_with("Chart.yaml"))
        .collect();
    // Outer ones first, so that a subchart is part of its parent.
    charts.sort_by_key(|file| file.place.components().count());
    for file in charts {
        if !taken.contains(file.place.as_path()) {
            found.push(chart(file, walked, &mut taken));
        }
    }
    let has_ending =
        |file: &Found, ending: &str| file.place.extension().is_some_and(|own| own == ending);
    let libraries: Vec<&Entry> = walked
        .iter()
        .filter(|file| has_ending(file, "libsonnet"))
        .map(|file| &file.entry)
        .collect();
    for file in walked {
        let name = file.place.file_name().unwrap_or_default().to_string_lossy();
        let mut inputs = vec![file.entry.clone()];
        let kind = if taken.contains(file.place.as_path()) {
            continue;
        } else if has_ending(file, "jsonnet") {
            inputs.extend(libraries.iter().copied().cloned());
            OpaqueKind::Jsonnet
        } else if name.starts_with(".argocd-source")
            || name == "fleet.yaml"
            || name.starts_with("helmfile.yaml")
        {
            OpaqueKind::DeployerSettings
        } else if TEMPLATE_ENDINGS
            .iter()
            .any(|ending| has_ending(file, ending))
            && tree::has_manifest_extension(&file.place.with_extension(""))
        {
            OpaqueKind::Template
        } else {
            continue;
        };
        let mut unit = Opaque::new(kind, &file.entry, inputs);
        if kind == OpaqueKind::DeployerSettings {
            let under = under(&tree::parent(&file.place), walked).iter();
            unit.attachments = under.map(|other| other.entry.clone()).collect();
        }
        found.push(unit);
    }
    (found, taken)
}

fn under<'a>(folder: &Path, walked: &'a [Found]) -> &'a [Found] {
    let rest = &walked[walked.partition_point(|other| other.place.as_path() < folder)..];
    &rest[..rest.partition_point(|other| other.place.starts_with(folder))]
}

fn chart<'a>(file: &Found, walked: &'a [Found], taken: &mut BTreeSet<&'a Path>) -> Opaque {
    let folder: PathBuf = tree::parent(&file.place);
    let mut chart = Opaque::new(OpaqueKind::Chart, &file.entry, Vec::new());
    for other in under(&folder, walked) {
        let inner = other.place.strip_prefix(&folder).unwrap_or(&other.place);
        let in_own_folder = ["templates", "crds", "charts"]
            .iter()
            .any(|own| inner.starts_with(own));
        let is_yaml = tree::has_manifest_extension(inner);
        let is_at_top = inner.components().count() == 1 && is_yaml;
        let is_text = !inner.starts_with("templates")
            && inner.extension().is_some_and(|ending| ending == "md");
        let name = inner.to_string_lossy();
        let is_own_file = matches!(&*name, "Chart.yaml" | "Chart.lock" | ".helmignore")
            || (is_at_top && name.starts_with("values"));
        if (in_own_folder && !is_text) || is_own_file {
            taken.insert(&other.place);
            chart.inputs.push(other.entry.clone());
        } else if is_yaml {
            chart.beside.push(other.entry.clone());
        } else {
            chart.attachments.push(other.entry.clone());
        }
    }
    chart
}
