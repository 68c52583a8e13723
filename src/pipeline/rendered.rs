//! Whether a folder with rolecast's header is really its output.
//!
//! Anybody can write the header. So the folder is passed over only if all of it equals what is
//! computed: with a part left out, a changed role could lose the binding that shows whom it serves.

use foldhash::HashSet;

use crate::diagnostic::{Code, Diagnostic, message};
use crate::evaluate::Evaluation;
use crate::fingerprint::Fingerprint;
use crate::model::Generated;
use crate::output::stream;
use crate::rbac::{Class, Object};

/// What the installers of each cluster compute, as `render` would write it.
pub(crate) struct Computed(Vec<HashSet<Fingerprint>>);

fn as_written(object: &Object) -> Fingerprint {
    Fingerprint::of(stream::file(object, Generated { all: false }))
}

impl Computed {
    /// With several rendered folders each must fit one cluster, or copying a file from one to
    /// another would go unseen.
    pub(crate) fn new<'a>(
        evaluations: impl Iterator<Item = &'a Evaluation>,
        rendered_folders: usize,
    ) -> Self {
        if rendered_folders == 0 {
            return Self(Vec::new());
        }
        let sets = evaluations.map(|evaluation| {
            evaluation
                .objects
                .iter()
                .filter(|object| object.origin.class != Class::Plain)
                .map(as_written)
                .collect()
        });
        Self(if rendered_folders == 1 {
            vec![sets.flat_map(|set: HashSet<_>| set).collect()]
        } else {
            sets.collect()
        })
    }

    /// The note to show in its place, if `folder` adds nothing.
    pub(crate) fn explains(
        &self,
        name: &Option<String>,
        folder: &Evaluation,
    ) -> Option<Diagnostic> {
        // The written form has no rules for an aggregated role, so it would not show them.
        let hides_rules =
            |object: &Object| object.aggregation().is_some() && !object.rules().is_empty();
        if folder.objects.iter().any(hides_rules)
            || !folder.ledger.unread().is_empty()
            || !folder.installs.is_empty()
        {
            return None;
        }
        let written: Vec<Fingerprint> = folder.objects.iter().map(as_written).collect();
        self.0
            .iter()
            .find(|computed| written.iter().all(|object| computed.contains(object)))?;
        let note = message!(
            "the rendered folder {} equals what is computed, and adds nothing",
            name.as_deref().unwrap_or_default()
        );
        Some(Diagnostic::note(Code::OutputFolder, note))
    }
}
