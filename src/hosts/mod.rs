//! The contracts of the programs that run rolecast. Flux needs none: it reads a rendered folder.

pub(crate) mod argocd;
pub(crate) mod kustomize;
pub(crate) mod pre_commit;
