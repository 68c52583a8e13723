//! The objects that are kept whole: deployers, wrappers, and what those look up.

use std::collections::BTreeMap;

use base64::Engine as _;

use crate::deploy::apply::is_unknown;
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::json::pairs;
use crate::diagnostic::Location;
use crate::fingerprint::Fingerprint;
use crate::fingerprint::short_hash;
use crate::model::{group_of, stated_type};
use crate::yaml::{Node, OwnedNode};

macro_rules! kinds {
    ($($variant:ident = $group:literal $name:literal $part:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(in crate::deploy) enum Kind {
            $($variant,)*
        }

        const KINDS: &[(Kind, &str, &str, Part)] = &[$((Kind::$variant, $group, $name, Part::$part),)*];
    };
}

kinds! {
    Application = "argoproj.io" "Application" Deployer,
    ApplicationSet = "argoproj.io" "ApplicationSet" Deployer,
    ArgoCd = "argoproj.io" "ArgoCD" Directs,
    Kustomization = "kustomize.toolkit.fluxcd.io" "Kustomization" Deployer,
    HelmRelease = "helm.toolkit.fluxcd.io" "HelmRelease" Deployer,
    GitRepository = "source.toolkit.fluxcd.io" "GitRepository" Directs,
    HelmChart = "source.toolkit.fluxcd.io" "HelmChart" Directs,
    HelmRepository = "source.toolkit.fluxcd.io" "HelmRepository" Directs,
    OciRepository = "source.toolkit.fluxcd.io" "OCIRepository" Directs,
    ArtifactGenerator = "source.extensions.fluxcd.io" "ArtifactGenerator" Directs,
    Policy = "policy.open-cluster-management.io" "Policy" Wrapper,
    ConfigurationPolicy = "policy.open-cluster-management.io" "ConfigurationPolicy" Wrapper,
    OperatorPolicy = "policy.open-cluster-management.io" "OperatorPolicy" Wrapper,
    PolicySet = "policy.open-cluster-management.io" "PolicySet" Directs,
    PlacementBinding = "policy.open-cluster-management.io" "PlacementBinding" Directs,
    Placement = "cluster.open-cluster-management.io" "Placement" Directs,
    PlacementRule = "apps.open-cluster-management.io" "PlacementRule" Directs,
    ManagedCluster = "cluster.open-cluster-management.io" "ManagedCluster" Directs,
    ClusterSetBinding = "cluster.open-cluster-management.io" "ManagedClusterSetBinding" Directs,
    ClusterSet = "cluster.open-cluster-management.io" "ManagedClusterSet" Directs,
    ManifestWork = "work.open-cluster-management.io" "ManifestWork" Wrapper,
    SyncSet = "hive.openshift.io" "SyncSet" Wrapper,
    SelectorSyncSet = "hive.openshift.io" "SelectorSyncSet" Wrapper,
    ClusterDeployment = "hive.openshift.io" "ClusterDeployment" Directs,
    Template = "template.openshift.io" "Template" Wrapper,
    KotsChart = "kots.io" "HelmChart" Wrapper,
    ConfigMap = "" "ConfigMap" Data,
    Secret = "" "Secret" Data,
    Namespace = "" "Namespace" Data,
}

/// The part that a kind plays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::deploy) enum Part {
    Deployer,
    Wrapper,
    /// It says where a deployer's source is, or which clusters there are.
    Directs,
    /// It is too common to be looked for, unless something asks for it.
    Data,
}

impl Kind {
    fn row(self) -> &'static (Kind, &'static str, &'static str, Part) {
        &KINDS[self as usize]
    }

    pub(in crate::deploy) fn name(self) -> &'static str {
        self.row().2
    }

    pub(in crate::deploy) fn part(self) -> Part {
        self.row().3
    }
}

/// Whether `text` may hold an object that plays one of `parts`.
pub(super) fn may_be_in(text: &str, parts: &[Part]) -> bool {
    let has_version = |group: &str| {
        text.match_indices(group)
            .any(|(start, _)| text[start + group.len()..].starts_with("/v"))
    };
    let mut wanted = KINDS.iter().filter(|(.., part)| parts.contains(part));
    text.contains(".io/v")
        && wanted.any(|(_, group, name, _)| has_version(group) && text.contains(name))
}

pub(in crate::deploy) struct Held {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub at: Location,
    /// See [`Unmodelled::key`](crate::model::Unmodelled::key).
    pub key: Fingerprint,
    pub json: serde_json::Value,
    /// With its lines, if it is a wrapper.
    pub written: Option<OwnedNode>,
}

impl Held {
    pub(in crate::deploy) fn of(node: &Node, source: &Location) -> Option<Self> {
        let (api_version, name) = stated_type(node);
        let (kind, .., part) = KINDS
            .iter()
            .find(|(_, group, own, _)| *own == name && *group == group_of(api_version))?;
        Some(Self {
            kind: *kind,
            namespace: node.text_at(&["metadata", "namespace"]).into(),
            name: node.text_at(&["metadata", "name"]).into(),
            at: source.on(node.line),
            key: Fingerprint::of((name, node.digest())),
            json: node.to_json(),
            written: (*part == Part::Wrapper).then(|| OwnedNode::of(node)),
        })
    }

    /// Whatever uses an unknown value in it answers for that.
    pub(in crate::deploy) fn is_only_data(&self) -> bool {
        matches!(
            self.kind,
            Kind::ConfigMap | Kind::Secret | Kind::HelmRelease
        )
    }

    pub(in crate::deploy) fn spec(&self) -> &serde_json::Value {
        &self.json["spec"]
    }

    pub(in crate::deploy) fn metadata(&self, section: &str) -> BTreeMap<String, String> {
        pairs(&self.json["metadata"][section])
    }

    /// One without a namespace may land in any.
    pub(in crate::deploy) fn may_be_in(&self, namespace: &str) -> bool {
        self.namespace == namespace || self.namespace.is_empty() || namespace.is_empty()
    }

    /// Of a ConfigMap or a Secret.
    pub(in crate::deploy) fn data(&self) -> BTreeMap<String, String> {
        let mut data = pairs(&self.json["data"]);
        if self.kind == Kind::Secret {
            for value in data.values_mut().filter(|value| !is_unknown(value)) {
                let decoded = base64::engine::general_purpose::STANDARD
                    .decode(value.replace(['\r', '\n'], ""));
                *value = decoded.map_or(UNKNOWN.into(), |bytes| {
                    String::from_utf8_lossy(&bytes).into()
                });
            }
            data.extend(pairs(&self.json["stringData"]));
        }
        for value in data
            .values_mut()
            .filter(|value| value.starts_with("ENC[") && is_unknown(value))
        {
            // It is another unknown once it has been encrypted afresh.
            let hash = short_hash(value, 8);
            *value = format!("{UNKNOWN}-{hash}");
        }
        data
    }
}
