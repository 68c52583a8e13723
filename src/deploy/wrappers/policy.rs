//! What ACM's policies enforce. Their templates read a cluster, and are never evaluated.
//!
//! <https://github.com/open-cluster-management-io/config-policy-controller/tree/ecf24b4/controllers>

use std::collections::BTreeSet;

use serde_json::json;

use super::{deployment, grants_by_template, leave_unread, may_grant, placement, unread};
use crate::deploy::Gap;
use crate::deploy::apply::CLUSTER_SCOPED;
use crate::deploy::checkout::{Star, glob};
use crate::deploy::follow::{Kind, Selector, Step, Target};
use crate::deploy::json::{items, text};
use crate::diagnostic::{Code, Diagnostic};
use crate::limits;
use crate::yaml::{self, Node};

const NO_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";
const HAS_TEMPLATE: &str = "this has a policy template, which is not evaluated";

fn action(policy: &Node) -> String {
    policy
        .text_at(&["spec", "remediationAction"])
        .to_lowercase()
}

/// A template may come to either.
fn may_enforce(action: &str) -> bool {
    !matches!(action, "" | "inform" | "informonly")
}

fn informs() -> Diagnostic {
    Diagnostic::incomplete(Code::Wrapper, "a policy that only informs grants nothing")
}

pub(super) fn policy(step: &Step, policy: &Node) -> Result<(), Diagnostic> {
    let clusters = placement::clusters(step)?;
    if step.held.spec()["disabled"] == true {
        return Ok(());
    }
    let templates = policy
        .get("spec")
        .map_or(&[][..], |spec| spec.items_at("policy-templates"));
    for template in templates
        .iter()
        .filter_map(|template| template.get("objectDefinition"))
    {
        let (own, common) = (action(template), action(policy));
        let is_enforced = |by_binding: bool| {
            own != "informonly"
                && (by_binding || may_enforce(if common.is_empty() { &own } else { &common }))
        };
        if clusters.is_empty()
            && is_enforced(false)
            && may_grant(step, &template.with(&["kind"], None))
        {
            let reason =
                unread("this policy would grant access, and nothing here binds it to a cluster");
            step.add_gap(
                step.here,
                Gap::new(
                    reason,
                    crate::fingerprint::Fingerprint::of(template.digest()),
                )
                .if_changed(),
            );
        }
        for (target, by_binding) in &clusters {
            if is_enforced(*by_binding) {
                enforce(step, template, target)?;
            } else {
                step.remark(informs());
            }
        }
    }
    // Even one that gets nothing is listed.
    for target in clusters.keys() {
        step.deploy(target, deployment(step, &[]));
    }
    Ok(())
}

/// One that no Policy holds acts on its own cluster.
pub(super) fn alone(step: &Step, policy: &Node) -> Result<(), Diagnostic> {
    if may_enforce(&action(policy)) {
        return enforce(step, policy, step.here);
    }
    step.remark(informs());
    Ok(())
}

fn enforce(step: &Step, policy: &Node, target: &Target) -> Result<(), Diagnostic> {
    let has_templates = !matches!(
        policy.text_at(&["metadata", "annotations", NO_TEMPLATES]),
        "true" | "True"
    );
    match (policy.text_at(&["kind"]), policy.get("spec")) {
        ("ConfigurationPolicy", Some(spec)) => {
            return configuration(step, spec, has_templates, target);
        }
        ("OperatorPolicy", Some(spec))
            if has_templates && spec.has_text(&|text| text.contains("{{")) =>
        {
            leave_unread(step, target, spec, HAS_TEMPLATE)
        }
        ("OperatorPolicy", Some(spec)) => operator(step, spec, target),
        ("CertificatePolicy" | "ConstraintTemplate", _) => {}
        _ if may_grant(step, policy) => leave_unread(
            step,
            target,
            policy,
            "this is no kind of policy that is known, and may grant access",
        ),
        _ => {}
    }
    Ok(())
}

