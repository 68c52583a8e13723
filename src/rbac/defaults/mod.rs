//! What a fresh cluster has. Each table is loaded on first use, since most runs need few of them.
//!
//! The `.jsonl` files hold one object a line, without annotations and without the rules that
//! aggregation fills in. `docs/openshift.md` names the sources of OpenShift's.

use std::sync::LazyLock;

use k8s_openapi::api::rbac::v1::{AggregationRule, RoleRef, Subject};
use serde::Deserialize;

use super::constraints::Scc;
use super::{
    Body, Class, Identity, Kind, Labels, Object, Origin, Rule, named_subject, service_account,
};
use crate::diagnostic::Location;

/// Kubernetes 1.34, sorted.
pub(super) static KUBERNETES: LazyLock<Vec<Object>> =
    LazyLock::new(|| sorted(read(include_str!("kubernetes.jsonl"), "Kubernetes")));

/// OpenShift 4.21, sorted. It has its own version of three of Kubernetes' objects.
pub(super) static OPENSHIFT: LazyLock<Vec<Object>> = LazyLock::new(|| {
    let mut objects = read(include_str!("openshift.jsonl"), "OpenShift");
    objects.extend(KUBERNETES.iter().chain(&*CONSTRAINTS).cloned());
    sorted(objects)
});

/// OpenShift's SCCs.
pub(super) static CONSTRAINTS: LazyLock<Vec<Object>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Named {
        name: String,
        #[serde(flatten)]
        scc: Scc,
    }
    let lines = include_str!("openshift-constraints.jsonl").lines();
    let named = lines.filter_map(|line| serde_json::from_str::<Named>(line).ok());
    named
        .map(|one| one.scc.to_object(&one.name, origin("OpenShift")))
        .collect()
});

/// Rules out most identities without loading [`KUBERNETES`].
pub(super) fn may_be_kubernetes_own(id: &Identity) -> bool {
    id.name.starts_with("system:")
        || id.namespace == "kube-system"
        || matches!(&*id.name, "cluster-admin" | "admin" | "edit" | "view")
}

/// The bindings that OpenShift makes in every namespace.
///
/// <https://github.com/openshift/openshift-controller-manager/blob/9db5df9a0d/pkg/authorization/defaultrolebindings/project_policy.go>
pub(crate) fn of_namespace(namespace: &str) -> [Object; 3] {
    let accounts = named_subject("Group", &format!("system:serviceaccounts:{namespace}"));
    let origin = origin("OpenShift");
    [
        ("system:image-puller", accounts),
        (
            "system:image-builder",
            service_account(Some(namespace), "builder"),
        ),
        (
            "system:deployer",
            service_account(Some(namespace), "deployer"),
        ),
    ]
    .map(|(role, subject)| {
        let name = format!("{role}s");
        Object::binding(
            Some(namespace),
            &name,
            (Kind::ClusterRole, role),
            vec![subject],
            &origin,
        )
    })
}

/// Whether `id` is that of one of [`of_namespace`].
pub(crate) fn is_in_every_namespace(id: &Identity) -> bool {
    let names = [
        "system:image-pullers",
        "system:image-builders",
        "system:deployers",
    ];
    id.kind == Kind::RoleBinding && names.contains(&&*id.name)
}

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

fn origin(platform: &str) -> Origin {
    let at = Location::whole(format!("({platform})"));
    Origin::new(&at, format!("{platform} default")).of_class(Class::Builtin)
}

fn read(lines: &str, platform: &str) -> Vec<Object> {
    let origin = origin(platform);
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
    let parsed = lines
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    parsed.map(object).collect()
}

/// Of two with one identity, the first stays.
fn sorted(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by(|a, b| a.id.cmp(&b.id));
    objects.dedup_by(|next, kept| next.id == kept.id);
    objects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rbac::constraints::SccClass;

    #[test]
    fn every_default_object_loads() {
        let counts = |objects: &[Object]| {
            Kind::WRITTEN.map(|kind| objects.iter().filter(|one| one.id.kind == kind).count())
        };
        assert_eq!(counts(&KUBERNETES), [68, 49, 7, 7, 0]);
        assert_eq!(
            counts(&OPENSHIFT),
            [68 + 120 - 2, 49 + 54 - 1, 7 + 12, 7 + 7, 0]
        );
        assert!(KUBERNETES.iter().all(|one| may_be_kubernetes_own(&one.id)));
        assert!(
            of_namespace("a")
                .iter()
                .all(|one| is_in_every_namespace(&one.id))
        );
    }

    #[test]
    fn the_default_constraints_are_rated_by_their_fields() {
        let names = |class| {
            let same = CONSTRAINTS
                .iter()
                .filter(|one| one.scc_class() == Some(class));
            same.map(|one| &*one.id.name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            names(SccClass::Node),
            "hostaccess hostmount-anyuid hostmount-anyuid-v2 machine-api-termination-handler \
             node-exporter privileged"
        );
        assert_eq!(names(SccClass::Host), "hostnetwork hostnetwork-v2");
        assert_eq!(names(SccClass::Root), "anyuid");
        assert_eq!(
            names(SccClass::Harmless),
            "nested-container nonroot nonroot-v2 restricted restricted-v2 restricted-v3"
        );
    }
}
