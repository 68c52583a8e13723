//! The settings as one source gives them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::deploy::{ChartInput, Deploy};
use super::values::{self, BundleChoice, CatalogPath, Release, SourceImage};
use super::{
    Acceptance, Expectation, Facts, Input, KubermaticCluster, Output, Patterns, Platform, Settings,
};
use crate::diagnostic::Diagnostic;
use crate::lock::repository_of;

/// Each field is a flag, and a camelCase key under `spec` in `rolecast.yaml`.
/// `None` leaves the setting to the layer below.
#[derive(Clone, Debug, Default, Args, Deserialize, Serialize)]
#[serde(rename = "StrictLayer", rename_all = "camelCase", default)]
#[command(next_help_heading = "Settings (also keys of rolecast.yaml)")]
pub struct Layer {
    /// Where CSVs install, and the namespace of other objects that have none
    #[arg(long, value_name = "NS")]
    #[serde(alias = "namespace")]
    pub install_namespace: Option<String>,

    /// Stands in for an OperatorGroup that is not in the input; '*' is all namespaces
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = values::trimmed)]
    #[serde(deserialize_with = "values::comma_separated")]
    pub target_namespaces: Option<Vec<String>>,

    /// Bundles or a file-based catalog to pick from; SOURCE is a Subscription's spec.source
    #[arg(long, value_name = "[SOURCE=]PATH")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub catalog: Option<Vec<CatalogPath>>,

    /// OpenShift's release, which tells the images of its default catalogs [default: the lock's]
    #[arg(long, value_name = "VERSION")]
    pub openshift_version: Option<Release>,
    /// The image of a catalog; SOURCE is a Subscription's spec.source, or a ClusterCatalog
    #[arg(long, value_name = "SOURCE=REF")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub image: Option<Vec<SourceImage>>,
    /// Use this bundle for the package
    #[arg(long, value_name = "PACKAGE=CSV")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub pin: Option<Vec<BundleChoice>>,

    /// Leave out a package whose bundle is not at hand
    #[arg(long, value_name = "NAME")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub skip_package: Option<Vec<String>>,

    /// Leave out the files that match, in .gitignore's syntax
    #[arg(long, value_name = "GLOB")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub exclude: Option<Vec<String>>,

    /// Read files as they are, even under a kustomization
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub raw: Option<bool>,

    /// Also write the objects that are not safe to apply beside the running installer
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub all: Option<bool>,

    /// A real cluster's objects, for reports to use in place of the built-in defaults; - reads
    /// standard input
    #[arg(long, value_name = "PATH")]
    pub cluster_dump: Option<PathBuf>,
    /// The kind of cluster [default for reports: OpenShift, if the input proves it]
    #[arg(long, ignore_case = true)]
    pub platform: Option<Platform>,

    /// OLM's release; up to 0.26 (OpenShift 4.14) its labels are dropped [default: the latest]
    #[arg(long, hide_short_help = true, value_name = "VERSION")]
    pub olm_version: Option<Release>,

    /// OLM v1's release; up to 1.2 (OpenShift 4.18) its names differ [default: the latest]
    #[arg(long, hide_short_help = true, value_name = "VERSION")]
    pub olm_v1_version: Option<Release>,

    /// OLM v1 honours watchNamespace: its feature gate SingleOwnNamespaceInstallSupport is on
    #[arg(long, hide_short_help = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub olm_v1_watch_namespaces: Option<bool>,

    /// The bundle that a ClusterExtension has installed now, and will upgrade from
    #[arg(long, hide_short_help = true, value_name = "PACKAGE=CSV")]
    #[serde(deserialize_with = "values::one_or_many")]
    pub upgrade_from: Option<Vec<BundleChoice>>,

    /// KOTS' release [default: the latest]
    #[arg(long, hide_short_help = true, value_name = "VERSION")]
    pub kots_version: Option<Release>,

    /// KOTS is installed with --use-minimal-rbac
    #[arg(long, hide_short_help = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub kots_minimal_rbac: Option<bool>,

    /// The input holds every KOTS install, so the binding that they share is safe to write
    #[arg(long, hide_short_help = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub kots_all_installs: Option<bool>,

    /// Which of Kubermatic's clusters the RBAC is for [default: master and seed in one]
    #[arg(
        long,
        hide_short_help = true,
        value_name = "CLUSTER",
        ignore_case = true
    )]
    pub kubermatic_cluster: Option<KubermaticCluster>,

    /// The input holds every Kubermatic Project, so the shared bindings are safe to write
    #[arg(long, hide_short_help = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub kubermatic_all_projects: Option<bool>,

    /// The Che operator's release [default: by the CheCluster's apiVersion]
    #[arg(long, hide_short_help = true, value_name = "VERSION")]
    pub che_version: Option<Release>,

    /// The current Che operator's CHE_FLAVOR [default: che]
    #[arg(long, hide_short_help = true, value_name = "FLAVOR")]
    pub che_flavor: Option<String>,

    /// Whether the cluster serves ServiceMonitors [default: on OpenShift]
    #[arg(long, hide_short_help = true, value_name = "BOOL")]
    pub che_service_monitors: Option<bool>,

    /// The Che operator's namespace [default: openshift-operators, on Kubernetes Che's own]
    #[arg(long, hide_short_help = true, value_name = "NS")]
    pub che_operator_namespace: Option<String>,

    /// The DevWorkspace Operator's namespace [default: openshift-operators]
    #[arg(long, hide_short_help = true, value_name = "NS")]
    pub che_devworkspace_namespace: Option<String>,

    #[arg(skip)]
    #[serde(deserialize_with = "values::one_or_many")]
    pub inputs: Option<Vec<PathBuf>>,

    #[arg(skip)]
    pub out: Option<PathBuf>,

    #[arg(skip)]
    pub accept: Vec<Acceptance>,
    #[arg(skip)]
    pub expect: Vec<Expectation>,

    /// The URLs of this repository, beside its remotes.
    #[arg(skip)]
    #[serde(rename = "repoURLs", deserialize_with = "values::one_or_many")]
    pub repo_urls: Option<Vec<String>>,
    /// Copies of other repositories, by URL.
    #[arg(skip)]
    pub checkouts: Option<BTreeMap<String, PathBuf>>,
    /// The cluster whose deployers may choose this one. Without it, any may.
    #[arg(skip)]
    pub hub: Option<String>,
    /// The URL by which Argo CD knows the cluster.
    #[arg(skip)]
    pub server: Option<String>,
    /// What selectors match the cluster by.
    #[arg(skip)]
    pub labels: Option<BTreeMap<String, String>>,
    #[arg(skip)]
    pub annotations: Option<BTreeMap<String, String>>,
    /// What a chart is told of the cluster.
    #[arg(skip)]
    pub kube_version: Option<Release>,
    #[arg(skip)]
    #[serde(deserialize_with = "values::one_or_many")]
    pub api_versions: Option<Vec<String>>,
    /// All that exist beside those in Git, for a policy that selects namespaces.
    #[arg(skip)]
    #[serde(deserialize_with = "values::one_or_many")]
    pub namespaces: Option<Vec<String>>,
    /// Flux's variables, where their ConfigMap or Secret is not in Git.
    #[arg(skip)]
    pub variables: Option<BTreeMap<String, String>>,
    /// For Templates.
    #[arg(skip)]
    pub parameters: Option<BTreeMap<String, String>>,
    /// Argo CD's `kustomize.buildOptions`.
    #[arg(skip)]
    pub kustomize_build_options: Option<String>,
    #[arg(skip)]
    pub charts: Option<Vec<ChartInput>>,
    /// Each is laid over this layer.
    #[arg(skip)]
    pub clusters: BTreeMap<String, Layer>,

    /// Set on a stand-in for a cluster that [`Self::only_describes`].
    #[arg(skip)]
    #[serde(skip)]
    pub(super) is_description: bool,
    /// Where the patterns of `exclude` are anchored.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) exclude_folder: PathBuf,
}

