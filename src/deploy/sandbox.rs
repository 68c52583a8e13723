//! Runs a builder on a repository's files, with no way to the network or to Git, and within limits.
//!
//! kustomize fetches a URL from any field that names a file, and clones whatever looks like a
//! repository. Checking its input finds the honest cases and names them. This stops the rest.
//!
//! <https://github.com/kubernetes-sigs/kustomize/blob/12f9e6391/api/internal/loader/fileloader.go>

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use crate::diagnostic::{Code, Diagnostic, Location, Message, message, words};
use crate::limits;
use crate::tree::{Running, Scratch};

/// More than any cause that is shown.
const ERROR_BYTES: usize = limits::MIB;
const LONGEST_CAUSE: usize = 300;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub time: Duration,
    pub output_bytes: usize,
}

pub(super) enum Failure {
    CannotStart(io::Error),
    /// This system cannot keep it off the network, and `needs_kernel` was set.
    Unconfined,
    TooSlow,
    TooMuchOutput,
    /// With its standard error.
    Exited(String),
}

impl Limits {
    pub(super) const OF_A_BUILD: Self = Self {
        time: Duration::from_secs(limits::BUILD_SECONDS),
        output_bytes: limits::FILE_BYTES,
    };
}

impl Failure {
    /// The cause and the way out, for one that is not the builder's own.
    pub(super) fn past_limit(&self, program: &str) -> (Message, &'static str) {
        let pipe_it_in = "build it yourself, and pipe that in: ... | rolecast COMMAND -";
        match self {
            Self::TooSlow => (
                message!(
                    "{} passed the limit of {} seconds",
                    words(program),
                    words(limits::BUILD_SECONDS)
                ),
                pipe_it_in,
            ),
            Self::TooMuchOutput => (
                message!(
                    "{} passed the limit of {} MiB of output",
                    words(program),
                    limits::FILE_BYTES / limits::MIB
                ),
                "split it",
            ),
            _ => (
                message!(
                    "this could name a URL in a way that cannot be checked, and this system cannot keep {} off the network",
                    words(program)
                ),
                pipe_it_in,
            ),
        }
    }
}

pub(super) fn cannot_copy(error: &io::Error, at: &Location) -> Diagnostic {
    let cause = message!("cannot copy this to a temporary folder: {}", words(error));
    Diagnostic::error(Code::CannotWrite, cause)
        .at(at)
        .help("check TMPDIR")
}

/// Without Go's extra quoting and its memory addresses, which differ from run to run, and cut to a
/// readable length.
pub(super) fn tidied(cause: &str) -> String {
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

/// Where a program is on PATH. Given only its name, a command with its own PATH starts by a fork,
/// which is slow. A relative folder would be the repository's.
pub(super) fn find(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&folders)
        .map(|folder| folder.join(format!("{name}{}", env::consts::EXE_SUFFIX)));
    candidates.find(|path| path.is_absolute() && path.is_file())
}

/// For a program that [`find`] did not find.
pub(super) fn not_found() -> Failure {
    Failure::CannotStart(io::Error::new(io::ErrorKind::NotFound, "it is not on PATH"))
}

/// The standard output of `command`. With `needs_kernel`, its input is known to be beyond checking.
pub(super) fn run(
    mut command: Command,
    scratch: &Scratch,
    limits: Limits,
    needs_kernel: bool,
) -> Result<Vec<u8>, Failure> {
    hide_git(&mut command, scratch).map_err(Failure::CannotStart)?;
    let errors = tempfile::tempfile().map_err(Failure::CannotStart)?;
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(errors.try_clone().map_err(Failure::CannotStart)?);
    // Builders are Go programs that run side by side and end soon, so collecting garbage on every
    // core is mostly waste.
    command.envs([("GOMAXPROCS", "1"), ("GOGC", "600"), ("GOMEMLIMIT", "1GiB")]);
    // So that ending it ends whatever it has started.
    #[cfg(target_os = "linux")]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let (mut child, stdout) = start(command, limits.output_bytes, needs_kernel)?;
    limit_resources(&child);
    let running = Running::new(&child);
    let output = match stdout.recv_timeout(limits.time) {
        Ok(output) if output.len() > limits.output_bytes => Err(Failure::TooMuchOutput),
        Ok(output) => Ok(output),
        Err(_) => Err(Failure::TooSlow),
    };
    running.finish(output.is_err());
    if output.is_err() {
        child.kill().ok();
    }
    // Its pipe closes as it exits.
    let status = child.wait().map_err(Failure::CannotStart)?;
    if output.is_ok() && !status.success() {
        return Err(Failure::Exited(
            start_of(errors).map_err(Failure::CannotStart)?,
        ));
    }
    output
}

