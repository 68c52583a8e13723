//! Flux's Kustomizations and HelmReleases.

mod helm_release;
mod kustomization;
mod source;
mod variables;

pub(super) use helm_release::helm_release;
pub(super) use kustomization::{edits_for, kustomization};
pub(super) use source::{OWN_SOURCE, with_ignored};
pub(super) use variables::Variables;

use super::follow::{Step, Target};

/// Another cluster is named after the Secret that leads to it.
fn target(step: &Step) -> Target {
    let kube_config = &step.held.spec()["kubeConfig"];
    let name = ["secretRef", "configMapRef"]
        .iter()
        .find_map(|key| kube_config[key]["name"].as_str());
    name.map_or_else(|| step.here.clone(), |name| step.target_named(name))
}
