//! Which cluster of one side of a comparison is which of the other.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::clusters::environment;
use super::kustomize::Overlay;
use super::{Cluster, Unit};

type Pairs = Vec<(Cluster, Cluster)>;

/// What tells a cluster.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pairing {
    /// It is declared.
    Name,
    /// Deployers name it. A hub's name depends on what other hubs there are.
    NameOrRoots,
    Layout,
}

/// Pairs of old and new. One that has no counterpart gets an empty one, so all that it holds is
/// gained or lost.
pub(crate) fn pair(mut old: Vec<Cluster>, mut new: Vec<Cluster>, by: Pairing) -> Pairs {
    // What OLD assumed of the whole repository is not new in a new cluster either.
    let mut units = old.iter().flat_map(|cluster| &cluster.units);
    let common = units
        .find(|unit| matches!(unit, Unit::Trail(trail) if trail.is_common))
        .cloned();
    let (mut pairs, goes_by_name) = (Pairs::new(), by != Pairing::Layout);
    if !goes_by_name {
        merge_only_top(&old, &mut new);
        merge_only_top(&new, &mut old);
        // Names depend on what else there is, so the place comes first.
        pair_by(&mut old, &mut new, &mut pairs, |a, b| {
            a.name.is_some()
                && b.name.is_some()
                && !a.places.is_empty()
                && (a.places == b.places || (a.name == b.name && !a.places.is_disjoint(&b.places)))
        });
    }
    pair_by(&mut old, &mut new, &mut pairs, |a, b| {
        server(a).is_some() && server(a) == server(b)
    });
    pair_by(&mut old, &mut new, &mut pairs, |a, b| {
        let is_elsewhere = server(a).zip(server(b)).is_some_and(|(a, b)| a.0 != b.0);
        a.name == b.name
            && !is_elsewhere
            && (goes_by_name || a.name.is_none() || !is_promoted(a, b))
    });
    if !goes_by_name {
        pair_by(&mut old, &mut new, &mut pairs, is_moved);
    }
    if by == Pairing::NameOrRoots {
        pair_by(&mut old, &mut new, &mut pairs, |a, b| {
            !a.places.is_empty() && a.places == b.places
        });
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
        let units = common
            .iter()
            .cloned()
            .chain([Unit::Files(files.cloned().collect())])
            .collect();
        pairs.push((
            Cluster {
                name: cluster.name.clone(),
                units,
                ..Cluster::default()
            },
            cluster,
        ));
    }
    add_gathered_tops(&mut pairs);
    for cluster in old {
        // A top that has lost its kustomization goes on as loose files.
        if let Some((before, after)) = pairs.iter_mut().find(|(_, new)| new.name.is_none())
            && after.files().any(|file| {
                cluster
                    .places
                    .iter()
                    .any(|place| file.place.starts_with(place))
            })
        {
            before.units.extend(cluster.units);
            continue;
        }
        let empty = Cluster {
            name: cluster.name.clone(),
            ..Cluster::default()
        };
        pairs.push((cluster, empty));
    }
    pairs.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
    pairs
}

/// With the hub that knows the cluster by it.
fn server(cluster: &Cluster) -> Option<(&String, &Option<String>)> {
    cluster
        .trails()
        .find_map(|trail| Some((trail.server.as_ref()?, &trail.hub)))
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
        && top.overlays().next().is_some()
        && let Some(top) = with_top.pop()
    {
        with_top[0].units.extend(top.units);
        with_top[0].places.extend(top.places);
    }
}

/// The tops that a new kustomization above them gathers were deployed before, too.
fn add_gathered_tops(pairs: &mut Pairs) {
    let old_tops: Vec<Arc<Overlay>> = pairs
        .iter()
        .flat_map(|(old, _)| old.overlays())
        .cloned()
        .collect();
    for (old, new) in pairs {
        for own in new
            .overlays()
            .filter(|own| !old.places.contains(&own.place))
        {
            let is_gathered = |top: &&Arc<Overlay>| {
                top.place.starts_with(&own.place)
                    && own.folders.contains(&top.folder.real)
                    && !old.places.contains(&top.place)
            };
            let gathered = old_tops.iter().filter(is_gathered).cloned();
            old.units.extend(gathered.map(Unit::Kustomization));
        }
    }
}

/// Whether `new` lies in an environment that `old` did not, as after a move from `clusters/test` to
/// `clusters/prod`.
fn is_promoted(old: &Cluster, new: &Cluster) -> bool {
    let was_in = |name: &String| {
        old.places
            .iter()
            .any(|place| place.iter().any(|part| part == name.as_str()))
    };
    !new.places.is_empty()
        && !new
            .places
            .iter()
            .any(|place| environment(place).iter().all(was_in))
}

/// The same resources in another folder.
fn is_moved(old: &Cluster, new: &Cluster) -> bool {
    let content = |cluster: &Cluster| {
        let each = cluster
            .overlays()
            .flat_map(|overlay| overlay.resource_contents());
        each.collect::<BTreeSet<_>>()
    };
    new.overlays().next().is_some() && !is_promoted(old, new) && content(old) == content(new)
}
