//! Gathers computed objects and merges them into one sorted, valid set.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::baseline::Baseline;
use super::{AccountFields, Body, Object, validate};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message, words};
use crate::{limits, parallel};

/// Objects as installers produce them: in any order, with repeats, within the output limit.
#[derive(Default)]
pub(crate) struct Collector {
    objects: Vec<Object>,
    /// Shared with the collectors of other threads.
    total: Arc<Total>,
}

#[derive(Default)]
struct Total {
    objects: AtomicUsize,
    bytes: AtomicUsize,
    overflowed_at: OnceLock<Location>,
}

impl Collector {
    /// An empty collector that counts towards the same limit.
    pub(crate) fn sibling(&self) -> Self {
        Self {
            objects: Vec::new(),
            total: self.total.clone(),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter()
    }

    pub(crate) fn absorb(&mut self, siblings: Vec<Self>) {
        self.objects
            .reserve(siblings.iter().map(|sibling| sibling.objects.len()).sum());
        self.objects
            .extend(siblings.into_iter().flat_map(|sibling| sibling.objects));
    }

    pub(crate) fn add(&mut self, objects: impl IntoIterator<Item = Object>) {
        if self.total.overflowed_at.get().is_some() {
            return;
        }
        let first = self.objects.len();
        self.objects.extend(objects);
        if let added @ [cause, ..] = &self.objects[first..] {
            self.total.objects.fetch_add(added.len(), Relaxed);
            self.total
                .bytes
                .fetch_add(added.iter().map(Object::size).sum(), Relaxed);
            self.has_room(0, 0, &cause.origin.at);
        }
    }

    /// Whether so many more would fit. Asking first makes a refusal quick where input multiplies.
    pub(crate) fn has_room(&self, objects: usize, bytes: usize, cause: &Location) -> bool {
        let total = &self.total;
        if total.objects.load(Relaxed).saturating_add(objects) > limits::OUTPUT_OBJECTS
            || total.bytes.load(Relaxed).saturating_add(bytes) > limits::OUTPUT_BYTES
        {
            total.overflowed_at.get_or_init(|| cause.clone());
        }
        total.overflowed_at.get().is_none()
    }

    pub(crate) fn into_objects(self) -> Result<Vec<Object>, Diagnostic> {
        let Some(cause) = self.total.overflowed_at.get() else {
            return Ok(self.objects);
        };
        let (objects, mebibytes) = (limits::OUTPUT_OBJECTS, limits::OUTPUT_BYTES / limits::MIB);
        Err(Diagnostic::error(
            Code::Limit,
            message!(
                "the RBAC would pass the limit of {} objects or {} MiB",
                objects,
                mebibytes
            ),
        )
        .at(cause)
        .help("split the input, or target fewer namespaces"))
    }
}

/// Sorts, merges equal objects and validates. Both sides of a clash stay in, as a fault.
pub(crate) fn merge(
    mut objects: Vec<Object>,
    baseline: &Baseline,
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    // Ties go by content, so that the layout of the input cannot decide whose labels win.
    parallel::sort_by(&mut objects, |a, b| {
        let rank = |object: &Object| object.origin.class;
        (&a.id, rank(a), &a.labels, &a.annotations, &a.origin.at).cmp(&(
            &b.id,
            rank(b),
            &b.labels,
            &b.annotations,
            &b.origin.at,
        ))
    });
    objects.dedup_by(|next, kept| {
        if next.id != kept.id {
            return false;
        }
        let merged = merge_into(kept, next);
        if !merged && !kept.origin.is_upgrade && !next.origin.is_upgrade {
            diagnostics.push(clash(kept, next));
        }
        merged
    });
    let faults = parallel::map_batches(&objects, 512, |batch| {
        batch
            .iter()
            .flat_map(|object| validate::faults(object, baseline))
            .collect::<Vec<_>>()
    });
    diagnostics.extend(faults.into_iter().flatten());
    objects
}

fn merge_into(kept: &mut Object, other: &mut Object) -> bool {
    let bare_account = Body::Account(AccountFields::default());
    if kept.body == bare_account {
        kept.body = other.body.clone();
    } else if kept.body != other.body && other.body != bare_account {
        return false;
    }
    for (own, added) in [
        (&mut kept.labels, &mut other.labels),
        (&mut kept.annotations, &mut other.annotations),
    ] {
        added.overlay(own);
        std::mem::swap(own, added);
    }
    true
}

fn clash(first: &Object, second: &Object) -> Diagnostic {
    let difference = match (&first.body, &second.body) {
        (Body::Binding { role, .. }, Body::Binding { role: other, .. }) if role != other => "roles",
        (Body::Binding { .. }, _) => "subjects",
        (Body::Role { .. }, _) => "rules",
        (Body::Members(_), _) => "users",
        (Body::Account(_) | Body::Constraints(_), _) => "settings",
    };
    Diagnostic::fault(
        Code::Duplicate,
        message!(
            "{} is made twice, with different {}",
            first.id,
            words(difference)
        ),
    )
    .at(&first.origin.at)
    .at(&second.origin.at)
    .help(
        "a cluster holds only one of them, so the other's access would be wrong; rename or remove \
         one",
    )
}
