//! `rolecast audit`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use foldhash::HashMap;

use super::options::ReportOptions;
use super::overview::{self, Evaluations, Filter};
use super::{Outcome, Session, sides};
use crate::diagnostic::Failed;
use crate::environment::Environment;
use crate::pipeline::Judgement;
use crate::report::Preface;
use crate::report::audit::Audit;
use crate::report::sarif::Paths;
use crate::review::audit::{self, Verdict};
use crate::review::{InCluster, Surroundings, change};
use crate::severity::Severity;
use crate::tree::git;

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast audit
  rolecast audit --base main --fail-on high
  rolecast audit --operator cert-manager --severity high")]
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
    filter: Filter,
    /// Show only the findings of this severity or a graver one
    #[arg(long, value_name = "SEVERITY", ignore_case = true)]
    severity: Option<Severity>,

    #[command(flatten)]
    options: ReportOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
    Sarif,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let (mut verdict, evaluations, unread, changed_settings) = match &arguments.base {
        Some(revision) => {
            let (comparison, changed_settings) =
                sides::of_revision(&arguments.options, revision, &arguments.paths, session)?;
            audit::check_ids(
                comparison
                    .clusters
                    .iter()
                    .map(|compared| &compared.settings),
                &mut session.diagnostics,
            );
            let verdict = session.diagnostics.require(change::findings(comparison))?;
            (
                verdict,
                overview::of_comparison(comparison),
                &comparison.unread[..],
                changed_settings,
            )
        }
        None => {
            let judgement = arguments.options.judge(&arguments.paths, session)?;
            (
                of_all(judgement, &arguments, session)?,
                overview::of_judgement(judgement),
                &judgement.unread[..],
                Vec::new(),
            )
        }
    };
    session.diagnostics.check()?;
    verdict.sort();
    let fails = verdict
        .findings
        .iter()
        .any(|found| found.item.lead.severity >= arguments.fail_on);
    let hidden = hide_unwanted(&mut verdict, &evaluations, &arguments);
    if hidden > 0 && verdict.findings.is_empty() && arguments.filter.is_on() {
        session.diagnostics.push(Filter::hides_everything());
    }
    let subjects = verdict
        .findings
        .iter()
        .map(|found| found.item.lead.subject)
        .collect();
    let has_summary =
        overview::is_long(&subjects) && matches!(arguments.format, Format::Text | Format::Markdown);
    let summary = has_summary.then(|| {
        overview::summary(
            &evaluations,
            &verdict.findings,
            &verdict.standings,
            &subjects,
        )
    });
    let summary = session.diagnostics.require(summary.transpose())?;
    let mut preface = Preface::take(&mut session.diagnostics, unread);
    preface.changed_settings = changed_settings;
    let audit = Audit {
        preface: &preface,
        verdict: &verdict,
        fail_on: arguments.fail_on,
        summary,
        shows_detail: arguments.filter.is_on()
            || arguments.severity.is_some()
            || session.look.is_verbose,
        hidden,
    };
    let stdout = match arguments.format {
        Format::Text => audit.text(session.look),
        Format::Markdown => audit.markdown(),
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

    Ok(Outcome::of_gate(stdout, fails, unread))
}

/// Returns how many findings that is.
fn hide_unwanted(verdict: &mut Verdict, evaluations: &Evaluations, arguments: &Arguments) -> usize {
    let (count, unknown) = (verdict.findings.len(), Environment::default());
    let environments: HashMap<_, _> = evaluations
        .iter()
        .map(|one| (one.cluster, &*one.item.environment))
        .collect();
    verdict.findings.retain(|InCluster { cluster, item }| {
        let environment = environments.get(cluster).copied().unwrap_or(&unknown);
        Some(item.lead.severity) >= arguments.severity
            && arguments.filter.shows(item.lead.subject, environment)
    });
    count - verdict.findings.len()
}

pub(super) fn verdict(
    judgement: &'static Judgement,
    session: &mut Session,
) -> Result<Verdict<'static>, Failed> {
    let mut verdict = Verdict::default();
    for (judged, policy) in judgement.clusters.iter().zip(session.policies(judgement)?) {
        let cluster = Surroundings {
            policy: &policy.item,
            environment: &judged.evaluation.environment,
        };
        let findings =
            session
                .diagnostics
                .require(audit::findings(cluster, None, &judged.settings.expect))?;
        verdict.add(policy.cluster, findings, &judged.settings.accept);
    }
    Ok(verdict)
}

fn of_all(
    judgement: &'static Judgement,
    arguments: &Arguments,
    session: &mut Session,
) -> Result<Verdict<'static>, Failed> {
    let verdict = verdict(judgement, session)?;
    let settings = judgement.clusters.iter().map(|judged| &judged.settings);
    audit::check_ids(settings.clone(), &mut session.diagnostics);
    verdict.note_missing_ceilings(&mut session.diagnostics);
    if arguments.paths.is_empty() && arguments.options.clusters.is_empty() {
        verdict.warn_of_unused(
            settings.flat_map(|one| &one.accept),
            &mut session.diagnostics,
        );
    }
    Ok(verdict)
}
