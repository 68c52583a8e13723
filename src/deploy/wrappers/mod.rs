//! Objects that hold other objects: those of ACM and Hive, Templates, and KOTS' charts.

mod kots;
mod placement;
mod policy;
mod sync;
mod template;

use super::Deployment;
use super::follow::{Kind, Step, Target};
use crate::diagnostic::{Code, Diagnostic, Message};
use crate::fingerprint::Fingerprint;
use crate::model::Manifest;
use crate::yaml::Node;

pub(super) fn open(step: &Step) -> Result<(), Diagnostic> {
    let Some(node) = step.held.written.as_ref().map(|written| written.node()) else {
        return Ok(());
    };
    let result = match step.held.kind {
        Kind::Policy => policy::policy(step, &node),
        Kind::ConfigurationPolicy | Kind::OperatorPolicy => policy::alone(step, &node),
        Kind::ManifestWork => sync::manifest_work(step, &node),
        Kind::SyncSet | Kind::SelectorSyncSet => sync::sync_set(step, &node),
        Kind::Template => template::process(step, &node),
        Kind::KotsChart => kots::helm_chart(step),
        _ => Ok(()),
    };
    result.map_err(|reason| {
        if reason.code == Code::Deployer {
            Diagnostic {
                code: Code::Wrapper,
                ..reason
            }
        } else {
            reason
        }
    })
}

fn unread(cause: impl Into<Message>) -> Diagnostic {
    Diagnostic {
        code: Code::Wrapper,
        ..super::follow::unread(cause)
    }
}

/// The same, for a part of the wrapper.
fn leave_unread(step: &Step, target: &Target, part: &Node, cause: &'static str) {
    step.gap(
        target,
        unread(cause).at(&step.held.at.on(part.line)),
        (part.digest(), read_by_templates(step, target, part)),
    );
}

/// The ConfigMaps and Secrets that a policy template names, on the hub or on its own cluster.
fn read_by_templates(step: &Step, target: &Target, part: &Node) -> Vec<Fingerprint> {
    let text = part.to_json().to_string();
    // With the position of the object's name among the arguments.
    let functions = [
        ("fromConfigMap", 1),
        ("copyConfigMapData", 1),
        ("fromSecret", 1),
        ("copySecretData", 1),
        ("lookup", 3),
    ];
    let mut keys = Vec::new();
    for (function, position) in functions {
        let arguments = text
            .split(function)
            .skip(1)
            .filter_map(|call| call.split_whitespace().nth(position));
        for name in arguments
            .filter_map(|argument| argument.strip_prefix("\\\"")?.split('\\').next())
            .filter(|name| !name.is_empty())
        {
            for (cluster, kind) in [step.here, target]
                .into_iter()
                .flat_map(|cluster| [(cluster, Kind::ConfigMap), (cluster, Kind::Secret)])
            {
                step.want(cluster, name);
                keys.extend(
                    step.all_on(cluster, kind, |held| held.name == name)
                        .iter()
                        .map(|held| held.key),
                );
            }
        }
    }
    keys
}

fn may_grant(step: &Step, object: &Node) -> bool {
    step.reader
        .manifests_in(object, &step.held.at)
        .iter()
        .any(Manifest::may_grant)
}

fn deployment(step: &Step, objects: &[Node]) -> Deployment {
    Deployment::of_objects(objects, &step.held.at, &step.link(), step.reader)
}

/// Whether a template decides what `object` grants, or what it is.
fn grants_by_template(step: &Step, object: &Node) -> bool {
    let is_template = |text: &str| text.contains("{{");
    let is_open = object.entries().is_empty()
        || ["kind", "apiVersion"]
            .iter()
            .any(|key| is_template(object.text_at(&[key])));
    object.has_text(&is_template) && (is_open || may_grant(step, object))
}