fn configuration(
    step: &Step,
    spec: &Node,
    has_templates: bool,
    target: &Target,
) -> Result<(), Diagnostic> {
    let mut entries: Vec<Node> = spec.items_at("object-templates").to_vec();
    let mut of_raw = serde_json::Value::Null;
    if let Some((raw, text)) = spec
        .get("object-templates-raw")
        .and_then(|raw| Some((raw, raw.as_str()?)))
    {
        if has_templates && text.contains("{{") {
            leave_unread(step, target, raw, HAS_TEMPLATE);
        } else {
            let parsed = yaml::split(text)
                .first()
                .map(|chunk| chunk.parse())
                .transpose();
            of_raw = parsed
                .map_err(|_| {
                    unread("its `object-templates-raw` is not valid YAML").help("correct it")
                })?
                .map(|list| list.to_json())
                .unwrap_or_default();
        }
    }
    entries.extend(items(&of_raw).iter().map(|entry| {
        Node::of_json(
            entry,
            spec.get("object-templates-raw").map_or(0, |raw| raw.line),
        )
    }));

    let mut objects = Vec::new();
    for entry in entries.iter().filter(|entry| {
        !entry
            .text_at(&["complianceType"])
            .eq_ignore_ascii_case("mustnothave")
    }) {
        let Some(object) = entry.get("objectDefinition") else {
            continue;
        };
        let (kind, grants) = (object.text_at(&["kind"]), may_grant(step, object));
        let lacks = |path: &[&str]| object.text_at(path).is_empty();
        let is_fragment = lacks(&["metadata", "name"])
            || (kind.ends_with("RoleBinding") && lacks(&["roleRef", "name"]))
            || (kind == "Subscription" && lacks(&["spec", "name"]));
        if has_templates && grants_by_template(step, object) {
            leave_unread(step, target, entry, HAS_TEMPLATE);
        } else if grants && is_fragment {
            leave_unread(
                step,
                target,
                entry,
                "this adds to objects that are already on the cluster",
            );
        } else if !lacks(&["metadata", "namespace"])
            || CLUSTER_SCOPED.contains(&kind)
            || !(grants || kind == "ServiceAccount")
        {
            objects.push(object.clone());
        } else {
            let selector = spec
                .get("namespaceSelector")
                .map(Node::to_json)
                .unwrap_or_default();
            let (namespaces, are_all) = namespaces(step, &selector, target)?;
            if objects.len() + namespaces.len() > limits::GENERATED {
                return Err(unread(crate::diagnostic::message!(
                    "it makes more than the limit of {} objects",
                    limits::GENERATED
                )));
            }
            objects.extend(
                namespaces
                    .iter()
                    .map(|namespace| object.with_text(&["metadata", "namespace"], namespace)),
            );
            if grants && !are_all {
                let reason = unread(
                    "this also goes into each matching namespace that is not in the repository",
                )
                .at(&step.held.at.on(object.line));
                step.gap(
                    target,
                    reason
                        .help("list the cluster's namespaces under `namespaces` in rolecast.yaml"),
                    (object.digest(), &selector),
                );
            }
        }
    }
    step.deploy(target, deployment(step, &objects));
    Ok(())
}

/// With whether there can be no others.
fn namespaces(
    step: &Step,
    selector: &serde_json::Value,
    target: &Target,
) -> Result<(BTreeSet<String>, bool), Diagnostic> {
    let by_labels = Selector::of(
        &json!({"matchLabels": selector["matchLabels"], "matchExpressions": selector["matchExpressions"]}),
    )?;
    let [include, exclude] = ["include", "exclude"]
        .map(|key| items(&selector[key]).iter().map(text).collect::<Vec<_>>());
    let is_literal = |name: &&str| !name.contains(['*', '?', '[', '{']);
    let has_labels = !selector["matchLabels"].is_null() || !selector["matchExpressions"].is_null();
    let is_open = has_labels || !include.iter().all(is_literal);
    let stated = &step.settings(target).deploy.namespaces;

    let mut names: BTreeSet<String> = BTreeSet::new();
    if by_labels.is_empty() {
        names.extend(include.iter().copied().filter(is_literal).map(String::from));
    }
    if is_open {
        step.want(target, "Namespace");
        let with_name = |name: &str, mut labels: std::collections::BTreeMap<_, _>| {
            labels.insert("kubernetes.io/metadata.name".to_owned(), name.to_owned());
            by_labels.matches(&labels)
        };
        names.extend(
            step.all_on(target, Kind::Namespace, |one| {
                with_name(&one.name, one.metadata("labels"))
            })
            .iter()
            .map(|one| one.name.clone()),
        );
        names.extend(
            stated
                .iter()
                .filter(|name| with_name(name, Default::default()))
                .cloned(),
        );
    }
    let [include, exclude] = [include, exclude].map(|patterns| {
        patterns
            .iter()
            .map(|pattern| glob(pattern, Star::CrossesFolders))
            .collect::<Result<Vec<_>, _>>()
    });
    let (include, exclude) = (include?, exclude?);
    names.retain(|name| {
        (include.is_empty() || include.iter().any(|glob| glob.is_match(name)))
            && !exclude.iter().any(|glob| glob.is_match(name))
    });
    Ok((
        names,
        !is_open || (!stated.is_empty() && by_labels.is_empty()),
    ))
}

fn operator(step: &Step, spec: &Node, target: &Target) {
    let policy = spec.to_json();
    if text(&policy["complianceType"]).eq_ignore_ascii_case("mustnothave") {
        return;
    }
    let [mut subscription, mut group] = ["subscription", "operatorGroup"]
        .map(|key| policy[key].as_object().cloned().unwrap_or_default());
    let namespace = subscription
        .remove("namespace")
        .or(group.get("namespace").cloned())
        .unwrap_or_default();
    let is_automatic =
        policy["upgradeApproval"] == "Automatic" && items(&policy["versions"]).is_empty();
    subscription.insert(
        "installPlanApproval".into(),
        if is_automatic { "Automatic" } else { "Manual" }.into(),
    );
    group.remove("namespace");
    let names = [
        subscription.get("name").cloned().unwrap_or_default(),
        group.remove("name").unwrap_or("generated".into()),
    ];
    let object = |version: &str, kind: &str, name, spec| json!({"apiVersion": format!("operators.coreos.com/{version}"), "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec});
    let objects = [
        object("v1alpha1", "Subscription", &names[0], subscription),
        object("v1", "OperatorGroup", &names[1], group),
    ];
    // Each on a line of its own, so that a message about one is not taken for the other.
    let lines = [
        spec.get("subscription").map_or(spec.line, |one| one.line),
        spec.get("operatorGroup").map_or(spec.line, |one| one.line),
    ];
    let [subscription, group] =
        [0, 1].map(|which| deployment(step, &[Node::of_json(&objects[which], lines[which])]));
    step.deploy(target, subscription.with_fallback_groups(group));
}
