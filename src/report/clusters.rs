//! Says once what several clusters share. JSON does not: it lists each thing for each cluster.

use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::HashMap;

use crate::review::InCluster;
use crate::text::listed;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Clusters<'a>(pub Vec<Option<&'a str>>);

impl Clusters<'_> {
    /// `None` for the cluster without a name alone, which needs no mention.
    pub(crate) fn label(&self) -> Option<String> {
        let names = self.0.iter().map(|name| name.unwrap_or("(loose files)"));
        if self.0.iter().any(Option::is_some) {
            Some(listed(names, 8))
        } else {
            None
        }
    }

    /// [`Self::suffix`] as Markdown.
    pub(super) fn markdown_suffix(&self) -> String {
        self.label()
            .map(|names| format!(" in {}", super::markdown::code(&names)))
            .unwrap_or_default()
    }

    /// Such as ` in prod, test`, or nothing.
    pub(crate) fn suffix(&self) -> String {
        self.label()
            .map(|names| format!(" in {names}"))
            .unwrap_or_default()
    }
}

/// Each item once, in order, with the clusters that have one with the same key.
pub(crate) fn shared<'i, 'a, T, K: Hash + Eq>(
    items: &'i [InCluster<'a, T>],
    key: impl Fn(&'i T) -> K,
) -> Vec<(Clusters<'a>, &'i T)> {
    let mut distinct: Vec<(Clusters, &T)> = Vec::new();
    let mut positions: HashMap<K, usize> = HashMap::default();
    let has_several = items
        .windows(2)
        .any(|pair| pair[0].cluster != pair[1].cluster);
    for InCluster { cluster, item } in items {
        let position = if has_several {
            *positions.entry(key(item)).or_insert(distinct.len())
        } else {
            distinct.len()
        };
        match distinct.get_mut(position) {
            Some((Clusters(names), _)) if names.contains(cluster) => {}
            Some((Clusters(names), _)) => names.push(*cluster),
            None => distinct.push((Clusters(vec![*cluster]), item)),
        }
    }
    distinct
}

/// The same, gathered under each set of clusters.
pub(crate) fn by_clusters<'i, 'a, T, K: Hash + Eq>(
    items: &'i [InCluster<'a, T>],
    key: impl Fn(&'i T) -> K,
) -> BTreeMap<Clusters<'a>, Vec<&'i T>> {
    let mut groups: BTreeMap<Clusters, Vec<&T>> = BTreeMap::new();
    for (clusters, item) in shared(items, key) {
        groups.entry(clusters).or_default().push(item);
    }
    groups
}

/// The items with equal keys together, in the order of the first of each.
pub(super) fn grouped<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::default());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
