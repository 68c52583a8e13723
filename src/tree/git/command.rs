//! Runs git, and reads what it prints.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;

use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::limits;
use crate::tree::Obstacle;

/// One repository: the user's, or a submodule of it.
pub(crate) struct Git {
    /// The real path of its work tree.
    pub top: PathBuf,
    /// It is not the one that the environment may name.
    is_other: bool,
    /// Started at the first read, and shared by all.
    batch: Mutex<Option<Batch>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ItemType {
    File,
    Link,
    Submodule,
}

/// Something that a commit or the index holds.
#[derive(Clone)]
pub(crate) struct Item {
    /// From the top.
    pub path: PathBuf,
    pub item_type: ItemType,
    pub id: String,
}

pub(crate) struct IndexEntry {
    pub item: Item,
    /// Git has checked that the work tree holds just this.
    pub is_clean: bool,
    /// It is outside a sparse checkout.
    pub is_skipped: bool,
}

impl Git {
    pub(crate) fn at_top(top: PathBuf) -> Self {
        Self {
            top,
            is_other: false,
            batch: Mutex::new(None),
        }
    }

    /// `None` if it is not checked out.
    pub(crate) fn submodule(&self, path: &Path) -> Option<Self> {
        let top = self.top.join(path);
        top.join(".git").exists().then(|| Self::other(top))
    }

    pub(crate) fn other(top: PathBuf) -> Self {
        Self {
            is_other: true,
            ..Self::at_top(top)
        }
    }

    pub(crate) fn index(&self) -> Result<Vec<IndexEntry>, Diagnostic> {
        // Each record is `tag mode id stage<TAB>path`. A modified file has a second one, tagged
        // `C`.
        let listing = self.run(["ls-files", "-z", "-v", "--stage", "--cached", "--modified"])?;
        let (mut entries, mut modified) = (Vec::new(), HashSet::default());
        for (fields, path) in records(&listing) {
            match fields[..] {
                ["C" | "c", ..] => _ = modified.insert(path),
                [tag, mode, id, _] => entries.push(IndexEntry {
                    item: item(mode, id, path),
                    is_clean: tag == "H",
                    is_skipped: tag.eq_ignore_ascii_case("S"),
                }),
                _ => {}
            }
        }
        for entry in &mut entries {
            entry.is_clean &= !modified.contains(&entry.item.path);
        }
        Ok(entries)
    }

    pub(crate) fn tree(&self, commit: &str) -> Result<Vec<Item>, Diagnostic> {
        let listing = self.run(["ls-tree", "-r", "-z", commit])?;
        let items = records(&listing).filter_map(|(fields, path)| match fields[..] {
            [mode, _, id] => Some(item(mode, id, path)),
            _ => None,
        });
        Ok(items.collect())
    }

    /// Paths from the top.
    pub(crate) fn unstaged(&self, real: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
        let arguments = ["ls-files", "-z", "--others", "--modified", "--"].map(OsStr::new);
        let listing = self.run(arguments.into_iter().chain([real.as_os_str()]))?;
        Ok(listing
            .split(|&b| b == 0)
            .filter(|path| !path.is_empty())
            .map(path_of)
            .collect())
    }

    pub(crate) fn blob(&self, id: &str) -> Result<Vec<u8>, Obstacle> {
        let mut slot = self.batch.lock().unwrap_or_else(PoisonError::into_inner);
        let mut batch = match slot.take() {
            Some(running) => running,
            None => Batch::start(self.command())?,
        };
        // After an error the process is out of step, and is dropped.
        let blob = batch.read(id)?;
        *slot = Some(batch);
        blob.ok_or_else(|| Obstacle::NotFetched(id.into()))
    }

    pub(crate) fn line<'a>(
        &self,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, Diagnostic> {
        Ok(String::from_utf8_lossy(&self.run(arguments)?).trim().into())
    }

    fn run(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<u8>, Diagnostic> {
        let mut command = self.command();
        let output = command.args(arguments).stdin(Stdio::null()).output();
        let output = output.map_err(|error| {
            Diagnostic::error(Code::Git, message!("cannot run git: {}", words(error)))
        })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let subcommand = words(command.get_args().next().unwrap_or_default().display());
        let cause = String::from_utf8_lossy(&output.stderr);
        Err(Diagnostic::error(
            Code::Git,
            message!("git {} failed: {}", subcommand, cause.trim()),
        ))
    }

    /// The environment is inherited: under `git commit -a` it names a temporary index.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .current_dir(&self.top)
            .env("GIT_LITERAL_PATHSPECS", "1");
        // A partial clone would fetch what it lacks. The second variable stops a Git too old for
        // the first.
        command
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_ALLOW_PROTOCOL", "");
        if self.is_other {
            leave_repository(&mut command);
        } else if std::env::var_os("GIT_WORK_TREE").is_some() {
            command.env("GIT_WORK_TREE", &self.top);
        }
        command
    }
}

/// In a hook, the environment names the user's repository.
pub(crate) fn leave_repository(command: &mut Command) {
    for name in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
    ] {
        command.env_remove(name);
    }
}

fn item(mode: &str, id: &str, path: PathBuf) -> Item {
    let item_type = match mode {
        "120000" => ItemType::Link,
        "160000" => ItemType::Submodule,
        _ => ItemType::File,
    };
    Item {
        path,
        item_type,
        id: id.into(),
    }
}

/// The fields before the tab, and the path after it.
fn records(listing: &[u8]) -> impl Iterator<Item = (Vec<&str>, PathBuf)> {
    listing.split(|&b| b == 0).filter_map(|record| {
        let (fields, path) = record.split_at(memchr::memchr(b'\t', record)?);
        Some((
            str::from_utf8(fields).ok()?.split(' ').collect(),
            path_of(&path[1..]),
        ))
    })
}

pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// A running `git cat-file --batch`.
struct Batch {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Batch {
    fn start(mut git: Command) -> io::Result<Self> {
        let piped = git
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = piped.stderr(Stdio::null()).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (requests, replies) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            process,
            requests,
            replies: BufReader::new(replies),
        })
    }

    /// `None` if the repository lacks it.
    fn read(&mut self, id: &str) -> Result<Option<Vec<u8>>, Obstacle> {
        self.requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        let size = match header.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "missing"] => return Ok(None),
            [_, _, size] => size.parse().unwrap_or(usize::MAX),
            // An older Git dies where it may not fetch.
            _ => return Err(Obstacle::NotFetched(id.into())),
        };
        if size > limits::FILE_BYTES {
            return Err(Obstacle::TooLarge);
        }
        let mut blob = vec![0; size + "\n".len()];
        self.replies.read_exact(&mut blob)?;
        blob.truncate(size);
        Ok(Some(blob))
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
