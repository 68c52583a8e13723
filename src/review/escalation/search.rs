//! One search, backwards from the target, that finds the best route of every node.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use foldhash::{HashMap, HashSet};

use super::graph::{Credential, Edge, Graph, Node};
use super::hubs::tokens;
use super::powers::Power;
use super::rights::Share;
use super::steps::Step;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::limits;
use crate::rbac::subject::SubjectKind;

/// Lower is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    pub is_conditional: bool,
    pub steps: usize,
    /// Those of the steps that need only the platform's defaults.
    default_steps: usize,
}

/// For each vertex that has a route, its cost and the first edge. The target has no edge.
pub(super) type Best = Vec<Option<(Cost, Option<usize>)>>;

/// Common enough that they are followed only where they could lead somewhere.
const ON_SECRETS: u128 = Power::SeeSecret.bit()
    | Power::MakeSecret.bit()
    | Power::ChangeSecret.bit()
    | Power::DeleteSecret.bit();

/// All that one vertex can make use of, by certain steps.
struct Reach<'a> {
    shares: Vec<Share<'a>>,
    /// For each vertex, the edge that leads to it.
    parents: HashMap<usize, Option<usize>>,
}

impl<'a> Graph<'_, 'a> {
    /// Steps that take two identities are looked for only at `starts`, and only where no certain
    /// route is known without them.
    pub(super) fn search(&mut self, starts: &[usize]) -> Result<Best, Diagnostic> {
        let (target, steps) = (self.add(Node::Target), self.shared_steps());
        let (mut known, mut budget) = (HashSet::default(), limits::ESCALATION_STEPS);
        loop {
            self.expand();
            let best = self.best_routes(target);
            let (powers, edge_count) = (self.powers_within_reach(&best), self.edges.len());
            for &start in starts {
                let possible: Vec<&Step> = steps
                    .iter()
                    .filter(|(_, needed)| needed & !powers[start] == 0)
                    .map(|(step, _)| *step)
                    .collect();
                if !possible.is_empty() {
                    let reach = self.reach(start);
                    budget = budget
                        .checked_sub(reach.parents.len() + reach.shares.len())
                        .ok_or_else(too_intricate)?;
                    self.add_shared_steps(start, &reach, &possible, &mut known);
                }
            }
            if self.edges.len() == edge_count {
                return Ok(best);
            }
        }
    }

    fn best_routes(&self, target: usize) -> Best {
        let mut best: Best = vec![None; self.vertices.len()];
        let mut pending = BinaryHeap::from([Reverse((Cost::default(), None, target))]);
        while let Some(Reverse((cost, first_edge, vertex))) = pending.pop() {
            if best[vertex].is_some() {
                continue;
            }
            best[vertex] = Some((cost, first_edge));
            for &position in &self.vertices[vertex].incoming {
                let edge = &self.edges[position];
                if best[edge.from].is_none() {
                    pending.push(Reverse((
                        self.with_edge(cost, edge),
                        Some(position),
                        edge.from,
                    )));
                }
            }
        }
        best
    }

    fn with_edge(&self, mut cost: Cost, edge: &Edge<'a>) -> Cost {
        cost.is_conditional |= edge.is_conditional();
        if let Some(taken) = edge.taken.as_ref().filter(|_| edge.is_step()) {
            let first = taken.rights.first().map(|&right| self.rights.ground(right));
            cost.steps += 1 + taken
                .detour
                .iter()
                .filter(|&&edge| self.edges[edge].is_step())
                .count();
            cost.default_steps += usize::from(first.is_some_and(|ground| !ground.is_from_input()));
        }
        cost
    }

    /// It has none for a vertex with a certain route. Whatever leads there has one too.
    fn powers_within_reach(&self, best: &Best) -> Vec<u128> {
        let is_certain = |vertex: usize| best[vertex].is_some_and(|(cost, _)| !cost.is_conditional);
        let mut powers = vec![0; self.vertices.len()];
        for (position, vertex) in self
            .vertices
            .iter()
            .enumerate()
            .filter(|(position, _)| !is_certain(*position))
        {
            for held in &vertex.held {
                let accounts = self.position(tokens(held.scope.namespace(), None));
                let is_promising =
                    held.scope.namespace().is_none() || accounts.is_none_or(is_certain);
                powers[position] |= if is_promising {
                    held.powers
                } else {
                    held.powers & !ON_SECRETS
                };
            }
        }
        let mut pending: VecDeque<usize> = (0..powers.len())
            .filter(|&vertex| powers[vertex] != 0)
            .collect();
        while let Some(vertex) = pending.pop_front() {
            for edge in self.vertices[vertex]
                .incoming
                .iter()
                .map(|&edge| &self.edges[edge])
            {
                if !edge.is_conditional()
                    && !is_certain(edge.from)
                    && powers[vertex] & !powers[edge.from] != 0
                {
                    powers[edge.from] |= powers[vertex];
                    pending.push_back(edge.from);
                }
            }
        }
        powers
    }

    fn reach(&self, start: usize) -> Reach<'a> {
        let mut reach = Reach {
            shares: Vec::new(),
            parents: HashMap::from_iter([(start, None)]),
        };
        // Each with the identity whose requests it counts for.
        let (mut pending, mut visited) = (VecDeque::from([(start, start)]), Vec::new());
        while let Some((vertex, identity)) = pending.pop_front() {
            visited.push((vertex, identity));
            let is_identity = matches!(self.vertices[vertex].node, Node::Identity(..));
            for &position in &self.vertices[vertex].outgoing {
                let edge = &self.edges[position];
                if edge.is_conditional() || reach.parents.contains_key(&edge.to) {
                    continue;
                }
                reach.parents.insert(edge.to, Some(position));
                match edge.taken {
                    None if is_identity => pending.push_front((edge.to, identity)),
                    None => pending.push_front((edge.to, edge.to)),
                    Some(_) => pending.push_back((edge.to, edge.to)),
                }
            }
        }
        for (holder, identity) in visited {
            let (identity, is_login) = match self.vertices[holder].node {
                Node::Identity(subject, _) => {
                    let login = self.position(Node::Identity(subject, Credential::Login));
                    (
                        Some(identity),
                        login.is_some_and(|login| reach.parents.contains_key(&login)),
                    )
                }
                _ => (None, true),
            };
            let is_group = matches!(self.vertices[holder].node, Node::Identity(one, _) if one.kind == SubjectKind::Group);
            let held = self.vertices[holder].held.iter().cloned();
            reach.shares.extend(held.map(|held| Share {
                held,
                holder,
                identity,
                is_login,
                is_group,
            }));
        }
        reach
    }

    fn add_shared_steps(
        &mut self,
        start: usize,
        reach: &Reach<'a>,
        steps: &[&'static Step],
        known: &mut HashSet<(usize, &'static str, super::graph::Outcome<'a>)>,
    ) {
        let needed = steps.iter().fold(0, |all, step| all | step.powers());
        let mut by_scope = std::collections::BTreeMap::<_, Vec<&Share>>::new();
        for share in reach
            .shares
            .iter()
            .filter(|share| share.held.powers & needed != 0)
        {
            by_scope.entry(share.held.scope).or_default().push(share);
        }
        for (&scope, own) in &by_scope {
            let wider = by_scope
                .range(..scope)
                .take_while(|(other, _)| other.namespace().is_none());
            let shares: Vec<&Share> = own
                .iter()
                .chain(wider.flat_map(|(_, all)| all))
                .copied()
                .collect();
            for &step in steps {
                for way in self.ways(step, scope, &shares) {
                    let holders: BTreeSet<usize> =
                        way.used.iter().map(|(share, _)| share.holder).collect();
                    // One holder's own steps are in the graph already.
                    if holders.len() > 1 {
                        let detour = self.paths_to(&holders, reach);
                        self.take(start, step, &way, &detour, |outcome| {
                            known.insert((start, step.id, outcome))
                        });
                    }
                }
            }
        }
    }

    /// The edges to each, in the order in which they are taken.
    fn paths_to(&self, holders: &BTreeSet<usize>, reach: &Reach) -> Vec<usize> {
        let mut all = Vec::new();
        for holder in holders {
            let parent = |vertex: &usize| reach.parents.get(vertex).copied().flatten();
            let mut path: Vec<usize> =
                std::iter::successors(parent(holder), |&edge| parent(&self.edges[edge].from))
                    .collect();
            path.retain(|edge| !all.contains(edge));
            all.extend(path.into_iter().rev());
        }
        all
    }
}

fn too_intricate() -> Diagnostic {
    let cause = message!(
        "identities can combine their permissions in more ways than the limit of {} allows",
        limits::ESCALATION_STEPS
    );
    Diagnostic::error(Code::Limit, cause).help("report on a part of the input at a time")
}
