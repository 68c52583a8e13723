//! Kustomizations: what each one refers to, all that a build reads, and building with the real
//! kustomize.

mod build;
mod closure;
mod edits;
mod generators;
mod kustomization;
mod origins;
mod overlay;
mod policy_generator;
mod remote;

pub(crate) use build::patched;
pub(crate) use closure::Kustomizations;
pub(crate) use edits::Edits;
pub(crate) use kustomization::{Kustomization, Role, is_file_name};
pub(crate) use overlay::{BuildInput, Overlay};
