//! An ApplicationSet's generators, to sets of parameters.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde_json::{Map, Value, json};

use super::functions::normalized;
use super::template::Templates;
use crate::deploy::checkout::{Checkout, Star, glob};
use crate::deploy::follow::{IN_CLUSTER, Member, OWN_SERVER, Selector, Step, unread};
use crate::deploy::json::{coerced_text, document, items, text};
use crate::deploy::merge;
use crate::deploy::repository::Revision;
use crate::diagnostic::{Diagnostic, message};
use crate::fingerprint::Fingerprint;
use crate::{limits, yaml};

/// Argo CD lets `matrix` and `merge` nest only once.
const MOST_NESTED: usize = 2;

#[derive(Clone, Default)]
pub(super) struct Parameters {
    /// A map. Without Go templates it is flat, with dots in its keys.
    pub values: Value,
    /// The cluster that they describe.
    pub member: Option<Member>,
}

pub(super) struct Generating<'a> {
    pub step: &'a Step<'a>,
    pub templates: Templates,
    pub members: Vec<Member>,
    /// How many sets there have been.
    pub made: Cell<usize>,
    /// Of the files and folders that were found.
    pub read: RefCell<Vec<Fingerprint>>,
}

fn flatten(key: &str, value: &Value, flat: &mut BTreeMap<String, String>) {
    let joined = |inner: &dyn std::fmt::Display| {
        if key.is_empty() {
            inner.to_string()
        } else {
            format!("{key}.{inner}")
        }
    };
    match value {
        Value::Object(entries) => entries
            .iter()
            .for_each(|(inner, value)| flatten(&joined(inner), value, flat)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(position, item)| flatten(&joined(&position), item, flat)),
        _ => _ = flat.insert(key.into(), coerced_text(value)),
    }
}

fn flattened(value: &Value) -> BTreeMap<String, String> {
    let mut flat = BTreeMap::new();
    flatten("", value, &mut flat);
    flat
}

