//! Identities and the steps between them.
//!
//! A *hub* is a node such as "every account in a namespace". A rule without names is one edge to
//! a hub, so the graph grows with the bindings, and not with subjects times accounts.

use foldhash::{HashMap, HashSet};

use super::inhabitants::Inhabitants;
use super::powers::{Classified, Power};
use super::rights::{Bound, Held, Right, Rights, Share, Way};
use super::steps::{STEPS, Step};
use super::{ANY_NAMESPACE, Scope, Target};
use crate::rbac::subject::{Subject, SubjectKind};
use crate::rbac::{Identity, Kind};
use crate::review::Surroundings;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Credential {
    /// A token or a certificate.
    Login,
    /// Impersonation.
    Borrowed,
}

/// How a step gets into a workload.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Entry {
    /// Its template, for one of this resource.
    Change(&'static str),
    Enter,
    Debug,
}

/// In a hub, `None` for a namespace or a name is any.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node<'a> {
    Target,
    Admin,
    Machine,
    Identity(Subject<'a>, Credential),
    /// Bound to the real caller.
    Role(&'a Identity, Scope<'a>),
    /// By its namespace, and its position there.
    Workload(Entry, &'a str, usize),
    Accounts {
        namespace: Option<&'a str>,
        name: Option<&'a str>,
        credential: Credential,
        must_exist: bool,
    },
    /// The groups that an account has by being one.
    AccountGroups(Credential),
    Users(Credential),
    /// With a login, all but `system:masters`.
    Groups(Credential),
    OpenShiftGroups,
    Pods(Option<&'a str>),
    Workloads {
        entry: Entry,
        namespace: Option<&'a str>,
        name: Option<&'a str>,
    },
    TokenSecrets {
        namespace: Option<&'a str>,
        name: Option<&'a str>,
        can_change: bool,
    },
    Roles {
        namespace: Option<&'a str>,
        name: Option<&'a str>,
    },
    Bindings {
        kinds: (Kind, Kind),
        namespace: Option<&'a str>,
        role: Option<&'a str>,
        name: Option<&'a str>,
    },
}

/// Where a step leads, and on what condition beyond the step's own.
pub(super) type Outcome<'a> = (Node<'a>, Option<&'static str>);

pub(super) struct Edge<'a> {
    pub from: usize,
    pub to: usize,
    /// `None` where `from` has or is `to` already.
    pub taken: Option<Taken<'a>>,
}

/// A step as somebody takes it.
pub(super) struct Taken<'a> {
    pub step: &'static Step,
    pub condition: Option<&'static str>,
    pub scope: Scope<'a>,
    pub rights: Vec<Right<'a>>,
    /// The edges that lead to the other identities which it needs.
    pub detour: Vec<usize>,
}

impl Edge<'_> {
    pub(super) fn is_conditional(&self) -> bool {
        self.taken
            .as_ref()
            .is_some_and(|taken| taken.condition.or(taken.step.condition).is_some())
    }

    pub(super) fn is_step(&self) -> bool {
        self.taken
            .as_ref()
            .is_some_and(|taken| !taken.step.is_arrival())
    }
}

pub(super) struct Vertex<'a> {
    pub node: Node<'a>,
    pub incoming: Vec<usize>,
    pub outgoing: Vec<usize>,
    /// An identity's are at its borrowed node, which its login leads to.
    pub held: Vec<Held<'a>>,
}

pub(super) struct Graph<'p, 'a> {
    pub cluster: Surroundings<'p, 'a>,
    pub target: Target<'a>,
    pub inhabitants: Inhabitants<'a>,
    pub rights: Rights<'a>,
    pub vertices: Vec<Vertex<'a>>,
    pub edges: Vec<Edge<'a>>,
    positions: HashMap<Node<'a>, usize>,
    /// The vertices before this one have their edges.
    expanded: usize,
    /// Each step with the powers that it needs.
    steps: Vec<(&'static Step, u128)>,
}

impl<'p, 'a> Graph<'p, 'a> {
    pub(super) fn new(cluster: Surroundings<'p, 'a>, target: Target<'a>) -> Self {
        Self {
            cluster,
            target,
            inhabitants: Inhabitants::new(cluster),
            rights: Rights::new(Classified::new(cluster.policy)),
            vertices: Vec::new(),
            edges: Vec::new(),
            positions: HashMap::default(),
            expanded: 0,
            steps: STEPS.iter().map(|step| (step, step.powers())).collect(),
        }
    }

    pub(super) fn position(&self, node: Node<'a>) -> Option<usize> {
        self.positions.get(&node).copied()
    }

    pub(super) fn add(&mut self, node: Node<'a>) -> usize {
        *self.positions.entry(node).or_insert_with(|| {
            self.vertices.push(Vertex {
                node,
                incoming: Vec::new(),
                outgoing: Vec::new(),
                held: Vec::new(),
            });
            self.vertices.len() - 1
        })
    }

    pub(super) fn link(&mut self, from: usize, to: Node<'a>, taken: Option<Taken<'a>>) {
        let to = self.add(to);
        self.vertices[from].outgoing.push(self.edges.len());
        self.vertices[to].incoming.push(self.edges.len());
        self.edges.push(Edge { from, to, taken });
    }

