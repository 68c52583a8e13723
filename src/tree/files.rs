//! A tree as one run sees it: from a working directory, by the paths that users write.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};

use indicatif::ProgressBar;

use super::disk::Disk;
use super::fence::Fence;
use super::layers::{IgnoreRules, Ignoring, Linked};
use super::mounts::{Mount, Mounted, Mounts};
use super::{EntryType, Exclude, Obstacle, OpenFile, Tree, normalized, parent};
use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::fingerprint::Fingerprint;
use crate::limits;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// <https://github.com/git-lfs/git-lfs/blob/v3.6.1/docs/spec.md#the-pointer>
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// Links that were followed: the real path of each, and that of what it leads to.
pub(crate) type Links = BTreeMap<PathBuf, PathBuf>;

/// A path, and what it leads to.
#[derive(Clone, Debug)]
pub struct Entry {
    /// As the user would write it.
    pub path: PathBuf,
    /// One spelling for all paths to it, whether or not it exists.
    pub real: PathBuf,
    /// Never a link.
    pub entry_type: EntryType,
}

impl Entry {
    pub fn is_file(&self) -> bool {
        self.entry_type == EntryType::File
    }

    pub fn is_folder(&self) -> bool {
        self.entry_type == EntryType::Folder
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.entry_type, EntryType::Blocked(_))
    }

    pub fn is_missing(&self) -> bool {
        self.entry_type == EntryType::Missing
    }
}

#[derive(Clone)]
pub struct Files {
    tree: Arc<dyn Tree>,
    /// A real path.
    working_directory: PathBuf,
    /// Put before the names of its files, such as `main:`.
    label: String,
    exclude: Option<Exclude>,
    /// Files that go by the name of another. Both paths are absolute.
    aliases: Option<Arc<Links>>,
    /// Shared with all that are made from these. No fence holds for them.
    mounts: Arc<Mounts>,
    is_fenced: bool,
    pub progress: ProgressBar,
}

impl Files {
    pub(super) fn new(tree: Arc<dyn Tree>, working_directory: PathBuf) -> Self {
        Self {
            tree,
            working_directory,
            label: String::new(),
            exclude: None,
            aliases: None,
            mounts: Arc::default(),
            is_fenced: false,
            progress: ProgressBar::hidden(),
        }
    }

    pub fn on_disk() -> Result<Self, Diagnostic> {
        let here = Path::new(".").canonicalize().map_err(|error| {
            Diagnostic::error(
                Code::CannotRead,
                message!("cannot find the working directory: {}", words(error)),
            )
        })?;
        Ok(Self::new(Arc::new(Disk), here))
    }

    pub(super) fn in_tree(&self, tree: impl Tree + 'static, label: String) -> Self {
        Self {
            tree: Arc::new(tree),
            label,
            ..self.clone()
        }
    }

    /// `folder` must be a real path.
    pub fn fenced_in(&self, folder: PathBuf) -> Self {
        let fence = Fence {
            tree: self.tree.clone(),
            inside: folder,
        };
        Self {
            is_fenced: true,
            ..self.in_tree(fence, self.label.clone())
        }
    }

    /// The same working directory and label, in another tree.
    pub(crate) fn with_only(&self, tree: impl Tree + 'static) -> Self {
        self.in_tree(tree, self.label.clone()).unmounted()
    }

    pub(crate) fn is_fenced(&self) -> bool {
        self.is_fenced
    }

    /// With no mounts, and sharing none that are added.
    pub(crate) fn unmounted(&self) -> Self {
        Self {
            mounts: Arc::default(),
            ..self.clone()
        }
    }

    /// Puts `mount` at a real path, and returns what is there.
    pub(crate) fn mount(&self, at: &Path, mount: Mount) -> Entry {
        self.mounts.add(Arc::new(Mounted {
            at: at.into(),
            mount,
            is_shared: true,
        }));
        self.find(&super::relative(at, &self.working_directory))
    }

    /// Files of nothing but `mount`, at a real path. Unlike a shared mount, it can be filtered.
    pub(crate) fn only(&self, at: &Path, mount: Mount) -> Self {
        let tree = Arc::new(Mounted {
            at: at.into(),
            mount,
            is_shared: false,
        });
        self.mounts.add(tree.clone());
        Self {
            tree,
            exclude: None,
            ..self.clone()
        }
        .fenced_in(at.into())
    }

