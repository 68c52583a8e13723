//! Helm charts in the repository, rendered by the real `helm template`.

mod chart;
mod conditions;
mod program;
mod release;
mod render;

pub(super) use chart::mounted;
pub(crate) use chart::{Chart, not_vendored};
pub(super) use program::{is_installed, wrapper_for_kustomize};
pub(crate) use release::Release;
pub(super) use release::{Capabilities, Parameter, Values};
