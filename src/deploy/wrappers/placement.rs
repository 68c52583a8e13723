//! The clusters that a Policy is bound to.

use std::collections::BTreeMap;

use serde_json::Value;

use super::unread;
use crate::deploy::follow::{Held, Kind, Member, Registry, Selector, Step, Target};
use crate::deploy::json::{items, text};
use crate::diagnostic::{Diagnostic, message};

const CLUSTER_SET: &str = "cluster.open-cluster-management.io/clusterset";

/// Each with whether a binding enforces the policy there.
pub(super) fn clusters(step: &Step) -> Result<BTreeMap<Target, bool>, Diagnostic> {
    let (policy, members) = (step.held, step.members(Registry::Acm));
    let lists_policy = |set: &Held| {
        items(&set.spec()["policies"])
            .iter()
            .any(|name| *name == *policy.name)
    };
    let sets = step.all(Kind::PolicySet, |set| {
        set.may_be_in(&policy.namespace) && lists_policy(set)
    });
    let is_subject = |subject: &Value| match text(&subject["kind"]) {
        "PolicySet" => sets.iter().any(|set| subject["name"] == *set.name),
        _ => subject["name"] == *policy.name,
    };
    let bindings = step.all(Kind::PlacementBinding, |one| {
        one.may_be_in(&policy.namespace) && items(&one.json["subjects"]).iter().any(is_subject)
    });
    if step.is_library() && members.is_empty() {
        // A collection of examples, in which a placement is only a suggestion.
        for binding in &bindings {
            placement(step, binding).ok();
        }
        let is_enforced = bindings.iter().any(|binding| enforces(binding));
        return Ok([(
            Target {
                hub: step.here.hub,
                member: Some(format!("policy/{}", policy.name)),
            },
            is_enforced,
        )]
        .into());
    }
    let (mut clusters, mut restricted) = (BTreeMap::new(), Vec::new());
    for binding in &bindings {
        for member in chosen(step, &*placement(step, binding)?, &members)? {
            if binding.json["subFilter"] == "restricted" {
                restricted.push((member, enforces(binding)));
            } else {
                *clusters.entry(member.target).or_default() |= enforces(binding);
            }
        }
    }
    for (member, is_enforced) in restricted {
        // An assumed cluster may be any of the others.
        if clusters.contains_key(&member.target) || (member.is_assumed && !clusters.is_empty()) {
            *clusters.entry(member.target).or_default() |= is_enforced;
        }
    }
    Ok(clusters)
}

fn enforces(binding: &Held) -> bool {
    text(&binding.json["bindingOverrides"]["remediationAction"]).eq_ignore_ascii_case("enforce")
}

fn placement(step: &Step, binding: &Held) -> Result<std::sync::Arc<Held>, Diagnostic> {
    let reference = &binding.json["placementRef"];
    let (kind, name) = (
        if reference["kind"] == "PlacementRule" {
            Kind::PlacementRule
        } else {
            Kind::Placement
        },
        text(&reference["name"]),
    );
    let found = step.find(kind, &binding.namespace, name)?;
    found.ok_or_else(|| {
        unread(message!(
            "it is bound to the placement {}, which is not in the repository",
            name
        ))
    })
}

/// What cannot be told offline, such as a claim or a number of clusters, rules out none.
fn chosen(step: &Step, placement: &Held, members: &[Member]) -> Result<Vec<Member>, Diagnostic> {
    let spec = placement.spec();
    let selectors: Vec<&Value> = match items(&spec["predicates"]) {
        [] => vec![&spec["clusterSelector"]],
        predicates => predicates
            .iter()
            .map(|one| &one["requiredClusterSelector"]["labelSelector"])
            .collect(),
    };
    let mut all = Vec::new();
    for selector in selectors {
        all.extend(step.select(members.to_vec(), &Selector::of(selector)?));
    }
    let (named, bindings) = (
        items(&spec["clusters"]),
        step.all(Kind::ClusterSetBinding, |one| {
            one.may_be_in(&placement.namespace)
        }),
    );
    let sets: Vec<&str> = match items(&spec["clusterSets"]) {
        _ if placement.kind == Kind::PlacementRule => Vec::new(),
        [] => bindings
            .iter()
            .map(|binding| text(&binding.spec()["clusterSet"]))
            .collect(),
        listed => listed.iter().map(text).collect(),
    };
    let by_selector = step.all(Kind::ClusterSet, |set| {
        set.spec()["clusterSelector"]["selectorType"] == "LabelSelector"
    });
    let may_be_in = |member: &Member, set: &str| {
        set == "global"
            || by_selector.iter().any(|one| one.name == set)
            || member.labels.get(CLUSTER_SET).is_none_or(|own| own == set)
    };
    all.retain(|member| {
        (sets.is_empty() || sets.iter().any(|set| may_be_in(member, set)))
            && (named.is_empty()
                || member.is_assumed
                || named.iter().any(|one| one["name"] == *member.name))
    });
    Ok(all)
}
