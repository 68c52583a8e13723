//! One rule of a role.

use serde::{Deserialize, Serialize, Serializer};

/// The fields are in Go's order and serialize as Go's do, because OLM hashes that JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename = "StrictRule", rename_all = "camelCase", default)]
pub struct Rule {
    #[serde(serialize_with = "null_if_empty")]
    pub verbs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    /// Empty means every name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub non_resource_urls: Vec<String>,
}

fn null_if_empty<S: Serializer>(verbs: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    Some(verbs)
        .filter(|verbs| !verbs.is_empty())
        .serialize(serializer)
}

impl Rule {
    /// A rule from a table row, in which spaces separate the resources and the verbs.
    pub fn new(group: &str, resources: &str, verbs: &str) -> Self {
        let words = |list: &str| list.split(' ').map(String::from).collect();
        Self {
            verbs: words(verbs),
            api_groups: vec![group.into()],
            resources: words(resources),
            ..Self::default()
        }
    }

    /// A rule on one resource whose name comes from the input, and so is never split.
    pub fn on(group: &str, resource: &str, verbs: &str) -> Self {
        Self {
            resources: vec![resource.into()],
            ..Self::new(group, "", verbs)
        }
    }

    pub fn named(mut self, name: &str) -> Self {
        self.resource_names.push(name.into());
        self
    }

    /// Each list under its key, in the order that people write them.
    pub fn lists(&self) -> [(&'static str, &[String]); 5] {
        [
            ("apiGroups", &self.api_groups),
            ("resources", &self.resources),
            ("resourceNames", &self.resource_names),
            ("nonResourceURLs", &self.non_resource_urls),
            ("verbs", &self.verbs),
        ]
    }
}
