//! Follows a kustomization to everything that its build would read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::kustomization::{Kustomization, Reference, Role, is_like_url, plugin_references};
use super::overlay::{BuildInput, Overlay, Passage};
use super::{Edits, remote};
use crate::deploy::helm::Chart;
use crate::deploy::repository::shown_url;
use crate::diagnostic::{Code, Diagnostic, Location, message};
use crate::fingerprint::Fingerprint;
use crate::lock::{Key, Lock, RUN_VENDOR};
use crate::tree::{self, Entry, EntryType, Files, Links};
use crate::yaml;

/// The kustomizations of one tree. Each is parsed once, however many include it.
pub(crate) struct Kustomizations {
    files: Files,
    lock: Arc<Lock>,
    /// By real folder.
    loaded: HashMap<PathBuf, Option<Loaded>>,
}

#[derive(Clone)]
struct Loaded {
    files: Vec<Entry>,
    kustomization: Result<Arc<Kustomization>, Diagnostic>,
}

/// A folder that is yet to be looked into.
struct Visit {
    folder: Entry,
    passage: Passage,
    /// If what it yields configures plugins, the folder of the kustomization that uses them.
    configures: Option<Entry>,
}

/// An overlay in the making.
#[derive(Default)]
struct Closure {
    inputs: BTreeMap<(PathBuf, Role), BuildInput>,
    folders: BTreeSet<PathBuf>,
    problem: Option<Diagnostic>,
    kustomizations: Vec<Arc<Kustomization>>,
    links: Links,
    pending: Vec<Visit>,
    wants: BTreeSet<Key>,
    /// The top kustomization by its real folder, if a deployer changes it.
    edited: Option<(PathBuf, Loaded)>,
    /// Some file lies outside the folder of the kustomization that names it.
    leaves_a_folder: bool,
}

impl Kustomizations {
    pub(crate) fn new(files: &Files, lock: &Arc<Lock>) -> Self {
        // kustomize knows nothing of `exclude`.
        Self {
            files: files.excluding(None),
            lock: lock.clone(),
            loaded: HashMap::default(),
        }
    }

    fn load(&mut self, folder: &Entry) -> Option<Loaded> {
        let files = &self.files;
        let load = || {
            let found = Kustomization::files_in(files, folder);
            let kustomization =
                Kustomization::load(files, folder, found.first()?, &Edits::default(), &self.lock)
                    .map(Arc::new);
            Some(Loaded {
                files: found,
                kustomization,
            })
        };
        self.loaded
            .entry(folder.real.clone())
            .or_insert_with(load)
            .clone()
    }

    pub(crate) fn has_one(&mut self, folder: &Entry) -> bool {
        self.load(folder).is_some()
    }

    pub(crate) fn is_component(&mut self, folder: &Entry) -> bool {
        self.load(folder)
            .is_some_and(|loaded| loaded.kustomization.is_ok_and(|own| own.is_component))
    }

    /// The real paths that the kustomization in `folder` names itself.
    pub(crate) fn included_by(&mut self, folder: &Entry) -> Vec<PathBuf> {
        let Some(Ok(own)) = self.load(folder).map(|loaded| loaded.kustomization) else {
            return Vec::new();
        };
        let including = own
            .references
            .iter()
            .filter(|reference| matches!(reference.role, Role::Resource | Role::Plugin));
        including
            .map(|reference| {
                self.files
                    .find_lexically(folder, &reference.text, &mut Links::new())
                    .real
            })
            .collect()
    }

