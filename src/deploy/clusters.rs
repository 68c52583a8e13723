//! Sorts what a survey found into clusters, and names them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;

use super::{Cluster, Found, Opaque, OpaqueKind, Survey, Top, Unit, opaque};

/// From this many tops for each name on average, `…/overlays/NAME` are the parts of a cluster NAME.
/// With fewer they are the variants of a library, and each is judged alone.
const TOPS_PER_NAME: usize = 3;

/// Folders whose children are named after clusters or environments.
const ALTERNATIVES: [&str; 4] = ["clusters", "environments", "envs", "overlays"];

#[derive(Clone, Default)]
pub(crate) struct Grouping {
    /// The overlays that are named as PATHs are one cluster.
    pub pools_named: bool,
    /// Whether `…/overlays/NAME` are pooled by NAME. `None` leaves it to their number.
    pub by_overlay_name: Option<bool>,
    /// Files that count as loose although a kustomization is above them.
    pub loose: BTreeSet<PathBuf>,
}

impl Top {
    fn overlay_name(&self) -> Option<String> {
        let is_overlay = !self.is_named && self.overlay.place.parent()?.ends_with("overlays");
        if is_overlay {
            Some(self.overlay.place.file_name()?.to_string_lossy().into())
        } else {
            None
        }
    }

    /// Whether its folder's name is that of a cluster or an environment.
    pub(crate) fn is_alternative(&self) -> bool {
        is_alternative(&self.overlay.place)
    }
}

pub(super) fn is_alternative(place: &Path) -> bool {
    let is_in = |folder: &Path| ALTERNATIVES.iter().any(|name| folder.ends_with(name));
    place.parent().is_some_and(is_in)
}

/// Whether its name says that the alternatives beside it are built on it.
pub(super) fn is_common_part(place: &Path) -> bool {
    let names = ["base", "bases", "common", "components", "default", "shared"];
    names.iter().any(|name| place.ends_with(name))
}

/// The names of the clusters or environments that a folder lies in, such as `prod` for
/// `clusters/prod/rbac`.
pub(crate) fn environment(place: &Path) -> Vec<String> {
    let alternatives = place
        .ancestors()
        .filter(|one| is_alternative(one) && !is_common_part(one));
    let mut names: Vec<String> = alternatives
        .filter_map(|one| Some(one.file_name()?.to_string_lossy().into()))
        .collect();
    names.reverse();
    names
}

impl Survey {
    pub(crate) fn pools_by_overlay_name(&self) -> bool {
        let names: Vec<String> = self.tops.iter().filter_map(Top::overlay_name).collect();
        !names.is_empty()
            && names.len() >= TOPS_PER_NAME * names.iter().collect::<BTreeSet<_>>().len()
    }

    /// The cluster without a name comes first, and is always there.
    pub(crate) fn clusters(&self, grouping: &Grouping) -> Vec<Cluster> {
        let mut unnamed = self.loose_cluster(&grouping.loose, true);
        let pools_named =
            grouping.pools_named || self.tops.iter().filter(|top| top.is_named).count() == 1;
        let by_overlay_name = grouping
            .by_overlay_name
            .unwrap_or_else(|| self.pools_by_overlay_name());
        let (mut named, mut alone): (BTreeMap<String, Cluster>, Vec<&Top>) = Default::default();
        for top in &self.tops {
            if top.is_named && pools_named {
                self.add_top(top, &mut unnamed);
            } else if top.overlay.is_rendered() {
                self.add_rendered(top, &mut named);
            } else if by_overlay_name && let Some(name) = top.overlay_name() {
                self.add_top(top, named.entry(name).or_default());
            } else {
                alone.push(top);
            }
        }
        let names = shortest_names(
            &alone
                .iter()
                .map(|top| top.overlay.place.as_path())
                .collect::<Vec<_>>(),
            &named,
        );
        for (top, name) in alone.into_iter().zip(names) {
            self.add_top(top, named.entry(name).or_default());
        }
        [unnamed].into_iter().chain(with_names(named)).collect()
    }

    /// Everything as the one cluster that the config declares. Only rendered folders stay apart.
    pub(crate) fn declared_cluster(&self, name: &str) -> Vec<Cluster> {
        let mut declared = Cluster {
            name: Some(name.into()),
            ..self.loose_cluster(&BTreeSet::new(), false)
        };
        let mut rendered = BTreeMap::new();
        for top in &self.tops {
            if top.overlay.is_rendered() && !top.is_named {
                self.add_rendered(top, &mut rendered);
            } else {
                self.add_top(top, &mut declared);
            }
        }
        [declared].into_iter().chain(with_names(rendered)).collect()
    }

    fn add_top(&self, top: &Top, cluster: &mut Cluster) {
        cluster.places.insert(top.overlay.place.clone());
        cluster.units.push(if top.overlay.is_rendered() {
            Unit::Files(
                top.overlay
                    .resources()
                    .map(|input| self.found(input.entry.clone(), top.is_named))
                    .collect(),
            )
        } else {
            Unit::Kustomization(top.overlay.clone())
        });
    }

    /// The slash keeps `rbac/prod/` apart from the cluster that it is rendered for.
    fn add_rendered(&self, top: &Top, named: &mut BTreeMap<String, Cluster>) {
        let cluster = named
            .entry(format!("{}/", names_of(&top.overlay.place).join("/")))
            .or_default();
        cluster.is_rendered = true;
        self.add_top(top, cluster);
    }

