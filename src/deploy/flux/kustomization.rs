//! A Flux Kustomization.
//!
//! <https://github.com/fluxcd/pkg/blob/e2cfd1a2/kustomize/kustomize_generator.go>

use std::collections::BTreeSet;
use std::path::Path;

use super::{Variables, source};
use crate::deploy::checkout::Checkout;
use crate::deploy::deployment::Options;
use crate::deploy::follow::Step;
use crate::deploy::json::{items, pairs, text};
use crate::deploy::kustomize::{self, Edits};
use crate::deploy::{Deployment, Recipe};
use crate::diagnostic::Diagnostic;
use crate::tree::Entry;

pub(in crate::deploy) fn kustomization(step: &Step) -> Result<(), Diagnostic> {
    let (spec, path) = (step.held.spec(), text(&step.held.spec()["path"]));
    let variables = Variables::of(step)?;
    let checkout = source::checkout(step, &spec["sourceRef"], step.held, path)?;
    let Some(folder) = step.reach(&checkout, path)? else {
        return Ok(());
    };
    let mut components = items(&spec["components"]).to_vec();
    components.retain(|path| {
        spec["ignoreMissingComponents"] != true
            || !checkout.find_in(&folder, text(path)).is_missing()
    });
    let replaced = [
        ("namespace", "targetNamespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
    ];
    let edits = Edits {
        replaced: replaced
            .map(|(key, own)| (key, text(&spec[own]).into()))
            .into(),
        added: vec![
            ("patches", spec["patches"].clone()),
            ("components", components.into()),
        ],
        by: Some(step.held.at.clone()),
        ..edits_for(&checkout, &folder)
    };
    let options = Options {
        variables: variables.map(Into::into),
        labels: pairs(&spec["commonMetadata"]["labels"]),
        annotations: pairs(&spec["commonMetadata"]["annotations"]),
        ..Options::default()
    };
    let recipe = Recipe::Kustomization(checkout.overlay(&folder, &edits));
    step.deploy(
        &super::target(step),
        Deployment::new(vec![recipe], options, Some(step.link())),
    );
    Ok(())
}

/// What Flux does to any folder.
pub(in crate::deploy) fn edits_for(checkout: &Checkout, folder: &Entry) -> Edits {
    Edits {
        generated: (!checkout.has_kustomization(folder)).then(|| resources(checkout, folder)),
        loads_from_anywhere: true,
        forbids_generators: true,
        ..Edits::default()
    }
}

/// Every YAML file below, except that a folder with a kustomization stands for its files.
fn resources(checkout: &Checkout, folder: &Entry) -> Vec<String> {
    let files = checkout.files_under(folder);
    let own_files = files
        .iter()
        .filter(|(path, _)| kustomize::is_file_name(Path::new(path)));
    let kustomized: BTreeSet<&str> = own_files
        .filter_map(|(path, _)| Some(path.rsplit_once('/')?.0))
        .collect();
    let mut resources = BTreeSet::new();
    for (path, file) in &files {
        let outermost = path
            .match_indices('/')
            .map(|(end, _)| &path[..end])
            .find(|above| kustomized.contains(above));
        let is_listed = path.ends_with(".yaml") || path.ends_with(".yml") || file.is_blocked();
        resources.extend(
            outermost
                .or(is_listed.then_some(path))
                .map(|path| format!("./{path}")),
        );
    }
    resources.into_iter().collect()
}
