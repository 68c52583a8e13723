//! A kustomization, with everything that its build reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::kustomization::{Kustomization, Role};
use super::remote;
use crate::deploy::helm::{self, Capabilities, Chart};
use crate::deploy::repository::shown_url;
use crate::diagnostic::{Code, Diagnostic, Location, message};
use crate::fingerprint::Fingerprint;
use crate::lock::{Key, Lock, RUN_VENDOR};
use crate::tree::{self, Entry, Files, Links};

pub(crate) struct Overlay {
    pub files: Files,
    pub(super) lock: Arc<Lock>,
    /// What it asks of the lock.
    pub wants: BTreeSet<Key>,
    pub folder: Entry,
    /// Of the folder. See [`Found::place`](crate::deploy::Found::place).
    pub place: PathBuf,
    /// Its kustomization file.
    pub at: Location,
    /// Files, by real path. Some may be missing.
    pub inputs: Vec<BuildInput>,
    /// The real paths of its own folder and of those that it refers to.
    pub folders: BTreeSet<PathBuf>,
    /// Why it cannot be built, if that is plain without trying.
    pub problem: Option<Diagnostic>,
    /// Its own first.
    pub(super) kustomizations: Vec<Arc<Kustomization>>,
    pub(super) links: Links,
    /// Those that it renders.
    pub charts: Vec<Arc<Chart>>,
    pub(super) capabilities: Capabilities,
    /// Of what a deployer changes in it.
    pub(super) edits: Fingerprint,
    /// That deployer, and the patches that it adds.
    pub(super) added_by: Option<(Location, String)>,
    /// It needs, and may have, `--load-restrictor LoadRestrictionsNone`.
    pub(super) loads_from_anywhere: bool,
    /// Such a configuration can name files that no check has seen.
    pub(super) builds_plugin_configurations: bool,
    pub(super) contents: OnceLock<Vec<Fingerprint>>,
}

pub(crate) struct BuildInput {
    pub entry: Entry,
    pub role: Role,
    pub passage: Passage,
}

/// What the kustomizations on the way to a file do.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Passage {
    pub alters: bool,
    pub relocates: bool,
}

impl Overlay {
    /// Whether it looks like the output of `render --out`, and so builds to just what its files
    /// say.
    pub(crate) fn is_rendered(&self) -> bool {
        matches!(&self.kustomizations[..], [own] if own.is_generated && own.only_lists_files())
            && self.problem.is_none()
            && self.folders.len() == 1
    }

    pub(crate) fn resources(&self) -> impl Iterator<Item = &BuildInput> {
        self.inputs
            .iter()
            .filter(|input| input.role == Role::Resource)
    }

    /// Whether a build of it gives just what its resources say.
    pub(crate) fn only_gathers(&self) -> bool {
        self.kustomizations.iter().all(|own| own.only_gathers())
    }

    /// See [`Recipe::identity`](crate::deploy::Recipe::identity).
    pub(crate) fn identity(&self) -> Fingerprint {
        Fingerprint::of((
            &self.at,
            self.edits,
            self.inputs
                .iter()
                .map(|input| (&input.entry.real, input.entry.is_missing()))
                .collect::<Vec<_>>(),
        ))
    }

    /// Without those of charts.
    pub(crate) fn built_inputs(&self) -> impl Iterator<Item = &BuildInput> {
        self.inputs.iter().filter(|input| input.role != Role::Chart)
    }

    /// Why it cannot be built, if a resource is missing.
    pub(crate) fn missing(&self) -> Option<Diagnostic> {
        let input = self.resources().find(|input| input.entry.is_missing())?;
        let cause = message!(
            "this kustomization includes {}, which is missing",
            tree::normalized(&input.entry.path).to_string_lossy()
        );
        let help = "restore it or take it off the list; or leave the folder out with --exclude";
        Some(
            Diagnostic::error(Code::BuildFailed, cause)
                .at(&self.at)
                .help(help),
        )
    }

    pub(crate) fn resource_contents(&self) -> impl Iterator<Item = Fingerprint> {
        let inputs = self.inputs.iter().zip(self.contents());
        inputs
            .filter(|(input, _)| input.role == Role::Resource)
            .map(|(_, content)| *content)
    }

    /// Equal for two overlays whose builds read the same, wherever they are.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let links = self
            .links
            .iter()
            .map(|(link, target)| Fingerprint::of((self.relative(link), self.relative(target))));
        let inputs = self.inputs.iter().zip(self.contents());
        let inputs = inputs
            .map(|(input, content)| Fingerprint::of((self.relative(&input.entry.real), content)));
        Fingerprint::of_all(inputs.chain(links).chain([self.edits]))
    }

    fn relative(&self, real: &Path) -> PathBuf {
        tree::relative(real, &self.folder.real)
    }

    fn contents(&self) -> &[Fingerprint] {
        self.contents.get_or_init(|| {
            self.inputs
                .iter()
                .map(|input| self.files.fingerprint(&input.entry))
                .collect()
        })
    }

    /// The remote bases and charts that a build leaves out. Each comes with a fingerprint of itself
    /// and of all that could change its objects.
    pub(crate) fn left_out(&self) -> Vec<(Diagnostic, Fingerprint)> {
        let mut parts = Vec::new();
        for own in &self.kustomizations {
            // Moving it to another kustomization changes which patches reach it.
            let is_altered = self
                .inputs
                .iter()
                .any(|input| input.entry.real == own.file.real && input.passage.alters);
            let position = Fingerprint::of((is_altered, own.changes));
            for base in &own.remote {
                let cause = message!("the remote base {} is not fetched", shown_url(&base.text));
                let help = "copy it into the repository, or pipe the build in: kustomize build \
                            OVERLAY | rolecast COMMAND -";
                let mut reason = Diagnostic::error(Code::RemoteBase, cause)
                    .at(&own.at.on(base.line))
                    .help(help);
                if let Some((key, _)) = remote::key_of(base) {
                    reason = self.lock.lacks(&key, reason.help(RUN_VENDOR));
                }
                parts.push((reason, Fingerprint::of((position, &base.text))));
            }
            for (key, line) in &own.lacking_charts {
                parts.push((
                    helm::not_vendored(key, &self.lock).at(&own.at.on(*line)),
                    position,
                ));
            }
            if let Some(line) = own.charts {
                let help =
                    "pipe the build in: kustomize build --enable-helm OVERLAY | rolecast COMMAND -";
                let cause = if helm::is_installed() {
                    "this kustomization includes a chart that is not in the repository"
                } else {
                    "this kustomization includes a chart, and helm is not installed"
                };
                parts.push((
                    Diagnostic::error(Code::Chart, cause)
                        .at(&own.at.on(line))
                        .help(help),
                    position,
                ));
            }
        }
        for (dependency, reason) in self.charts.iter().flat_map(|chart| &chart.remote) {
            parts.push((reason.clone(), Fingerprint::of(dependency)));
        }
        if parts.is_empty() {
            return Vec::new();
        }
        let copies_values = self.kustomizations.iter().any(|own| own.copies_values());
        let inputs = self.inputs.iter().zip(self.contents());
        let changing = inputs.filter(|(input, _)| {
            copies_values || matches!(input.role, Role::Patch | Role::Plugin | Role::Chart)
        });
        let keys = self
            .kustomizations
            .iter()
            .filter(|own| own.alters())
            .map(|own| own.changes);
        let changes = Fingerprint::of_all(changing.map(|(_, content)| *content).chain(keys));
        parts
            .iter()
            .map(|(part, position)| {
                (
                    part.clone(),
                    Fingerprint::of((&part.message, position, changes)),
                )
            })
            .collect()
    }
}