impl Layer {
    /// This layer where it has a value, and `below` elsewhere. Only `accept` and `expect` add up.
    pub(super) fn over(self, below: Self) -> Self {
        Self {
            exclude_folder: if self.exclude.is_some() {
                self.exclude_folder
            } else {
                below.exclude_folder
            },
            install_namespace: self.install_namespace.or(below.install_namespace),
            target_namespaces: self.target_namespaces.or(below.target_namespaces),
            catalog: self.catalog.or(below.catalog),
            openshift_version: self.openshift_version.or(below.openshift_version),
            image: self.image.or(below.image),
            pin: self.pin.or(below.pin),
            skip_package: self.skip_package.or(below.skip_package),
            exclude: self.exclude.or(below.exclude),
            raw: self.raw.or(below.raw),
            all: self.all.or(below.all),
            cluster_dump: self.cluster_dump.or(below.cluster_dump),
            platform: self.platform.or(below.platform),
            olm_version: self.olm_version.or(below.olm_version),
            olm_v1_version: self.olm_v1_version.or(below.olm_v1_version),
            olm_v1_watch_namespaces: self
                .olm_v1_watch_namespaces
                .or(below.olm_v1_watch_namespaces),
            kots_all_installs: self.kots_all_installs.or(below.kots_all_installs),
            upgrade_from: self.upgrade_from.or(below.upgrade_from),
            kots_version: self.kots_version.or(below.kots_version),
            kots_minimal_rbac: self.kots_minimal_rbac.or(below.kots_minimal_rbac),
            kubermatic_cluster: self.kubermatic_cluster.or(below.kubermatic_cluster),
            kubermatic_all_projects: self
                .kubermatic_all_projects
                .or(below.kubermatic_all_projects),
            che_version: self.che_version.or(below.che_version),
            che_flavor: self.che_flavor.or(below.che_flavor),
            che_service_monitors: self.che_service_monitors.or(below.che_service_monitors),
            che_operator_namespace: self.che_operator_namespace.or(below.che_operator_namespace),
            che_devworkspace_namespace: self
                .che_devworkspace_namespace
                .or(below.che_devworkspace_namespace),
            inputs: self.inputs.or(below.inputs),
            out: self.out.or(below.out),
            repo_urls: self.repo_urls.or(below.repo_urls),
            checkouts: self.checkouts.or(below.checkouts),
            hub: self.hub.or(below.hub),
            server: self.server.or(below.server),
            labels: self.labels.or(below.labels),
            annotations: self.annotations.or(below.annotations),
            kube_version: self.kube_version.or(below.kube_version),
            api_versions: self.api_versions.or(below.api_versions),
            namespaces: self.namespaces.or(below.namespaces),
            variables: self.variables.or(below.variables),
            parameters: self.parameters.or(below.parameters),
            kustomize_build_options: self
                .kustomize_build_options
                .or(below.kustomize_build_options),
            charts: self.charts.or(below.charts),
            accept: [self.accept, below.accept].concat(),
            expect: [self.expect, below.expect].concat(),
            is_description: false,
            clusters: BTreeMap::new(),
        }
    }

