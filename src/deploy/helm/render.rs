//! Runs `helm template` on a private copy of a chart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use super::program::{self, NO_SCHEMA};
use super::{Parameter, Release, Values};
use crate::deploy::builds::Output;
use crate::deploy::sandbox::{self, Failure, Limits};
use crate::deploy::{Gap, kustomize};
use crate::diagnostic::{Code, Diagnostic, Form, Location, message, words};
use crate::tree::Scratch;
use crate::{model, yaml};

/// Functions that give another result at each run.
const UNSTABLE: [&str; 6] = [
    "rand",
    "uuidv4",
    "shuffle",
    " now",
    "genCA",
    "genSelfSigned",
];

impl Release {
    pub(crate) fn render(&self) -> Result<Output, Diagnostic> {
        let cannot_copy = |error| sandbox::cannot_copy(&error, &self.chart.at);
        let scratch = Scratch::new().map_err(cannot_copy)?;
        let chart = Path::new(if self.chart.entry.is_file() {
            "/chart.tgz"
        } else {
            "/chart"
        });
        self.chart.copy(&scratch, chart)?.map_err(cannot_copy)?;
        if self.drops_defaults {
            scratch
                .add_file(&chart.join("values.yaml"), b"")
                .map_err(cannot_copy)?;
        }
        let run = || {
            let command = self.command(&scratch, chart)?;
            let bytes = sandbox::run(command, &scratch, Limits::OF_A_BUILD, false);
            Ok(
                yaml::decode_text(&bytes.map_err(|failure| self.explain(failure, &scratch))?)
                    .into_owned(),
            )
        };
        let text: String = run()?;
        let mut output = Output {
            at: self
                .chart
                .at
                .in_form(Form::Built(Arc::new(self.origins(&text)))),
            text,
            gaps: Vec::new(),
        };
        if self
            .chart
            .templates()
            .any(|(.., text)| UNSTABLE.iter().any(|name| text.contains(name)))
        {
            self.leave_out_unstable(&mut output, &run()?);
        }
        for patches in &self.post_renderers {
            output = post_render(output, patches, &self.chart.at)?;
        }
        Ok(output)
    }

    /// Each value from the repository is joined to its flag, or follows `--`, so none can pose as a
    /// flag.
    fn command(&self, scratch: &Scratch, chart: &Path) -> Result<Command, Diagnostic> {
        let mut count = 0;
        let mut add_file = |values: &Values| -> Result<String, Diagnostic> {
            let bytes = match values {
                Values::File(files, entry) => files.require(entry)?,
                Values::Text(text) => text.clone().into_bytes(),
            };
            count += 1;
            let name = format!("values-{count}");
            let written = scratch.add_file(&Path::new("/").join(&name), &bytes);
            written
                .map(|()| name)
                .map_err(|error| sandbox::cannot_copy(&error, &self.chart.at))
        };
        let mut command =
            program::command(scratch).ok_or_else(|| self.explain(sandbox::not_found(), scratch))?;
        command
            .current_dir(scratch.root())
            .args(["template", NO_SCHEMA]);
        command.arg(format!("--namespace={}", self.namespace));
        command.arg(format!(
            "--kube-version={}",
            self.capabilities.kube_version()
        ));
        command.args(
            self.capabilities
                .all_api_versions()
                .iter()
                .map(|one| format!("--api-versions={one}")),
        );
        command.args((!self.skips_crds).then_some("--include-crds"));
        for values in &self.values {
            command.arg(format!("--values={}", add_file(values)?));
        }
        for parameter in &self.parameters {
            command.arg(match parameter {
                Parameter::Typed(pair) => format!("--set={pair}"),
                Parameter::Text(pair) => format!("--set-string={pair}"),
                // With either of those, the key could name a file of its own.
                Parameter::File(key, _) if key.contains([',', '=']) => {
                    let cause = message!("{} is not a valid name for a file parameter", key);
                    return Err(Diagnostic::error(Code::BuildFailed, cause)
                        .at(&self.chart.at)
                        .help("correct it"));
                }
                Parameter::File(key, values) => format!("--set-file={key}={}", add_file(values)?),
            });
        }
        command
            .arg("--")
            .arg(&self.name)
            .arg(scratch.path_of(chart));
        Ok(command)
    }

