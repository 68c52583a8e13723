//! What the RBAC means, as data. Everything here asks the one authorizer, and touches no file.

pub(crate) mod audit;
pub(crate) mod change;
pub(crate) mod constraints;
mod members;
pub(crate) mod permissions;
pub(crate) mod query;
pub(crate) mod vocabulary;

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
