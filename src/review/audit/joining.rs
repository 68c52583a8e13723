//! In a comparison, the findings of a Group are new to whoever joins it.

use foldhash::{HashMap, HashSet};

use super::Evidence;
use crate::rbac::authorizer::Authorizer;
use crate::rbac::grant::Membership;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::review::members;

/// Gives each new member the evidence against its Groups, on each side.
pub(super) fn add<'a>(
    earlier: &mut Vec<Evidence<'a>>,
    now: &mut Vec<Evidence<'a>>,
    old: &Authorizer<'a>,
    new: &Authorizer<'a>,
) {
    let joinings = members::joinings(old, new);
    if joinings.is_empty() {
        return;
    }
    let (of_old, of_new, mut seen) = (by_group(earlier), by_group(now), HashSet::default());
    for joining in &joinings {
        for &member in [&joining.first].into_iter().chain(&*joining.peers) {
            now.extend(for_member(member, &of_new));
            if seen.insert(member.subject()) {
                let before = old.memberships_of(member.subject()).iter();
                earlier.extend(before.flat_map(|&member| for_member(member, &of_old)));
            }
        }
    }
}

type ByGroup<'a> = HashMap<Subject<'a>, Vec<Evidence<'a>>>;

/// Only the first of each check in each scope, which is the gravest.
fn by_group<'a>(evidence: &[Evidence<'a>]) -> ByGroup<'a> {
    let (mut by_group, mut seen) = (ByGroup::default(), HashSet::default());
    for found in evidence
        .iter()
        .filter(|found| found.subject.kind == SubjectKind::Group)
    {
        if seen.insert((found.key(), found.scope)) {
            by_group.entry(found.subject).or_default().push(*found);
        }
    }
    by_group
}

fn for_member<'a>(
    member: Membership<'a>,
    evidence: &ByGroup<'a>,
) -> impl Iterator<Item = Evidence<'a>> {
    let of_group = evidence.get(&member.group_subject()).into_iter().flatten();
    of_group.map(move |found| Evidence {
        subject: member.subject(),
        grant: found.grant.map(|grant| grant.for_member(member)),
        joined: Some(member),
        ..*found
    })
}
