//! Kustomizations: what each one refers to, all that a build reads, and building with the real
//! kustomize.

mod build;
mod closure;
mod kustomization;
mod origins;
mod overlay;

pub(crate) use closure::Kustomizations;
pub(crate) use kustomization::{Kustomization, Role, is_file_name};
pub(crate) use overlay::{BuildInput, Overlay};
