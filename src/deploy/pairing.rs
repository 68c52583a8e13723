//! Which cluster of one side of a comparison is which of the other.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::clusters::is_alternative;
use super::{Cluster, Unit};
use crate::fingerprint::Fingerprint;

type Pairs = Vec<(Cluster, Cluster)>;

/// Pairs of old and new. One that has no counterpart gets an empty one, so all that it holds is
/// gained or lost. Declared clusters go by name alone.
pub(crate) fn pair(mut old: Vec<Cluster>, mut new: Vec<Cluster>, are_declared: bool) -> Pairs {
    let mut pairs = Pairs::new();
    if !are_declared {
        merge_only_top(&old, &mut new);
        merge_only_top(&new, &mut old);
        // Names depend on what else there is, so the place comes first.
        pair_by(&mut old, &mut new, &mut pairs, |a, b| {
            a.name.is_some()
                && b.name.is_some()
                && (a.places == b.places || (a.name == b.name && !a.places.is_disjoint(&b.places)))
        });
    }
    pair_by(&mut old, &mut new, &mut pairs, |a, b| a.name == b.name);
    if !are_declared {
        pair_by(&mut old, &mut new, &mut pairs, is_moved);
    }
    let formerly_loose = pairs
        .iter()
        .find(|(old, _)| old.name.is_none())
        .map(|(old, _)| old.clone())
        .unwrap_or_default();
    for cluster in new {
        // Files that have only now been given a kustomization were deployed before.
        let files = formerly_loose.files().filter(|file| {
            cluster
                .places
                .iter()
                .any(|place| file.place.starts_with(place))
        });
        let units = vec![Unit::Files(files.cloned().collect())];
        pairs.push((
            Cluster {
                name: cluster.name.clone(),
                units,
                ..Cluster::default()
            },
            cluster,
        ));
    }
    for cluster in old {
        let empty = Cluster {
            name: cluster.name.clone(),
            ..Cluster::default()
        };
        pairs.push((cluster, empty));
    }
    pairs.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
    pairs
}

fn pair_by(
    old: &mut Vec<Cluster>,
    new: &mut Vec<Cluster>,
    pairs: &mut Pairs,
    is_pair: impl Fn(&Cluster, &Cluster) -> bool,
) {
    for cluster in std::mem::take(new) {
        match old.iter().position(|other| is_pair(other, &cluster)) {
            Some(position) => pairs.push((old.remove(position), cluster)),
            None => new.push(cluster),
        }
    }
}

/// If one side is a single cluster without a name, and the other a single top, they are the same
/// cluster.
fn merge_only_top(plain: &[Cluster], with_top: &mut Vec<Cluster>) {
    let ([unnamed], [rest, top]) = (plain, &with_top[..]) else {
        return;
    };
    let still_loose: BTreeSet<&PathBuf> = rest.files().map(|file| &file.place).collect();
    // Otherwise the top is an addition, such as a copy of what the loose files grant.
    let has_moved = (!unnamed.places.is_empty() && rest.places.is_empty())
        || unnamed
            .files()
            .any(|file| !still_loose.contains(&file.place));
    if has_moved
        && unnamed.name.is_none()
        && !top.is_rendered
        && let Some(top) = with_top.pop()
    {
        with_top[0].units.extend(top.units);
        with_top[0].places.extend(top.places);
    }
}

fn is_any_alternative(cluster: &Cluster) -> bool {
    cluster.places.iter().any(|place| is_alternative(place))
}

/// The same inputs in another folder. Moving `overlays/test` to `overlays/prod` is a promotion,
/// though.
fn is_moved(old: &Cluster, new: &Cluster) -> bool {
    let content = |cluster: &Cluster| {
        Fingerprint::of_all(cluster.overlays().map(|overlay| overlay.fingerprint()))
    };
    new.overlays().next().is_some() && !is_any_alternative(new) && content(old) == content(new)
}
