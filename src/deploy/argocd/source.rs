//! One source of an Application: its type, and how it is built.

use std::rc::Rc;

use serde_json::{Value, json};

use super::application::Application;
use crate::deploy::checkout::{Checkout, Star, glob};
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::follow::{Kind, unread};
use crate::deploy::helm::{Chart, Values};
use crate::deploy::json::{coerced_text, document, items, pairs, text};
use crate::deploy::kustomize::Edits;
use crate::deploy::{Gap, Recipe, merge};
use crate::diagnostic::{Code, Diagnostic};
use crate::fingerprint::Fingerprint;
use crate::lock::Key;
use crate::settings::lifts_load_restrictions;
use crate::tree::Entry;
use crate::yaml;

const SKIP_MARK: &str = "+argocd:skip-file-rendering";

/// Go's zero values count as not given.
fn is_given(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => entries.values().any(is_given),
        Value::Number(_) => true,
    }
}

/// The folder before the first part that is not known.
fn known_start(path: &str) -> &str {
    path.split_once(UNKNOWN).map_or(path, |(known, _)| {
        known.rsplit_once('/').map_or("", |(folder, _)| folder)
    })
}

impl Application<'_> {
    /// `None` if it gives no objects.
    pub(super) fn recipe(&self, source: &Value) -> Result<Option<Recipe>, Diagnostic> {
        let [url, path, chart] = ["repoURL", "path", "chart"].map(|key| text(&source[key]));
        if !chart.is_empty() {
            // Argo CD takes a URL without a scheme for a registry.
            let scheme = if url.contains("://") { "" } else { "oci://" };
            let key = Key::chart(
                &format!("{scheme}{url}"),
                chart,
                &coerced_text(&source["targetRevision"]),
            );
            let checkout = self.step.remote_chart(key)?;
            return self.release(source, &checkout, &checkout.root).map(Some);
        }
        if path.is_empty() && is_given(&source["ref"]) {
            return Ok(None);
        }
        if url.is_empty() {
            return Err(unread("it has no source").help("give it a `repoURL` and a `path`"));
        }
        if [url, path].iter().any(|part| part.contains(UNKNOWN)) {
            let help = "list the clusters, with their labels, under `clusters` in rolecast.yaml";
            return Err(unread(
                "its source depends on the name or the labels of a cluster that is not listed",
            )
            .help(help));
        }
        self.step.repository.claim(url, path);
        let checkout = self.checkout(source)?;
        let Some(folder) = self.step.reach(&checkout, path)? else {
            return Ok(None);
        };
        let source = &self.overridden(source, &checkout, &folder)?;
        // The API server keeps an empty `plugin`, while the controller drops the other blocks.
        let blocks = ["helm", "kustomize", "directory"].map(|key| is_given(&source[key]));
        let files = &checkout.files;
        match (blocks, source["plugin"].is_object()) {
            (_, true) => Err(unread(
                "its source is built by a config management plugin, which is never run",
            )),
            ([true, false, false], _) => self.release(source, &checkout, &folder).map(Some),
            ([false, true, false], _) => self.kustomization(source, &checkout, &folder).map(Some),
            ([false, false, false], _) if checkout.has_kustomization(&folder) => {
                self.kustomization(source, &checkout, &folder).map(Some)
            }
            ([false, false, false], _) if Chart::is_in(files, &folder) => {
                self.release(source, &checkout, &folder).map(Some)
            }
            ([false, false, _], _) => self
                .directory(&source["directory"], &checkout, &folder)
                .map(Some),
            _ => Err(
                unread("its source has more than one of `helm`, `kustomize` and `directory`")
                    .help("keep one"),
            ),
        }
    }

    fn checkout_if_any(&self, source: &Value) -> Option<Rc<Checkout>> {
        if is_given(&source["chart"]) {
            return None;
        }
        self.checkout(source).ok()
    }

    /// What in this repository may go into a source that was not built.
    pub(super) fn local_inputs(&self, source: &Value) -> Vec<Fingerprint> {
        let checkout = self.checkout_if_any(source);
        let mut inputs = Vec::new();
        if let Some(checkout) = &checkout {
            let path = text(&source["path"]);
            let folder = checkout.find(known_start(path));
            // A plugin's settings may name files.
            let settings = source["plugin"].to_string();
            let named = settings
                .split(['"', ' ', '=', ','])
                .flat_map(|word| [checkout.find_in(&folder, word), checkout.find(word)]);
            inputs.extend(
                named
                    .filter(Entry::is_file)
                    .map(|file| checkout.files.fingerprint(&file)),
            );
            inputs.extend(
                checkout.files_under(&folder).iter().map(|(inner, file)| {
                    Fingerprint::of((inner, checkout.files.fingerprint(file)))
                }),
            );
            if checkout.has_kustomization(&folder) {
                inputs.push(checkout.overlay(&folder, &Edits::default()).fingerprint());
            }
        }
        inputs.extend(
            self.possible_values(source, |_| true)
                .iter()
                .map(Values::fingerprint),
        );
        inputs
    }

    /// The files that the `wanted` entries of `valueFiles` could stand for, whatever is not known.
    pub(super) fn possible_values(&self, source: &Value, wanted: fn(&str) -> bool) -> Vec<Values> {
        let checkout = self.checkout_if_any(source);
        let own = checkout.as_ref().map(|checkout| {
            (
                &**checkout,
                checkout.find(known_start(text(&source["path"]))),
            )
        });
        let names = items(&source["helm"]["valueFiles"])
            .iter()
            .map(text)
            .filter(|name| wanted(name));
        let files = |name: &str| {
            self.value_files(
                source,
                &name.replace(UNKNOWN, "*"),
                own.as_ref().map(|(checkout, folder)| (*checkout, folder)),
            )
        };
        names
            .flat_map(|name| files(name).unwrap_or_default())
            .collect()
    }

    fn overridden(
        &self,
        source: &Value,
        checkout: &Checkout,
        folder: &Entry,
    ) -> Result<Value, Diagnostic> {
        let mut merged = source.clone();
        for name in [
            ".argocd-source.yaml".into(),
            format!(".argocd-source-{}.yaml", self.name),
        ] {
            let file = checkout.find_in(folder, &name);
            if !file.is_missing() {
                let patch = document(
                    &yaml::decode_text(&checkout.files.require(&file)?),
                    &checkout.files.location(&file.path),
                )?;
                if patch.is_object() {
                    merge::patch(&mut merged, &patch);
                }
                self.step.repository.note_read(&file);
            }
        }
        for key in ["chart", "path", "repoURL", "targetRevision"] {
            merged[key] = source[key].clone();
        }
        Ok(merged)
    }

    fn kustomization(
        &self,
        source: &Value,
        checkout: &Checkout,
        folder: &Entry,
    ) -> Result<Recipe, Diagnostic> {
        if !checkout.has_kustomization(folder) {
            return Err(
                unread("its source has `kustomize` options, and no kustomization")
                    .help("add one, or remove the options"),
            );
        }
        let options = &source["kustomize"];
        let filled = |key: &str, expands: bool| -> Value {
            let fill = |(key, value): (String, String)| {
                (
                    key,
                    if expands {
                        self.expand(source, &value)
                    } else {
                        value
                    },
                )
            };
            pairs(&options[key]).into_iter().map(fill).collect()
        };
        let mut components = items(&options["components"]).to_vec();
        components.retain(|path| {
            options["ignoreMissingComponents"] != true
                || !checkout.find_in(folder, text(path)).is_missing()
        });
        let labels = filled("commonLabels", true);
        let edits = Edits {
            replaced: ["namespace", "namePrefix", "nameSuffix"]
                .map(|key| (key, text(&options[key]).into()))
                .into(),
            added: vec![
                match options["labelWithoutSelector"] == true && is_given(&labels) {
                    true => ("labels", json!([{"pairs": labels}])),
                    false => ("commonLabels", labels),
                },
                (
                    "commonAnnotations",
                    filled(
                        "commonAnnotations",
                        options["commonAnnotationsEnvsubst"] == true,
                    ),
                ),
                ("patches", options["patches"].clone()),
                ("components", components.into()),
            ],
            loads_from_anywhere: self.loads_from_anywhere(),
            capabilities: self.capabilities(options),
            by: Some(self.step.held.at.clone()),
            ..Edits::default()
        };
        Ok(Recipe::Kustomization(checkout.overlay(folder, &edits)))
    }

    fn loads_from_anywhere(&self) -> bool {
        let step = self.step;
        if let Some(stated) = &step.settings(step.here).deploy.kustomize_build_options {
            return lifts_load_restrictions(stated);
        }
        step.want(step.here, "kustomize.buildOptions");
        let in_map = step
            .all(Kind::ConfigMap, |map| map.name == "argocd-cm")
            .into_iter()
            .map(|map| map.json["data"]["kustomize.buildOptions"].clone());
        let of_operator = step
            .all(Kind::ArgoCd, |_| true)
            .into_iter()
            .map(|instance| instance.spec()["kustomizeBuildOptions"].clone());
        in_map
            .chain(of_operator)
            .any(|options| lifts_load_restrictions(text(&options)))
    }

    fn directory(
        &self,
        options: &Value,
        checkout: &Checkout,
        folder: &Entry,
    ) -> Result<Recipe, Diagnostic> {
        let pattern = |key| {
            Some(text(&options[key]))
                .filter(|pattern| !pattern.is_empty())
                .map(|pattern| glob(pattern, Star::CrossesFolders))
                .transpose()
        };
        let (include, exclude, files) = (pattern("include")?, pattern("exclude")?, &checkout.files);
        let all = if options["recurse"] == true {
            checkout.files_under(folder)
        } else {
            checkout.files_in(folder)?
        };
        let (mut manifests, mut jsonnet) = (Vec::new(), None);
        for (inner, file) in all {
            let is_chosen = include.as_ref().is_none_or(|glob| glob.is_match(&inner))
                && !exclude.as_ref().is_some_and(|glob| glob.is_match(&inner));
            let is_skipped =
                || yaml::decode_text(&files.read(&file).unwrap_or_default()).contains(SKIP_MARK);
            match inner.rsplit_once('.').map(|(_, ending)| ending) {
                _ if file.is_blocked() && options["recurse"] == true => manifests.push(file),
                Some("yaml" | "yml" | "json") if is_chosen && !is_skipped() => manifests.push(file),
                Some("jsonnet") if is_chosen => jsonnet = jsonnet.or(Some(file)),
                _ => {}
            }
        }
        if let Some(file) = jsonnet {
            // It may import any file of the repository.
            let all = checkout.files_under(&checkout.root).into_iter();
            let inputs = all.filter(|(path, file)| {
                path.ends_with("sonnet") || file.real.starts_with(&folder.real)
            });
            let inputs: Vec<Fingerprint> =
                inputs.map(|(_, file)| files.fingerprint(&file)).collect();
            let reason = Diagnostic {
                code: Code::Template,
                ..unread("Jsonnet is not evaluated")
            };
            self.step.add_gap(
                &self.target,
                Gap::new(
                    reason.at(&files.location(&file.path)),
                    Fingerprint::of((inputs, options)),
                ),
            );
        }
        Ok(Recipe::Files(files.clone().into(), manifests))
    }
}
