//! Whole repositories, against what Argo CD, Flux and Helm really deployed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::conformance::{cases, normalized};
use crate::support::*;

/// As they can be compared, by the name of each cluster that gets any.
pub fn comparable<'a>(
    clusters: impl Iterator<Item = (&'a str, &'a Value)>,
) -> BTreeMap<String, Vec<Value>> {
    let with_objects = clusters.filter(|(_, objects)| !list(objects).is_empty());
    let sorted = |objects: &Value| {
        let mut objects: Vec<Value> = list(objects).iter().map(normalized).collect();
        objects.sort_by_key(identity);
        objects
    };
    with_objects
        .map(|(name, objects)| (name.to_owned(), sorted(objects)))
        .collect()
}

pub fn deployed(report: &Value) -> BTreeMap<String, Vec<Value>> {
    comparable(
        list(&report["clusters"])
            .iter()
            .map(|one| (one["name"].as_str().unwrap_or_default(), &one["objects"])),
    )
}

#[test]
#[ignore = "needs the reference material, kustomize and helm"]
fn every_case_holds() {
    assert_eq!(cases("repositories").len(), 25);
    for case in cases("repositories") {
        let expected: Value =
            serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        let expected = comparable(
            expected["clusters"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, objects)| (&**name, objects)),
        );
        for (folder, arguments) in [(case.join("input"), ""), (case.clone(), "input")] {
            let report = rolecast_in(&folder, &format!("clusters --format json {arguments}"))
                .succeeds()
                .json();
            assert_eq!(deployed(&report), expected, "{}", case.display());
        }
    }
}

fn fault(name: &str, arguments: &str) -> Run {
    rolecast_in(
        &reference().join("faults/repositories").join(name),
        arguments,
    )
}

#[test]
#[ignore = "needs the reference material, kustomize and helm"]
fn every_known_fault_is_fixed() {
    for folder in ["clusters/argo", "clusters/flux"] {
        fault("app-not-followed", &format!("audit {folder}"))
            .exits(1)
            .prints("components/admins/a.yaml");
        let empty = Tree::new();
        fault(
            "app-not-followed",
            &format!("diff {} {folder}", empty.path().display()),
        )
        .exits(1);
    }
    fault("build-line-numbers", "audit overlay")
        .exits(1)
        .prints("base/admin.yaml:1");
    fault("clusters-merged", "diff old new")
        .exits(1)
        .prints("prod");
    fault("helm-chart", "audit direct")
        .exits(1)
        .prints("direct/templates/a.yaml");
    fault("helm-chart", "audit viavalues")
        .exits(1)
        .prints("Group ops");
    fault("helm-chart", "audit viadependency")
        .exits(3)
        .prints("run `rolecast vendor`");
    for folder in ["policy", "template", "syncset"] {
        fault("wrapped-objects", &format!("diff old {folder}"))
            .exits(1)
            .prints("Group ops");
    }
    fault("wrapped-objects", "diff old operatorpolicy")
        .exits(3)
        .prints("missing-package");
}
