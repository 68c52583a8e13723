//! The roles and bindings that a cluster has before anything is applied to it.
//!
//! `kubernetes.jsonl` holds those of Kubernetes 1.34: one object a line, without annotations, and
//! without the rules that aggregation fills in.

use std::sync::OnceLock;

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

pub static KUBERNETES: Baseline = Baseline {
    load: load_kubernetes,
    may_have: |id| {
        id.name.starts_with("system:")
            || id.namespace == "kube-system"
            || matches!(
                id.name.as_str(),
                "cluster-admin" | "admin" | "edit" | "view"
            )
    },
    loaded: OnceLock::new(),
};

/// Loaded on first use, because most runs of `render` need none of it.
pub struct Baseline {
    load: fn() -> Vec<Object>,
    /// Rules out most identities without loading.
    may_have: fn(&Identity) -> bool,
    loaded: OnceLock<(Vec<Object>, HashSet<Identity>)>,
}

impl Baseline {
    pub fn objects(&self) -> &[Object] {
        &self.loaded().0
    }

    pub fn has(&self, id: &Identity) -> bool {
        (self.may_have)(id) && self.loaded().1.contains(id)
    }

    fn loaded(&self) -> &(Vec<Object>, HashSet<Identity>) {
        self.loaded.get_or_init(|| {
            let objects = (self.load)();
            let identities = objects.iter().map(|object| object.id.clone()).collect();
            (objects, identities)
        })
    }
}

fn load_kubernetes() -> Vec<Object> {
    let origin = Origin::new(&Location::whole("(Kubernetes)"), "Kubernetes default")
        .of_class(Class::Builtin);
    let lines = include_str!("kubernetes.jsonl")
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    let object = |line: Line| Object {
        id: Identity::new(line.kind, &line.metadata.namespace, &line.metadata.name),
        labels: line.metadata.labels,
        annotations: Labels::default(),
        body: match line.role_ref {
            Some(role) => Body::Binding {
                role,
                subjects: line.subjects.unwrap_or_default(),
            },
            None => Body::Role {
                rules: line.rules.into_iter().flatten().map(Into::into).collect(),
                aggregation: line.aggregation_rule,
            },
        },
        origin: origin.clone(),
    };
    lines.map(object).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_object_loads_and_is_recognised() {
        let count = |kind| {
            KUBERNETES
                .objects()
                .iter()
                .filter(|object| object.id.kind == kind)
                .count()
        };
        assert_eq!(Kind::ALL.map(count), [68, 49, 7, 7, 0]);
        assert!(
            KUBERNETES
                .objects()
                .iter()
                .all(|object| KUBERNETES.has(&object.id))
        );
    }
}
