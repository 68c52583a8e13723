//! Which API groups and kinds are read as which [`Manifest`](super::Manifest).

use super::{kots, kubermatic, olm, openshift};
use crate::rbac::{API_GROUP, constraints};
use crate::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManifestKind {
    Csv,
    Subscription,
    OperatorGroup,
    ClusterExtension,
    Catalog,
    Registries,
    Kots,
    Kubermatic,
    Che,
    ArgoCd,
    Group,
    Scc,
    Rbac,
    RbacLookalike,
    Account,
    Namespace,
    Secret,
    Unmodelled,
}

impl ManifestKind {
    /// An installer acts on such an object, as opposed to merely consulting it.
    pub fn is_installer(self) -> bool {
        use ManifestKind::*;
        matches!(
            self,
            Csv | Subscription | OperatorGroup | ClusterExtension | Kots | Kubermatic | Che
        )
    }

    pub fn may_grant(self) -> bool {
        use ManifestKind::*;
        self.is_installer() || matches!(self, ArgoCd | Group | Scc | Rbac | Unmodelled)
    }
}

/// How objects are recognised.
#[derive(Clone, Copy)]
pub(crate) struct Signature {
    /// `None` is any group.
    pub group: Option<&'static str>,
    pub names: &'static [&'static str],
    /// If there are any, a document that does not parse can match only if it has one of these
    /// texts.
    pub clues: &'static [&'static str],
}

impl Signature {
    pub(crate) const fn new(group: &'static str, names: &'static [&'static str]) -> Self {
        Self {
            group: Some(group),
            names,
            clues: &[],
        }
    }

    const fn in_any_group(names: &'static [&'static str]) -> Self {
        Self {
            group: None,
            names,
            clues: &[],
        }
    }

    pub(crate) const fn with_clues(self, clues: &'static [&'static str]) -> Self {
        Self { clues, ..self }
    }

    /// The proper spelling of `name`. Letter case is ignored, so that a misspelt kind can be
    /// reported and not lost.
    pub(crate) fn spelling_of(&self, name: &str) -> Option<&'static str> {
        self.names
            .iter()
            .copied()
            .find(|known| known.eq_ignore_ascii_case(name))
    }
}

pub(crate) const RBAC_NAMES: &[&str] =
    &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];

/// The first that matches wins.
pub(crate) const MODELLED: &[(ManifestKind, Signature)] = &[
    // OLM goes by the kind alone.
    (
        ManifestKind::Csv,
        Signature::in_any_group(&["ClusterServiceVersion"]),
    ),
    (
        ManifestKind::Subscription,
        Signature::new(olm::V0_GROUP, &["Subscription"]),
    ),
    (
        ManifestKind::OperatorGroup,
        Signature::new(olm::V0_GROUP, &["OperatorGroup"]),
    ),
    (
        ManifestKind::Catalog,
        Signature::new(olm::V0_GROUP, &["CatalogSource"]),
    ),
    (
        ManifestKind::ClusterExtension,
        Signature::new(olm::V1_GROUP, &["ClusterExtension"]),
    ),
    (
        ManifestKind::Catalog,
        Signature::new(olm::V1_GROUP, &["ClusterCatalog"]),
    ),
    (
        ManifestKind::Registries,
        Signature::new(
            "config.openshift.io",
            &["ImageDigestMirrorSet", "ImageTagMirrorSet", "OperatorHub"],
        ),
    ),
    (
        ManifestKind::Registries,
        Signature::new("operator.openshift.io", &["ImageContentSourcePolicy"]),
    ),
    (
        ManifestKind::Kots,
        Signature::new("kots.io", &["Application"]).with_clues(&[kots::API_VERSION]),
    ),
    (
        ManifestKind::Kubermatic,
        Signature::new(kubermatic::GROUP, kubermatic::KINDS),
    ),
    (
        ManifestKind::Kubermatic,
        Signature::new(kubermatic::OLD_GROUP, kubermatic::KINDS),
    ),
    (
        ManifestKind::Che,
        Signature::new("org.eclipse.che", &["CheCluster"]),
    ),
    (
        ManifestKind::ArgoCd,
        Signature::new("argoproj.io", &["ArgoCD"]),
    ),
    (
        ManifestKind::Group,
        Signature::new(openshift::USER_GROUP, &["Group"]),
    ),
    (
        ManifestKind::Scc,
        Signature::new(constraints::GROUP, &["SecurityContextConstraints"]),
    ),
    (ManifestKind::Namespace, Signature::new("", &["Namespace"])),
    // Only Kubermatic cannot do without a Secret that does not parse.
    (
        ManifestKind::Secret,
        Signature::new("", &["Secret"]).with_clues(&["project-id", "kubermatic.k8"]),
    ),
    (ManifestKind::Rbac, Signature::new(API_GROUP, RBAC_NAMES)),
    (
        ManifestKind::Account,
        Signature::new("", &["ServiceAccount"]),
    ),
    (
        ManifestKind::RbacLookalike,
        Signature::in_any_group(RBAC_NAMES),
    ),
];

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The apiVersion and the kind of an object, as it states them.
pub(crate) fn stated_type<'a>(object: &'a Node) -> (&'a str, &'a str) {
    (object.text_at(&["apiVersion"]), object.text_at(&["kind"]))
}

/// The same for an item of a list of this type, which may leave both to the list.
pub(crate) fn item_type<'a>(item: &'a Node, list: (&'a str, &'a str)) -> (&'a str, &'a str) {
    match stated_type(item) {
        ("", "") => (list.0, list.1.strip_suffix("List").unwrap_or(list.1)),
        own => own,
    }
}
