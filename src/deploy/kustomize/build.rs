//! Runs kustomize on a private copy of an overlay's inputs.

use std::io;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use super::origins::{self, WrittenFile};
use super::{Overlay, Role};
use crate::deploy::sandbox::{self, Failure, Limits};
use crate::diagnostic::{Code, Diagnostic, Form, message, words};
use crate::model::{ParsedFile, Reader};
use crate::tree::Scratch;
use crate::{limits, yaml};

const LONGEST_CAUSE: usize = 300;

impl Overlay {
    /// What it builds to, without its remote bases and charts.
    pub(crate) fn build(&self, reader: Reader) -> Result<ParsedFile, Diagnostic> {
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
        let scratch = self.copy(&contents).map_err(|error| {
            let cause = message!(
                "cannot copy this kustomization to a temporary folder: {}",
                words(error)
            );
            Diagnostic::error(Code::CannotWrite, cause)
                .at(&self.at)
                .help("check TMPDIR")
        })?;
        let output = self
            .run_kustomize(&scratch)
            .map_err(|failure| self.explain(failure, &scratch))?;

        let text = yaml::decode_text(&output);
        let at = self.at.in_form(Form::Built(OnceLock::new()));
        let built = reader.text(&text, &at);
        let sources = contents
            .iter()
            .filter(|(input, _)| input.role != Role::Data);
        let sources = sources.map(|(input, bytes)| WrittenFile {
            at: self.files.location(&input.entry.path),
            is_resource: input.role == Role::Resource,
            text: yaml::decode_text(bytes),
        });
        if let Form::Built(origins) = &at.source.form {
            origins.get_or_init(|| origins::trace(&text, &built, sources, &self.at));
        }
        Ok(built)
    }

    fn copy(&self, contents: &[(&super::BuildInput, Vec<u8>)]) -> io::Result<Scratch> {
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

    /// Runs `kustomize build`, or `kubectl kustomize` where there is no kustomize.
    fn run_kustomize(&self, scratch: &Scratch) -> Result<Vec<u8>, Failure> {
        let limits = Limits {
            time: Duration::from_secs(limits::BUILD_SECONDS),
            output_bytes: limits::FILE_BYTES,
        };
        let run = |program, subcommand| {
            let mut command = Command::new(program);
            command
                .arg(subcommand)
                .arg(scratch.path_of(&self.folder.real));
            sandbox::run(
                &mut command,
                scratch,
                limits,
                self.builds_plugin_configurations,
            )
        };
        match run("kustomize", "build") {
            Err(Failure::CannotStart(error)) if error.kind() == io::ErrorKind::NotFound => {
                run("kubectl", "kustomize")
            }
            other => other,
        }
    }

    fn explain(&self, failure: Failure, scratch: &Scratch) -> Diagnostic {
        let pipe_it_in = "pipe the build in: kustomize build OVERLAY | rolecast COMMAND -";
        let (cause, help) = match failure {
            Failure::Exited(stderr) => return self.failure(&stderr, scratch),
            Failure::CannotStart(error) => (
                message!("this is a kustomization, and neither kustomize nor kubectl could be run: {}", words(error)),
                "install one of them, or pass --raw to read the files as they are",
            ),
            Failure::Unconfined => (
                "this kustomization builds the configuration of a plugin, which could name a URL, and this system cannot keep kustomize off the network".into(),
                pipe_it_in,
            ),
            Failure::TooSlow => (
                message!("kustomize passed the limit of {} seconds", words(limits::BUILD_SECONDS)),
                pipe_it_in,
            ),
            Failure::TooMuchOutput => (
                message!("kustomize passed the limit of {} MiB of output", limits::FILE_BYTES / limits::MIB),
                "split the kustomization",
            ),
        };
        Diagnostic::error(Code::BuildFailed, cause)
            .at(&self.at)
            .help(help)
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
        let is_partial = self
            .kustomizations
            .iter()
            .any(|own| own.offline_text.is_some());
        let how = words(if is_partial {
            " without its remote bases and charts"
        } else {
            ""
        });
        Diagnostic::error(
            Code::BuildFailed,
            message!(
                "kustomize cannot build this{}: {}",
                how,
                tidied(root_cause(&text))
            ),
        )
        .at(&self.at)
        .help(
            "correct it; if the build needs flags, pipe it in: kustomize build ... | rolecast \
             COMMAND -",
        )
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

/// Without Go's extra quoting and its memory addresses, which differ from run to run, and cut to a
/// readable length.
fn tidied(cause: &str) -> String {
    let words = cause
        .split(' ')
        .filter(|word| !word.contains("{0x") && !word.contains("(0x") && !word.starts_with("0x"));
    let text = words
        .collect::<Vec<_>>()
        .join(" ")
        .replace("\\\"", "\"")
        .replace('"', "'");
    match text.char_indices().nth(LONGEST_CAUSE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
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
