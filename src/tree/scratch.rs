//! A private folder for a program that can read only from disk.
//!
//! It is removed when dropped, and also when the run is interrupted.

use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, Once, PoisonError, RwLock};
use std::{fs, io};

use tempfile::TempDir;

/// The folders that exist now.
static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Held to read while a folder is added to. The signal handler holds it to write until the process
/// ends, so nothing appears after it has cleaned up.
static WRITING: RwLock<()> = RwLock::new(());

/// What a shell reports for a command that was interrupted.
const INTERRUPTED: i32 = 130;

pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| _ = ctrlc::set_handler(clean_up_and_exit));
        let _writing = WRITING.read();
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("rolecast-").tempdir()?;
        LIVE.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(folder.path().to_owned());
        Ok(Self(folder))
    }

    /// The copy of the file system's root.
    pub(crate) fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }

    /// A path at which there is nothing.
    pub(crate) fn unused_path(&self) -> PathBuf {
        self.0.path().join("unused")
    }

    /// Returns its folder, which lies apart from the copied files.
    pub(crate) fn add_program(&self, name: &str, script: &str) -> io::Result<PathBuf> {
        let _writing = WRITING.read();
        let folder = self.0.path().join("bin");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(name), script)?;
        #[cfg(unix)]
        fs::set_permissions(
            folder.join(name),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )?;
        Ok(folder)
    }

    /// Where the copy of a real path goes. The whole path is kept, so that `..` works as it did.
    pub(crate) fn path_of(&self, real: &Path) -> PathBuf {
        let names = real
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        self.root().join(names.collect::<PathBuf>())
    }

    pub(crate) fn add_file(&self, real: &Path, bytes: &[u8]) -> io::Result<()> {
        self.add(real, |path| fs::write(path, bytes))
    }

    pub(crate) fn add_folder(&self, real: &Path) -> io::Result<()> {
        self.add(real, |path| fs::create_dir_all(path))
    }

    /// The link leads to the copy of `target`, so never out of the folder.
    pub(crate) fn add_link(&self, real: &Path, target: &Path) -> io::Result<()> {
        #[cfg(unix)]
        use std::os::unix::fs::symlink;
        #[cfg(windows)]
        use std::os::windows::fs::symlink_file as symlink;
        self.add(real, |path| symlink(self.path_of(target), path))
    }

    fn add(&self, real: &Path, create: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let _writing = WRITING.read();
        let path = self.path_of(real);
        // Most files go into a folder that is there already.
        create(&path).or_else(|_| {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            create(&path)
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _writing = WRITING.read();
        fs::remove_dir_all(self.0.path()).ok();
        LIVE.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|path| path != self.0.path());
    }
}

/// The process groups of the builders that run now.
static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// A builder that is ended if the run is interrupted.
pub(crate) struct Running(u32);

impl Running {
    pub(crate) fn new(child: &std::process::Child) -> Self {
        RUNNING
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(child.id());
        Self(child.id())
    }

    pub(crate) fn finish(self, is_still_running: bool) {
        RUNNING
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|group| *group != self.0);
        if is_still_running {
            end_group(self.0);
        }
    }
}

#[cfg(target_os = "linux")]
fn end_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = leader.try_into().ok().and_then(Pid::from_raw) {
        kill_process_group(group, Signal::KILL).ok();
    }
}

#[cfg(not(target_os = "linux"))]
fn end_group(_: u32) {}

fn clean_up_and_exit() {
    let _no_more_writing = WRITING.write();
    // Held to the end, so that no run goes on to report the builder's death.
    let running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    running.iter().copied().for_each(end_group);
    for folder in LIVE.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        fs::remove_dir_all(folder).ok();
    }
    std::process::exit(INTERRUPTED);
}
