//! The only place that prints: progress, diagnostics, the output and the exit status.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::Outcome;
use super::workflow_commands::defused;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Level, message, words};
use crate::report::terminal::{BOLD, CYAN, DIM, Look, PLAIN, Page, RED, YELLOW};

const PROGRESS_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Console {
    pub progress: ProgressBar,
    /// On standard output.
    pub look: Look,
}

impl Console {
    pub(crate) fn open() -> Self {
        let progress = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
        if io::stderr().is_terminal() {
            let shown = progress.clone();
            std::thread::spawn(move || {
                std::thread::sleep(PROGRESS_AFTER);
                if let Ok(style) = ProgressStyle::with_template(
                    "{spinner} working for {elapsed}: {pos} of {len} files read{msg}",
                ) && !shown.is_finished()
                {
                    shown.set_style(style);
                    shown.set_draw_target(ProgressDrawTarget::stderr());
                    shown.enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        Self {
            progress,
            look: Look {
                has_colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
                width: width(),
                is_verbose: false,
            },
        }
    }

    pub(crate) fn close(
        self,
        outcome: Result<Outcome, Failed>,
        diagnostics: Diagnostics,
    ) -> ExitCode {
        self.progress.finish_and_clear();
        report(&diagnostics.merged());
        let Ok(outcome) = outcome else {
            return ExitCode::from(2);
        };
        let mut stdout = io::stdout().lock();
        match outcome
            .stdout
            .iter()
            .map(|part| {
                if outcome.is_verbatim {
                    part.into()
                } else {
                    defused(part)
                }
            })
            .try_for_each(|part| stdout.write_all(part.as_bytes()))
            .and_then(|()| stdout.flush())
        {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                report(&[Diagnostic::error(
                    Code::CannotWrite,
                    message!("cannot write to standard output: {}", words(error)),
                )]);
                ExitCode::from(2)
            }
            _ => ExitCode::from(outcome.status as u8),
        }
    }
}

/// `COLUMNS`, or else the terminal's, or else 80.
fn width() -> usize {
    let stated = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    let measured =
        || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0));
    stated.or_else(measured).unwrap_or(80).clamp(60, 200)
}

/// Errors come last, where a terminal shows them. Lines are not wrapped, so that they can be
/// searched.
fn report(diagnostics: &[Diagnostic]) {
    let mut page = Page::new(Look {
        has_colour: AutoStream::choice(&io::stderr()) != ColorChoice::Never,
        width: 80,
        is_verbose: false,
    });
    for diagnostic in diagnostics {
        let (style, label, most_places) = match diagnostic.level {
            Level::Note => (CYAN, "note: ", 3),
            Level::Assumption => (CYAN, "note: assumed: ", 3),
            Level::Incomplete | Level::Unread | Level::Warning | Level::Fault => {
                (YELLOW, "warning: ", 5)
            }
            Level::Error => (RED, "error: ", 50),
        };
        page.put(style.bold(), label)
            .put(BOLD, &diagnostic.message.to_string());
        if diagnostic.level >= Level::Incomplete {
            page.put(DIM, &format!(" [{}]", diagnostic.code.name()));
        }
        page.end_line();
        for at in diagnostic.places.iter().take(most_places) {
            page.place(2, at);
        }
        if diagnostic.places.len() > most_places {
            page.line(
                6,
                DIM,
                &format!("and {} more", diagnostic.places.len() - most_places),
            );
        }
        if let Some(help) = &diagnostic.help {
            page.put(DIM, "   = help: ")
                .put(PLAIN, &help.to_string())
                .end_line();
        }
    }
    // If even this fails, there is nowhere left to say so.
    io::stderr()
        .write_all(defused(&page.finish()).as_bytes())
        .ok();
}
