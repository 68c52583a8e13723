//! One tree under one configuration: its clusters, and what they have to do with each other.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::state::ClusterState;
use crate::catalog::Catalogs;
use crate::deploy::kustomize::Role;
use crate::deploy::{Cluster, Deployment, Grouping, Plan, Planner, Scope, Survey, Unit};
use crate::diagnostic::Diagnostic;
use crate::dump::Dump;
use crate::evaluate::{self, Evaluation, Inputs, Neighbours};
use crate::installers::Install;
use crate::load::{Inventory, Loader, Overlays};
use crate::lock::Lock;
use crate::mode::Mode;
use crate::model::{Depth, Manifest, ManifestKind};
use crate::settings::{Configuration, Settings, unknown_cluster};
use crate::tree::Files;
use crate::yaml::KeyCase;

/// One tree, with what has been read of it.
pub(crate) struct Side {
    pub loader: Loader,
    /// It stands in for the one in the tree, as with `--fetch`.
    pub lock: Option<Arc<Lock>>,
    catalogs: Catalogs,
    work_tree: Files,
    dumps: RefCell<HashMap<PathBuf, Arc<Dump>>>,
}

impl Side {
    /// `work_tree` serves the catalogs and the dumps that `files` lack.
    pub(crate) fn new(files: &Files, work_tree: &Files, depth: Depth) -> Self {
        Self {
            loader: Loader::new(&files.unmounted(), depth),
            lock: None,
            catalogs: Catalogs::new(files, work_tree),
            work_tree: work_tree.clone(),
            dumps: RefCell::default(),
        }
    }

    /// Each is read once, however many clusters name it.
    pub(super) fn dump(&self, path: &Path) -> Result<Arc<Dump>, Diagnostic> {
        let mut dumps = self.dumps.borrow_mut();
        if let Some(dump) = dumps.get(path) {
            return Ok(dump.clone());
        }
        let own = &self.loader.files;
        let files = if own.find(path).is_missing() {
            &self.work_tree
        } else {
            own
        };
        let dump = Arc::new(Dump::read(files, path)?);
        dumps.insert(path.to_owned(), dump.clone());
        Ok(dump)
    }
}

pub(crate) struct Site<'a> {
    pub side: &'a Side,
    pub configuration: &'a Configuration,
    pub lock: Arc<Lock>,
    /// One for each declared cluster, or else one without a name.
    pub surveys: Vec<(Option<&'a str>, Survey)>,
    /// For the cluster without a name, and for the others.
    neighbours: OnceCell<[Neighbours; 2]>,
    written: OnceCell<Vec<Manifest>>,
    /// See [`Plan::is_from_roots`].
    pub is_from_roots: Cell<bool>,
    /// All that following has added to the clusters with a name.
    deployed: RefCell<Vec<Arc<Deployment>>>,
}

impl<'a> Site<'a> {
    pub(crate) fn new(
        side: &'a Side,
        configuration: &'a Configuration,
        scope: Scope,
    ) -> Result<Self, Diagnostic> {
        let files = &side.loader.files;
        let lock = side
            .lock
            .clone()
            .unwrap_or_else(|| Lock::new(files, &configuration.common.input.lock_homes).into());
        let mut surveys = Vec::new();
        for (name, settings) in &configuration.declared {
            let output = if scope.includes_output {
                settings.output.folder_for(name)
            } else {
                None
            };
            // What a declared overlay leaves out is not deployed: the config says so.
            let scope = Scope {
                looks_under_overlays: false,
                allows_missing: scope.allows_missing
                    || !(configuration.selected.is_empty()
                        || configuration.selected.contains(name)),
                ..scope
            };
            surveys.push((
                Some(name.as_str()),
                Survey::new(files, &settings.input, output.as_deref(), scope, &lock)?,
            ));
        }
        if surveys.is_empty() {
            let Settings { input, output, .. } = &configuration.common;
            let output = if scope.includes_output {
                output.common_folder()
            } else {
                None
            };
            surveys.push((None, Survey::new(files, input, output, scope, &lock)?));
        }
        Ok(Self {
            side,
            configuration,
            lock,
            surveys,
            neighbours: OnceCell::new(),
            written: OnceCell::new(),
            is_from_roots: Cell::new(false),
            deployed: RefCell::default(),
        })
    }