    pub(super) fn deploy(&self) -> Deploy {
        Deploy {
            repo_urls: self.repo_urls.clone().unwrap_or_default(),
            checkouts: self.checkouts.clone().unwrap_or_default(),
            hub: self.hub.clone(),
            server: self.server.clone(),
            labels: self.labels.clone().unwrap_or_default(),
            annotations: self.annotations.clone().unwrap_or_default(),
            kube_version: self.kube_version,
            api_versions: self.api_versions.clone().unwrap_or_default(),
            namespaces: self.namespaces.clone().unwrap_or_default(),
            variables: self.variables.clone().unwrap_or_default(),
            parameters: self.parameters.clone().unwrap_or_default(),
            kustomize_build_options: self.kustomize_build_options.clone(),
            charts: self.charts.clone().unwrap_or_default(),
        }
    }

    pub fn resolve(self) -> Result<Settings, Diagnostic> {
        let deploy = self.deploy();
        let facts = Facts {
            install_namespace: self.install_namespace,
            destination_namespace: None,
            target_namespaces: self.target_namespaces.unwrap_or_default(),
            platform: self.platform,
            openshift_version: self.openshift_version,
            images: self.image.unwrap_or_default(),
            pin: self.pin.unwrap_or_default(),
            skip_package: self.skip_package.unwrap_or_default(),
            olm_version: self.olm_version,
            olm_v1_version: self.olm_v1_version,
            olm_v1_watch_namespaces: self.olm_v1_watch_namespaces,
            kots_all_installs: self.kots_all_installs.unwrap_or_default(),
            upgrade_from: self.upgrade_from.unwrap_or_default(),
            kots_version: self.kots_version,
            kots_minimal_rbac: self.kots_minimal_rbac.unwrap_or_default(),
            kubermatic_cluster: self.kubermatic_cluster,
            kubermatic_all_projects: self.kubermatic_all_projects.unwrap_or_default(),
            che_version: self.che_version,
            che_flavor: self.che_flavor,
            che_service_monitors: self.che_service_monitors,
            che_operator_namespace: self.che_operator_namespace,
            che_devworkspace_namespace: self.che_devworkspace_namespace,
        };
        facts.check()?;
        self.accept.iter().try_for_each(Acceptance::check)?;
        super::expect::check_all(&self.expect)?;
        let input = Input {
            paths: self.inputs.unwrap_or_default(),
            catalogs: self.catalog.unwrap_or_default(),
            exclude: Patterns {
                folder: self.exclude_folder,
                patterns: self.exclude.unwrap_or_default(),
            },
            raw: self.raw.unwrap_or_default(),
            loads_from_anywhere: deploy
                .kustomize_build_options
                .as_deref()
                .is_some_and(super::lifts_load_restrictions),
            cluster_dump: self.cluster_dump,
            lock_homes: Vec::new(),
        };
        let output = Output {
            folder: self.out,
            all: self.all.unwrap_or_default(),
        };
        Ok(Settings {
            input,
            deploy,
            facts,
            output,
            accept: self.accept,
            expect: self.expect,
        })
    }