impl Generating<'_> {
    pub(super) fn parameters(
        &self,
        generator: &Value,
        depth: usize,
    ) -> Result<Vec<Parameters>, Diagnostic> {
        let mut all = Vec::new();
        for (kind, body) in generator
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(kind, body)| *kind != "selector" && !body.is_null())
        {
            all.extend(match &**kind {
                "list" => self.list(body)?,
                "clusters" => self.clusters(body)?,
                "git" => self.git(body)?,
                "matrix" if depth < MOST_NESTED => self.matrix(body, depth + 1)?,
                "merge" if depth < MOST_NESTED => self.merge(body, depth + 1)?,
                _ => {
                    return Err(unread(message!(
                        "its {} generator cannot be evaluated offline",
                        kind
                    )));
                }
            });
        }
        let selector = Selector::of(&generator["selector"])?;
        // What a cluster that is only assumed lacks is not known.
        all.retain(|one| {
            selector.is_empty()
                || one.member.as_ref().is_some_and(|member| member.is_assumed)
                || selector.matches(&flattened(&one.values))
        });
        Ok(all)
    }

    /// Each set passes through here, so that a product is refused before it is made.
    fn counted(&self, values: Value, member: Option<Member>) -> Result<Parameters, Diagnostic> {
        self.made.set(self.made.get() + 1);
        if self.made.get() > 3 * limits::GENERATED {
            return Err(too_many());
        }
        self.templates.charge(values.to_string().len())?;
        let values = if self.templates.are_go {
            values
        } else {
            flattened(&values).into_iter().collect()
        };
        Ok(Parameters { values, member })
    }

    /// With the generator's `values`, which are templates themselves.
    fn with_values(
        &self,
        body: &Value,
        values: Value,
        member: Option<Member>,
    ) -> Result<Parameters, Diagnostic> {
        let mut parameters = self.counted(values, member)?;
        for (key, value) in self
            .templates
            .fill(&body["values"], &parameters)?
            .as_object()
            .into_iter()
            .flatten()
        {
            let added = if self.templates.are_go {
                json!({"values": {key: value}})
            } else {
                json!({format!("values.{key}"): value})
            };
            merge::patch(&mut parameters.values, &added);
        }
        Ok(parameters)
    }

    fn list(&self, body: &Value) -> Result<Vec<Parameters>, Diagnostic> {
        let more = document(text(&body["elementsYaml"]), &self.step.held.at)?;
        let elements = items(&body["elements"]).iter().chain(items(&more));
        elements
            .filter(|element| element.is_object())
            .map(|element| self.counted(element.clone(), None))
            .collect()
    }

    fn clusters(&self, body: &Value) -> Result<Vec<Parameters>, Diagnostic> {
        if body["flatList"] == true {
            return Err(unread(
                "`flatList` in its clusters generator is not evaluated",
            ));
        }
        let (selector, mut members) = (Selector::of(&body["selector"])?, self.members.clone());
        if selector.is_empty()
            && members
                .iter()
                .all(|member| member.target != *self.step.here)
        {
            members.push(Member {
                target: self.step.here.clone(),
                name: IN_CLUSTER.into(),

                server: OWN_SERVER.into(),
                labels: BTreeMap::new(),
                annotations: BTreeMap::new(),
                is_assumed: false,
            });
        }
        let parameters = |member: Member| {
            let metadata = json!({"labels": member.labels, "annotations": member.annotations});
            let values = json!({"name": member.name, "nameNormalized": normalized(&member.name), "server": member.server, "project": "", "metadata": metadata});
            self.with_values(body, values, Some(member))
        };
        self.step
            .select(members, &selector)
            .into_iter()
            .map(parameters)
            .collect()
    }

    fn git(&self, body: &Value) -> Result<Vec<Parameters>, Diagnostic> {
        let (url, repository) = (text(&body["repoURL"]), self.step.repository);
        let lists_folders = !items(&body["directories"]).is_empty();
        let patterns = items(
            &body[if lists_folders {
                "directories"
            } else {
                "files"
            }],
        );
        for pattern in patterns.iter().filter(|pattern| pattern["exclude"] != true) {
            if text(&pattern["path"]).contains(crate::deploy::deployment::UNKNOWN) {
                return Err(unread("its git generator depends on the name or the labels of a cluster that is not listed").help("list the clusters under `clusters` in rolecast.yaml"));
            }
            let is_here = !matching(
                &repository.work_tree,
                std::slice::from_ref(pattern),
                lists_folders,
            )?
            .is_empty();
            repository.claim_as(url, text(&pattern["path"]), is_here);
        }
        let checkout = self
            .step
            .checkout(url, Revision::Any(text(&body["revision"])))?;
        let mut all = Vec::new();
        for path in matching(&checkout, patterns, lists_folders)? {
            let file = checkout.find(&path);
            let mut contents = vec![json!({})];
            if !lists_folders {
                repository.note_read(&file);
                self.read
                    .borrow_mut()
                    .push(checkout.files.fingerprint(&file));
                match document(
                    &yaml::decode_text(&checkout.files.require(&file)?),
                    &checkout.files.location(&file.path),
                )? {
                    Value::Array(items) => contents = items,
                    Value::Null => {}
                    one => contents = vec![one],
                }
            }
            self.read.borrow_mut().push(Fingerprint::of(&path));
            for content in contents {
                let Value::Object(mut values) = content else {
                    return Err(unread(message!(
                        "its git generator finds {}, which holds no map",
                        path
                    ))
                    .help("correct the file"));
                };
                let of_path = self.of_path(&path, lists_folders);
                match text(&body["pathParamPrefix"]) {
                    "" => values.extend(of_path),
                    prefix => _ = values.insert(prefix.into(), of_path.into()),
                }
                all.push(self.with_values(body, values.into(), None)?);
            }
        }
        Ok(all)
    }

    fn of_path(&self, path: &str, is_folder: bool) -> Map<String, Value> {
        let (folder, file) = if is_folder {
            (path, "")
        } else {
            path.rsplit_once('/').unwrap_or((".", path))
        };
        let (segments, base): (Vec<&str>, _) = (
            folder.split('/').collect(),
            folder.rsplit('/').next().unwrap_or_default(),
        );
        let mut parts = vec![
            ("basename", base.to_owned()),
            ("basenameNormalized", normalized(base)),
        ];
        if !is_folder {
            parts.extend([
                ("filename", file.into()),
                ("filenameNormalized", normalized(file)),
            ]);
        }
        if self.templates.are_go {
            let mut path: Value = parts.into_iter().collect();
            (path["path"], path["segments"]) = (folder.into(), segments.into());
            return Map::from_iter([("path".into(), path)]);
        }
        let named = parts
            .into_iter()
            .map(|(key, value)| (format!("path.{key}"), value.into()));
        let numbered = segments
            .iter()
            .enumerate()
            .map(|(position, segment)| (format!("path[{position}]"), (*segment).into()));
        named
            .chain(numbered)
            .chain([("path".into(), folder.into())])
            .collect()
    }

    fn matrix(&self, body: &Value, depth: usize) -> Result<Vec<Parameters>, Diagnostic> {
        let [first, second] = items(&body["generators"]) else {
            return Err(unread("its matrix needs exactly two generators").help("correct it"));
        };
        let mut all = Vec::new();
        for own in self.parameters(first, depth)? {
            // Its own `values` may name parameters that only it has.
            let mut filled = second.clone();
            let later: Vec<Option<Value>> = bodies(&mut filled)
                .map(|body| body.remove("values"))
                .collect();
            filled = self.templates.fill(&filled, &own)?;
            for (body, values) in bodies(&mut filled).zip(later) {
                let values = values.map(|values| self.templates.fill_or_keep(&values, &own));
                body.extend(values.map(|values| ("values".to_owned(), values)));
            }
            for other in self.parameters(&filled, depth)? {
                let mut values = other.values;
                merge::overlay(&mut values, &own.values);
                all.push(self.counted(values, own.member.clone().or(other.member))?);
            }
            if all.len() > limits::GENERATED {
                return Err(too_many());
            }
        }
        Ok(all)
    }

    fn merge(&self, body: &Value, depth: usize) -> Result<Vec<Parameters>, Diagnostic> {
        let ([first, later @ ..], keys @ [_, ..]) =
            (items(&body["generators"]), items(&body["mergeKeys"]))
        else {
            return Err(unread("its merge needs generators and `mergeKeys`").help("correct it"));
        };
        let key = |one: &Parameters| {
            Fingerprint::of(
                keys.iter()
                    .map(|key| &one.values[text(key)])
                    .collect::<Vec<_>>(),
            )
        };
        let mut all = self.parameters(first, depth)?;
        let positions: HashMap<Fingerprint, usize> = all
            .iter()
            .enumerate()
            .map(|(position, one)| (key(one), position))
            .collect();
        for generator in later {
            for other in self.parameters(generator, depth)? {
                // Two that are assumed have the same unknown name, and are not the same cluster.
                let is_assumed = other
                    .member
                    .as_ref()
                    .is_some_and(|member| member.is_assumed);
                match positions.get(&key(&other)) {
                    _ if is_assumed => all.extend(all.first().cloned().map(|mut base| {
                        merge::patch(&mut base.values, &other.values);
                        Parameters {
                            member: other.member,
                            ..base
                        }
                    })),
                    Some(&position) => merge::patch(&mut all[position].values, &other.values),
                    None => {}
                }
            }
        }
        Ok(all)
    }
}

