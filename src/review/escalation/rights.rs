//! Who holds which powers where, and the ways in which some of those meet a step's needs.

use std::ops::Range;

use super::powers::{Action, Classified, Hit, Power};
use super::steps::{Gives, Names, Step};
use super::{Ground, Scope};
use crate::rbac::grant::Grant;
use crate::rbac::subject::Subject;
use crate::rbac::{Kind, Object};

static BOUND: [Action; 5] = [
    Action::of_binding(Power::BoundToClusterRole),
    Action::of_binding(Power::BoundToRole),
    Action::of_binding(Power::BoundToAggregate),
    Action::of_binding(Power::BoundToMissingClusterRole),
    Action::of_binding(Power::BoundToMissingRole),
];

/// One power, as somebody holds it.
#[derive(Clone, Copy)]
pub(super) struct Right<'a> {
    pub hit: Hit<'a>,
    source: usize,
}

enum Source<'a> {
    Rule(Grant<'a>),
    Binding(Subject<'a>, &'a Object),
}

/// All the rights of one subject, or of one role that could be bound, in one scope.
#[derive(Clone)]
pub(super) struct Held<'a> {
    pub scope: Scope<'a>,
    pub powers: u128,
    /// Sorted by power.
    rights: Range<usize>,
}

/// A binding, with the role that it names if that exists.
pub(super) type Bound<'a> = (Subject<'a>, &'a Object, Option<&'a Object>);

pub(super) struct Rights<'a> {
    classified: Classified<'a>,
    all: Vec<Right<'a>>,
    sources: Vec<Source<'a>>,
}

/// Rights that are at the disposal of whoever takes a step.
#[derive(Clone)]
pub(super) struct Share<'a> {
    pub held: Held<'a>,
    /// The node that holds them.
    pub holder: usize,
    /// The node of the identity whose requests they count for. A role can be bound to any.
    pub identity: Option<usize>,
    pub is_login: bool,
    pub is_group: bool,
}

impl Share<'_> {
    /// Whether one request can have both. It may borrow a user and any number of groups.
    fn can_join(&self, other: &Self) -> bool {
        let are_borrowed = !self.is_login && !other.is_login;
        self.identity
            .zip(other.identity)
            .is_none_or(|(own, others)| own == others)
            || (are_borrowed && (self.is_group || other.is_group))
    }
}

/// One way to take a step.
pub(super) struct Way<'s, 'a> {
    pub scope: Scope<'a>,
    /// `None` is any.
    pub name: Option<&'a str>,
    /// For each need.
    pub used: Vec<(&'s Share<'a>, Right<'a>)>,
}

impl<'a> Rights<'a> {
    pub(super) fn new(classified: Classified<'a>) -> Self {
        Self {
            classified,
            all: Vec::new(),
            sources: Vec::new(),
        }
    }

    pub(super) fn add(
        &mut self,
        scope: Scope<'a>,
        grants: impl Iterator<Item = Grant<'a>>,
        bindings: &[Bound<'a>],
    ) -> Held<'a> {
        let start = self.all.len();
        for grant in grants {
            let (source, known) = (self.sources.len(), self.all.len());
            let hits = self.classified.hits(grant.rule).iter();
            let hits = hits.filter(|hit| scope == Scope::Cluster || !hit.action.is_cluster_scoped);
            self.all.extend(hits.map(|&hit| Right { hit, source }));
            if self.all.len() > known {
                self.sources.push(Source::Rule(grant));
            }
        }
        for &(subject, binding, role) in bindings {
            self.add_binding(subject, binding, role);
        }
        let own = &mut self.all[start..];
        own.sort_by_key(|right| (right.hit.action.power, !right.hit.names.is_empty()));
        let powers = own
            .iter()
            .fold(0, |all, right| all | right.hit.action.power.bit());
        Held {
            scope,
            powers,
            rights: start..self.all.len(),
        }
    }

    fn add_binding(&mut self, subject: Subject<'a>, binding: &'a Object, role: Option<&Object>) {
        let Some((kind, name)) = binding.role_reference() else {
            return;
        };
        let [
            cluster_role,
            local_role,
            aggregate,
            missing_cluster_role,
            missing_role,
        ] = &BOUND;
        let actions: &[&Action] = match (role, kind) {
            (Some(role), _) if role.aggregation().is_some() => &[cluster_role, aggregate],
            (Some(_), Kind::ClusterRole) => &[cluster_role],
            (Some(_), _) => &[local_role],
            (None, Kind::ClusterRole) => &[missing_cluster_role],
            (None, _) => &[missing_role],
        };
        let (names, source) = (std::slice::from_ref(name), self.sources.len());
        self.all.extend(actions.iter().map(|&action| Right {
            hit: Hit { action, names },
            source,
        }));
        self.sources.push(Source::Binding(subject, binding));
    }

