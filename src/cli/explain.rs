//! `rolecast explain`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::options::ReportOptions;
use super::{Outcome, Session};
use crate::diagnostic::Failed;
use crate::report::explain::Explanation;
use crate::report::{Preface, mermaid};
use crate::review::{InCluster, permissions};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,

    #[command(flatten)]
    options: ReportOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
    Mermaid,
}

pub(crate) fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let judgement = arguments.options.judge(&arguments.paths, session)?;
    let policies = session.policies(judgement)?;
    let (mut installs, mut permissions) = (Vec::new(), Vec::new());
    for (judged, policy) in judgement.clusters.iter().zip(&policies) {
        installs.extend(InCluster::all(policy.cluster, &judged.evaluation.installs));
        permissions.extend(InCluster::all(
            policy.cluster,
            session
                .diagnostics
                .require(permissions::all(&policy.item))?,
        ));
    }
    let preface = Preface::take(&mut session.diagnostics, &judgement.unread);
    let explanation = Explanation {
        preface: &preface,
        installs: &installs,
        permissions: &permissions,
    };
    Ok(Outcome::from(match arguments.format {
        Format::Text => explanation.text(session.has_colour),
        Format::Markdown => explanation.markdown(),
        Format::Json => explanation.json(),
        Format::Mermaid => mermaid::graph(&preface, &policies),
    }))
}
