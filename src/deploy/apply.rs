//! Takes built documents to the objects that reach the cluster: variables, hooks, namespaces and
//! repeats.

use std::sync::Arc;

use foldhash::HashMap;

use super::deployment::{Applied, Applier, Options, UNKNOWN};
use super::follow::Held;
use super::{Builds, Gap, Recipe};
use crate::diagnostic::{Code, Diagnostic, Link, Location, message, words};
use crate::fingerprint::Fingerprint;
use crate::model::{self, Manifest, ParsedFile, Reader, item_type, stated_type};
use crate::tree::{Entry, Files};
use crate::yaml::{self, Node};

/// Those of them that rolecast reads. Any other kind counts as namespaced.
pub(super) const CLUSTER_SCOPED: [&str; 11] = [
    "ClusterCatalog",
    "ClusterExtension",
    "ClusterRole",
    "ClusterRoleBinding",
    "Group",
    "ManagedCluster",
    "ManagedClusterSet",
    "Namespace",
    "Project",
    "SecurityContextConstraints",
    "SelectorSyncSet",
];

pub(super) struct Applying<'a> {
    options: &'a Options,
    reader: Reader,
    via: Option<Arc<Link>>,
    objects: Vec<(Vec<Manifest>, Option<Arc<Held>>)>,
    /// Under Argo CD, the position of each object by its group, kind, namespace and name.
    positions: HashMap<Fingerprint, usize>,
    applied: Applied,
}

/// When an object is applied.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Occasion {
    Never,
    /// When something fails, or is deleted.
    Exceptionally,
    Always,
}

impl<'a> Applying<'a> {
    pub(super) fn new(options: &'a Options, reader: Reader, via: Option<Arc<Link>>) -> Self {
        Self {
            options,
            reader,
            via,
            objects: Vec::new(),
            positions: HashMap::default(),
            applied: Applied::default(),
        }
    }

    /// Without `builds`, a kustomization's resources are taken as they are written.
    pub(super) fn add_recipe(&mut self, recipe: &Recipe, builds: Option<&Builds>) {
        self.applied.gaps.extend(recipe.gaps());
        match (recipe, builds) {
            (Recipe::Files(files, entries), _) => self.add_files(files, entries),

            (_, Some(builds)) => match builds.of(recipe) {
                Ok(output) => {
                    self.applied.gaps.extend_from_slice(&output.gaps);
                    self.add_text(&output.text, &output.at);
                }
                Err(reason) => self
                    .applied
                    .gaps
                    .push(Gap::of_failed_build(reason, recipe.fingerprint())),
            },
            (Recipe::Kustomization(overlay), None) => {
                match overlay.problem.clone().or_else(|| overlay.missing()) {
                    Some(reason) => self
                        .applied
                        .gaps
                        .push(Gap::of_failed_build(reason, recipe.fingerprint())),
                    None => self.add_files(
                        &overlay.files,
                        overlay.resources().map(|input| &input.entry),
                    ),
                }
            }
            (Recipe::Release(_), None) => {}
        }
    }

