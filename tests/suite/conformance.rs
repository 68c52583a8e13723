//! What upstream's own code produced, for the same input.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

pub const SYSTEMS: [(&str, usize); 5] = [
    ("olm", 23),
    ("olm-v1", 8),
    ("kots", 12),
    ("kubermatic", 13),
    ("che", 11),
];

pub fn cases(system: &str) -> Vec<PathBuf> {
    folders_in(&reference().join("conformance").join(system))
}

pub fn render(case: &std::path::Path) -> Run {
    rolecast_in(
        case,
        &format!(
            "render --all --format json {} input",
            std::fs::read_to_string(case.join("args")).unwrap()
        ),
    )
}

/// Null, empty and absent are alike, the API server's defaults are filled in, and run-time labels
/// go.
pub fn normalized(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(normalized).collect(),
        Value::Object(fields) => {
            let mut fields: serde_json::Map<String, Value> = fields
                .iter()
                .map(|(key, value)| (key.clone(), normalized(value)))
                .collect();
            let is_empty = |value: &Value| {
                value.is_null()
                    || *value == serde_json::json!([])
                    || *value == serde_json::json!({})
            };
            fields.retain(|key, value| {
                !(is_empty(value)
                    || key.starts_with("operators.coreos.com/")
                    || (key == "apiGroup" && value == ""))
            });
            let refers = fields.contains_key("name")
                && fields
                    .get("kind")
                    .is_some_and(|kind| kind != "ServiceAccount" && kind != "Secret");
            if refers {
                fields
                    .entry("apiGroup")
                    .or_insert("rbac.authorization.k8s.io".into());
            }
            fields.into()
        }
        other => other.clone(),
    }
}

fn remove_adoption_markers(object: &mut Value) {
    let markers = [
        ("labels", "app.kubernetes.io/managed-by"),
        ("annotations", "meta.helm.sh/release-name"),
        ("annotations", "meta.helm.sh/release-namespace"),
    ];
    for (map, key) in markers {
        assert!(
            object["metadata"][map]
                .as_object_mut()
                .unwrap()
                .remove(key)
                .is_some(),
            "{key} is missing"
        );
    }
}

#[test]
#[ignore = "needs the reference material"]
fn every_case_holds() {
    for (system, count) in SYSTEMS {
        assert_eq!(cases(system).len(), count, "{system}");
        for case in cases(system) {
            let mut actual = list(&render(&case).succeeds().json()["items"]).to_vec();
            let mut expected =
                documents(&std::fs::read_to_string(case.join("expected.json")).unwrap());
            if let [Value::Array(items)] = &expected[..] {
                expected = items.clone();
            }
            if system == "olm-v1" {
                actual.iter_mut().for_each(remove_adoption_markers);
                // Helm's label replaces one of the same key that a bundle ships.
                expected
                    .iter_mut()
                    .filter_map(|object| object["metadata"].get_mut("labels")?.as_object_mut())
                    .for_each(|labels| {
                        labels.remove("app.kubernetes.io/managed-by");
                    });
            }
            actual.sort_by_key(identity);
            expected.sort_by_key(identity);
            let identities = |objects: &[Value]| objects.iter().map(identity).collect::<Vec<_>>();
            assert_eq!(
                identities(&actual),
                identities(&expected),
                "{}",
                case.display()
            );
            for (actual, expected) in actual.iter().zip(&expected) {
                assert_eq!(
                    normalized(actual),
                    normalized(expected),
                    "{}",
                    case.display()
                );
            }
        }
    }
}
