//! An Application's `helm` options.

use serde_json::Value;

use super::application::Application;
use crate::deploy::Recipe;
use crate::deploy::checkout::{Checkout, Star, glob};
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::follow::unread;
use crate::deploy::helm::{Capabilities, Parameter, Release, Values};
use crate::deploy::json::{coerced_text, items, text};
use crate::deploy::repository::shown_url;
use crate::diagnostic::{Diagnostic, message};
use crate::tree::{self, Entry};

/// A comma would start another parameter, except in a list.
fn escaped(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        value.into()
    } else {
        value.replace("\\,", ",").replace(',', "\\,")
    }
}

impl Application<'_> {
    pub(super) fn release(
        &self,
        source: &Value,
        checkout: &Checkout,
        folder: &Entry,
    ) -> Result<Recipe, Diagnostic> {
        let options = &source["helm"];
        let or = |key, default| {
            Some(text(&options[key]))
                .filter(|given| !given.is_empty())
                .unwrap_or(default)
        };
        let capabilities = self.capabilities(options);

        let mut release = Release::new(
            checkout.chart(folder)?,
            or("releaseName", self.name),
            or("namespace", self.namespace()),
            capabilities,
        );
        (release.skips_crds, release.unknowns) =
            (options["skipCrds"] == true, Release::UNKNOWN_TO_ARGO_CD);
        for name in items(&options["valueFiles"]) {
            release.values.extend(self.value_files(
                source,
                text(name),
                Some((checkout, folder)),
            )?);
        }
        match &options["valuesObject"] {
            Value::Null => release.values.extend(
                options["values"]
                    .as_str()
                    .map(|text| Values::Text(text.into())),
            ),
            object => release.values.push(Values::Text(object.to_string())),
        }
        for parameter in items(&options["parameters"]) {
            let pair = format!(
                "{}={}",
                text(&parameter["name"]),
                escaped(&self.expand(source, &coerced_text(&parameter["value"])))
            );
            release
                .parameters
                .push(if parameter["forceString"] == true {
                    Parameter::Text(pair)
                } else {
                    Parameter::Typed(pair)
                });
        }
        for parameter in items(&options["fileParameters"]) {
            let files =
                self.value_files(source, text(&parameter["path"]), Some((checkout, folder)))?;
            release.parameters.extend(
                files
                    .into_iter()
                    .map(|file| Parameter::File(text(&parameter["name"]).into(), file)),
            );
        }
        Ok(Recipe::Release(release.into()))
    }

    /// `options` are the source's for helm or for kustomize.
    pub(super) fn capabilities(&self, options: &Value) -> Capabilities {
        let mut capabilities = Capabilities::of(self.step.settings(&self.target));
        if let Some(version) = options["kubeVersion"]
            .as_str()
            .filter(|version| !version.is_empty())
        {
            capabilities.kube_version = version.into();
        }
        capabilities
            .api_versions
            .extend(items(&options["apiVersions"]).iter().map(coerced_text));
        capabilities
    }

    /// What one entry of `valueFiles` stands for. `own` is the chart's folder, if that is at hand.
    pub(super) fn value_files(
        &self,
        source: &Value,
        name: &str,
        own: Option<(&Checkout, &Entry)>,
    ) -> Result<Vec<Values>, Diagnostic> {
        if name.contains("://") {
            return Err(unread(message!(
                "the value file {} is not fetched",
                shown_url(name)
            )));
        }
        let (reference, rest) = name
            .strip_prefix('$')
            .and_then(|name| name.split_once('/'))
            .unwrap_or_default();
        let other = self
            .sources()
            .into_iter()
            .find(|other| !reference.is_empty() && other["ref"] == reference);
        let referenced = other.map(|other| {
            if !rest.contains(['*', '$']) && source["helm"]["ignoreMissingValueFiles"] != true {
                self.step.repository.claim(text(&other["repoURL"]), rest);
            }
            self.checkout(&other)
        });
        let referenced = referenced.transpose()?;
        let (checkout, folder, path) = match (&referenced, own) {
            (Some(checkout), _) => (&**checkout, &checkout.root, self.expand(source, rest)),
            (None, Some((checkout, folder))) => (checkout, folder, self.expand(source, name)),
            (None, None) => return Ok(Vec::new()),
        };
        if path.contains(UNKNOWN) {
            return Err(unread(
                "a value file depends on the name or the labels of a cluster that is not listed",
            )
            .help("list the clusters under `clusters` in rolecast.yaml"));
        }
        let mut files = vec![checkout.find_in(folder, &path)];
        if path.contains(['*', '?', '[']) {
            let from_root = tree::relative(
                &checkout.files.absolute(&files[0].path),
                &checkout.files.absolute(&checkout.root.path),
            );
            let pattern = from_root.to_string_lossy();
            let matcher = glob(&pattern, Star::StaysInFolder)?;
            files = checkout
                .candidates_for(&pattern)
                .into_iter()
                .filter(|(path, _)| matcher.is_match(path))
                .map(|(_, file)| file)
                .collect();
        }
        files.retain(|file| !file.is_missing());
        if files.is_empty() && source["helm"]["ignoreMissingValueFiles"] != true {
            return Err(
                unread(message!("the value file {} is missing", name)).help("correct the path")
            );
        }
        for file in &files {
            self.step.repository.note_found(&file.real);
        }
        Ok(files
            .into_iter()
            .map(|file| Values::File(checkout.files.clone().into(), file))
            .collect())
    }
}
