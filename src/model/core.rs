//! Object metadata, Namespaces and Secrets.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::argocd::MANAGED_BY;
use crate::diagnostic::Location;
use crate::rbac::constraints::{self, RUN_LEVEL};
use crate::rbac::{Labels, Object};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    pub name: String,
    pub generate_name: String,
    pub namespace: String,
    pub uid: Option<IgnoredAny>,
    pub labels: Labels,
    pub annotations: Labels,
    pub owner_references: Vec<OwnerReference>,
    pub deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Namespace {
    pub metadata: Metadata,
}

impl Namespace {
    pub(crate) fn may_grant(&self) -> bool {
        self.skips_scc_admission() || !self.metadata.labels.value(MANAGED_BY).is_empty()
    }

    fn skips_scc_admission(&self) -> bool {
        matches!(self.metadata.labels.value(RUN_LEVEL), "0" | "1")
    }

    /// What it grants on OpenShift, if SCC admission is off in it.
    pub(crate) fn unconfined(&self, at: &Location) -> Option<Object> {
        self.skips_scc_admission()
            .then(|| constraints::unconfined_namespace(&self.metadata.name, at))
    }

    /// With the one that the API server adds.
    pub(crate) fn labels(&self) -> Labels {
        let mut labels = self.metadata.labels.clone();
        labels.insert(
            "kubernetes.io/metadata.name".into(),
            self.metadata.name.as_str().into(),
        );
        labels
    }
}

const TOKEN_ACCOUNT: &str = "kubernetes.io/service-account.name";

/// Has only one of its annotations: kubectl keeps a copy of the data in another.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Secret {
    #[serde(deserialize_with = "without_annotations")]
    pub metadata: Metadata,
    #[serde(rename = "type")]
    kind: String,
    data: BTreeMap<String, Text>,
    string_data: BTreeMap<String, Text>,
}

impl Secret {
    /// The account whose token the cluster puts into it.
    pub(crate) fn token_account(&self) -> Option<&str> {
        let is_token = self.kind == "kubernetes.io/service-account-token";
        is_token.then(|| self.metadata.annotations.value(TOKEN_ACCOUNT))
    }

    pub fn has(&self, key: &str) -> bool {
        self.string_data
            .get(key)
            .or(self.data.get(key))
            .is_some_and(|value| !value.is_empty)
    }
}

fn without_annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Metadata, D::Error> {
    let mut metadata = Metadata::deserialize(deserializer)?;
    metadata
        .annotations
        .retain(|key, _| &**key == TOKEN_ACCOUNT);
    Ok(metadata)
}

/// A value that must be text, and is not kept.
#[derive(Default)]
pub(crate) struct Text {
    is_empty: bool,
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl serde::de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("text")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(Text {
                    is_empty: text.is_empty(),
                })
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}
