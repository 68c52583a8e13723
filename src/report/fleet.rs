//! `clusters`: what was found, from where, and the config that would state it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Preface;
use super::json::{self, Place};
use super::terminal::{BOLD, DIM, Look, PLAIN, Page, YELLOW};
use crate::deploy::{self, Recipe, UNKNOWN};
use crate::diagnostic::Link;
use crate::pipeline::{Judged, Judgement};
use crate::text::counted;
use crate::tree;
use crate::yaml::{self, Node};

/// For each cluster. JSON has them all.
const MOST_UNITS: usize = 30;
const MOST_SUGGESTED: usize = 12;

pub(crate) struct Fleet<'a> {
    pub preface: &'a Preface<'a>,
    pub judgement: &'a Judgement,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Unit<'a> {
    deployer: Option<&'a Link>,
    path: String,
    kind: &'static str,
}

fn shown(path: &Path) -> String {
    let path = tree::normalized(path);
    if path.as_os_str().is_empty() {
        ".".into()
    } else {
        path.to_string_lossy().into()
    }
}

/// The innermost folder that holds them all.
fn common_folder<'a>(files: impl Iterator<Item = &'a Path> + Clone) -> Option<String> {
    let first = files.clone().next()?;
    first
        .ancestors()
        .skip(1)
        .find(|folder| files.clone().all(|file| file.starts_with(folder)))
        .map(shown)
}

/// The folders that hold them, without those that lie in another.
fn outermost_folders<'a>(files: impl Iterator<Item = &'a Path>) -> Vec<String> {
    let mut folders = Vec::from_iter(
        files
            .map(|file| tree::normalized(&tree::parent(file)))
            .collect::<BTreeSet<_>>(),
    );
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders.iter().map(|folder| shown(folder)).collect()
}

fn units(judged: &Judged) -> BTreeSet<Unit<'_>> {
    let mut units = BTreeSet::new();
    for unit in &judged.cluster.units {
        let (deployer, recipes) = match unit {
            deploy::Unit::Deployed(deployment) => {
                (deployment.via.as_deref(), deployment.recipes.clone())
            }
            other => (None, other.recipes()),
        };
        let mut add = |kind, path: Option<String>| {
            units.extend(path.map(|path| Unit {
                deployer,
                path,
                kind,
            }))
        };
        match (unit, deployer) {
            (deploy::Unit::Files(files), _) => {
                for folder in outermost_folders(files.iter().map(|file| &*file.entry.path)) {
                    add("files", Some(folder));
                }
            }
            (deploy::Unit::Stdin, _) => add("files", Some("-".into())),
            (_, Some(wrapper)) if recipes.is_empty() => {
                add("objects", Some(wrapper.at.cited().source.name.clone()))
            }
            _ => {}
        }
        for recipe in &recipes {
            match recipe {
                Recipe::Files(_, files) => {
                    add("files", common_folder(files.iter().map(|file| &*file.path)))
                }
                Recipe::Kustomization(overlay) => {
                    add("kustomization", Some(shown(&overlay.folder.path)))
                }
                Recipe::Release(release) => add("chart", Some(shown(&release.chart.entry.path))),
            }
        }
    }
    units
}

fn objects(judged: &Judged) -> Vec<&Value> {
    let mut objects: Vec<&Value> = judged.written.iter().map(|object| &**object).collect();
    objects.sort_by_cached_key(|object| {
        [
            &object["kind"],
            &object["metadata"]["namespace"],
            &object["metadata"]["name"],
            object,
        ]
        .map(Value::to_string)
    });
    objects.dedup();
    objects
}

