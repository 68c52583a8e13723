//! What the RBAC means, as data. Everything here asks the one authorizer, and touches no file.

pub mod audit;
pub mod change;
pub mod permissions;
pub mod query;

/// An answer, with the cluster that it holds in.
pub struct InCluster<'a, T> {
    pub cluster: Option<&'a str>,
    pub item: T,
}

impl<'a, T> InCluster<'a, T> {
    pub fn all(cluster: Option<&'a str>, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = Self> {
        items.into_iter().map(move |item| Self { cluster, item })
    }
}
