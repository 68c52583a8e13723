//! One kustomization file.
//!
//! <https://github.com/kubernetes-sigs/kustomize/blob/12f9e6391/api/types/kustomization.go>

use std::collections::BTreeSet;
use std::path::Path;

use super::Edits;
use super::generators::{self, Generator};
use super::remote::{self, Redirected};
use crate::deploy::helm::{self, Chart};
use crate::diagnostic::{Diagnostic, Location};
use crate::fingerprint::Fingerprint;
use crate::lock::{Key, Lock};
use crate::model::Generated;
use crate::tree::{Entry, Files, Links};
use crate::yaml::{self, Node, Value};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Keys that cannot change RBAC or an installer's object. Any other key is taken to.
const HARMLESS_KEYS: [&str; 12] = [
    "apiversion",
    "bases",
    "buildmetadata",
    "configmapgenerator",
    "generatoroptions",
    "images",
    "kind",
    "metadata",
    "replicas",
    "resources",
    "secretgenerator",
    "sortoptions",
];

/// Keys that can copy a value from any object into any other.
const COPYING_KEYS: [&str; 3] = ["replacements", "transformers", "vars"];

const CHART_KEYS: [&str; 2] = ["helmchartinflationgenerator", "helmcharts"];

pub(super) const INFLATOR: &str = "HelmChartInflationGenerator";

pub(crate) fn is_file_name(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

/// What a file or folder is to the kustomization that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Role {
    Kustomization,
    /// Objects, or a kustomization that gives some.
    Resource,
    /// The configuration of a generator or transformer, which may name more files.
    Plugin,
    /// Anything else that can change objects, such as a patch or a chart's values.
    Patch,
    /// Part of a chart that is on disk.
    Chart,
    /// Content for a ConfigMap or a Secret.
    Data,
}

#[derive(Clone)]
pub(crate) struct Reference {
    pub text: String,
    pub line: u32,
    pub role: Role,
}

pub(crate) struct Kustomization {
    pub file: Entry,
    pub(super) folder: Entry,
    pub at: Location,
    pub is_generated: bool,
    pub is_component: bool,
    /// Paths, and the text of whatever is written inline instead.
    pub(super) references: Vec<Reference>,
    /// Bases that kustomize would fetch, and that the lock lacks.
    pub(super) remote: Vec<Reference>,
    /// The folders of the charts that kustomize can render.
    pub(super) rendered_charts: Vec<Entry>,
    /// The name of the resource that stands in for each PolicyGenerator, and its configuration.
    pub(super) policy_generators: Vec<(String, String)>,
    /// All that it would fetch and that can be vendored, whether or not the lock has it.
    pub(super) wants: Vec<Key>,
    /// The charts among those that the lock lacks, each with its line.
    pub(super) lacking_charts: Vec<(Key, u32)>,
    /// The line that first names any other Helm chart.
    pub(super) charts: Option<u32>,
    /// The text to build, if that is not what its file says.
    pub(super) offline_text: Option<String>,
    /// Of all that can change an object which it includes.
    pub(super) changes: Fingerprint,
    /// The keys that have a value, in lower case.
    keys: BTreeSet<String>,
}