    pub(super) fn ground(&self, right: Right<'a>) -> Ground<'a> {
        let (subject, binding, grant) = match self.sources[right.source] {
            Source::Rule(grant) => (grant.subject, grant.binding, Some(grant)),
            Source::Binding(subject, binding) => (subject, Some(binding), None),
        };
        let Action {
            power,
            verb,
            resource,
            ..
        } = *right.hit.action;
        Ground {
            subject,
            binding,
            grant,
            power,
            verb,
            resource,
        }
    }

    fn with_power(&self, held: &Held, power: Power) -> &[Right<'a>] {
        if held.powers & power.bit() == 0 {
            return &[];
        }
        let own = &self.all[held.rights.clone()];
        let rest = &own[own.partition_point(|right| right.hit.action.power < power)..];
        &rest[..rest.partition_point(|right| right.hit.action.power == power)]
    }

    /// The ways that differ in what they give. Each of `shares` must hold in `scope`.
    pub(super) fn ways<'s>(
        &self,
        step: &Step,
        scope: Scope<'a>,
        shares: &[&'s Share<'a>],
    ) -> Vec<Way<'s, 'a>> {
        let mut matcher = Matcher {
            rights: self,
            step,
            scope,
            shares,
            used: Vec::new(),
            ways: Vec::new(),
        };
        matcher.meet(None);
        matcher.ways
    }
}

/// Meets a step's needs one after the other, and backtracks over names.
struct Matcher<'m, 's, 'a> {
    rights: &'m Rights<'a>,
    step: &'m Step,
    scope: Scope<'a>,
    shares: &'m [&'s Share<'a>],
    used: Vec<(&'s Share<'a>, Right<'a>)>,
    ways: Vec<Way<'s, 'a>>,
}

impl<'s, 'a> Matcher<'_, 's, 'a> {
    fn meet(&mut self, name: Option<&'a str>) {
        let Some(need) = self.step.needs.get(self.used.len()) else {
            return self.ways.push(Way {
                scope: self.scope,
                name,
                used: self.used.clone(),
            });
        };
        let previous = self.used.last().map(|(share, _)| *share);
        for &share in self.shares {
            let is_apart = previous.is_some_and(|other| !share.can_join(other));
            if (self.step.needs_login && self.used.is_empty() && !share.is_login)
                || (need.is_together && is_apart)
            {
                continue;
            }
            for &right in self.rights.with_power(&share.held, need.power) {
                let known = self.ways.len();
                self.used.push((share, right));
                let is_widest = self.try_right(need.names, right.hit, name);
                self.used.pop();
                // Other rights could give nothing more, unless each is on another kind of workload.
                if is_widest && self.ways.len() > known && self.step.gives != Gives::ChangedWorkload
                {
                    return;
                }
            }
        }
    }

    /// Goes on to the next need. Says whether `hit` leaves the choice of names as wide as it was.
    fn try_right(&mut self, rule: Names, hit: Hit<'a>, name: Option<&'a str>) -> bool {
        let usable = |own: &&'a String| !hit.action.is_plain_create() || self.can_apply(hit, own);
        let names: Vec<&'a str> = hit
            .names
            .iter()
            .filter(usable)
            .map(String::as_str)
            .collect();
        let is_unnamed = hit.names.is_empty();
        let is_met = match (rule, name) {
            (Names::SameByApply, Some(name)) if is_unnamed => self.can_apply(hit, name),
            _ if is_unnamed => true,
            (Names::Every, _) => false,
            (Names::Any | Names::Own, _) => !names.is_empty(),
            (Names::OneOf(wanted), _) => names.iter().any(|own| wanted.contains(own)),
            (Names::Same | Names::SameByApply, Some(name)) => names.contains(&name),
            (Names::Same | Names::SameByApply, None) => {
                for own in names {
                    self.meet(Some(own));
                }
                return false;
            }
        };
        if is_met {
            self.meet(name);
        }
        is_unnamed || rule != Names::Own
    }

    fn can_apply(&self, create: Hit, name: &str) -> bool {
        let mut rights = self
            .shares
            .iter()
            .flat_map(|share| self.rights.with_power(&share.held, Power::Apply));
        rights.any(|Right { hit, .. }| {
            hit.action.resource == create.action.resource
                && (hit.names.is_empty() || hit.names.iter().any(|own| own == name))
        })
    }
}