    /// The root of the mount that holds `real`.
    pub(crate) fn mount_of(&self, real: &Path) -> Option<PathBuf> {
        Some(self.mounts.holding(real)?.at.clone())
    }

    fn ask<T>(&self, real: &Path, question: impl FnOnce(&dyn Tree, &Path) -> T) -> T {
        match self.mounts.holding(real) {
            Some(mounted) if mounted.is_shared => question(&*mounted, real),
            _ => question(&*self.tree, real),
        }
    }

    fn entry_type(&self, real: &Path) -> EntryType {
        match self.ask(real, |tree, real| tree.entry_type(real)) {
            EntryType::Missing | EntryType::Blocked(_) if self.mounts.lie_under(real) => {
                EntryType::Folder
            }
            other => other,
        }
    }

    /// With a `folder` that holds only `links`. Its files are named as those that they lead to.
    pub fn with_links(&self, folder: PathBuf, links: Links) -> Self {
        let linked = Linked {
            below: self.tree.clone(),
            folder,
            links: links.clone(),
        };
        Self {
            aliases: Some(Arc::new(links)),
            ..self.in_tree(linked, self.label.clone())
        }
    }

    pub(crate) fn ignoring(&self, rules: IgnoreRules) -> Self {
        self.in_tree(Ignoring::new(self.tree.clone(), rules), self.label.clone())
    }

    /// Listings and walks leave out what `exclude` matches.
    pub fn excluding(&self, exclude: Option<Exclude>) -> Self {
        Self {
            exclude,
            ..self.clone()
        }
    }

    pub fn working_directory(&self) -> &Path {
        &self.working_directory
    }

