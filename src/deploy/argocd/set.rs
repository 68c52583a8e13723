//! An ApplicationSet, to its Applications.
//!
//! <https://github.com/argoproj/argo-cd/tree/37ee0097cf/applicationset>

use foldhash::HashSet;
use serde_json::Value;

use super::application::{Application, destination};
use super::generators::{Generating, Parameters};
use super::template::Templates;
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::follow::{Registry, Step, unread};
use crate::deploy::helm::Values;
use crate::deploy::json::{document, items, text};
use crate::deploy::{Gap, merge};
use crate::diagnostic::{Diagnostic, message};
use crate::yaml::{self, Node};

pub(in crate::deploy) fn application_set(step: &Step) -> Result<(), Diagnostic> {
    let spec = step.held.spec();
    let generating = Generating {
        step,
        templates: Templates::of(spec),
        members: step.members(Registry::ArgoCd),
        made: 0.into(),
        read: Default::default(),
    };
    // It stands for any Application that the template could make.
    let open = Application {
        step,
        name: UNKNOWN,
        spec: &with_unknowns(&spec["template"]["spec"]),
        target: step.here.clone(),
    };
    let mut applications = Vec::new();
    for generator in items(&spec["generators"]) {
        let made = generating.parameters(generator, 0).and_then(|all| {
            let mut template = spec["template"].clone();
            for own in generator
                .as_object()
                .into_iter()
                .flatten()
                .map(|(_, body)| &body["template"])
            {
                merge::overlay(&mut template, own);
            }
            all.into_iter()
                .map(|parameters| Ok((fill(&generating, &template, &parameters)?, parameters)))
                .collect::<Result<Vec<_>, Diagnostic>>()
        });
        match made {
            Ok(made) => applications.extend(made),
            Err(reason) => {
                let inputs: Vec<_> = open
                    .sources()
                    .iter()
                    .map(|source| open.local_inputs(source))
                    .collect();
                let members: Vec<_> = generating
                    .members
                    .iter()
                    .map(|one| (&one.name, &one.labels, &one.annotations))
                    .collect();
                step.gap(
                    step.here,
                    reason,
                    (spec, members, &*generating.read.borrow(), inputs),
                );
            }
        }
    }
    let mut names = HashSet::default();
    for (application, parameters) in &applications {
        let (name, spec) = (text(&application["metadata"]["name"]), &application["spec"]);
        // Argo CD then creates neither. But one of them may be there already, so both count.
        if !names.insert(name) && !name.contains(UNKNOWN) {
            step.gap(
                step.here,
                unread(message!("it makes two Applications named {}", name))
                    .help("give each a name of its own"),
                name,
            );
        }
        match destination(step, spec, &generating.members, parameters.member.as_ref()) {
            Ok(target) => Application {
                step,
                name,
                spec,
                target,
            }
            .deploy(),
            Err(reason) => step.gap(step.here, reason, spec),
        }
    }
    if spec["generators"].to_string().contains("\"clusters\":") && !step.is_fleet_stated() {
        values_of_other_clusters(open);
    }
    Ok(())
}

fn fill(
    generating: &Generating,
    template: &Value,
    parameters: &Parameters,
) -> Result<Value, Diagnostic> {
    let Generating {
        step, templates, ..
    } = generating;
    let mut application = templates.fill(template, parameters)?;
    if let Some(patch) = step.held.spec().get("templatePatch") {
        let patch = document(text(&templates.fill(patch, parameters)?), &step.held.at);
        let patch = patch.map_err(|_| {
            unread("its `templatePatch` is not valid YAML once it is filled in").help("correct it")
        })?;
        if patch.is_object() {
            merge::patch(&mut application, &patch);
        }
    }
    Ok(application)
}

/// With every placeholder in its strings unknown.
fn with_unknowns(template: &Value) -> Value {
    let mut open = |text: &str| {
        let mut pieces = text.split("{{");
        let first = pieces.next().unwrap_or_default().to_owned();
        yaml::Value::Text(
            pieces
                .fold(first, |all, piece| {
                    all + UNKNOWN + piece.split_once("}}").map_or("", |(_, rest)| rest)
                })
                .into(),
        )
    };
    Node::of_json(template, 0).map_texts(&mut open).to_json()
}

/// A value file that is named after a cluster may be for one that is registered outside Git.
fn values_of_other_clusters(open: Application) {
    let used = open.step.files_deployed();
    for source in open.sources() {
        for values in open.possible_values(&source, |name| name.contains(UNKNOWN)) {
            if let Values::File(files, file) = &values
                && !used.contains(&file.real)
            {
                let reason = unread("these values may be for a cluster that is not listed")
                    .at(&files.location(&file.path));
                let reason = reason.help("list the clusters under `clusters` in rolecast.yaml");
                open.step.add_gap(
                    &open.target,
                    Gap::new(reason, values.fingerprint()).if_changed(),
                );
            }
        }
    }
}