    fn add_files<'e>(&mut self, files: &Files, entries: impl IntoIterator<Item = &'e Entry>) {
        for entry in entries {
            let at = files.location(&entry.path);
            match files.read(entry) {
                Ok(bytes) => self.add_text(&yaml::decode_text(&bytes), &at),
                Err(obstacle) => self
                    .objects
                    .push((ParsedFile::blocked(&obstacle, &at).manifests, None)),
            }
        }
    }

    fn add_text(&mut self, text: &str, at: &Location) {
        let (at, reads_crds) = (at.via(self.via.clone()), self.reader.reads_crds);
        for chunk in yaml::split(text)
            .iter()
            .filter(|chunk| reads_crds || !model::is_plainly_crd(chunk))
        {
            match chunk.parse() {
                Ok(node) => self.add_object(&node, &at),
                // The reader says what it may be, and why it cannot be read.
                Err(_) => self.objects.push((
                    self.reader
                        .text(chunk.text, &at.on(chunk.first_line))
                        .manifests,
                    None,
                )),
            }
        }
    }

    /// `at` is the source that holds it.
    pub(super) fn add_object(&mut self, node: &Node, at: &Location) {
        if let Some(items) = node.get("items").and_then(Node::as_list) {
            for item in items {
                let (api_version, kind) = item_type(item, stated_type(node));
                self.add_object(
                    &item
                        .with_text(&["apiVersion"], api_version)
                        .with_text(&["kind"], kind),
                    at,
                );
            }
            // It may be more than a list.
            return self.objects.push((
                self.reader
                    .manifests_in(&node.with(&["items"], Some(Node::list([]))), at),
                None,
            ));
        }
        let node = self.as_applied(node);
        let manifests = self.reader.manifests_in(&node, at);
        let held = Held::of(&node, at);
        let matters = manifests.iter().any(Manifest::may_grant);
        let (kind, place) = (node.text_at(&["kind"]), at.on(node.line));
        match self.occasion(&node) {
            Occasion::Exceptionally if matters => {
                return self.add_hook(kind, &place, Fingerprint::of(node.digest()));
            }
            Occasion::Always => {}
            _ => return,
        }
        // What merely holds values passes the unknown ones on to whatever uses them.
        let is_only_data = held.as_ref().is_some_and(|held| held.is_only_data());
        if (matters && !is_only_data && node.has_text(&is_unknown)) || is_unknown(kind) {
            let cause = "this depends on a value that is encrypted, or not in the repository";
            let help = "state the value under `variables` or `parameters` in rolecast.yaml; or review it by hand, and `accept` its path";
            let reason = Diagnostic::error(Code::Template, cause)
                .at(&place)
                .help(help);
            return self
                .applied
                .gaps
                .push(Gap::new(reason, Fingerprint::of(node.digest())));
        }
        let object = (manifests, held.map(Arc::new));
        let name = node.text_at(&["metadata", "name"]);
        if self.options.applier == Applier::ArgoCd && !name.is_empty() {
            let group = model::group_of(node.text_at(&["apiVersion"]));
            let key =
                Fingerprint::of((group, kind, node.text_at(&["metadata", "namespace"]), name));
            if let Some(earlier) = self.positions.insert(key, self.objects.len()) {
                self.objects[earlier] = Default::default();
            }
        }
        self.objects.push(object);
    }

    fn add_hook(&mut self, kind: &str, at: &Location, content: Fingerprint) {
        let cause = message!(
            "this {} is a hook that is applied only on a failure, a rollback or a deletion",
            words(kind)
        );
        let reason = Diagnostic::incomplete(Code::Hook, cause)
            .at(at)
            .help("review it by hand");
        self.applied
            .gaps
            .push(Gap::new(reason.clone(), content).if_changed());
        self.applied.remarks.push(reason);
    }

    fn as_applied<'n>(&self, node: &Node<'n>) -> Node<'n> {
        let options = self.options;
        let mut node = options
            .variables
            .as_ref()
            .and_then(|variables| variables.substitute(node))
            .unwrap_or_else(|| node.clone());
        if node.get("metadata").is_none() {
            return node;
        }
        for (section, pairs) in [
            ("labels", &options.labels),
            ("annotations", &options.annotations),
        ] {
            for (key, value) in pairs {
                node = node.with_text(&["metadata", section, key], value);
            }
        }
        let path = ["metadata", "namespace"];
        if options.namespace.is_empty() {
            node
        } else if CLUSTER_SCOPED.contains(&node.text_at(&["kind"])) {
            node.with(&path, None)
        } else if node.at(&path).is_none_or(|own| {
            matches!(own.as_str(), Some("")) || matches!(own.value, yaml::Value::Null)
        }) {
            node.with_text(&path, &options.namespace)
        } else {
            node
        }
    }

    /// <https://github.com/argoproj/argo-cd/tree/37ee0097cf/gitops-engine/pkg/sync/hook>
    fn occasion(&self, node: &Node) -> Occasion {
        let annotation = |key| node.text_at(&["metadata", "annotations", key]);
        let (of_argo, of_helm) = (
            annotation("argocd.argoproj.io/hook"),
            annotation("helm.sh/hook"),
        );
        let (hooks, runs_tests) = match self.options.applier {
            Applier::Plain => return Occasion::Always,
            Applier::ArgoCd if !of_argo.is_empty() => (of_argo, false),
            Applier::ArgoCd => (of_helm, false),
            Applier::Helm { runs_tests } => (of_helm, runs_tests),
        };
        let is_argo = self.options.applier == Applier::ArgoCd;
        let occasion = |hook: &str| match hook.trim() {
            "Skip" if is_argo => Occasion::Never,
            "test" | "test-success" | "test-failure" if !runs_tests => Occasion::Never,
            "pre-rollback" | "post-rollback" if is_argo => Occasion::Never,
            "SyncFail" | "PreDelete" | "PostDelete" | "pre-delete" | "post-delete"
            | "pre-rollback" | "post-rollback" => Occasion::Exceptionally,
            _ => Occasion::Always,
        };
        hooks
            .split(',')
            .map(occasion)
            .max()
            .unwrap_or(Occasion::Always)
    }

    pub(super) fn finish(mut self) -> Applied {
        for (manifests, held) in self.objects {
            self.applied.manifests.extend(manifests);
            self.applied.held.extend(held);
        }
        for gap in &mut self.applied.gaps {
            for place in &mut gap.reason.places {
                *place = place.via(self.via.clone());
            }
        }
        self.applied
    }
}

/// SOPS leaves the keys readable, and each value as `ENC[…]`.
pub(super) fn is_unknown(text: &str) -> bool {
    text.contains(UNKNOWN) || text.contains("ENC[AES")
}
