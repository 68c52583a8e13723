//! `rolecast audit`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::configuration::Configuration;
use super::{Outcome, Session, until_exit};
use crate::diagnostic::{Diagnostics, Failed};
use crate::rbac::authorizer::Authorizer;
use crate::review::audit::{self, Severity};
use crate::review::report::Preface;
use crate::review::report::audit::Audit;
use crate::settings::{Platform, Purpose};

#[derive(Args)]
pub struct Arguments {
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Report only the findings that this Git revision does not have
    #[arg(long, value_name = "REV")]
    base: Option<String>,

    /// Exit 1 on a finding of this severity or a graver one
    #[arg(long, value_name = "SEVERITY", default_value = "critical", ignore_case = true)]
    fail_on: Severity,

    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,

    #[command(flatten)]
    configuration: Configuration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

pub fn run(arguments: Arguments, session: &mut Session) -> Result<Outcome, Failed> {
    let Arguments { paths, base, configuration, .. } = &arguments;
    if base.is_some() {
        session.files.remember_parsed_files();
    }
    let (computed, settings) = configuration.judge(paths, session)?;
    let diagnostics = &mut session.diagnostics;
    let mut earlier = None;
    if let Some(revision) = base {
        // What is said of the base matters only if it cannot be read.
        let mut of_base = Diagnostics::default();
        let loaded = configuration.load_revision(revision, paths, &session.files, &mut of_base);
        let judged = loaded.and_then(|loaded| loaded.compute(Purpose::Report, &computed.installs, &mut of_base));
        earlier = Some(judged.inspect_err(|Failed| diagnostics.extend(of_base))?);
    }

    let earlier =
        earlier.map(|earlier| diagnostics.require(Authorizer::new(&until_exit(earlier).objects))).transpose()?;
    let policy = session.policy(&computed.objects)?;
    let diagnostics = &mut session.diagnostics;
    let mut findings = audit::findings(&policy, earlier.as_ref(), settings.platform == Some(Platform::Eks));
    audit::check_acceptances(
        &settings.accept,
        Some(&findings[..]).filter(|_| base.is_none() && paths.is_empty()),
        diagnostics,
    );
    diagnostics.check()?;
    let accepted = audit::take_accepted(&mut findings, &settings.accept);
    let audit = Audit { preface: &Preface::take(diagnostics), findings: &findings, accepted: &accepted };
    let stdout = match arguments.format {
        Format::Text => audit.text(session.has_colour),
        Format::Json => audit.json(),
        Format::Sarif => audit.sarif(),
    };
    Ok(Outcome::of(stdout, findings.iter().any(|finding| finding.lead.severity >= arguments.fail_on)))
}
