//! The contracts of the programs that run rolecast. Flux needs none: it reads a rendered folder.

pub mod argocd;
pub mod kustomize;
pub mod pre_commit;
