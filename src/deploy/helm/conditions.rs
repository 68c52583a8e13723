//! RBAC that a chart renders only under other conditions. A change to it shows in no output, so
//! it is unread when its template changes, or a value that the template names.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::{Parameter, Release, Values};
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::{Gap, json};
use crate::diagnostic::{Code, Diagnostic};
use crate::fingerprint::Fingerprint;
use crate::tree::{self, Entry, Files};
use crate::{model, yaml};

fn actions(template: &str) -> impl Iterator<Item = &str> {
    template
        .split("{{")
        .skip(1)
        .map(|rest| rest.split("}}").next().unwrap_or_default())
}

/// The keys that follow `.Values.`. An empty one stands for all.
fn named_keys(template: &str) -> impl Iterator<Item = &str> {
    let rests = template
        .split(".Values")
        .skip(1)
        .map(|rest| rest.strip_prefix('.').unwrap_or_default());
    rests.map(|rest| {
        rest.split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default()
    })
}

/// At any depth, since a subchart's values are nested.
fn add_named(values: &Value, keys: &BTreeSet<&str>, found: &mut Vec<Fingerprint>) {
    for (key, value) in values.as_object().into_iter().flatten() {
        if keys.contains(key.as_str()) || keys.contains("") {
            found.push(Fingerprint::of((key, value)));
        } else {
            add_named(value, keys, found);
        }
    }
}

impl Release {
    pub(crate) fn other_renderings(&self) -> Vec<Gap> {
        let chart = &self.chart;
        let gap = |file: &Entry, cause: &'static str, content| {
            let help = "review it by hand; or state the chart's values under `charts`, and the cluster's under `apiVersions`";
            Gap::new(
                Diagnostic::unread(Code::Chart, cause)
                    .at(&chart.files.location(&file.path))
                    .help(help),
                content,
            )
            .if_changed()
        };
        let lacks_values = self.unknowns == Self::UNKNOWN_VALUES;
        let unknowns = if self.inline_text().contains(UNKNOWN) {
            Self::UNKNOWN_VALUES
        } else {
            self.unknowns
        };
        let templates: Vec<_> = chart.templates().collect();
        let is_helper = |path: &Path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"))
        };
        let helpers: String = templates
            .iter()
            .filter(|(path, ..)| is_helper(path))
            .map(|(.., text)| text.as_str())
            .collect();

        let (mut gaps, mut may_grant) = (Vec::new(), false);
        for (path, file, text) in templates
            .iter()
            .filter(|(.., text)| model::names_granting_kind(text))
        {
            may_grant = true;
            let calls = actions(text)
                .any(|action| action.contains("include ") || action.contains("template "));
            let all = [text.as_str(), if calls { &helpers } else { "" }];
            if all
                .into_iter()
                .flat_map(actions)
                .any(|action| unknowns.iter().any(|word| action.contains(word)))
            {
                let values = self.values_named(&all.into_iter().flat_map(named_keys).collect());
                gaps.push(gap(
                    file,
                    "this template may grant more under other values, or on a real cluster",
                    Fingerprint::of((path, all, values)),
                ));
            }
        }
        for (path, file) in chart
            .contents
            .iter()
            .filter(|_| lacks_values && (may_grant || !chart.remote.is_empty()))
        {
            let name = path.to_string_lossy();
            if name.starts_with("values")
                && name != "values.yaml"
                && name != "values.schema.json"
                && tree::has_manifest_extension(path)
            {
                gaps.push(gap(
                    file,
                    "nothing says where the chart is installed with these values",
                    Fingerprint::of((path, chart.files.fingerprint(file))),
                ));
            }
        }
        gaps
    }

    fn values_named(&self, keys: &BTreeSet<&str>) -> Vec<Fingerprint> {
        let read = |files: &Files, file: &Entry| {
            yaml::decode_text(&files.read(file).unwrap_or_default()).into_owned()
        };
        let defaults = self
            .chart
            .contents
            .iter()
            .filter(|(path, _)| path.ends_with("values.yaml"));
        let given = self.values.iter().map(|values| match values {
            Values::File(files, file) => read(files, file),
            Values::Text(text) => text.clone(),
        });
        let mut found = Vec::new();
        for text in defaults
            .map(|(_, file)| read(&self.chart.files, file))
            .chain(given)
        {
            add_named(
                &json::document(&text, &self.chart.at).unwrap_or_default(),
                keys,
                &mut found,
            );
        }
        for parameter in &self.parameters {
            let (text, file) = match parameter {
                Parameter::Typed(pair) | Parameter::Text(pair) => (pair, None),
                Parameter::File(key, values) => (key, Some(values.fingerprint())),
            };
            found.extend(
                keys.iter()
                    .any(|key| text.contains(key))
                    .then(|| Fingerprint::of((text, file))),
            );
        }
        found
    }
}
