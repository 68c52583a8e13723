//! `rolecast escalation`.

use std::path::PathBuf;

use clap::Args;

use super::explain::Format;
use super::options::ReportOptions;
use super::{Outcome, Session};
use crate::diagnostic::{Code, Diagnostic, Failed, message};
use crate::rbac::subject::Subject;
use crate::report::Preface;
use crate::report::escalation::Routes;
use crate::review::escalation::{self, Target};
use crate::review::{InCluster, Surroundings};

#[derive(Args)]
#[command(after_help = "Examples:
  rolecast escalation
  rolecast escalation --to secret/payments/database --format mermaid
  rolecast escalation --from 'ServiceAccount ci/builder'")]
pub(crate) struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// cluster-admin, or secret/NAMESPACE/NAME
    #[arg(long, value_name = "TARGET", default_value = "cluster-admin")]
    to: String,
    /// Only this subject, as reports print it; or a user's name
    #[arg(long, value_name = "SUBJECT")]
    from: Option<String>,
    /// Show the routes that depend on facts beyond the manifests too
    #[arg(long)]
    conditional: bool,
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    options: ReportOptions,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let Some(target) = Target::parse(&arguments.to) else {
        let error = Diagnostic::error(Code::Usage, message!("{} is no target", arguments.to));
        return Err(session
            .diagnostics
            .fail(error.help("give cluster-admin, or secret/NAMESPACE/NAME")));
    };
    let only = arguments.from.as_deref().map(Subject::parse);
    let judgement = arguments.options.judge(&arguments.paths, session)?;
    let (mut routes, mut is_named) = (Vec::new(), false);
    for (judged, policy) in judgement.clusters.iter().zip(session.policies(judgement)?) {
        let cluster = Surroundings {
            policy: &policy.item,
            environment: &judged.evaluation.environment,
        };
        let mut found = session
            .diagnostics
            .require(escalation::routes(cluster, target, only))?;
        found.retain(|route| only.is_some() || route.is_notable(cluster));
        is_named |= only.is_some_and(|one| policy.item.all_grants_of(one).next().is_some());
        routes.extend(InCluster::all(policy.cluster, found));
    }
    if let Some(subject) = only.filter(|_| !is_named && routes.is_empty()) {
        let warning = Diagnostic::warning(
            Code::Usage,
            message!("no binding names {}", subject.to_string()),
        );
        session.diagnostics.push(
            warning
                .help("write it as `ServiceAccount NAMESPACE/NAME`, `User NAME` or `Group NAME`"),
        );
    }
    let preface = Preface::take(&mut session.diagnostics, &judgement.unread);
    let report = Routes {
        preface: &preface,
        target,
        routes: &routes,
        shows_conditional: arguments.conditional || only.is_some() || session.look.is_verbose,
        is_for_one: only.is_some(),
    };
    let stdout = match arguments.format {
        Format::Text => report.text(session.look),
        Format::Markdown => report.markdown(),
        Format::Json => report.json(),
        Format::Mermaid => report.mermaid(),
    };
    Ok(Outcome::of_gate(stdout, false, &judgement.unread))
}
