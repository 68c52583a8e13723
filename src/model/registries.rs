//! OpenShift's objects that say where images come from: the mirror sets, and the OperatorHub.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Registries {
    pub spec: Spec,
}

/// Each kind has only its own fields.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub image_digest_mirrors: Vec<MirrorRule>,
    pub repository_digest_mirrors: Vec<MirrorRule>,
    pub image_tag_mirrors: Vec<MirrorRule>,
    disable_all_default_sources: bool,
    sources: Vec<DefaultSource>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MirrorRule {
    pub source: String,
    pub mirrors: Vec<String>,
    pub mirror_source_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DefaultSource {
    name: String,
    disabled: bool,
}

impl Registries {
    /// Whether it turns off the default CatalogSource of this name.
    pub fn disables(&self, name: &str) -> bool {
        let own = self.spec.sources.iter().find(|source| source.name == name);
        own.map_or(self.spec.disable_all_default_sources, |source| {
            source.disabled
        })
    }
}
