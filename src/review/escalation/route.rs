//! A route, as a reviewer reads it: the steps, and the rules that allow them.

use super::Scope;
use super::graph::{Graph, Node};
use super::powers::{self, Power};
use super::search::Best;
use crate::diagnostic::Location;
use crate::environment::Running;
use crate::rbac::grant::Grant;
use crate::rbac::subject::Subject;
use crate::rbac::{Identity, Object};

pub struct Route<'a> {
    pub subject: Subject<'a>,
    /// There are none if it holds the target outright.
    pub hops: Vec<Hop<'a>>,
    /// The rule by which the last identity holds the target, unless a step leads straight to it.
    pub end: Option<Ground<'a>>,
    /// The other steps with which a route that is as certain begins.
    pub alternatives: Vec<&'static str>,
}

/// One step of a route.
pub struct Hop<'a> {
    pub step: &'static str,
    pub conditions: Vec<&'static str>,
    pub scope: Scope<'a>,
    /// One for each thing that the step needs.
    pub grounds: Vec<Ground<'a>>,
    pub(crate) workload: Option<&'a Running>,
    pub gain: Gain<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gain<'a> {
    Identity(Subject<'a>),
    Role(&'a Identity, Scope<'a>),
    /// Pods of its own, which a later step makes use of.
    Pods,
    Machine,
    Admin,
    Target,
}

/// A rule, or a binding, that a step needs.
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub subject: Subject<'a>,
    pub binding: Option<&'a Object>,
    /// Absent where the need is to be bound to a role, whatever it holds.
    pub grant: Option<Grant<'a>>,
    pub(super) power: Power,
    pub verb: &'static str,
    pub resource: &'static str,
}

impl Ground<'_> {
    /// All verbs and resources of its rule that would serve as well.
    pub(crate) fn equivalents(&self) -> [Vec<&'static str>; 2] {
        let found = self
            .grant
            .map(|grant| powers::allowed_by(self.power, grant.rule));
        found
            .filter(|[verbs, _]| !verbs.is_empty())
            .unwrap_or_else(|| [vec![self.verb], vec![self.resource]])
    }

    pub(crate) fn is_from_input(&self) -> bool {
        match self.grant {
            Some(grant) => grant.is_from_input(),
            None => self.binding.is_some_and(|binding| !binding.is_builtin()),
        }
    }

    pub(crate) fn at(&self) -> Option<Location> {
        self.grant
            .map(|grant| grant.at())
            .or(self.binding.map(|binding| binding.origin.at.cited()))
    }
}

impl Hop<'_> {
    pub(crate) fn at(&self) -> Option<Location> {
        self.grounds.iter().find_map(Ground::at)
    }

    /// Every cluster has it.
    pub(crate) fn is_default(&self) -> bool {
        !self.grounds.is_empty() && self.grounds.iter().all(|ground| !ground.is_from_input())
    }
}

impl<'a> Route<'a> {
    pub fn is_certain(&self) -> bool {
        self.hops.iter().all(|hop| hop.conditions.is_empty())
    }

    /// What it sets out with: the subject's own, or else that of one of its groups.
    pub(crate) fn first_ground(&self) -> Option<&Ground<'a>> {
        let grounds = self
            .hops
            .first()
            .map_or(self.end.as_slice(), |hop| &hop.grounds);
        let rules = || grounds.iter().filter(|ground| ground.grant.is_some());
        let own = rules().filter(|ground| ground.subject == self.subject);
        own.min_by_key(|ground| !ground.is_from_input())
            .or(rules().next())
    }

    /// It is that of one of the subject's groups, and of every other member too.
    pub(crate) fn is_of_group(&self) -> bool {
        let grounds = self
            .hops
            .first()
            .map_or(self.end.as_slice(), |hop| &hop.grounds);
        grounds
            .windows(2)
            .all(|pair| pair[0].subject == pair[1].subject)
            && grounds
                .first()
                .is_some_and(|ground| ground.subject != self.subject)
    }
}

impl<'a> Graph<'_, 'a> {
    pub(super) fn route(
        &self,
        subject: Subject<'a>,
        start: usize,
        best: &Best,
    ) -> Option<Route<'a>> {
        let (cost, _) = best[start]?;
        let mut route = Route {
            subject,
            hops: Vec::new(),
            end: None,
            alternatives: Vec::new(),
        };
        for edge in self.path(start, best) {
            self.follow(edge, &mut route);
        }
        let Some(first) = route.hops.first().map(|hop| hop.step) else {
            return Some(route);
        };
        let own = self
            .path(start, best)
            .take_while(|&edge| self.edges[edge].taken.is_none());
        let own: Vec<usize> = own.map(|edge| self.edges[edge].to).chain([start]).collect();
        for edge in own
            .iter()
            .flat_map(|&vertex| &self.vertices[vertex].outgoing)
            .map(|&edge| &self.edges[edge])
        {
            let Some(step) = edge.taken.as_ref().map(|taken| taken.step.id) else {
                continue;
            };
            let is_as_certain = best[edge.to].is_some_and(|(rest, _)| {
                cost.is_conditional || !(rest.is_conditional || edge.is_conditional())
            });
            let comes_back = || {
                self.path(edge.to, best)
                    .any(|later| own.contains(&self.edges[later].to))
            };
            if step != first
                && is_as_certain
                && !route.alternatives.contains(&step)
                && !comes_back()
            {
                route.alternatives.push(step);
            }
        }
        Some(route)
    }

    fn path<'b>(&'b self, start: usize, best: &'b Best) -> impl Iterator<Item = usize> + 'b {
        let first_edge = |vertex: usize| best[vertex].and_then(|(_, edge)| edge);
        std::iter::successors(first_edge(start), move |&edge| {
            first_edge(self.edges[edge].to)
        })
    }

    fn follow(&self, position: usize, route: &mut Route<'a>) {
        let edge = &self.edges[position];
        if let Some(taken) = &edge.taken {
            for &earlier in &taken.detour {
                self.follow(earlier, route);
            }
            let mut grounds = taken.rights.iter().map(|&right| self.rights.ground(right));
            if taken.step.is_arrival() {
                route.end = grounds.next();
                return;
            }
            route.hops.push(Hop {
                step: taken.step.id,
                conditions: taken
                    .step
                    .condition
                    .into_iter()
                    .chain(taken.condition)
                    .collect(),
                scope: taken.scope,
                grounds: grounds.collect(),
                workload: None,
                gain: Gain::Pods,
            });
        }
        // What a step gains is the first thing behind the hubs that it leads to.
        let Some(hop) = route.hops.last_mut().filter(|hop| hop.gain == Gain::Pods) else {
            return;
        };
        match self.vertices[edge.to].node {
            Node::Workload(_, namespace, position) => {
                hop.workload = self.workload(namespace, position)
            }
            Node::Identity(subject, _) => hop.gain = Gain::Identity(subject),
            Node::Role(id, scope) => hop.gain = Gain::Role(id, scope),
            Node::Machine => hop.gain = Gain::Machine,
            Node::Admin => hop.gain = Gain::Admin,
            Node::Target => hop.gain = Gain::Target,
            _ => {}
        }
    }
}
