//! Seeded policies and questions over one small vocabulary, so that they often meet.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

pub const VERBS: [&str; 4] = ["get", "list", "create", "*"];
pub const GROUPS: [&str; 4] = ["", "apps", "*.io", "*"];
pub const RESOURCES: [&str; 8] = [
    "pods",
    "pods/log",
    "pods/*",
    "things",
    "things/log",
    "*/log",
    "*/*",
    "*",
];
pub const NAMES: [&str; 4] = ["", "a", "b", "*"];
pub const URLS: [&str; 7] = ["/foo", "/foo*", "/foo/*", "/foo/a", "/foobar", "/f*o", "*"];
pub const NAMESPACES: [&str; 2] = ["east", "west"];

fn some<'a>(random: &mut Rng, choices: &[&'a str]) -> Vec<&'a str> {
    (0..random.usize(1..4))
        .map(|_| pick(random, choices))
        .collect()
}

fn rules(random: &mut Rng, may_have_urls: bool) -> Vec<Value> {
    let rule = |random: &mut Rng| match random.u8(..6) {
        0 if may_have_urls => {
            json!({"verbs": some(random, &VERBS), "nonResourceURLs": some(random, &URLS)})
        }
        kind => {
            let names = if kind < 3 {
                some(random, &NAMES)
            } else {
                vec![]
            };
            json!({"verbs": some(random, &VERBS), "apiGroups": some(random, &GROUPS), "resources": some(random, &RESOURCES), "resourceNames": names})
        }
    };
    (0..random.usize(1..3)).map(|_| rule(random)).collect()
}

/// The users of the policy named `id`, each with the groups that they are put in.
pub fn askers(id: &str) -> [(String, Vec<String>); 4] {
    [
        (format!("system:serviceaccount:{id}-east:robot"), vec![]),
        (format!("system:serviceaccount:{id}-west:robot"), vec![]),
        (format!("{id}-user"), vec![]),
        (format!("{id}-member"), vec![format!("{id}-team")]),
    ]
}

/// Every name starts with `id`, so that many policies can share a cluster.
pub fn policy(random: &mut Rng, id: &str) -> Vec<Value> {
    let subjects = [
        format!("ServiceAccount {id}-east/robot"),
        format!("User system:serviceaccount:{id}-west:robot"),
        format!("Group system:serviceaccounts:{id}-east"),
        format!("User {id}-user"),
        format!("Group {id}-team"),
    ];
    let mut objects = Vec::new();
    for number in 0..3 {
        let labels = json!({id: pick(random, &["inner", "outer", "apart"])});
        objects.push(rbac(
            "ClusterRole",
            &format!("{id}-{number}"),
            json!({"metadata": {"labels": labels}, "rules": rules(random, true)}),
        ));
    }
    let inner = json!({"metadata": {"labels": {id: "outer"}}, "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {id: "inner"}}]}});
    let outer = json!({"aggregationRule": {"clusterRoleSelectors": [{"matchExpressions": [{"key": id, "operator": "In", "values": ["outer"]}]}]}});
    objects.extend([
        rbac("ClusterRole", &format!("{id}-3"), inner),
        rbac("ClusterRole", &format!("{id}-4"), outer),
    ]);
    for namespace in NAMESPACES {
        objects.push(rbac(
            "Role",
            &format!("{id}-{namespace}/local"),
            json!({"rules": rules(random, false)}),
        ));
    }
    for number in 0..10 {
        let subject = &subjects[random.usize(..subjects.len())];
        let in_namespace = format!("{id}-{}/{number}", pick(random, &NAMESPACES));
        // The sixth role does not exist.
        let cluster_role = format!("ClusterRole {id}-{}", random.u8(..6));
        objects.push(match random.u8(..6) {
            0..3 => binding(&format!("{id}-{number}"), &cluster_role, subject),
            3 => binding(&in_namespace, &cluster_role, subject),
            4 => binding(&in_namespace, "Role local", subject),
            _ => binding(&in_namespace, "Role local", "ServiceAccount robot"),
        });
    }
    objects
}

/// The objects that a report judges in `manifests`.
pub fn judged(manifests: &str) -> Vec<rolecast::internals::Object> {
    rolecast::internals::judged_objects(manifests).unwrap()
}
