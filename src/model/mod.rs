//! The manifests that rolecast knows, reduced to the fields that matter to RBAC, and reading them.
//!
//! Each document is decoded as it is read and its tree dropped. So memory follows what matters in
//! the input and not its size, and the data of a Secret is never kept.

pub(crate) mod argocd;
pub(crate) mod che;
pub(crate) mod core;
pub(crate) mod crd;
pub(crate) mod csv;
mod document;
mod embedded;
mod generated;
mod kinds;
pub(crate) mod kots;
pub(crate) mod kubermatic;
pub(crate) mod olm;
pub(crate) mod openshift;
mod parsed_file;
pub(crate) mod rbac;
mod reader;
mod recognize;
pub(crate) mod recorded;
pub(crate) mod registries;
mod suspect;
mod unmodelled;
pub(crate) mod workload;

use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::rbac::constraints::Scc;
use crate::yaml::KeyCase;

pub(crate) use document::{Document, Header, Valid, distinct, given_twice};
pub(crate) use embedded::names_granting_kind;
pub use generated::Generated;
pub(crate) use kinds::{ManifestKind, group_of, item_type, stated_type};
pub(crate) use parsed_file::ParsedFile;
pub use reader::{Depth, Reader};
pub(crate) use recognize::is_plainly_crd;
pub(crate) use unmodelled::{Reference, Unmodelled};

/// One document of the input.
#[derive(Clone)]
pub enum Manifest {
    Csv(Arc<Document<csv::Csv>>),
    Subscription(Arc<Document<olm::Subscription>>),
    OperatorGroup(Arc<Document<olm::OperatorGroup>>),
    ClusterExtension(Arc<Document<olm::ClusterExtension>>),
    Catalog(Arc<Document<olm::CatalogObject>>),
    Registries(Arc<Document<registries::Registries>>),
    Kots(Arc<Document<kots::Application>>),
    Kubermatic(Arc<Document<kubermatic::KkpObject>>),
    Che(Arc<Document<che::CheCluster>>),
    ArgoCd(Arc<Document<argocd::ArgoCd>>),
    Group(Arc<Document<openshift::Group>>),
    Scc(Arc<Document<Scc>>),
    /// One in OpenShift's old API group is converted, and comes with an [`Self::RbacLookalike`].
    Rbac(Arc<Document<rbac::RoleOrBinding>>),
    /// The kind of a role or binding, in another API group.
    RbacLookalike(Arc<Document<rbac::RoleOrBinding>>),
    Account(Arc<Document<rbac::ServiceAccount>>),
    Namespace(Arc<Document<core::Namespace>>),
    Secret(Arc<Document<core::Secret>>),
    /// These two grant nothing, and only reports read them.
    Workload(Arc<Header>, Arc<workload::Workload>),
    Crd(Arc<Header>, Arc<crd::Crd>),
    /// It may lead to RBAC in a way that rolecast does not compute.
    Unmodelled(Arc<Unmodelled>),
    Unparsed(Arc<Unparsed>),
    /// It grants nothing, and is kept only because something may refer to it by name, or
    /// because it tells the platform.
    Foreign(Arc<Header>),
}

/// A document or a file that cannot be read, and might be of a kind that matters.
pub struct Unparsed {
    /// Only its place and digest are set.
    pub header: Header,
    pub error: Diagnostic,
    pub may_be: Vec<ManifestKind>,
}

impl Manifest {
    pub fn header(&self) -> &Header {
        match self {
            Self::Csv(document) => document,
            Self::Subscription(document) => document,
            Self::OperatorGroup(document) => document,
            Self::ClusterExtension(document) => document,
            Self::Catalog(document) => document,
            Self::Registries(document) => document,
            Self::Kots(document) => document,
            Self::Kubermatic(document) => document,
            Self::Che(document) => document,
            Self::ArgoCd(document) => document,
            Self::Group(document) => document,
            Self::Scc(document) => document,
            Self::Rbac(document) | Self::RbacLookalike(document) => document,
            Self::Account(document) => document,
            Self::Namespace(document) => document,
            Self::Secret(document) => document,
            Self::Unmodelled(unmodelled) => &unmodelled.header,
            Self::Unparsed(unparsed) => &unparsed.header,
            Self::Foreign(header) | Self::Workload(header, _) | Self::Crd(header, _) => header,
        }
    }

    /// What it is or, if it did not parse, might be.
    pub fn kinds(&self) -> &[ManifestKind] {
        match self {
            Self::Csv(_) => &[ManifestKind::Csv],
            Self::Subscription(_) => &[ManifestKind::Subscription],
            Self::OperatorGroup(_) => &[ManifestKind::OperatorGroup],
            Self::ClusterExtension(_) => &[ManifestKind::ClusterExtension],
            Self::Catalog(_) => &[ManifestKind::Catalog],
            Self::Registries(_) => &[ManifestKind::Registries],
            Self::Kots(_) => &[ManifestKind::Kots],
            Self::Kubermatic(_) => &[ManifestKind::Kubermatic],
            Self::Che(_) => &[ManifestKind::Che],
            Self::ArgoCd(_) => &[ManifestKind::ArgoCd],
            Self::Group(_) => &[ManifestKind::Group],
            Self::Scc(_) => &[ManifestKind::Scc],
            Self::Rbac(_) => &[ManifestKind::Rbac],
            Self::RbacLookalike(_) => &[ManifestKind::RbacLookalike],
            Self::Account(_) => &[ManifestKind::Account],
            Self::Namespace(_) => &[ManifestKind::Namespace],
            Self::Secret(_) => &[ManifestKind::Secret],
            Self::Unmodelled(_) => &[ManifestKind::Unmodelled],
            Self::Unparsed(unparsed) => &unparsed.may_be,
            Self::Foreign(_) | Self::Workload(..) | Self::Crd(..) => &[],
        }
    }

    pub fn may_be(&self, kind: ManifestKind) -> bool {
        self.kinds().contains(&kind)
    }

    /// A role, a binding or an account.
    pub fn may_be_rbac(&self) -> bool {
        self.may_be(ManifestKind::Rbac) || self.may_be(ManifestKind::Account)
    }

    pub fn may_grant(&self) -> bool {
        match self {
            Self::Namespace(document) => document
                .read(KeyCase::Exact)
                .is_ok_and(|one| one.may_grant()),
            Self::Csv(document) => document
                .read(KeyCase::Exact)
                .map_or(true, |one| !one.is_labelled_as_copy()),
            _ => self.kinds().iter().any(|kind| kind.may_grant()),
        }
    }

    /// Whether it parsed, and is of a kind that an installer acts on.
    pub fn is_installer(&self) -> bool {
        self.parse_error().is_none() && self.kinds().iter().any(|kind| kind.is_installer())
    }

    pub fn parse_error(&self) -> Option<&Diagnostic> {
        match self {
            Self::Unparsed(unparsed) => Some(&unparsed.error),
            _ => None,
        }
    }
}