    /// The only survey, if clusters are found and not declared.
    pub(crate) fn discovery(&self) -> Option<&Survey> {
        self.surveys
            .first()
            .filter(|(name, _)| name.is_none())
            .map(|(_, survey)| survey)
    }

    /// The same, if it has tops, charts or policies that are judged apart.
    pub(crate) fn nested_tops(&self) -> Option<&Survey> {
        self.discovery().filter(|survey| {
            (survey.has_nested_tops() || !self.deployed.borrow().is_empty())
                && !self.is_from_roots.get()
        })
    }

    /// The manifests of all of those tops, as they are written.
    pub(crate) fn written_anywhere(&self) -> &[Manifest] {
        self.written.get_or_init(|| {
            let files = self
                .nested_tops()
                .into_iter()
                .flat_map(Survey::manifest_files);
            let parsed = self.side.loader.parse(files.map(|file| &file.entry));
            parsed.into_iter().flat_map(|file| file.manifests).collect()
        })
    }

    /// See [`Found::place`](crate::deploy::Found::place).
    pub(crate) fn place_of(&self, path: &Path) -> PathBuf {
        let survey = self.surveys.first();
        survey.map_or_else(PathBuf::new, |(_, survey)| survey.place_of(path))
    }

    pub(crate) fn grouping(&self) -> Grouping {
        let output = &self.configuration.common.output;
        // Inputs that are rendered into one folder are for one cluster.
        Grouping {
            pools_named: output.folder.is_some() && !output.is_per_cluster(),
            ..Grouping::default()
        }
    }

    /// `written` with all that their deployers and wrappers lead to.
    pub(crate) fn plan(&self, written: Vec<Cluster>) -> Plan {
        if self.configuration.common.input.raw || !self.may_deploy() {
            return Plan {
                clusters: written,
                ..Plan::default()
            };
        }
        let Loader { builds, reader, .. } = &self.side.loader;
        let plan = Planner {
            configuration: self.configuration,
            surveys: &self.surveys,
            builds,
            reader: *reader,
        }
        .plan(written);
        self.is_from_roots.set(plan.is_from_roots);
        self.deployed.replace(
            plan.clusters
                .iter()
                .filter(|cluster| cluster.name.is_some())
                .flat_map(Cluster::deployments)
                .cloned()
                .collect(),
        );
        plan
    }

    /// It asks the loader, which will need those files anyway.
    fn may_deploy(&self) -> bool {
        let has_one = |survey: &Survey| {
            let of_tops = survey
                .tops
                .iter()
                .flat_map(|top| &top.overlay.inputs)
                .filter(|input| input.role != Role::Data);
            let loose = survey
                .manifest_files()
                .chain(&survey.named_files)
                .map(|file| &file.entry);
            let parsed = self.side.loader.parse(
                loose
                    .chain(of_tops.map(|input| &input.entry))
                    .filter(|entry| entry.is_file()),
            );
            let mut manifests = parsed.iter().flat_map(|file| &file.manifests);
            survey.walked.iter().any(|file| {
                file.place.ends_with("Chart.yaml") || file.place.ends_with("gotk-sync.yaml")
            }) || manifests.any(|manifest| manifest.may_be(ManifestKind::Unmodelled))
        };
        let mut settings = self.configuration.all_settings();
        settings.any(|settings| !settings.deploy.charts.is_empty())
            || self.surveys.iter().any(|(_, survey)| has_one(survey))
    }

    /// As they are written. By name, the one without a name first.
    pub(crate) fn clusters(&self, grouping: &Grouping) -> Vec<Cluster> {
        let mut by_name = BTreeMap::new();
        for (name, survey) in &self.surveys {
            let clusters = match name {
                Some(name) => survey.declared_cluster(name),
                None => survey.clusters(grouping),
            };
            by_name.extend(
                clusters
                    .into_iter()
                    .map(|cluster| (cluster.name.clone(), cluster)),
            );
        }
        by_name.into_values().collect()
    }

    /// Those that `--cluster` names, or else all.
    pub(crate) fn selected(&self, mut clusters: Vec<Cluster>) -> Result<Vec<Cluster>, Diagnostic> {
        let selected = &self.configuration.selected;
        check_selection(selected, clusters.iter())?;
        clusters.retain(|cluster| is_selected(selected, cluster));
        Ok(clusters)
    }

