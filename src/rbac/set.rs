//! Gathers computed objects and settles them into one sorted, valid set.

use super::{AccountFields, Body, Object, validate};
use crate::diagnostic::{Diagnostic, Diagnostics, Location};
use crate::{limits, parallel};

/// Objects as installers produce them: in any order, with repeats, within the output limit.
#[derive(Default)]
pub struct Collector {
    objects: Vec<Object>,
    bytes: usize,
    overflowed_at: Option<Location>,
}

impl Collector {
    pub fn add(&mut self, objects: impl IntoIterator<Item = Object>) {
        for object in objects {
            let size = object.size();
            if !self.has_room(1, size, &object.origin.at) {
                return;
            }
            self.bytes += size;
            self.objects.push(object);
        }
    }

    /// Whether so many more would fit. Asking first makes a refusal quick where input multiplies.
    pub fn has_room(&mut self, objects: usize, bytes: usize, cause: &Location) -> bool {
        if self.objects.len().saturating_add(objects) > limits::OUTPUT_OBJECTS
            || self.bytes.saturating_add(bytes) > limits::OUTPUT_BYTES
        {
            self.overflowed_at.get_or_insert_with(|| cause.clone());
        }
        self.overflowed_at.is_none()
    }

    pub fn into_objects(self) -> Result<Vec<Object>, Diagnostic> {
        let Some(cause) = self.overflowed_at else { return Ok(self.objects) };
        let (objects, mebibytes) = (limits::OUTPUT_OBJECTS, limits::OUTPUT_BYTES / limits::MIB);
        Err(Diagnostic::error(format!("the RBAC would pass the limit of {objects} objects or {mebibytes} MiB"))
            .at(&cause)
            .help("split the input, or target fewer namespaces"))
    }
}

/// Sorts, merges equal objects and validates. Both sides of a clash stay in, as a fault.
pub fn settle(mut objects: Vec<Object>, diagnostics: &mut Diagnostics) -> Vec<Object> {
    // Ties go by content, so that the layout of the input cannot decide whose labels win.
    objects.sort_unstable_by(|a, b| {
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
        let merged = merge(kept, next);
        if !merged {
            diagnostics.push(clash(kept, next));
        }
        merged
    });
    let batches: Vec<&[Object]> = objects.chunks(4096).collect();
    let faults = parallel::map(&batches, |batch| batch.iter().flat_map(validate::faults).collect::<Vec<_>>());
    faults.into_iter().flatten().for_each(|fault| diagnostics.push(fault));
    objects
}

fn merge(kept: &mut Object, other: &mut Object) -> bool {
    let bare_account = Body::Account(AccountFields::default());
    if kept.body == bare_account {
        kept.body = other.body.clone();
    } else if kept.body != other.body && other.body != bare_account {
        return false;
    }
    for (own, added) in [(&mut kept.labels, &mut other.labels), (&mut kept.annotations, &mut other.annotations)] {
        for (key, value) in std::mem::take(added) {
            own.entry(key).or_insert(value);
        }
    }
    true
}

fn clash(first: &Object, second: &Object) -> Diagnostic {
    let difference = match (&first.body, &second.body) {
        (Body::Binding { role, .. }, Body::Binding { role: other, .. }) if role != other => "roles",
        (Body::Binding { .. }, _) => "subjects",
        (Body::Role { .. }, _) => "rules",
        (Body::Account(_), _) => "settings",
    };
    Diagnostic::fault(format!("{} is made twice, with different {difference}", first.id))
        .at(&first.origin.at)
        .at(&second.origin.at)
        .help("a cluster holds only one of them, so the other's access would be wrong; rename or remove one")
}
