//! The roles and bindings of a fresh Kubernetes 1.34 cluster.
//!
//! `defaults.jsonl` holds one object a line, without annotations, and without the rules that
//! aggregation fills in.

use std::sync::LazyLock;

use foldhash::HashSet;
use k8s_openapi::api::rbac::v1::{AggregationRule, RoleRef, Subject};
use serde::Deserialize;

use super::{Body, Class, Identity, Kind, Labels, Object, Origin, Rule};
use crate::diagnostic::Location;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    kind: Kind,
    metadata: Metadata,
    rules: Option<Vec<Rule>>,
    aggregation_rule: Option<AggregationRule>,
    role_ref: Option<RoleRef>,
    subjects: Option<Vec<Subject>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
    labels: Labels,
}

static OBJECTS: LazyLock<Vec<Object>> = LazyLock::new(|| {
    let origin = Origin::new(&Location::whole("(Kubernetes)"), "Kubernetes default").of_class(Class::Builtin);
    let lines = include_str!("defaults.jsonl").lines().filter_map(|line| serde_json::from_str(line).ok());
    let object = |line: Line| Object {
        id: Identity::new(line.kind, &line.metadata.namespace, &line.metadata.name),
        labels: line.metadata.labels,
        annotations: Labels::default(),
        body: match line.role_ref {
            Some(role) => Body::Binding { role, subjects: line.subjects.unwrap_or_default() },
            None => Body::Role {
                rules: line.rules.into_iter().flatten().map(Into::into).collect(),
                aggregation: line.aggregation_rule,
            },
        },
        origin: origin.clone(),
    };
    lines.map(object).collect()
});

pub fn objects() -> &'static [Object] {
    &OBJECTS
}

pub fn has_identity(id: &Identity) -> bool {
    static IDENTITIES: LazyLock<HashSet<&Identity>> =
        LazyLock::new(|| objects().iter().map(|object| &object.id).collect());
    // Most names can be ruled out without the cost of loading the defaults.
    let may_be_default = id.name.starts_with("system:")
        || id.namespace == "kube-system"
        || matches!(id.name.as_str(), "cluster-admin" | "admin" | "edit" | "view");
    may_be_default && IDENTITIES.contains(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_object_loads_and_is_recognised() {
        let count = |kind| objects().iter().filter(|object| object.id.kind == kind).count();
        assert_eq!(Kind::ALL.map(count), [68, 49, 7, 7, 0]);
        assert!(objects().iter().all(|object| has_identity(&object.id)));
    }
}