    pub(crate) fn settings(&self, cluster: &Cluster) -> &'a Settings {
        self.configuration.settings_of(cluster.name.as_deref())
    }

    pub(crate) fn inventory(
        &self,
        cluster: &Cluster,
        overlays: Overlays,
    ) -> Result<Inventory, Diagnostic> {
        let loader = &self.side.loader;
        loader.inventory(
            cluster,
            &self.settings(cluster).input.view(&loader.files)?,
            overlays,
        )
    }

    pub(crate) fn evaluate(
        &self,
        cluster: &Cluster,
        inventory: &Inventory,
        state: &ClusterState,
        mode: Mode,
        counterparts: &[Install],
    ) -> Evaluation {
        self.evaluate_among(
            self.neighbours(cluster),
            cluster,
            inventory,
            state,
            mode,
            counterparts,
        )
    }

    pub(crate) fn evaluate_among(
        &self,
        neighbours: &Neighbours,
        cluster: &Cluster,
        inventory: &Inventory,
        state: &ClusterState,
        mode: Mode,
        counterparts: &[Install],
    ) -> Evaluation {
        let inputs = Inputs {
            neighbours,
            counterparts,
            ..self.inputs(cluster, state, mode)
        };
        evaluate::evaluate(inventory, inputs)
    }

    pub(super) fn inputs<'i>(
        &'i self,
        cluster: &Cluster,
        state: &'i ClusterState,
        mode: Mode,
    ) -> Inputs<'i> {
        Inputs {
            settings: self.settings(cluster),
            mode,
            catalogs: &self.side.catalogs,
            lock: &self.lock,
            images_elsewhere: &[],
            baseline: &state.baseline,
            dump: state.dump.as_deref(),
            neighbours: self.neighbours(cluster),
            counterparts: &[],
        }
    }

    /// Bundles that lie loose in a repository are there for its overlays to subscribe to.
    pub(crate) fn neighbours(&self, cluster: &Cluster) -> &Neighbours {
        let find = || {
            let [mut of_unnamed, mut of_named] = <[Neighbours; 2]>::default();
            let Some(survey) = self
                .discovery()
                .filter(|survey| !survey.tops.is_empty() || !self.deployed.borrow().is_empty())
            else {
                return [of_unnamed, of_named];
            };
            let clusters = survey.clusters(&self.grouping());
            let loose = Cluster {
                units: vec![Unit::Files(clusters[0].files().cloned().collect())],
                ..Cluster::default()
            };
            of_named.offer = self
                .inventory(&loose, Overlays::AsWritten)
                .unwrap_or_default()
                .offer;
            if !of_named.offer.bundles.is_empty() {
                let overlays = clusters[1..].iter().flat_map(Cluster::overlays);
                let written = overlays.flat_map(|overlay| self.side.loader.resources_of(overlay));
                let deployed = self.deployed.borrow().clone();
                let deployed = deployed.iter().flat_map(|one| {
                    one.built(&self.side.loader.builds, self.side.loader.reader)
                        .manifests
                        .clone()
                });
                of_unnamed.requested = written
                    .flat_map(|file| file.manifests)
                    .chain(deployed)
                    .filter_map(|manifest| package_of(&manifest))
                    .collect();
            }
            [of_unnamed, of_named]
        };
        &self.neighbours.get_or_init(find)[usize::from(cluster.name.is_some())]
    }
}

fn package_of(manifest: &Manifest) -> Option<String> {
    match manifest {
        Manifest::Subscription(document) => {
            Some(document.read(KeyCase::Exact).ok()?.spec.package.clone())
        }
        Manifest::ClusterExtension(document) => Some(
            document
                .read(KeyCase::Exact)
                .ok()?
                .spec
                .source
                .catalog
                .package_name
                .clone(),
        ),
        _ => None,
    }
}

pub(crate) fn is_selected(selected: &[String], cluster: &Cluster) -> bool {
    selected.is_empty()
        || cluster
            .name
            .as_ref()
            .is_some_and(|name| selected.contains(name))
}

pub(crate) fn check_selection<'c>(
    selected: &[String],
    clusters: impl Iterator<Item = &'c Cluster>,
) -> Result<(), Diagnostic> {
    let known: BTreeSet<&String> = clusters
        .filter_map(|cluster| cluster.name.as_ref())
        .collect();
    match selected.iter().find(|name| !known.contains(name)) {
        Some(unknown) => Err(unknown_cluster(unknown, known)),
        None => Ok(()),
    }
}