    pub(crate) fn edited_overlay(
        &mut self,
        folder: &Entry,
        place: &Path,
        edits: &Edits,
    ) -> Overlay {
        let mut closure = Closure::default();
        if edits.changes_text() {
            let files = Kustomization::files_in(&self.files, folder);
            let file = files
                .first()
                .cloned()
                .unwrap_or_else(|| self.files.find_in(folder, "kustomization.yaml"));
            let kustomization =
                Kustomization::load(&self.files, folder, &file, edits, &self.lock).map(Arc::new);
            closure.edited = Some((
                folder.real.clone(),
                Loaded {
                    files,
                    kustomization,
                },
            ));
        }
        closure.pending.push(Visit {
            folder: folder.clone(),
            passage: Passage::default(),
            configures: None,
        });
        let (mut visited, mut builds_plugin_configurations) = (BTreeSet::new(), false);
        while let Some(visit) = closure.pending.pop() {
            let user = visit.configures.as_ref().map(|user| user.real.clone());
            builds_plugin_configurations |= user.is_some();
            if visited.insert((visit.folder.real.clone(), visit.passage, user)) {
                self.visit(&visit, &mut closure);
            }
        }
        let own_file = self
            .load(folder)
            .and_then(|loaded| loaded.files.into_iter().next());
        let at = self
            .files
            .location(&own_file.as_ref().unwrap_or(folder).path);
        if edits.forbids_generators
            && closure
                .kustomizations
                .iter()
                .any(|own| own.has_key("helmcharts") || !own.policy_generators.is_empty())
        {
            let error = Diagnostic::error(
                Code::BuildFailed,
                "Flux builds neither `helmCharts` nor generator plugins",
            );
            closure.problem.get_or_insert(
                error
                    .at(&at)
                    .help("use a HelmRelease, or commit what is generated"),
            );
        }
        let charts = self.add_charts(&mut closure);
        let added: Map<String, Value> = edits
            .added
            .iter()
            .map(|(key, value)| (key.to_string(), value.clone()))
            .collect();
        Overlay {
            edits: Fingerprint::of((
                edits.fingerprint(),
                (!charts.is_empty()).then_some(&edits.capabilities),
            )),
            capabilities: edits.capabilities.clone(),
            charts,
            loads_from_anywhere: edits.loads_from_anywhere && closure.leaves_a_folder,
            added_by: edits
                .by
                .clone()
                .map(|by| (by, Value::from(added).to_string())),
            files: self.files.clone(),
            lock: self.lock.clone(),
            folder: folder.clone(),
            place: place.to_owned(),
            at,
            inputs: closure.inputs.into_values().collect(),
            folders: closure.folders,
            problem: closure.problem,
            kustomizations: closure.kustomizations,
            links: closure.links,
            wants: closure.wants,
            builds_plugin_configurations,
            contents: OnceLock::new(),
        }
    }

    /// With their dependencies, which may lie anywhere.
    fn add_charts(&self, closure: &mut Closure) -> Vec<Arc<Chart>> {
        let folders: BTreeMap<PathBuf, Entry> = closure
            .kustomizations
            .iter()
            .flat_map(|own| &own.rendered_charts)
            .map(|folder| (folder.real.clone(), folder.clone()))
            .collect();
        let mut charts = Vec::new();
        for folder in folders.values() {
            match Chart::load(&self.files, folder, PathBuf::new(), &self.lock) {
                Ok(chart) => {
                    for (_, file) in &chart.contents {
                        closure.add(file.clone(), Role::Chart, Passage::default(), &self.files);
                    }
                    closure.wants.extend(chart.wants.iter().cloned());
                    charts.push(chart.into());
                }
                Err(error) => _ = closure.problem.get_or_insert(error),
            }
        }
        charts
    }

    fn visit(&mut self, visit: &Visit, closure: &mut Closure) {
        let folder = &visit.folder;
        let is_first_visit = closure.folders.insert(folder.real.clone());
        let edited = closure
            .edited
            .clone()
            .filter(|(real, _)| *real == folder.real);
        let Some(loaded) = edited
            .map(|(_, loaded)| loaded)
            .or_else(|| self.load(folder))
        else {
            // kustomize would say only that it has no kustomization.
            if let Err(obstacle) = self.files.list(folder) {
                closure.add(
                    Entry {
                        entry_type: EntryType::Blocked(obstacle),
                        ..folder.clone()
                    },
                    Role::Resource,
                    visit.passage,
                    &self.files,
                );
            }
            return;
        };
        for file in loaded.files {
            let name = file.path.file_name().unwrap_or_default().to_string_lossy();
            self.files.find_lexically(folder, &name, &mut closure.links);
            closure.add(file, Role::Kustomization, visit.passage, &self.files);
        }
        let own = match loaded.kustomization {
            Ok(own) => own,
            Err(error) => {
                closure.problem.get_or_insert(error);
                // There is no telling what it includes, but most likely what is beside it.
                return self.add_all_under(folder, Role::Patch, visit.passage, closure);
            }
        };
        let passage = Passage {
            alters: visit.passage.alters || own.alters(),
            relocates: visit.passage.relocates || own.relocates(),
        };
        closure.wants.extend(own.wants.iter().cloned());
        for reference in &own.references {
            let (role, configures) = match reference.role {
                Role::Plugin => (Role::Plugin, Some(folder)),
                Role::Resource if visit.configures.is_some() => {
                    (Role::Plugin, visit.configures.as_ref())
                }
                other => (other, None),
            };
            self.follow(
                &Reference {
                    role,
                    ..reference.clone()
                },
                (folder, &own.at),
                passage,
                configures,
                closure,
            );
        }
        if is_first_visit
            || closure
                .kustomizations
                .iter()
                .all(|known| !Arc::ptr_eq(known, &own))
        {
            closure.kustomizations.push(own);
        }
    }