    fn explain(&self, failure: Failure, scratch: &Scratch) -> Diagnostic {
        let (cause, help) = match failure {
            Failure::CannotStart(error) => (
                message!(
                    "this is a Helm chart, and helm could not be run: {}",
                    words(error)
                ),
                "install Helm 3.16 or later",
            ),
            Failure::Exited(_) if self.has_secret_values => (
                "helm cannot render this chart; its message may quote a Secret, and is not shown"
                    .into(),
                "run `helm template` with the same values",
            ),
            Failure::Exited(stderr) => {
                let error = stderr
                    .split_once("Error: ")
                    .map_or(&*stderr, |(_, error)| error);
                let error = error
                    .split("\n\n")
                    .next()
                    .unwrap_or_default()
                    .replace(&*scratch.root().to_string_lossy(), "");
                (
                    message!(
                        "helm cannot render this chart: {}",
                        sandbox::tidied(error.trim())
                    ),
                    "correct it, or state the values that it needs under `charts`",
                )
            }
            other => other.past_limit("helm"),
        };
        Diagnostic::error(Code::Chart, cause)
            .at(&self.chart.at)
            .help(help)
    }

    /// Helm starts each document with the name of its template. A template can write such a line
    /// too, so only the first counts.
    fn origins(&self, text: &str) -> BTreeMap<u32, Location> {
        let chart = &self.chart;
        let origin = |document: &str| {
            let (_, inner) = document
                .lines()
                .next()?
                .strip_prefix("# Source: ")?
                .split_once('/')?;
            let mut aliases = chart.aliases.iter().filter_map(|(alias, own)| {
                Some(own.join(Path::new(inner).strip_prefix(alias).ok()?))
            });
            let path = aliases.next_back().unwrap_or(PathBuf::from(inner));
            let (_, file) = chart.contents.iter().find(|(own, _)| *own == path)?;
            Some(chart.files.location(&file.path))
        };
        let chunks = yaml::split(text).into_iter();
        chunks
            .map(|chunk| {
                (
                    chunk.first_line,
                    origin(chunk.text).unwrap_or_else(|| chart.at.clone()),
                )
            })
            .collect()
    }

    /// Otherwise each comparison would show a gain that is none.
    fn leave_out_unstable(&self, output: &mut Output, again: &str) {
        let stable: BTreeSet<&str> = yaml::split(again).iter().map(|chunk| chunk.text).collect();
        let mut text = output.text.clone();
        for chunk in yaml::split(&output.text) {
            if !stable.contains(chunk.text) && model::names_granting_kind(chunk.text) {
                let reason = Diagnostic::unread(
                    Code::Chart,
                    "this template gives another object each time it is rendered",
                );
                let reason = reason
                    .at(&output.at.on(chunk.first_line).cited())
                    .help("take the random part out of it");
                output.gaps.push(Gap::new(reason, self.fingerprint()));
                text = text.replacen(
                    chunk.text,
                    &"\n".repeat(chunk.text.matches('\n').count()),
                    1,
                );
            }
        }
        output.text = text;
    }
}

fn post_render(rendered: Output, patches: &Value, at: &Location) -> Result<Output, Diagnostic> {
    // No other key, so that none names a file.
    let inline = |patch: &Value| json!({"patch": patch["patch"], "target": patch["target"]});
    let patches: Value = patches
        .as_array()
        .into_iter()
        .flatten()
        .map(inline)
        .collect();
    let output = kustomize::patched(&rendered, &patches, at)?;
    Ok(Output {
        gaps: rendered.gaps,
        ..output
    })
}