    /// All that is not a top.
    fn loose_cluster(&self, stay_loose: &BTreeSet<PathBuf>, lists_strays: bool) -> Cluster {
        let (mut opaque, taken) = opaque::find(&self.walked);
        let included = self.included();
        let (mut loose, mut strays, mut all): (Vec<Found>, _, _) =
            (self.named_files.clone(), Vec::new(), Vec::new());
        for file in self
            .manifest_files()
            .filter(|file| !taken.contains(file.place.as_path()))
        {
            all.push(file.entry.clone());
            if !self.is_kustomized(file) || stay_loose.contains(&file.place) {
                loose.push(file.clone());
            } else if !included.contains(file.entry.real.as_path()) {
                strays.push(file.entry.clone());
            }
        }
        let mut units = vec![Unit::Files(loose)];
        if self.has_stdin {
            units.push(Unit::Stdin);
        }
        if lists_strays {
            for Top { overlay, .. } in &self.components {
                let inputs = overlay
                    .inputs
                    .iter()
                    .map(|input| input.entry.clone())
                    .collect();
                let is_whole = overlay.left_out().is_empty();
                opaque.push(Opaque::new(
                    OpaqueKind::Component { is_whole },
                    &overlay.folder,
                    inputs,
                ));
            }
            units.push(Unit::Undeployed { strays, all });
        }
        units.extend(opaque.into_iter().map(Unit::Opaque));
        units.extend(
            self.blocked
                .iter()
                .map(|(entry, obstacle)| Unit::Blocked(entry.clone(), obstacle.clone())),
        );
        Cluster {
            units,
            ..Cluster::default()
        }
    }
}

fn with_names(clusters: BTreeMap<String, Cluster>) -> impl Iterator<Item = Cluster> {
    clusters.into_iter().map(|(name, cluster)| Cluster {
        name: Some(name),
        ..cluster
    })
}

fn names_of(place: &Path) -> Vec<String> {
    let names = place
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    names
        .map(|part| part.as_os_str().to_string_lossy().into())
        .collect()
}

/// For each place, the shortest end of it that no other place has and that is not `taken`.
pub(super) fn shortest_names(places: &[&Path], taken: &BTreeMap<String, Cluster>) -> Vec<String> {
    let ends = |place: &Path| {
        let names = names_of(place);
        (0..names.len())
            .rev()
            .map(|start| names[start..].join("/"))
            .collect::<Vec<_>>()
    };
    let mut counts: HashMap<String, usize> = HashMap::default();
    for end in places.iter().flat_map(|place| ends(place)) {
        *counts.entry(end).or_default() += 1;
    }
    let name = |place: &&Path| {
        let unique = ends(place)
            .into_iter()
            .find(|end| counts[end] == 1 && !taken.contains_key(end));
        // `{:?}` keeps apart two paths that differ only in bytes which are not text.
        unique.unwrap_or_else(|| match place.to_str() {
            Some("") => ".".into(),
            Some(whole) => format!("./{whole}"),
            None => format!("{place:?}"),
        })
    };
    places.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::super::Scope;
    use super::*;
    use crate::settings::Input;
    use crate::tree::Files;

    fn names(files: &[(&str, &str)]) -> Vec<String> {
        let input = Input {
            paths: vec![".".into()],
            ..Input::default()
        };
        let scope = Scope {
            looks_under_overlays: true,
            ..Scope::default()
        };
        let files = Files::in_memory(files);
        let lock = crate::lock::Lock::new(&files, &[]).into();
        let survey = Survey::new(&files, &input, None, scope, &lock).unwrap();
        survey
            .clusters(&Grouping::default())
            .into_iter()
            .filter_map(|cluster| cluster.name)
            .collect()
    }

    #[test]
    fn each_top_is_a_cluster_named_by_the_shortest_unique_end_of_its_path() {
        let found = names(&[
            ("a/base/kustomization.yaml", "resources: []"),
            (
                "a/overlays/prod/kustomization.yaml",
                "resources: [../../base]",
            ),
            ("a/overlays/test/kustomization.yaml", "Bases: [../../base]"),
            ("b/prod/kustomization.yml", "resources: []"),
            ("c/Kustomization", "kind: Component"),
            ("prod/kustomization.yaml", "resources: []"),
        ]);
        assert_eq!(found, ["./prod", "b/prod", "overlays/prod", "test"]);
    }

    #[test]
    fn overlays_of_one_name_are_one_cluster_from_three_for_each_name() {
        let paths = ["a", "b", "c"].map(|app| {
            ["prod", "test"].map(|name| format!("{app}/overlays/{name}/kustomization.yaml"))
        });
        let files: Vec<(&str, &str)> = paths
            .iter()
            .flatten()
            .map(|path| (path.as_str(), "resources: []"))
            .collect();
        assert_eq!(names(&files), ["prod", "test"]);
        assert_eq!(names(&files[1..]).len(), 5);
    }

    #[test]
    fn a_cycle_still_has_a_top() {
        let found = names(&[
            ("a/kustomization.yaml", "resources: [../b]"),
            ("b/kustomization.yaml", "resources: [../a]"),
        ]);
        assert_eq!(found, ["a"]);
    }
}
