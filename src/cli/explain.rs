//! `rolecast explain`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::options::ReportOptions;
use super::overview::{self, Filter};
use super::{Outcome, Session, audit};
use crate::diagnostic::{Code, Diagnostic, Failed, Level};
use crate::report::explain::Explanation;
use crate::report::summary::Summary;
use crate::report::{Preface, mermaid};
use crate::review::{InCluster, permissions};

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast explain --summary
  rolecast explain --operator cert-manager
  rolecast explain clusters/prod --format mermaid")]
pub(crate) struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Show only one page: a row for each cluster, or for each operator and subject
    #[arg(long)]
    summary: bool,
    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    options: ReportOptions,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Format {
    Text,
    Markdown,
    Json,
    Mermaid,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let is_for_people = matches!(arguments.format, Format::Text | Format::Markdown);
    let is_filtered = arguments.filter.is_on();
    if (arguments.summary && !is_for_people)
        || (is_filtered && matches!(arguments.format, Format::Mermaid))
    {
        let error = Diagnostic::error(Code::Usage, "this format has no summary, or no filters");
        return Err(session
            .diagnostics
            .fail(error.help("use --format text or markdown")));
    }
    let judgement = arguments.options.judge(&arguments.paths, session)?;
    let policies = session.policies(judgement)?;
    let (mut installs, mut permissions) = (Vec::new(), Vec::new());
    for (judged, policy) in judgement.clusters.iter().zip(&policies) {
        installs.extend(InCluster::all(
            policy.cluster,
            judged.evaluation.installs.iter().filter(|_| !is_filtered),
        ));
        let mut own = session
            .diagnostics
            .require(permissions::all(&policy.item))?;
        own.retain(|one| {
            arguments
                .filter
                .shows(one.grant.subject, &judged.evaluation.environment)
        });
        permissions.extend(InCluster::all(policy.cluster, own));
    }
    if is_filtered && permissions.is_empty() {
        return Err(session.diagnostics.fail(Diagnostic {
            level: Level::Error,
            ..Filter::hides_everything()
        }));
    }
    let mut subjects = BTreeSet::new();
    subjects.extend(permissions.iter().map(|one| one.item.grant.subject));
    let mut summary = None;
    if arguments.summary || (is_for_people && overview::is_long(&subjects)) {
        let mut verdict = audit::verdict(judgement, session)?;
        verdict
            .findings
            .retain(|found| !is_filtered || subjects.contains(&found.item.lead.subject));
        subjects.extend(verdict.findings.iter().map(|found| found.item.lead.subject));
        let made = overview::summary(
            &overview::of_judgement(judgement),
            &verdict.findings,
            &verdict.standings,
            &subjects,
        );
        summary = Some(Summary {
            is_whole: arguments.summary,
            ..session.diagnostics.require(made)?
        });
    }
    let preface = Preface::take(&mut session.diagnostics, &judgement.unread);
    let explanation = Explanation {
        preface: &preface,
        installs: &installs,
        permissions: &permissions,
        summary,
    };
    Ok(Outcome::from(match arguments.format {
        Format::Text => explanation.text(session.look),
        Format::Markdown => explanation.markdown(),
        Format::Json => explanation.json(),
        Format::Mermaid => mermaid::graph(&preface, &policies),
    }))
}