    /// `from` is the folder that the reference is relative to, and the file that holds it.
    fn follow(
        &mut self,
        reference: &Reference,
        from: (&Entry, &Location),
        passage: Passage,
        configures: Option<&Entry>,
        closure: &mut Closure,
    ) {
        let (Reference { text, line, role }, (folder, at)) = (reference, from);
        let at = at.on(*line);
        let is_inline = matches!(role, Role::Plugin | Role::Patch)
            && (text.contains('\n') || text.starts_with('{'));
        // The build runs on a copy, and these would lead out of it.
        let spelled = tree::normalized(&folder.real.join(text));
        if Path::new(text).has_root()
            || spelled
                .components()
                .any(|part| part == Component::ParentDir)
        {
            let cause = message!(
                "this kustomization includes something that is not in the repository: {}",
                text
            );
            let error = Diagnostic::error(Code::OutsideRepository, cause)
                .at(&at)
                .help("use a relative path inside the repository");
            closure.problem.get_or_insert(error);
            return;
        }
        let entry = self.files.find_lexically(folder, text, &mut closure.links);
        if is_inline && !entry.is_file() {
            if let Some(user) = configures {
                self.follow_configuration(text, (user, &at), passage, closure);
            }
            return;
        }
        if is_like_url(text)
            && (text.contains("://") || (*role == Role::Plugin && !entry.is_file()))
        {
            let cause = message!(
                "this kustomization needs the remote file {}",
                shown_url(text)
            );
            let error = Diagnostic::error(Code::RemoteBase, cause)
                .at(&at)
                .help("copy it into the repository");
            let is_wanted = |key: &Key| closure.wants.contains(key);
            let error = match remote::key_of(reference).filter(|(key, _)| is_wanted(key)) {
                Some((key, _)) => self.lock.lacks(&key, error.help(RUN_VENDOR)),
                None => error,
            };
            closure.problem.get_or_insert(error);
            return;
        }
        // As kustomize has it. The way to another vendored base is rolecast's own.
        if let Some(root) = self.files.mount_of(&folder.real)
            && !entry.real.starts_with(root)
            && self.files.mount_of(&entry.real).is_none()
        {
            let cause = message!(
                "this remote base includes {}, which is outside its repository",
                text
            );
            closure.problem.get_or_insert(
                Diagnostic::error(Code::OutsideRepository, cause)
                    .at(&at)
                    .help("use another base"),
            );
            return;
        }
        closure.leaves_a_folder |=
            (entry.is_file() || *role == Role::Chart) && !entry.real.starts_with(&folder.real);
        if entry.is_folder() {
            if matches!(role, Role::Resource | Role::Plugin)
                || (*role != Role::Chart && self.has_one(&entry))
            {
                closure.pending.push(Visit {
                    folder: entry,
                    passage,
                    configures: configures.cloned(),
                });
            } else {
                self.add_all_under(&entry, *role, passage, closure);
            }
            return;
        }
        if let Some(user) = configures
            && entry.is_file()
            && let Ok(bytes) = self.files.read(&entry)
        {
            self.follow_configuration(
                &yaml::decode_text(&bytes),
                (user, &self.files.location(&entry.path)),
                passage,
                closure,
            );
        }
        closure.add(entry, *role, passage, &self.files);
    }

    fn follow_configuration(
        &mut self,
        text: &str,
        from: (&Entry, &Location),
        passage: Passage,
        closure: &mut Closure,
    ) {
        let mut references = Vec::new();
        for configuration in yaml::split(text)
            .iter()
            .filter_map(|chunk| chunk.parse().ok())
        {
            plugin_references(&configuration, &mut references);
        }
        for reference in &references {
            self.follow(reference, from, passage, None, closure);
        }
    }

    fn add_all_under(&self, folder: &Entry, role: Role, passage: Passage, closure: &mut Closure) {
        closure.folders.insert(folder.real.clone());
        for file in self.files.walk(folder, |_| true).files {
            // Helm renders a template of any name, and one can read the other files.
            let is_of_chart = role == Role::Chart && !file.path.ends_with("README.md");
            if file.is_file() && (is_of_chart || tree::has_manifest_extension(&file.path)) {
                closure.add(file, role, passage, &self.files);
            }
        }
    }
}

impl Closure {
    fn add(&mut self, mut entry: Entry, role: Role, passage: Passage, files: &Files) {
        if entry.entry_type == EntryType::Special {
            entry.entry_type = EntryType::Blocked(tree::Obstacle::Special);
        }
        if let EntryType::Blocked(obstacle) = &entry.entry_type {
            self.problem
                .get_or_insert_with(|| files.error(&entry, obstacle));
        }
        let input = self
            .inputs
            .entry((entry.real.clone(), role))
            .or_insert(BuildInput {
                entry,
                role,
                passage,
            });
        input.passage.alters |= passage.alters;
        input.passage.relocates |= passage.relocates;
    }
}
