//! Runs kustomize on a private copy of an overlay's inputs.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::origins::{self, WrittenFile};
use super::{BuildInput, Overlay, Role, policy_generator};
use crate::deploy::builds::Output;
use crate::deploy::helm;
use crate::deploy::sandbox::{self, Failure, Limits, tidied};
use crate::diagnostic::{Code, Diagnostic, Form, Location, message, words};
use crate::tree::Scratch;
use crate::yaml;

/// Runs `kustomize build`, or `kubectl kustomize` where there is no kustomize.
fn run(
    scratch: &Scratch,
    folder: &Path,
    needs_kernel: bool,
    add_flags: impl Fn(&mut Command) -> io::Result<()>,
) -> Result<String, Failure> {
    static PROGRAM: LazyLock<Option<(PathBuf, &str)>> = LazyLock::new(|| {
        [("kustomize", "build"), ("kubectl", "kustomize")]
            .into_iter()
            .find_map(|(name, subcommand)| Some((sandbox::find(name)?, subcommand)))
    });
    let (program, subcommand) = PROGRAM.as_ref().ok_or_else(sandbox::not_found)?;
    let mut command = Command::new(program);
    command.arg(subcommand).arg(scratch.path_of(folder));
    add_flags(&mut command).map_err(Failure::CannotStart)?;
    let output = sandbox::run(command, scratch, Limits::OF_A_BUILD, needs_kernel);
    Ok(yaml::decode_text(&output?).into_owned())
}

fn explain(failure: Failure, at: &Location) -> Diagnostic {
    let (cause, help) = match failure {
        Failure::Exited(stderr) => (
            message!("kustomize cannot apply these patches: {}", shown(&stderr)),
            "correct them",
        ),
        Failure::CannotStart(error) => (
            message!(
                "this is a kustomization, and neither kustomize nor kubectl could be run: {}",
                words(error)
            ),
            "install one of them, or pass --raw to read the files as they are",
        ),
        other => other.past_limit("kustomize"),
    };
    Diagnostic::error(Code::BuildFailed, cause)
        .at(at)
        .help(help)
}

/// `patches` are inline, as in a kustomization.
pub(crate) fn patched(
    input: &Output,
    patches: &Value,
    at: &Location,
) -> Result<Output, Diagnostic> {
    let copy = || {
        let scratch = Scratch::new()?;
        let kustomization = json!({"resources": ["input.yaml"], "patches": patches});
        scratch.add_file(Path::new("/input.yaml"), input.text.as_bytes())?;
        scratch.add_file(
            Path::new("/kustomization.yaml"),
            kustomization.to_string().as_bytes(),
        )?;
        Ok(scratch)
    };
    let scratch = copy().map_err(|error| sandbox::cannot_copy(&error, at))?;
    let text =
        run(&scratch, Path::new("/"), false, |_| Ok(())).map_err(|failure| explain(failure, at))?;
    let source = WrittenFile {
        at: input.at.clone(),
        is_resource: true,
        text: input.text.as_str().into(),
    };
    Ok(traced(text, [source].into_iter(), at))
}

fn traced<'a>(
    text: String,
    sources: impl Iterator<Item = WrittenFile<'a>>,
    at: &Location,
) -> Output {
    let origins = origins::trace(&text, sources, at);
    Output {
        at: at.in_form(Form::Built(Arc::new(origins))),
        text,
        gaps: Vec::new(),
    }
}

impl Overlay {
    /// What it builds to, without what is remote.
    pub(crate) fn build(&self) -> Result<Output, Diagnostic> {
        if let Some(problem) = &self.problem {
            return Err(problem.clone());
        }
        let mut contents = Vec::new();
        for input in self
            .built_inputs()
            .filter(|input| !input.entry.is_missing())
        {
            contents.push((input, self.files.require(&input.entry)?));
        }
        let cannot_copy = |error| sandbox::cannot_copy(&error, &self.at);
        let scratch = self.copy(&contents).map_err(cannot_copy)?;
        for chart in &self.charts {
            chart
                .copy(&scratch, &chart.entry.real)?
                .map_err(cannot_copy)?;
        }
        // The innermost first, since a policy may hold the build of another kustomization.
        let mut has_policies = false;
        for own in self.kustomizations.iter().rev() {
            for (name, generator) in &own.policy_generators {
                let build = |folder: &Path| self.run(&scratch, folder);
                let text = policy_generator::expand(generator, &self.files, &own.folder, &build)
                    .map_err(|error| {
                        if error.places.is_empty() {
                            error.at(&own.at)
                        } else {
                            error
                        }
                    })?;
                scratch
                    .add_file(&own.folder.real.join(name), text.as_bytes())
                    .map_err(cannot_copy)?;
                has_policies = true;
            }
        }
        let text = self.run(&scratch, &self.folder.real)?;

        let of_deployer = self.added_by.iter().map(|(at, text)| WrittenFile {
            at: at.in_form(Form::Built(Arc::new(BTreeMap::from([(0, at.clone())])))),
            is_resource: false,
            text: text.into(),
        });
        let of_files = contents
            .iter()
            .filter(|(input, _)| input.role != Role::Data)
            .map(|(input, bytes)| WrittenFile {
                at: self.files.location(&input.entry.path),
                is_resource: input.role == Role::Resource
                    || (has_policies && input.role == Role::Patch),
                text: yaml::decode_text(bytes),
            });
        Ok(traced(text, of_deployer.chain(of_files), &self.at))
    }