/// kustomize ignores the case of keys, by Unicode's rules.
pub(super) fn folded(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

/// The values of `map` under any spelling of `key`, with lists opened up.
pub(super) fn values_at<'n, 'a>(
    map: &'n Node<'a>,
    key: &'n str,
) -> impl Iterator<Item = &'n Node<'a>> {
    let matching = map
        .entries()
        .iter()
        .filter(move |entry| folded(&entry.key) == key);
    matching.flat_map(|entry| {
        entry
            .node
            .as_list()
            .unwrap_or(std::slice::from_ref(&entry.node))
    })
}

fn reference(node: &Node, role: Role) -> Option<Reference> {
    let text = node.coerced_text().filter(|text| !text.is_empty())?;
    // A generator's file may be given as `KEY=PATH`.
    let path = if role == Role::Data {
        text.split_once('=').map_or(&*text, |(_, path)| path)
    } else {
        &text
    };
    Some(Reference {
        text: path.into(),
        line: node.line,
        role,
    })
}

/// <https://github.com/kubernetes-sigs/kustomize/blob/12f9e6391/api/internal/git/repospec.go>
pub(super) fn is_like_url(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let has_user = text.split_once('@').is_some_and(|(user, _)| {
        user.starts_with(|c: char| c.is_ascii_alphabetic())
            && user.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    });
    has_user
        || text.contains("://")
        || ["git::", "github.com/", "github.com:"]
            .iter()
            .any(|start| text.starts_with(start))
}

impl Kustomization {
    /// The kustomization files of `folder`. kustomize refuses more than one.
    pub(crate) fn files_in(files: &Files, folder: &Entry) -> Vec<Entry> {
        let candidates = FILE_NAMES.iter().map(|name| files.find_in(folder, name));
        candidates
            .filter(|file| file.is_file() || file.is_blocked())
            .collect()
    }

    /// `file` is missing if the `edits` generate it.
    pub(crate) fn load(
        files: &Files,
        folder: &Entry,
        file: &Entry,
        edits: &Edits,
        lock: &Lock,
    ) -> Result<Self, Diagnostic> {
        let (at, bytes) = match edits.generated {
            Some(_) => (files.location(&folder.path), Vec::new()),
            None => (files.location(&file.path), files.require(file)?),
        };
        let text = yaml::decode_text(&bytes);
        let mut root = Node::new(Value::Null);
        // kustomize reads only the first document.
        let chunks = yaml::split(&text);
        for chunk in &chunks {
            if matches!(root.value, Value::Null) {
                root = chunk.parse().map_err(|error| error.at(&at))?;
            }
        }
        let edited = edits.changes_text().then(|| edits.apply(root.to_json()));
        let root = edited
            .as_ref()
            .map_or(root, |edited| Node::of_json(edited, 0));
        let Redirected {
            root,
            is_changed,
            wants,
        } = remote::redirect(root, files, folder, lock)?;
        let has_value = |node: &Node| {
            !matches!(node.value, Value::Null)
                && node.as_list().is_none_or(|items| !items.is_empty())
        };
        let given: Vec<_> = root
            .entries()
            .iter()
            .filter(|entry| has_value(&entry.node))
            .collect();
        let changing = given
            .iter()
            .filter(|entry| !HARMLESS_KEYS.contains(&&*folded(&entry.key)));
        let is_remote = |one: &Reference| {
            one.role == Role::Resource
                && (one.text.contains("://") || remote::is_remote(one, files, folder))
        };
        let (remote, references): (Vec<_>, Vec<_>) =
            references(&root).into_iter().partition(is_remote);
        let (mut left_out, mut charts, mut policy_generators) =
            (Vec::from_iter(&remote), None, Vec::new());
        for reference in &references {
            match generators::of(reference, files, folder) {
                None => continue,
                Some(Generator::Chart) => charts = charts.or(Some(reference.line)),
                Some(Generator::Secrets) => {}
                Some(Generator::Policies) => policy_generators.push((
                    format!("rolecast-policies-{}.yaml", policy_generators.len()),
                    generators::configuration(reference, files, folder),
                )),
            }
            left_out.push(reference);
        }
        let globals = values_at(&root, "helmglobals").next().unwrap_or(&root);
        // A name template can read the environment.
        let is_at_hand = |chart: &Node| {
            values_at(chart, "nametemplate").next().is_none()
                && chart_folder(chart, globals)
                    .is_some_and(|home| Chart::is_in(files, &files.find_in(folder, home.text)))
                && helm::is_installed()
        };
        let (at_hand, others): (Vec<&Node>, Vec<&Node>) =
            values_at(&root, "helmcharts").partition(|chart| is_at_hand(chart));
        let others = others
            .into_iter()
            .chain(values_at(&root, "helmchartinflationgenerator"));
        let unrendered: Vec<&Node> = others
            .filter(|chart| !matches!(chart.value, Value::Null))
            .collect();
        let lacking = unrendered.iter().filter_map(|chart| {
            Some((
                remote::chart_key(chart, globals, files, folder)?,
                chart.line,
            ))
        });
        let lacking_charts: Vec<(Key, u32)> = lacking.collect();
        let others = unrendered
            .iter()
            .find(|chart| remote::chart_key(chart, globals, files, folder).is_none());
        let charts = charts.or(others.map(|chart| chart.line));
        let is_offline = left_out.is_empty()
            && charts.is_none()
            && unrendered.is_empty()
            && at_hand.is_empty()
            && !edits.changes_text()
            && !is_changed;
        Ok(Self {
            file: file.clone(),
            folder: folder.clone(),
            rendered_charts: at_hand
                .iter()
                .filter_map(|chart| chart_folder(chart, globals))
                .map(|home| files.find_lexically(folder, &home.text, &mut Links::new()))
                .collect(),
            is_generated: Generated::of(&text).is_some() && chunks.len() == 1,
            is_component: values_at(&root, "kind").any(|kind| kind.as_str() == Some("Component")),
            offline_text: if is_offline {
                None
            } else {
                Some(offline_text(
                    &root,
                    &left_out,
                    &policy_generators,
                    &is_at_hand,
                ))
            },
            changes: Fingerprint::of_all(
                changing.map(|entry| Fingerprint::of((&entry.key, entry.node.digest()))),
            ),
            keys: given.iter().map(|entry| folded(&entry.key)).collect(),
            at,
            references,
            remote,
            wants,
            lacking_charts,
            charts,
            policy_generators,
        })
    }

    pub(crate) fn has_key(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    pub(crate) fn alters(&self) -> bool {
        self.keys
            .iter()
            .any(|key| !HARMLESS_KEYS.contains(&key.as_str()))
    }

    /// Whether it would move or rename the RBAC that it includes.
    pub(crate) fn relocates(&self) -> bool {
        ["namespace", "nameprefix", "namesuffix"]
            .iter()
            .any(|key| self.has_key(key))
    }

    pub(super) fn copies_values(&self) -> bool {
        COPYING_KEYS.iter().any(|key| self.has_key(key))
    }

    /// Whether a build of it gives just what its resources say.
    pub(super) fn only_gathers(&self) -> bool {
        self.keys.iter().all(|key| {
            matches!(
                key.as_str(),
                "apiversion" | "bases" | "kind" | "metadata" | "resources"
            )
        })
    }

    /// Whether it does nothing but list files beside it, as the one in a rendered folder does.
    pub(super) fn only_lists_files(&self) -> bool {
        self.keys
            .iter()
            .all(|key| matches!(key.as_str(), "apiversion" | "kind" | "resources"))
            && self.remote.is_empty()
            && self
                .references
                .iter()
                .all(|reference| !reference.text.contains('/') && reference.text.ends_with(".yaml"))
    }
}

pub(super) fn references(root: &Node) -> Vec<Reference> {
    let mut found = Vec::new();
    let mut add = |map: &Node, keys: &[&str], role| {
        for key in keys {
            found.extend(values_at(map, key).filter_map(|node| reference(node, role)));
        }
    };
    add(root, &["resources", "bases", "components"], Role::Resource);
    add(
        root,
        &["generators", "transformers", "validators"],
        Role::Plugin,
    );
    add(
        root,
        &["patchesstrategicmerge", "crds", "configurations"],
        Role::Patch,
    );
    for key in ["patches", "patchesjson6902", "replacements", "openapi"] {
        for item in values_at(root, key) {
            add(item, &["path"], Role::Patch);
        }
    }
    for generator in values_at(root, "configmapgenerator").chain(values_at(root, "secretgenerator"))
    {
        add(generator, &["files", "envs", "env"], Role::Data);
    }
    let charts: Vec<&Node> = CHART_KEYS
        .iter()
        .flat_map(|key| values_at(root, key))
        .collect();
    for chart in &charts {
        add(
            chart,
            &["valuesfile", "additionalvaluesfiles", "values"],
            Role::Patch,
        );
    }
    let globals = values_at(root, "helmglobals").next().unwrap_or(root);
    found.extend(
        charts
            .iter()
            .filter_map(|chart| chart_folder(chart, globals)),
    );
    found
}

/// Where a chart is, if it is on disk.
pub(super) fn chart_folder(chart: &Node, settings: &Node) -> Option<Reference> {
    let text = |map, key| {
        values_at(map, key)
            .last()
            .and_then(Node::coerced_text)
            .filter(|text| !text.is_empty())
    };
    let (home, name) = (
        text(settings, "charthome").unwrap_or("charts".into()),
        text(chart, "name")?,
    );
    let text = match (text(chart, "repo"), text(chart, "version")) {
        (Some(_), Some(version)) => format!("{home}/{name}-{version}/{name}"),
        _ => format!("{home}/{name}"),
    };
    Some(Reference {
        text,
        line: chart.line,
        role: Role::Chart,
    })
}

/// The paths in a plugin's configuration. They are relative to the kustomization that lists it.
pub(super) fn plugin_references(configuration: &Node, found: &mut Vec<Reference>) {
    for key in [
        "path",
        "paths",
        "targetfilepath",
        "placementpath",
        "placementrulepath",
        "valuesfile",
        "additionalvaluesfiles",
    ] {
        found.extend(values_at(configuration, key).filter_map(|node| reference(node, Role::Patch)));
    }
    for key in ["files", "envs", "env"] {
        found.extend(values_at(configuration, key).filter_map(|node| reference(node, Role::Data)));
    }
    if configuration.text_at(&["kind"]) == INFLATOR {
        found.extend(chart_folder(configuration, configuration));
    }
    // In these, `path` names a field and not a file.
    let is_about_fields = |key: &str| {
        key.ends_with("fieldspecs") || matches!(key, "metadata" | "patches" | "targets")
    };
    let maps = configuration
        .entries()
        .iter()
        .filter(|entry| !is_about_fields(&folded(&entry.key)));
    for child in maps
        .map(|entry| &entry.node)
        .chain(configuration.as_list().unwrap_or_default())
    {
        plugin_references(child, found);
    }
}

/// Without `left_out` and the charts that are not at hand, and with `more` resources.
fn offline_text(
    root: &Node,
    left_out: &[&Reference],
    more: &[(String, String)],
    is_at_hand: &dyn Fn(&Node) -> bool,
) -> String {
    let is_left_out = |item: &Node| {
        left_out
            .iter()
            .any(|reference| item.as_str() == Some(&reference.text))
    };
    let mut resources: Vec<Node> = Vec::new();
    let mut kept = Vec::new();
    for entry in root.entries() {
        let items = entry
            .node
            .as_list()
            .unwrap_or_default()
            .iter()
            .filter(|item| !is_left_out(item))
            .cloned();
        let node = match &*folded(&entry.key) {
            "helmchartinflationgenerator" => continue,
            "resources"
                if entry.node.as_list().is_some() || matches!(entry.node.value, Value::Null) =>
            {
                resources.extend(items);
                continue;
            }
            "helmcharts" => Node::list(items.filter(is_at_hand)),
            // The other setting names a folder of Helm plugins.
            "helmglobals" => Node::map(
                values_at(&entry.node, "charthome")
                    .take(1)
                    .map(|home| ("chartHome", home.clone())),
            ),
            _ if entry.node.as_list().is_some() => Node::list(items),
            _ => entry.node.clone(),
        };
        kept.push((&*entry.key, node));
    }
    resources.extend(more.iter().map(|(name, _)| Node::text(name)));
    // kustomize refuses an empty kustomization, but not an empty list.
    if kept.iter().all(|(key, _)| folded(key) != "resources") {
        kept.push(("resources", Node::list(resources)));
    }
    let mut text = String::new();
    yaml::write_document(&mut text, &Node::map(kept), 0);
    text
}
