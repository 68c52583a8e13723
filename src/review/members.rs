//! The users who join a Group between two policies.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::rbac::authorizer::Authorizer;
use crate::rbac::grant::Membership;

/// Users who join one Group, and are alike in all else. So they gain the same, and a large Group
/// costs no more than one member.
pub(crate) struct Joining<'a> {
    pub first: Membership<'a>,
    pub peers: Arc<[Membership<'a>]>,
}

pub(crate) fn joinings<'a>(old: &Authorizer<'a>, new: &Authorizer<'a>) -> Vec<Joining<'a>> {
    let groups = |memberships: &[Membership<'a>]| -> Vec<&'a str> {
        memberships
            .iter()
            .map(|one| one.group_subject().name)
            .collect()
    };
    let mut alike: BTreeMap<_, Vec<Vec<Membership>>> = BTreeMap::new();
    for memberships in new.members() {
        let user = memberships[0].subject();
        let earlier = groups(old.memberships_of(user));
        let mut joined = memberships.to_vec();
        joined.retain(|one| !earlier.contains(&one.group_subject().name));
        joined.dedup_by_key(|one| one.group_subject());
        let is_bound = [old, new]
            .iter()
            .any(|policy| policy.all_grants_of(user).next().is_some());
        let apart = if is_bound || user.name.starts_with("system:") {
            Some(user.name)
        } else {
            None
        };
        alike
            .entry((apart, groups(&joined), earlier))
            .or_default()
            .push(joined);
    }
    let mut joinings = Vec::new();
    for users in alike.values() {
        for (position, &first) in users[0].iter().enumerate() {
            let peers = users[1..].iter().map(|joined| joined[position]).collect();
            joinings.push(Joining { first, peers });
        }
    }
    joinings
}