    /// Whether this entry of `clusters` names no input, and is for a cluster that deployers lead to.
    pub(super) fn only_describes(&self) -> bool {
        self.is_description
            || (self.inputs.is_none()
                && self.charts.is_none()
                && self.deploy() != Deploy::default())
    }

    /// Takes the paths in it to be relative to `folder`.
    pub(super) fn anchor_at(&mut self, folder: &Path) {
        let catalogs = self
            .catalog
            .iter_mut()
            .flatten()
            .map(|catalog| &mut catalog.path);
        let accepted = self.accept.iter_mut().flat_map(|entry| &mut entry.path);
        for path in self
            .inputs
            .iter_mut()
            .flatten()
            .chain(&mut self.out)
            .chain(&mut self.cluster_dump)
            .chain(catalogs)
            .chain(accepted)
            .chain(self.checkouts.iter_mut().flat_map(BTreeMap::values_mut))
            .chain(
                self.charts
                    .iter_mut()
                    .flatten()
                    .flat_map(ChartInput::paths_mut),
            )
        {
            *path = folder.join(&path);
        }
        self.exclude_folder = folder.to_owned();
        for cluster in self.clusters.values_mut() {
            cluster.anchor_at(folder);
        }
    }

    /// Without the settings that can keep something from being judged.
    pub fn only_facts(self) -> Self {
        Self {
            inputs: None,
            catalog: None,
            cluster_dump: None,
            exclude: None,
            raw: None,
            image: None,
            pin: None,
            skip_package: None,
            out: None,
            accept: Vec::new(),
            clusters: BTreeMap::new(),
            repo_urls: None,
            checkouts: None,
            namespaces: None,
            variables: None,
            parameters: None,
            charts: None,
            ..self
        }
    }

    /// With the releases of the catalogs that `newer` has, since its lock holds no others. An image
    /// from another repository is not taken over.
    pub fn with_releases_of(mut self, newer: &Self) -> Self {
        self.openshift_version = newer.openshift_version;
        for own in self.image.iter_mut().flatten() {
            let is_release = |other: &&SourceImage| {
                other.source == own.source
                    && repository_of(&other.image) == repository_of(&own.image)
            };
            if let Some(other) = newer.image.iter().flatten().find(is_release) {
                own.image.clone_from(&other.image);
            }
        }
        for (name, cluster) in &mut self.clusters {
            if let Some(other) = newer.clusters.get(name) {
                *cluster = cluster.clone().with_releases_of(other);
            }
        }
        self
    }

    pub fn without_acceptances(mut self) -> Self {
        self.accept.clear();
        for cluster in self.clusters.values_mut() {
            cluster.accept.clear();
        }
        self
    }

    pub fn without_output(mut self) -> Self {
        self.out = None;
        for cluster in self.clusters.values_mut() {
            cluster.out = None;
        }
        self
    }

    /// Cut into clusters as `other` is, if only one of the two declares any. Otherwise the cut
    /// itself would show as a change.
    pub fn with_clusters_like(mut self, other: &Self) -> Self {
        if self.clusters.is_empty() != other.clusters.is_empty() {
            let inputs = |cluster: &Self| Self {
                inputs: cluster
                    .inputs
                    .clone()
                    .or(other.inputs.clone().filter(|_| !cluster.only_describes())),
                out: cluster.out.clone(),
                hub: cluster.hub.clone(),
                server: cluster.server.clone(),
                labels: cluster.labels.clone(),
                annotations: cluster.annotations.clone(),
                charts: cluster.charts.clone(),
                is_description: cluster.only_describes(),
                ..Self::default()
            };
            self.clusters = other
                .clusters
                .iter()
                .map(|(name, cluster)| (name.clone(), inputs(cluster)))
                .collect();
        }
        self
    }

    /// The keys whose values differ, such as `exclude` and `clusters.prod.inputs`.
    pub fn changed_keys(&self, other: &Self) -> Vec<String> {
        let [own, others] =
            [self, other].map(|layer| serde_json::to_value(layer).unwrap_or_default());
        let mut changed = Vec::new();
        add_changed_keys("", &own, &others, &mut changed);
        changed
    }
}

fn add_changed_keys(path: &str, one: &Value, other: &Value, changed: &mut Vec<String>) {
    match (one, other) {
        (Value::Object(own), Value::Object(others)) => {
            for key in own
                .keys()
                .chain(others.keys().filter(|key| !own.contains_key(*key)))
            {
                let path = if path.is_empty() {
                    key.clone()
                } else {
                    format!("{path}.{key}")
                };
                add_changed_keys(&path, &one[key], &other[key], changed);
            }
        }
        _ if one != other => changed.push(path.into()),
        _ => {}
    }
}