    /// By spelling alone.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        normalized(&self.working_directory.join(path))
    }

    pub fn is_excluded(&self, entry: &Entry) -> bool {
        self.exclude
            .as_ref()
            .is_some_and(|exclude| exclude.matches(&self.absolute(&entry.path), entry.is_folder()))
    }

    /// The name of `path` in messages and reports.
    pub fn location(&self, path: &Path) -> Location {
        if self.aliases.is_none() && self.mounts.is_empty() {
            return Location::of_path(&self.label, path);
        }
        let absolute = self.absolute(path);
        let alias = self
            .aliases
            .as_ref()
            .and_then(|aliases| aliases.get(&absolute));
        let real = alias.unwrap_or(&absolute);
        let stored = self
            .mounts
            .holding(real)
            .map(|mounted| mounted.stored_name(real));
        match stored.as_ref().or(alias) {
            Some(other) => Location::of_path(
                &self.label,
                &super::relative(other, &self.working_directory),
            ),
            None => Location::of_path(&self.label, path),
        }
    }

    /// The reverse of [`Self::location`].
    pub fn path_named<'a>(&self, name: &'a str) -> &'a Path {
        Path::new(name.strip_prefix(&self.label).unwrap_or(name))
    }

    pub fn find(&self, path: &Path) -> Entry {
        let (real, entry_type) =
            self.resolve(&self.working_directory, path, &mut Links::new(), &mut 0);
        Entry {
            path: path.to_owned(),
            real,
            entry_type,
        }
    }

    pub fn find_in(&self, folder: &Entry, relative: impl AsRef<Path>) -> Entry {
        let (real, entry_type) =
            self.resolve(&folder.real, relative.as_ref(), &mut Links::new(), &mut 0);
        Entry {
            path: folder.path.join(relative),
            real,
            entry_type,
        }
    }

    /// The paths that a pattern with stars stands for. One that is no pattern, or that matches
    /// nothing, stands for itself.
    pub fn matching(&self, pattern: &Path) -> Vec<PathBuf> {
        let has_star = |part: &std::ffi::OsStr| part.as_encoded_bytes().contains(&b'*');
        if !has_star(pattern.as_os_str()) || !self.find(pattern).is_missing() {
            return vec![pattern.into()];
        }
        let mut paths = vec![PathBuf::new()];
        for part in pattern {
            let glob = globset::Glob::new(&part.to_string_lossy())
                .ok()
                .filter(|_| has_star(part))
                .map(|glob| glob.compile_matcher());
            let next = |folder: &PathBuf| match &glob {
                Some(glob) => self
                    .list(&self.find(folder))
                    .unwrap_or_default()
                    .into_iter()
                    .map(|entry| entry.path)
                    .filter(|path| path.file_name().is_some_and(|name| glob.is_match(name)))
                    .collect(),
                None => vec![folder.join(part)],
            };
            paths = paths
                .iter()
                .flat_map(next)
                .filter(|path| !self.find(path).is_missing())
                .collect();
        }
        if paths.is_empty() {
            vec![pattern.into()]
        } else {
            paths
        }
    }

    /// The folder that holds `entry`, going by its path.
    pub fn parent_of(&self, entry: &Entry) -> Entry {
        self.find(&parent(&entry.path))
    }

    /// Whether `folder` is above the top of a fenced-in tree.
    pub fn is_outside_fence(&self, folder: &Entry) -> bool {
        self.find_in(folder, ".git").entry_type == EntryType::Blocked(Obstacle::OutsideFence)
    }

    /// As kustomize finds it: `..` goes by spelling, and only then are links followed.
    pub fn find_lexically(&self, folder: &Entry, relative: &str, links: &mut Links) -> Entry {
        let spelled = normalized(&folder.real.join(relative));
        let shared = folder
            .real
            .ancestors()
            .find_map(|above| Some((above, spelled.strip_prefix(above).ok()?)));
        let (from, rest) = shared.unwrap_or((&folder.real, &spelled));
        let (real, entry_type) = self.resolve(from, rest, links, &mut 0);
        let mut path = normalized(&folder.path.join(relative));
        // From a linked folder, `..` leads elsewhere than its spelling says.
        if self.absolute(&path) != spelled && self.find(&path).real != real {
            path = real
                .strip_prefix(&self.working_directory)
                .unwrap_or(&real)
                .to_owned();
        }
        Entry {
            path,
            real,
            entry_type,
        }
    }

    fn resolve(
        &self,
        from: &Path,
        path: &Path,
        links: &mut Links,
        followed: &mut usize,
    ) -> (PathBuf, EntryType) {
        let (mut real, mut entry_type) = (from.to_owned(), EntryType::Folder);
        let mut parts = path.components();
        while let Some(part) = parts.next() {
            if entry_type != EntryType::Folder {
                let entry_type = if matches!(entry_type, EntryType::Blocked(_)) {
                    entry_type
                } else {
                    EntryType::Missing
                };
                return (
                    normalized(&real.join(part).join(parts.as_path())),
                    entry_type,
                );
            }
            match part {
                Component::CurDir => {}
                Component::ParentDir => _ = real.pop(),
                Component::RootDir | Component::Prefix(_) => real.push(part),
                Component::Normal(name) => {
                    real.push(name);
                    entry_type = self.entry_type(&real);
                    if entry_type == EntryType::Link {
                        (real, entry_type) = self.follow(real, links, followed);
                    }
                }
            }
        }
        (real, entry_type)
    }

    fn follow(
        &self,
        link: PathBuf,
        links: &mut Links,
        followed: &mut usize,
    ) -> (PathBuf, EntryType) {
        *followed += 1;
        if *followed > MOST_LINKS {
            return (link, EntryType::Blocked(Obstacle::LinkLoop));
        }
        match self.ask(&link, |tree, real| tree.link_target(real)) {
            Ok(target) => {
                let (real, entry_type) =
                    self.resolve(link.parent().unwrap_or(&link), &target, links, followed);
                links.insert(link, real.clone());
                (real, entry_type)
            }
            Err(obstacle) => (link, EntryType::Blocked(obstacle)),
        }
    }

    /// What is directly in `folder` and not excluded, in name order.
    pub fn list(&self, folder: &Entry) -> Result<Vec<Entry>, Obstacle> {
        check_present(folder)?;
        let mut children = self.ask(&folder.real, |tree, real| tree.list(real))?;
        children.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let mut entries = Vec::with_capacity(children.len());
        for (name, entry_type) in children {
            let (real, entry_type) = match entry_type {
                EntryType::Link => self.follow(folder.real.join(&name), &mut Links::new(), &mut 0),
                other => (folder.real.join(&name), other),
            };
            let entry = Entry {
                path: folder.path.join(name),
                real,
                entry_type,
            };
            if !self.is_excluded(&entry) {
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    pub fn open(&self, file: &Entry) -> Result<OpenFile, Obstacle> {
        check_present(file)?;
        self.ask(&file.real, |tree, real| tree.open(real))
    }

    pub fn read(&self, file: &Entry) -> Result<Vec<u8>, Obstacle> {
        let OpenFile { reader, size } = self.open(file)?;
        let bytes = read_limited(reader, size)?;
        check_not_pointer(&bytes)?;
        Ok(bytes)
    }

    /// Equal for files with equal content, in any tree.
    pub fn fingerprint(&self, file: &Entry) -> Fingerprint {
        match self.read(file) {
            Ok(bytes) => Fingerprint::of(bytes),
            Err(obstacle) => obstacle.fingerprint(),
        }
    }

    /// `obstacle` as an error about `entry`.
    pub fn error(&self, entry: &Entry, obstacle: &Obstacle) -> Diagnostic {
        obstacle.at(&self.location(&entry.path))
    }

    /// For a caller that cannot go on without the file.
    pub fn require(&self, file: &Entry) -> Result<Vec<u8>, Diagnostic> {
        self.read(file)
            .map_err(|obstacle| self.error(file, &obstacle))
    }
}

fn check_present(entry: &Entry) -> Result<(), Obstacle> {
    match &entry.entry_type {
        EntryType::Missing => Err(Obstacle::Missing),
        EntryType::Blocked(obstacle) => Err(obstacle.clone()),
        _ => Ok(()),
    }
}

pub(crate) fn check_not_pointer(start_of_file: &[u8]) -> Result<(), Obstacle> {
    if start_of_file.starts_with(LFS_POINTER) {
        return Err(Obstacle::LfsPointer(
            String::from_utf8_lossy(start_of_file).into(),
        ));
    }
    Ok(())
}

/// It can be read only once, and `vendor` reads its input in rounds.
pub(crate) fn kept_stdin() -> Result<&'static [u8], Diagnostic> {
    static BYTES: LazyLock<Result<Vec<u8>, Diagnostic>> = LazyLock::new(read_stdin);
    BYTES.as_deref().map_err(Clone::clone)
}

pub(crate) fn read_stdin() -> Result<Vec<u8>, Diagnostic> {
    read_limited(io::stdin().lock(), 0).map_err(|obstacle| obstacle.at(&Location::whole("<stdin>")))
}

fn read_limited(mut reader: impl Read, expected: u64) -> Result<Vec<u8>, Obstacle> {
    let limit = limits::FILE_BYTES as u64;
    if expected > limit {
        return Err(Obstacle::TooLarge);
    }
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    reader.by_ref().take(limit).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == limit && reader.read(&mut [0])? > 0 {
        Err(Obstacle::TooLarge)
    } else {
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files() -> Files {
        Files::in_memory(&[
            ("a/file", "text"),
            ("a/deep/other", "more"),
            ("linked", "-> a/deep"),
            ("loop", "-> loop"),
            ("out", "-> /secret"),
            ("/secret", "hidden"),
        ])
    }

    #[test]
    fn dots_follow_links_as_the_kernel_does_or_go_by_spelling_as_kustomize_does() {
        let files = files();
        assert_eq!(
            files.find(Path::new("linked/../file")).real,
            Path::new("/repository/a/file")
        );
        let root = files.find(Path::new("."));
        let mut links = Links::new();
        assert!(
            files
                .find_lexically(&root, "linked/../file", &mut links)
                .is_missing()
        );
        assert!(
            files
                .find_lexically(&root, "linked/other", &mut links)
                .is_file()
        );
        assert_eq!(
            links,
            Links::from([("/repository/linked".into(), "/repository/a/deep".into())])
        );
        assert_eq!(
            files.find(Path::new("loop")).entry_type,
            EntryType::Blocked(Obstacle::LinkLoop)
        );
    }

    #[test]
    fn a_fence_tells_nothing_of_what_is_outside() {
        let fenced = files().fenced_in("/repository".into());
        for path in ["out", "../secret", "../absent", "/secret"] {
            assert_eq!(
                fenced.read(&fenced.find(Path::new(path))),
                Err(Obstacle::OutsideFence),
                "{path}"
            );
        }
        assert_eq!(
            fenced.list(&fenced.find(Path::new(".."))).err(),
            Some(Obstacle::OutsideFence)
        );
        assert_eq!(
            fenced
                .read(&fenced.find(Path::new("../repository/a/file")))
                .unwrap(),
            b"text"
        );
    }
}
