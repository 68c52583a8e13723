//! The command line. Each command builds settings, calls the library and returns an [`Outcome`].

mod audit;
mod can_i;
mod clusters;
mod console;
mod diff;
mod escalation;
mod explain;
mod fetch;
mod options;
mod overview;
mod pre_commit;
mod question;
mod render;
mod sides;
mod vendor;
mod who_can;
mod workflow_commands;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::console::Console;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed};
use crate::hosts::{argocd, kustomize};
use crate::pipeline::{Judgement, UnreadEntry};
use crate::rbac::authorizer::Authorizer;
use crate::report;
use crate::report::terminal::Look;
use crate::review::InCluster;
use crate::tree::{Files, git};

/// Computes offline the RBAC that Kubernetes installers (OLM, KOTS, Kubermatic, Eclipse Che)
/// create at run time, and says what it means.
#[derive(Parser)]
#[command(
    name = "rolecast",
    version,
    max_term_width = 100,
    after_help = "Examples:
  rolecast vendor              fetch what the Subscriptions and charts need
  rolecast explain --summary   one page on who can do what
  rolecast diff --base main    what this branch adds

Exit status: 0 done or yes, 1 a negative answer, 2 an error, 3 something \
                  unread.\nkustomize runs rolecast without a command."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show every caveat and every finding in full
    #[arg(short, long, global = true, display_order = 900)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write the RBAC that the installers would create
    Render(render::Arguments),
    /// Show each install, and what each subject may do
    Explain(explain::Arguments),
    /// Show the permissions gained and lost; exit 1 on a gain, 3 on an unread change
    Diff(diff::Arguments),
    /// Rank the risky permissions; exit 1 on a grave one, 3 if anything is unread
    Audit(audit::Arguments),
    /// Show who can become cluster-admin, or get at a Secret, and how
    Escalation(escalation::Arguments),
    /// Show which clusters the input deploys to, from where, and what is unread
    Clusters(clusters::Arguments),
    /// Store the bundles, charts and remote bases that the input needs in rolecast.lock/
    Vendor(vendor::Arguments),
    /// Ask whether a user may do something; exit 1 for no
    CanI(can_i::Arguments),
    /// List the subjects that may do something
    WhoCan(who_can::Arguments),
    /// Render as an Argo CD config management plugin
    Argocd,
    /// Render what is in Git's index; exit 1 until the output is staged
    PreCommit(pre_commit::Arguments),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// What a command works with.
struct Session {
    disk: Files,
    diagnostics: Diagnostics,
    look: Look,
}

/// Nothing is printed until a command has succeeded, because a partial output gets pruned.
#[derive(Default)]
struct Outcome {
    stdout: Vec<String>,
    status: Status,
    /// It holds other people's objects, which kustomize must get back byte for byte.
    is_verbatim: bool,
}

/// The exit status. 2 is for an error.
#[derive(Clone, Copy, Default)]
enum Status {
    #[default]
    Done = 0,
    Negative = 1,
    /// No negative answer, but something that could grant access was not judged.
    Unjudged = 3,
}

impl Outcome {
    fn of(stdout: String, is_negative: bool) -> Self {
        Self::of_gate(stdout, is_negative, &[])
    }

    fn of_gate(stdout: String, is_negative: bool, unread: &[UnreadEntry]) -> Self {
        let status = if is_negative {
            Status::Negative
        } else if unread.iter().any(UnreadEntry::is_open) {
            Status::Unjudged
        } else {
            Status::Done
        };
        Self {
            stdout: vec![stdout],
            status,
            is_verbatim: false,
        }
    }

    fn verbatim(stdout: String) -> Self {
        Self {
            is_verbatim: true,
            ..stdout.into()
        }
    }
}

impl From<String> for Outcome {
    fn from(stdout: String) -> Self {
        Self::of(stdout, false)
    }
}

impl Session {
    fn work_tree(&mut self) -> Result<Files, Failed> {
        self.diagnostics.require(git::whole_work_tree(&self.disk))
    }