impl Fleet<'_> {
    pub(crate) fn json(&self) -> String {
        #[derive(Serialize)]
        struct Deployer<'a> {
            kind: &'a str,
            name: &'a str,
            #[serde(flatten)]
            place: Place,
        }
        let cluster = |judged: &Judged| {
            let unit = |unit: &Unit| {
                let deployer = unit.deployer.map(|link| Deployer {
                    kind: &link.kind,
                    name: &link.name,
                    place: Place::of(&link.at),
                });
                json!({"type": unit.kind, "path": unit.path, "deployer": deployer})
            };
            let assumed = judged
                .cluster
                .trails()
                .any(|trail| trail.assumed_labels.is_some());
            json!({"name": judged.name, "assumed": assumed, "units": units(judged).iter().map(unit).collect::<Value>(), "objects": objects(judged)})
        };
        let clusters: Value = self.judgement.clusters.iter().map(cluster).collect();
        json::report(self.preface, json!({"clusters": clusters}))
    }

    pub(crate) fn text(&self, look: Look) -> String {
        let mut page = Page::new(look);
        self.preface.write(&mut page);
        for judged in &self.judgement.clusters {
            let (units, objects) = (units(judged), objects(judged).len());
            page.gap();
            page.put(BOLD, judged.name.as_deref().unwrap_or("(loose files)"));
            page.put(
                DIM,
                &format!(
                    "  {}, {}",
                    counted(units.len(), "unit"),
                    counted(objects, "object")
                ),
            )
            .end_line();
            for unit in units.iter().take(MOST_UNITS) {
                page.put(PLAIN, &format!("  {:<13}  {}", unit.kind, unit.path));
                if let Some(link) = unit.deployer {
                    page.put(
                        DIM,
                        &format!("  by {} {}, {}", link.kind, link.name, link.at),
                    );
                }
                page.end_line();
            }
            if units.len() > MOST_UNITS {
                page.line(
                    2,
                    PLAIN,
                    &format!(
                        "and {} more, which --format json lists",
                        units.len() - MOST_UNITS
                    ),
                );
            }
        }
        let spec = self.suggestion();
        if !spec.is_empty() {
            page.gap();
            page.line(
                0,
                YELLOW.bold(),
                "To state this, and correct it, put these lines into rolecast.yaml",
            );
            let mut text = String::from("apiVersion: rolecast.dev/v1\nkind: Rolecast\n");
            yaml::write_document(&mut text, &Node::of_json(&json!({"spec": spec}), 0), 0);
            for line in text.lines() {
                page.put(PLAIN, &format!("  {line}")).end_line();
            }
        }
        page.gap();
        page.line(
            0,
            BOLD,
            &format!(
                "{}.{}",
                counted(self.judgement.clusters.len(), "cluster"),
                self.preface.unread_summary()
            ),
        );
        page.finish()
    }

    /// For what was guessed or assumed, and is not in a config yet.
    fn suggestion(&self) -> Map<String, Value> {
        let (mut spec, mut clusters) = (Map::new(), Map::new());
        for judged in self
            .judgement
            .clusters
            .iter()
            .filter(|judged| !judged.is_declared)
        {
            let (Some(name), cluster) = (&judged.name, &judged.cluster) else {
                continue;
            };
            let name = name
                .replace("/assumed-", "-NAME-OF-")
                .replace("assumed-", "NAME-OF-");
            if let Some((trail, labels)) = cluster
                .trails()
                .find_map(|trail| Some((trail, trail.assumed_labels.as_ref()?)))
            {
                let labels: Value = labels
                    .iter()
                    .map(|(key, value)| (key, value.replace(UNKNOWN, "VALUE")))
                    .collect();
                let mut own = json!({"labels": labels});
                if let Some(hub) = trail.hub.as_ref().filter(|hub| !hub.is_empty()) {
                    own["hub"] = json!(hub);
                }
                clusters.insert(name, own);
            } else if !cluster.places.is_empty() && !cluster.is_rendered {
                clusters.insert(name, json!({"inputs": cluster.places.iter().map(|place| shown(place)).collect::<Value>()}));
            }
        }
        // A longer list is of a library, whose tops are no clusters.
        if (1..=MOST_SUGGESTED).contains(&clusters.len())
            || clusters.values().any(|one| one.get("labels").is_some())
        {
            spec.insert("clusters".into(), clusters.into());
        }
        if !self.judgement.guessed_urls.is_empty() {
            spec.insert("repoURLs".into(), json!(self.judgement.guessed_urls));
        }
        spec
    }
}
