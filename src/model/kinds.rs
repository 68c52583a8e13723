//! Which API groups and kinds are read as which [`Manifest`](super::Manifest).

use super::{kots, kubermatic, olm};
use crate::rbac::API_GROUP;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Csv,
    Subscription,
    OperatorGroup,
    ClusterExtension,
    Catalog,
    Kots,
    Kubermatic,
    Che,
    Rbac,
    RbacLookalike,
    Account,
    Namespace,
    Secret,
    Unmodelled,
}

impl Kind {
    /// An installer acts on such an object, as opposed to merely consulting it.
    pub fn is_installer(self) -> bool {
        use Kind::*;
        matches!(self, Csv | Subscription | OperatorGroup | ClusterExtension | Kots | Kubermatic | Che)
    }

    pub fn may_grant(self) -> bool {
        self.is_installer() || matches!(self, Kind::Rbac | Kind::Unmodelled)
    }
}

/// How objects are recognised.
#[derive(Clone, Copy)]
pub struct Signature {
    /// `None` is any group.
    pub group: Option<&'static str>,
    pub names: &'static [&'static str],
    /// If there are any, a document that does not parse can match only if it has one of these texts.
    pub clues: &'static [&'static str],
}

impl Signature {
    pub const fn new(group: &'static str, names: &'static [&'static str]) -> Self {
        Self { group: Some(group), names, clues: &[] }
    }

    const fn in_any_group(names: &'static [&'static str]) -> Self {
        Self { group: None, names, clues: &[] }
    }

    pub const fn with_clues(self, clues: &'static [&'static str]) -> Self {
        Self { clues, ..self }
    }

    /// The proper spelling of `name`. Letter case is ignored, so that a misspelt kind can be
    /// reported and not lost.
    pub fn spelling_of(&self, name: &str) -> Option<&'static str> {
        self.names.iter().copied().find(|known| known.eq_ignore_ascii_case(name))
    }
}

pub const RBAC_NAMES: &[&str] = &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];

/// The first that matches wins.
pub const MODELLED: &[(Kind, Signature)] = &[
    // OLM goes by the kind alone.
    (Kind::Csv, Signature::in_any_group(&["ClusterServiceVersion"])),
    (Kind::Subscription, Signature::new(olm::V0_GROUP, &["Subscription"])),
    (Kind::OperatorGroup, Signature::new(olm::V0_GROUP, &["OperatorGroup"])),
    (Kind::Catalog, Signature::new(olm::V0_GROUP, &["CatalogSource"])),
    (Kind::ClusterExtension, Signature::new(olm::V1_GROUP, &["ClusterExtension"])),
    (Kind::Catalog, Signature::new(olm::V1_GROUP, &["ClusterCatalog"])),
    (Kind::Kots, Signature::new("kots.io", &["Application"]).with_clues(&[kots::API_VERSION])),
    (Kind::Kubermatic, Signature::new(kubermatic::GROUP, kubermatic::KINDS)),
    (Kind::Kubermatic, Signature::new(kubermatic::OLD_GROUP, kubermatic::KINDS)),
    (Kind::Che, Signature::new("org.eclipse.che", &["CheCluster"])),
    (Kind::Namespace, Signature::new("", &["Namespace"])),
    // Only Kubermatic cannot do without a Secret that does not parse.
    (Kind::Secret, Signature::new("", &["Secret"]).with_clues(&["project-id", "kubermatic.k8"])),
    (Kind::Rbac, Signature::new(API_GROUP, RBAC_NAMES)),
    (Kind::Account, Signature::new("", &["ServiceAccount"])),
    (Kind::RbacLookalike, Signature::in_any_group(RBAC_NAMES)),
];

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
