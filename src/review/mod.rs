//! What the RBAC means, as data. Everything here asks the one authorizer, and touches no file.

pub(crate) mod audit;
pub(crate) mod change;
pub(crate) mod constraints;
pub(crate) mod escalation;
pub(crate) mod expect;
mod members;
pub(crate) mod permissions;
pub(crate) mod query;
pub(crate) mod summary;
pub(crate) mod vocabulary;

use crate::environment::Environment;
use crate::rbac::authorizer::Authorizer;

/// One cluster, as a review sees it.
#[derive(Clone, Copy)]
pub struct Surroundings<'p, 'a> {
    pub policy: &'p Authorizer<'a>,
    pub environment: &'a Environment,
}

/// An answer, with the cluster that it holds in.
pub(crate) struct InCluster<'a, T> {
    pub cluster: Option<&'a str>,
    pub item: T,
}

impl<'a, T> InCluster<'a, T> {
    pub(crate) fn all(
        cluster: Option<&'a str>,
        items: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = Self> {
        items.into_iter().map(move |item| Self { cluster, item })
    }
}
