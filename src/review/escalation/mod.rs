//! Who can become cluster-admin, or get at a Secret, and by which steps.
//!
//! A step is *certain* if the manifests decide it, and *conditional* if it needs a fact beyond
//! them. `steps` is the table of them; `graph` lays them out for one cluster, and `search` finds
//! the best route of every subject at once.

mod graph;
mod hubs;
mod inhabitants;
mod outcomes;
mod powers;
mod rights;
mod route;
mod search;
pub(crate) mod steps;

use std::fmt;

use graph::{Credential, Graph, Node};

use super::Surroundings;
use crate::diagnostic::Diagnostic;
use crate::rbac::subject::{Subject, SubjectKind};

pub(crate) use route::{Gain, Ground, Hop, Route};

/// Where `admin`, `edit` and `view` are taken to be bound. It is no valid name, so it equals no other.
pub(crate) const ANY_NAMESPACE: &str = "any namespace";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target<'a> {
    ClusterAdmin,
    /// By namespace and name.
    Secret(&'a str, &'a str),
}

/// The widest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope<'a> {
    Cluster,
    /// Each of them, by RoleBindings, and so nothing that is cluster-scoped.
    Namespaces,
    In(&'a str),
}

impl<'a> Scope<'a> {
    pub(crate) fn namespace(self) -> Option<&'a str> {
        match self {
            Self::In(namespace) => Some(namespace),
            _ => None,
        }
    }
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("cluster-wide"),
            Self::Namespaces => f.write_str("in every namespace"),
            Self::In(namespace) => write!(f, "in {namespace}"),
        }
    }
}

impl<'a> Target<'a> {
    /// Reads `cluster-admin` or `secret/NAMESPACE/NAME`.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        match text.split('/').collect::<Vec<_>>()[..] {
            ["cluster-admin"] => Some(Self::ClusterAdmin),
            ["secret" | "secrets", namespace, name]
                if !namespace.is_empty() && !name.is_empty() =>
            {
                Some(Self::Secret(namespace, name))
            }
            _ => None,
        }
    }
}

/// The best route of each subject that has one, the platform's own included, by subject.
/// With `only`, just that subject's, although no binding may name it.
pub(crate) fn routes<'a>(
    cluster: Surroundings<'_, 'a>,
    target: Target<'a>,
    only: Option<Subject<'a>>,
) -> Result<Vec<Route<'a>>, Diagnostic> {
    let mut graph = Graph::new(cluster, target);
    let roles = cluster
        .policy
        .all_grants()
        .map(|held| held.subject)
        .filter(|one| one.kind == SubjectKind::ClusterRole);
    let subjects: Vec<Subject> = match only {
        Some(subject) => vec![subject],
        None => graph.inhabitants.subjects().chain(roles).collect(),
    };
    let starts: Vec<usize> = subjects
        .iter()
        .map(|&one| graph.add(Node::Identity(one, Credential::Login)))
        .collect();
    let best = graph.search(&starts)?;
    let all = subjects.into_iter().zip(starts);
    Ok(all
        .filter_map(|(subject, start)| graph.route(subject, start, &best))
        .collect())
}

impl Route<'_> {
    /// Whether a report names it. The platform's own subjects are many, and the same everywhere.
    pub(crate) fn is_notable(&self, cluster: Surroundings) -> bool {
        let is_in_dump = cluster.policy.baseline.is_dump() && !self.subject.is_platforms();
        is_in_dump || self.first_ground().is_some_and(Ground::is_from_input)
    }
}
