//! What following a repository's deployers needs to know, and cannot find in it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Release, values};

/// [`Layer`](super::Layer) says what each means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deploy {
    pub repo_urls: Vec<String>,
    pub checkouts: BTreeMap<String, PathBuf>,
    pub hub: Option<String>,
    pub server: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub kube_version: Option<Release>,
    pub api_versions: Vec<String>,
    pub namespaces: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
    pub kustomize_build_options: Option<String>,
    pub charts: Vec<ChartInput>,
}

impl Deploy {
    /// Whether it describes a cluster that deployers may choose.
    pub fn is_member(&self) -> bool {
        self.hub.is_some()
            || self.server.is_some()
            || !self.labels.is_empty()
            || !self.annotations.is_empty()
    }
}

/// A chart that is installed by something which is not in the repository.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename = "StrictChart", rename_all = "camelCase", default)]
pub struct ChartInput {
    pub path: PathBuf,
    pub release_name: Option<String>,
    pub namespace: Option<String>,
    #[serde(deserialize_with = "values::one_or_many")]
    pub value_files: Option<Vec<PathBuf>>,
}

impl ChartInput {
    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.value_files
            .iter_mut()
            .flatten()
            .chain([&mut self.path])
    }
}

/// Of kustomize's flags, this is the only one that is passed on. Most others would let a pull
/// request run code.
pub(crate) fn lifts_load_restrictions(build_options: &str) -> bool {
    build_options.contains("LoadRestrictionsNone")
}