fn bodies(generator: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    generator
        .as_object_mut()
        .into_iter()
        .flat_map(Map::values_mut)
        .filter_map(Value::as_object_mut)
}

fn too_many() -> Diagnostic {
    unread(message!(
        "its generators pass the limit of {} Applications",
        limits::GENERATED
    ))
    .help("split the ApplicationSet")
}

/// Files go by Git's pathspec, in which a star crosses folders. Hidden folders are never listed.
fn matching(
    checkout: &Checkout,
    patterns: &[Value],
    lists_folders: bool,
) -> Result<BTreeSet<String>, Diagnostic> {
    let star = if lists_folders {
        Star::StaysInFolder
    } else {
        Star::CrossesFolders
    };
    let (excluding, including): (Vec<&Value>, Vec<&Value>) = patterns
        .iter()
        .partition(|pattern| pattern["exclude"] == true);
    let mut paths = BTreeSet::new();
    for pattern in including
        .iter()
        .map(|pattern| text(&pattern["path"]).trim_start_matches("./"))
    {
        let matcher = glob(pattern, star)?;
        for (path, _) in checkout.candidates_for(pattern) {
            if lists_folders {
                let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
                let visible =
                    folders.take_while(|folder| !folder.starts_with('.') && !folder.contains("/."));
                paths.extend(
                    visible
                        .filter(|folder| matcher.is_match(folder))
                        .map(String::from),
                );
            } else if matcher.is_match(&path) {
                paths.insert(path);
            }
        }
    }
    for pattern in excluding {
        let matcher = glob(text(&pattern["path"]), star)?;
        paths.retain(|path| !matcher.is_match(path));
    }
    Ok(paths)
}