    /// Adds all that the vertices so far lead to.
    pub(super) fn expand(&mut self) {
        while let Some(vertex) = self.vertices.get(self.expanded) {
            let (position, node) = (self.expanded, vertex.node);
            self.expanded += 1;
            self.vertices[position].held = self.held_by(node);
            self.add_own_steps(position);
            for inner in self.contents(node) {
                self.link(position, inner, None);
            }
            if let Some((step, to)) = self.free_step(node) {
                let taken = Taken {
                    step,
                    condition: None,
                    scope: Scope::Cluster,
                    rights: Vec::new(),
                    detour: Vec::new(),
                };
                self.link(position, to, Some(taken));
            }
        }
    }

    /// The cluster-wide ones come first.
    fn held_by(&mut self, node: Node<'a>) -> Vec<Held<'a>> {
        let policy = self.cluster.policy;
        match node {
            Node::Role(id, scope) => {
                vec![self.rights.add(
                    scope,
                    policy.as_if_bound(id, scope.namespace()).into_iter(),
                    &[],
                )]
            }
            Node::Identity(subject, Credential::Borrowed) => {
                let scope = |own: Option<&'a str>| match subject.kind {
                    SubjectKind::ClusterRole => Scope::In(ANY_NAMESPACE),
                    _ => own.map_or(Scope::Cluster, Scope::In),
                };
                let mut all = Vec::new();
                for held in policy.all_grants_of(subject) {
                    let bound: Vec<Bound> = held
                        .bindings()
                        .map(|(binding, role)| (subject, binding, Some(role)))
                        .collect();
                    all.push(self.rights.add(scope(held.scope), held.grants(), &bound));
                }
                for &binding in self
                    .inhabitants
                    .dangling
                    .get(&subject)
                    .into_iter()
                    .flatten()
                {
                    let bound = [(subject, binding, None)];
                    all.push(
                        self.rights
                            .add(scope(binding.scope()), std::iter::empty(), &bound),
                    );
                }
                all
            }
            _ => Vec::new(),
        }
    }

    /// The steps for which a vertex holds all that they need.
    fn add_own_steps(&mut self, position: usize) {
        let share = |held: &Held<'a>| Share {
            held: held.clone(),
            holder: position,
            identity: None,
            is_login: true,
            is_group: false,
        };
        let shares: Vec<Share> = self.vertices[position].held.iter().map(share).collect();
        let wide = shares
            .first()
            .filter(|share| share.held.scope == Scope::Cluster);
        let is_admin = wide.is_some_and(|share| share.held.powers & Power::Everything.bit() != 0);
        // An admin needs only the first step, which is to arrive.
        let (shares, step_count) = if is_admin {
            (&shares[..1], 1)
        } else {
            (&shares[..], self.steps.len())
        };
        for own in shares {
            let both: Vec<&Share> = [own]
                .into_iter()
                .chain(wide.filter(|wide| !std::ptr::eq(*wide, own)))
                .collect();
            let powers = both.iter().fold(0, |all, share| all | share.held.powers);
            for index in 0..step_count {
                let (step, needed) = self.steps[index];
                if needed & own.held.powers == 0 || needed & !powers != 0 {
                    continue;
                }
                let from = match self.vertices[position].node {
                    Node::Identity(subject, _) if step.needs_login => {
                        self.add(Node::Identity(subject, Credential::Login))
                    }
                    _ => position,
                };
                let mut seen = HashSet::default();
                for way in self.ways(step, own.held.scope, &both) {
                    if way.used.iter().any(|(share, _)| std::ptr::eq(*share, own)) {
                        self.take(from, step, &way, &[], |outcome| seen.insert(outcome));
                    }
                }
            }
        }
    }

    pub(super) fn ways<'s>(
        &self,
        step: &Step,
        scope: Scope<'a>,
        shares: &[&'s Share<'a>],
    ) -> Vec<Way<'s, 'a>> {
        if step.is_cluster_wide && scope != Scope::Cluster {
            return Vec::new();
        }
        let mut ways = self.rights.ways(step, scope, shares);
        if let Some(kind) = step.changes {
            let namespace = if kind == Kind::Role {
                scope.namespace()
            } else {
                None
            };
            ways.retain(|way| {
                self.inhabitants
                    .objects(kind, namespace, way.name)
                    .next()
                    .is_some()
            });
        }
        ways
    }

    /// Adds an edge for each outcome that `is_new`.
    pub(super) fn take(
        &mut self,
        from: usize,
        step: &'static Step,
        way: &Way<'_, 'a>,
        detour: &[usize],
        mut is_new: impl FnMut(Outcome<'a>) -> bool,
    ) {
        for (to, condition) in self.outcomes(step.gives, way) {
            if is_new((to, condition)) {
                let rights = way.used.iter().map(|(_, right)| *right).collect();
                self.link(
                    from,
                    to,
                    Some(Taken {
                        step,
                        condition,
                        scope: way.scope,
                        rights,
                        detour: detour.into(),
                    }),
                );
            }
        }
    }

    pub(super) fn shared_steps(&self) -> Vec<(&'static Step, u128)> {
        self.steps
            .iter()
            .copied()
            .filter(|(step, _)| step.may_be_shared)
            .collect()
    }
}