    fn copy(&self, contents: &[(&BuildInput, Vec<u8>)]) -> io::Result<Scratch> {
        let scratch = Scratch::new()?;
        for folder in &self.folders {
            scratch.add_folder(folder)?;
        }
        for (input, bytes) in contents {
            scratch.add_file(&input.entry.real, bytes)?;
        }
        for own in &self.kustomizations {
            if let Some(text) = &own.offline_text {
                scratch.add_file(&own.file.real, text.as_bytes())?;
            }
        }
        for (link, target) in &self.links {
            scratch.add_link(link, target)?;
        }
        Ok(scratch)
    }

    fn run(&self, scratch: &Scratch, folder: &Path) -> Result<String, Diagnostic> {
        let add_flags = |command: &mut Command| {
            // Only where every path has been checked, since it lets kustomize read any file.
            if self.loads_from_anywhere && !self.builds_plugin_configurations {
                command.arg("--load-restrictor=LoadRestrictionsNone");
            }
            if self.charts.is_empty() {
                Ok(())
            } else {
                helm::wrapper_for_kustomize(command, scratch, &self.capabilities)
            }
        };
        run(
            scratch,
            folder,
            self.builds_plugin_configurations,
            add_flags,
        )
        .map_err(|failure| match failure {
            Failure::Exited(stderr) => self.failure(&stderr, scratch),
            other => explain(other, &self.at),
        })
    }

    fn failure(&self, stderr: &str, scratch: &Scratch) -> Diagnostic {
        if stderr.contains("external plugin") && stderr.contains("Rolecast") {
            let cause =
                "this overlay runs rolecast as a plugin, so its build already holds the RBAC";
            return Diagnostic::error(Code::BuildFailed, cause)
                .at(&self.at)
                .help(
                    "pipe it in: kustomize build --enable-alpha-plugins --enable-exec OVERLAY | \
                     rolecast COMMAND -",
                );
        }
        let lines: Vec<&str> = stderr
            .lines()
            .filter(|line| !line.starts_with("# Warning"))
            .map(str::trim)
            .collect();
        let here = scratch.path_of(self.files.working_directory()).join("");
        let text = lines
            .join(" ")
            .replace(&*here.to_string_lossy(), "")
            .replace(&*scratch.root().to_string_lossy(), "");
        let is_partial = self.kustomizations.iter().any(|own| {
            !own.remote.is_empty() || own.charts.is_some() || !own.lacking_charts.is_empty()
        });
        let how = words(if is_partial {
            " without its remote bases and charts"
        } else {
            ""
        });
        Diagnostic::error(
            Code::BuildFailed,
            message!("kustomize cannot build this{}: {}", how, shown(&text)),
        )
        .at(&self.at)
        .help(
            "correct it; if the build needs flags, pipe it in: kustomize build ... | rolecast \
             COMMAND -",
        )
    }
}

/// kustomize quotes the whole of a patch or a list of literals that it cannot parse.
fn shown(error: &str) -> String {
    let cause = root_cause(error);
    let may_quote_secret = cause.contains("literal source")
        || cause.contains("stringData")
        || (cause.contains("Secret") && cause.contains("data"));
    if may_quote_secret {
        "the cause is not shown, since it may quote a Secret".into()
    } else {
        tidied(cause)
    }
}

/// kustomize wraps an error once for each kustomization on the way to it. And it tries each entry
/// as a file and then as a folder, and reports both attempts: `accumulation err='FILE': FOLDER`.
fn root_cause(error: &str) -> &str {
    let mut cause = error
        .trim()
        .trim_start_matches("Error: ")
        .trim_start_matches("error: ");
    if let Some((_, innermost)) = cause.rsplit_once("recursed accumulation of ") {
        cause = innermost
            .split_once("': ")
            .map_or(innermost, |(_, rest)| rest)
            .trim_matches('"');
    }
    let Some((_, attempts)) = cause.split_once("accumulation err='accumulating resources from '")
    else {
        return cause;
    };
    let attempts = attempts
        .split_once("': ")
        .map_or(attempts, |(_, rest)| rest);
    if let Some((_, as_folder)) = attempts.split_once("must resolve to a file': ") {
        return as_folder;
    }
    let ends = [
        "': must build at directory",
        "': evalsymlink failure",
        "': got file ",
    ];
    ends.iter()
        .find_map(|end| attempts.split_once(end))
        .map_or(attempts, |(as_file, _)| as_file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_cause_comes_out_of_kustomizes_wrapping() {
        let outer = "Error: accumulating resources: accumulation err='accumulating resources from \
                     '../base': 'base' must resolve to a file': ";
        let missing = "recursed accumulation of path 'base': accumulating resources: accumulation \
                       err='accumulating resources from 'a.yaml': open base/a.yaml: no such file \
                       or directory': must build at directory: not a valid directory: evalsymlink \
                       failure on 'base/a.yaml' : lstat base/a.yaml: no such file or directory";
        assert_eq!(
            root_cause(&format!("{outer}{missing}")),
            "open base/a.yaml: no such file or directory"
        );
        let bare = "couldn't make target for path 'base': unable to find one of \
                    'kustomization.yaml' in directory 'base'";
        assert_eq!(root_cause(&format!("{outer}{bare}")), bare);
        assert_eq!(
            root_cause("Error: no matches for Id Role.v1/x\n"),
            "no matches for Id Role.v1/x"
        );
    }
}
