//! Accounts that a change renames, so that a report can show what else changed for them.

use std::collections::{BTreeMap, BTreeSet};

use crate::evaluate::Evaluation;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::rbac::{Body, Class, Object};

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Rename {
    pub namespace: String,
    pub old: String,
    pub new: String,
}

/// One account must go and another come, in one namespace, and for one operator or in one binding.
/// A binding that merely names another account is no rename: that one may belong to anybody.
pub(super) fn find(before: &Evaluation, after: &Evaluation) -> Vec<Rename> {
    let (gone, come) = (only_in(before, after), only_in(after, before));
    let mut pairs = BTreeSet::new();
    for (purpose, old) in &gone {
        if let Some(new) = come.get(purpose)
            && let (1, 1, Some(old), Some(new)) = (old.len(), new.len(), old.first(), new.first())
        {
            pairs.insert((*old, *new));
        }
    }
    let mut counts: BTreeMap<Subject, usize> = BTreeMap::new();
    for account in pairs.iter().flat_map(|&(old, new)| [old, new]) {
        *counts.entry(account).or_default() += 1;
    }
    let unique = pairs
        .iter()
        .filter(|(old, new)| counts[old] == 1 && counts[new] == 1);
    unique
        .map(|(old, new)| Rename {
            namespace: old.namespace.into(),
            old: old.name.into(),
            new: new.name.into(),
        })
        .collect()
}

/// `objects`, with each of these accounts under its new name. Only the list of permissions is
/// made from them: other subjects may reach the new name, and a rule may except only the old.
pub(super) fn apply(renames: &[Rename], objects: &[Object]) -> Vec<Object> {
    let mut objects = objects.to_vec();
    let by_old: BTreeMap<(&str, &str), &String> = renames
        .iter()
        .map(|one| ((&*one.namespace, &*one.old), &one.new))
        .collect();
    for object in &mut objects {
        let Body::Binding { subjects, .. } = &mut object.body else {
            continue;
        };
        for subject in subjects
            .iter_mut()
            .filter(|one| one.kind == "ServiceAccount")
        {
            let namespace = subject.namespace.as_deref().unwrap_or(&object.id.namespace);
            if let Some(new) = by_old
                .get(&(namespace, &*subject.name))
                .map(|&new| new.clone())
            {
                subject.name = new;
            }
        }
    }
    objects
}

/// The accounts that `side` makes and binds, and that `other` does not know, by their namespace
/// and what they are for.
fn only_in<'a>(
    side: &'a Evaluation,
    other: &Evaluation,
) -> BTreeMap<(&'a str, String), BTreeSet<Subject<'a>>> {
    let mut found: BTreeMap<_, BTreeSet<Subject>> = BTreeMap::new();
    let known = std::cell::LazyCell::new(|| {
        let objects = other.objects.iter().chain(other.baseline.objects());
        let named = objects.flat_map(|object| {
            object
                .subjects()
                .iter()
                .filter_map(move |one| Subject::of(one, object))
        });
        named.collect::<foldhash::HashSet<Subject>>()
    });
    for binding in &side.objects {
        for account in binding
            .subjects()
            .iter()
            .filter_map(|one| Subject::of(one, binding))
        {
            let is_only_here = account.kind == SubjectKind::ServiceAccount
                && account.name != "default"
                && side.environment.declared(account).is_some()
                && other.environment.declared(account).is_none()
                && !known.contains(&account);
            if !is_only_here {
                continue;
            }
            let purpose = match side.environment.operator_of(account) {
                Some(operator) => operator.name.clone(),
                None if binding.origin.class == Class::Plain => {
                    format!("{} {}", binding.id.kind.name(), binding.id.path())
                }
                None => continue,
            };
            found
                .entry((account.namespace, purpose))
                .or_default()
                .insert(account);
        }
    }
    found
}
