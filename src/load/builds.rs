//! The results of kustomize builds. One serves every cluster and side that has the same inputs.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use crate::deploy::kustomize::Overlay;
use crate::diagnostic::Diagnostic;
use crate::fingerprint::Fingerprint;
use crate::model::{ParsedFile, Reader};
use crate::parallel;

/// With its place, since a build cites the files that it was made from.
type Key = (Fingerprint, PathBuf);

#[derive(Default)]
pub(crate) struct Builds(HashMap<Key, Result<ParsedFile, Diagnostic>>);

fn key(overlay: &Overlay) -> Key {
    (overlay.fingerprint(), overlay.place.clone())
}

impl Builds {
    /// Builds, in parallel, those that have not been built yet. Of equal ones, the first is.
    pub(crate) fn add<'a>(
        &mut self,
        overlays: impl IntoIterator<Item = &'a Arc<Overlay>>,
        reader: Reader,
    ) {
        let overlays: Vec<&Arc<Overlay>> = overlays.into_iter().collect();
        let mut wanted: HashMap<Key, &Overlay> = HashMap::default();
        for (key, overlay) in parallel::map(&overlays, |overlay| key(overlay))
            .into_iter()
            .zip(overlays.iter().copied())
        {
            if !self.0.contains_key(&key) {
                wanted.entry(key).or_insert(overlay);
            }
        }
        let (keys, overlays): (Vec<Key>, Vec<&Overlay>) = wanted.into_iter().unzip();
        self.0.extend(
            keys.into_iter()
                .zip(parallel::map_slow(&overlays, |overlay| {
                    overlay.build(reader)
                })),
        );
    }

    pub(super) fn of(&self, overlay: &Overlay, reader: Reader) -> Result<ParsedFile, Diagnostic> {
        self.0
            .get(&key(overlay))
            .cloned()
            .unwrap_or_else(|| overlay.build(reader))
    }
}