/// The receiver gets its standard output, up to one byte more than `most`.
fn start(
    mut command: Command,
    most: usize,
    needs_kernel: bool,
) -> Result<(Child, mpsc::Receiver<Vec<u8>>), Failure> {
    let ((child_sender, child), (output_sender, output)) = (mpsc::channel(), mpsc::channel());
    // A filter holds for the thread that asks for it, and for that thread's children.
    thread::spawn(move || {
        let mut started = if forbid_network() || !needs_kernel {
            command.spawn().map_err(Failure::CannotStart)
        } else {
            Err(Failure::Unconfined)
        };
        let (pipe, mut bytes) = (
            started.as_mut().ok().and_then(|child| child.stdout.take()),
            Vec::new(),
        );
        child_sender.send(started).ok()?;
        pipe?.take(most as u64 + 1).read_to_end(&mut bytes).ok()?;
        output_sender.send(bytes).ok()
    });
    Ok((child.recv().map_err(|_| Failure::Unconfined)??, output))
}

fn start_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(ERROR_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The rest of PATH stays, since a version manager's shim needs it.
fn hide_git(command: &mut Command, scratch: &Scratch) -> io::Result<()> {
    let own = scratch.add_program("git", "#!/bin/sh\nexit 1\n")?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([own].into_iter().chain(env::split_paths(&inherited)));
    // Should the real one be found all the same, it may use no transport.
    command
        .env("PATH", path.map_err(io::Error::other)?)
        .env("GIT_ALLOW_PROTOCOL", "none");
    Ok(())
}

/// Says whether it worked. Local sockets stay, since the C library uses them to look up users.
#[cfg(target_os = "linux")]
fn forbid_network() -> bool {
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };
    let apply = || -> Result<(), seccompiler::Error> {
        let local = libc::AF_UNIX as u64;
        let is_remote = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, local)?;
        let filter = SeccompFilter::new(
            [(libc::SYS_socket, vec![SeccompRule::new(vec![is_remote])?])].into(),
            SeccompAction::Allow,
            SeccompAction::Errno(libc::EACCES as u32),
            env::consts::ARCH.try_into()?,
        )?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    apply().is_ok()
}

#[cfg(not(target_os = "linux"))]
fn forbid_network() -> bool {
    false
}

#[cfg(target_os = "linux")]
fn limit_resources(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    // The time is for the case that rolecast itself is killed, and the file is standard error.
    let all = [
        (Resource::Data, limits::BUILD_MEMORY_BYTES),
        (Resource::Cpu, 2 * limits::BUILD_SECONDS),
        (Resource::Fsize, limits::FILE_BYTES as u64),
    ];
    for (resource, most) in all {
        let limit = Rlimit {
            current: Some(most),
            maximum: Some(most),
        };
        // It fails only if the limit is lower already, or the child has ended.
        prlimit(Some(Pid::from_child(child)), resource, limit).ok();
    }
}

#[cfg(not(target_os = "linux"))]
fn limit_resources(_: &Child) {}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str, milliseconds: u64) -> Result<Vec<u8>, Failure> {
        let limits = Limits {
            time: Duration::from_millis(milliseconds),
            output_bytes: 1000,
        };
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(
            command,
            &Scratch::new().map_err(Failure::CannotStart)?,
            limits,
            false,
        )
    }

    #[test]
    fn a_builder_that_hangs_or_floods_is_stopped() {
        assert!(matches!(shell("exec sleep 600", 50), Err(Failure::TooSlow)));
        assert!(matches!(
            shell("exec yes", 60_000),
            Err(Failure::TooMuchOutput)
        ));
        assert!(matches!(shell("echo fine", 60_000), Ok(output) if output == b"fine\n"));
    }

    #[test]
    fn a_builder_cannot_run_git() {
        assert!(matches!(
            shell("git --version", 60_000),
            Err(Failure::Exited(_))
        ));
    }
}
