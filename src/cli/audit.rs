//! `rolecast audit`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::options::ReportOptions;
use super::{Outcome, Session, sides};
use crate::diagnostic::Failed;
use crate::pipeline::UnreadEntry;
use crate::report::Preface;
use crate::report::audit::Audit;
use crate::report::sarif::Paths;
use crate::review::audit::{self, Verdict};
use crate::review::change;
use crate::severity::Severity;
use crate::tree::git;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Report only the findings that are new since this branch left REV
    #[arg(long, value_name = "REV")]
    base: Option<String>,

    /// Exit 1 on a finding of this severity or a graver one
    #[arg(
        long,
        value_name = "SEVERITY",
        default_value = "critical",
        ignore_case = true
    )]
    fail_on: Severity,

    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,

    #[command(flatten)]
    options: ReportOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let (mut verdict, unread, changed_settings) = match &arguments.base {
        Some(revision) => {
            let (comparison, changed_settings) =
                sides::of_revision(&arguments.options, revision, &arguments.paths, session)?;
            audit::check_ids(
                comparison
                    .clusters
                    .iter()
                    .flat_map(|compared| &compared.settings.accept),
                &mut session.diagnostics,
            );
            let verdict = session.diagnostics.require(change::findings(comparison))?;
            (verdict, &comparison.unread[..], changed_settings)
        }
        None => {
            let (verdict, unread) = of_all(&arguments, session)?;
            (verdict, unread, Vec::new())
        }
    };
    session.diagnostics.check()?;
    verdict.sort();
    let mut preface = Preface::take(&mut session.diagnostics, unread);
    preface.changed_settings = changed_settings;
    let audit = Audit {
        preface: &preface,
        verdict: &verdict,
        fail_on: arguments.fail_on,
    };
    let stdout = match arguments.format {
        Format::Text => audit.text(session.has_colour),
        Format::Json => audit.json(),
        Format::Sarif => {
            let working_directory = session.disk.working_directory();
            let top = git::top_of(working_directory);
            audit.sarif(Paths {
                working_directory,
                root: top.as_deref().unwrap_or(working_directory),
            })
        }
    };
    let fails = verdict
        .findings
        .iter()
        .any(|found| found.item.lead.severity >= arguments.fail_on);
    Ok(Outcome::of_gate(stdout, fails, unread))
}

fn of_all(
    arguments: &Arguments,
    session: &mut Session,
) -> Result<(Verdict<'static>, &'static [UnreadEntry]), Failed> {
    let judgement = arguments.options.judge(&arguments.paths, session)?;
    let mut verdict = Verdict::default();
    for (judged, policy) in judgement.clusters.iter().zip(session.policies(judgement)?) {
        let findings = audit::findings(&policy.item, None, judged.settings.facts.is_eks());
        verdict.add(policy.cluster, findings, &judged.settings.accept);
    }
    let accept = || {
        judgement
            .clusters
            .iter()
            .flat_map(|judged| &judged.settings.accept)
    };
    audit::check_ids(accept(), &mut session.diagnostics);
    verdict.note_missing_ceilings(&mut session.diagnostics);
    if arguments.paths.is_empty() && arguments.options.clusters.is_empty() {
        verdict.warn_of_unused(accept(), &mut session.diagnostics);
    }
    Ok((verdict, &judgement.unread))
}