    /// The policy of each cluster, in order.
    fn policies<'a>(
        &mut self,
        judgement: &'a Judgement,
    ) -> Result<Vec<InCluster<'a, Authorizer<'a>>>, Failed> {
        let mut policies = Vec::new();
        for judged in &judgement.clusters {
            let policy = self.diagnostics.require(judged.evaluation.policy())?;
            report::note_unknown_roles(&policy, &mut self.diagnostics);
            policies.push(InCluster {
                cluster: judged.name.as_deref(),
                item: policy,
            });
        }
        Ok(policies)
    }
}

/// Freeing a large set takes as long as writing it, and the process is about to end.
fn until_exit<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn command() -> clap::Command {
    let unless_listing = |word: clap::Arg| word.required(false).required_unless_present("list");
    let cli = Cli::command().mut_subcommand("can-i", |command| {
        command.mut_args(|word| {
            if matches!(word.get_id().as_str(), "verb" | "what") {
                unless_listing(word)
            } else {
                word
            }
        })
    });
    // In the two queries, `-n` is the namespace that is asked about.
    [
        "render",
        "explain",
        "diff",
        "audit",
        "escalation",
        "clusters",
        "vendor",
        "pre-commit",
    ]
    .into_iter()
    .fold(cli, |cli, name| {
        cli.mut_subcommand(name, |command| {
            command.mut_arg("install_namespace", |flag| {
                flag.short('n').visible_alias("namespace")
            })
        })
    })
}

pub fn main() -> ExitCode {
    let console = Console::open();
    let mut diagnostics = Diagnostics::default();
    let Ok(mut disk) = diagnostics.require(Files::on_disk()) else {
        return console.close(Err(Failed), diagnostics);
    };
    disk.progress = console.progress.clone();
    let mut session = Session {
        disk,

        diagnostics,
        look: console.look,
    };
    let outcome = run(&mut session);
    console.close(outcome, session.diagnostics)
}

fn run(session: &mut Session) -> Result<Outcome, Failed> {
    let Session {
        disk: files,
        diagnostics,
        look,
    } = session;
    let first_argument = std::env::args_os().nth(1);
    if let Some(config) = first_argument.as_deref().and_then(kustomize::legacy_config) {
        return kustomize::legacy_plugin(files, config, diagnostics).map(Outcome::verbatim);
    }
    if first_argument.is_none() && !std::io::stdin().is_terminal() {
        return match kustomize::function(files, diagnostics)? {
            Some(resource_list) => Ok(Outcome::verbatim(resource_list)),
            None => Err(diagnostics.fail(
                Diagnostic::error(
                    Code::Usage,
                    "no command was given, and standard input is not a kustomize ResourceList",
                )
                .help(
                    "usage: rolecast <COMMAND>; `rolecast render -` reads manifests from standard \
                     input, and `rolecast --help` lists the rest",
                ),
            )),
        };
    }
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|usage| usage.exit());
    look.is_verbose = cli.verbose;
    match cli.command {
        Command::Escalation(arguments) => escalation::run(arguments, session),
        Command::Render(arguments) => render::run(arguments, session),
        Command::Explain(arguments) => explain::run(arguments, session),
        Command::Diff(arguments) => diff::run(arguments, session),
        Command::Audit(arguments) => audit::run(arguments, session),
        Command::Clusters(arguments) => clusters::run(arguments, session),
        Command::Vendor(arguments) => vendor::run(arguments, session),
        Command::CanI(arguments) => can_i::run(arguments, session),
        Command::WhoCan(arguments) => who_can::run(arguments, session),
        Command::Argocd => argocd::generate(files, diagnostics).map(Outcome::from),
        Command::PreCommit(arguments) => pre_commit::run(arguments, session),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "rolecast", &mut script);
            Ok(String::from_utf8_lossy(&script).into_owned().into())
        }
    }
}
