//! Fingerprints by which a ledger tells what is new in NEW.

use crate::diagnostic::Diagnostic;
use crate::fingerprint::Fingerprint;
use crate::load::{Ledger, Unread};
use crate::rbac::Object;

/// Past this many combinations a rule counts as one thing, so narrowing it is a change too.
const MOST_COMBINATIONS: usize = 1000;

/// One for each thing that `role` allows, under `key`.
pub(super) fn permissions(key: Fingerprint, role: &Object) -> Vec<Fingerprint> {
    let mut all = Vec::new();
    for rule in role.rules() {
        let lists = rule.lists().map(|(_, values)| values);
        if lists.iter().fold(1_usize, |product, values| {
            product.saturating_mul(values.len().max(1))
        }) > MOST_COMBINATIONS
        {
            all.push(Fingerprint::of((key, &**rule)));
            continue;
        }
        let mut combinations = vec![key];
        for (position, values) in lists
            .iter()
            .enumerate()
            .filter(|(_, values)| !values.is_empty())
        {
            let extended = combinations.iter().flat_map(|start| {
                values
                    .iter()
                    .map(move |value| Fingerprint::of((start, position, value)))
            });
            combinations = extended.collect();
        }
        all.extend(combinations);
    }
    all
}

/// What was found in NEW, as unread. OLD is searched for the same only if there is any.
pub(super) fn against_old(
    in_new: Vec<(Diagnostic, Fingerprint)>,
    in_old: impl FnOnce() -> Vec<(Diagnostic, Fingerprint)>,
    old_ledger: &mut Ledger,
) -> Vec<Unread> {
    if !in_new.is_empty() {
        for (_, content) in in_old() {
            old_ledger.note_once(content);
        }
    }
    let found = in_new.into_iter();
    found
        .map(|(reason, content)| Unread::new(reason, [content]))
        .collect()
}
