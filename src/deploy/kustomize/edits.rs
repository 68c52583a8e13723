//! What Argo CD and Flux do to a kustomization before they build it.
//!
//! They edit its file. A kustomization on top of it would not do: prefixes would stack.

use serde_json::{Map, Value};

use super::kustomization::folded;
use crate::deploy::helm::Capabilities;
use crate::diagnostic::Location;
use crate::fingerprint::Fingerprint;

#[derive(Clone, Default)]
pub(crate) struct Edits {
    /// Keys whose text is replaced, unless the new one is empty.
    pub replaced: Vec<(&'static str, String)>,
    /// Keys whose list or map is added to.
    pub added: Vec<(&'static str, Value)>,
    /// What to list in a folder that has no kustomization.
    pub generated: Option<Vec<String>>,
    /// Whether a file may lie outside the folder of the kustomization that names it.
    pub loads_from_anywhere: bool,
    /// Flux builds neither charts nor plugins.
    pub forbids_generators: bool,
    /// For its `helmCharts`.
    pub capabilities: Capabilities,
    /// The deployer, which is where an added patch is written.
    pub by: Option<Location>,
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

impl Edits {
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of((
            &self.replaced,
            &self.added,
            &self.generated,
            self.loads_from_anywhere,
            self.forbids_generators,
        ))
    }

    pub(super) fn changes_text(&self) -> bool {
        self.generated.is_some()
            || self.replaced.iter().any(|(_, text)| !text.is_empty())
            || self.added.iter().any(|(_, value)| !is_empty(value))
    }

    pub(super) fn apply(&self, kustomization: Value) -> Value {
        let Value::Object(mut keys) = kustomization else {
            return self.apply(Map::new().into());
        };
        if let Some(resources) = &self.generated {
            keys.insert("resources".into(), resources.clone().into());
        }
        for (key, text) in self.replaced.iter().filter(|(_, text)| !text.is_empty()) {
            take(&mut keys, key);
            keys.insert((*key).into(), text.as_str().into());
        }
        for (key, more) in self.added.iter().filter(|(_, more)| !is_empty(more)) {
            let joined = match (take(&mut keys, key), more.clone()) {
                (Value::Array(own), Value::Array(more)) => {
                    let new = more
                        .into_iter()
                        .filter(|item| !own.contains(item))
                        .collect::<Vec<_>>();
                    [own, new].concat().into()
                }
                (Value::Object(own), Value::Object(more)) => own.into_iter().chain(more).collect(),
                (_, more) => more,
            };
            keys.insert((*key).into(), joined);
        }
        keys.into()
    }
}

/// Removes every spelling of `key`.
fn take(keys: &mut Map<String, Value>, key: &str) -> Value {
    let spellings: Vec<String> = keys
        .keys()
        .filter(|own| folded(own) == folded(key))
        .cloned()
        .collect();
    spellings
        .iter()
        .filter_map(|own| keys.remove(own))
        .last()
        .unwrap_or_default()
}
