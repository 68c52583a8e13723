//! A chart's files, with those of the dependencies that are in the repository.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::catalog::range::{Range, Syntax, parse_version};
use crate::deploy::json::{self, coerced_text as text};
use crate::deploy::repository::shown_url;
use crate::diagnostic::{Code, Diagnostic, Location, message};
use crate::limits;
use crate::lock::{Key, Lock, RUN_VENDOR};
use crate::tree::{self, Entry, EntryType, Files, Obstacle, Scratch};
use crate::yaml;

pub(crate) struct Chart {
    pub files: Files,
    /// Its folder, or its archive.
    pub entry: Entry,
    /// See [`Found::place`](crate::deploy::Found::place).
    pub place: PathBuf,
    pub at: Location,
    pub name: String,
    pub is_library: bool,
    /// By path in the chart, as after `helm dependency build`.
    pub contents: Vec<(PathBuf, Entry)>,
    /// The dependencies that are neither here nor in the lock, each with the reason to give.
    pub remote: Vec<(Value, Diagnostic)>,
    /// What it and its dependencies ask of the lock.
    pub wants: Vec<Key>,
    lock: Arc<Lock>,
    /// The text of the files that list those, without them.
    rewritten: Vec<(PathBuf, String)>,
    /// The path of each subchart, by its path in Helm's `# Source` comments.
    pub(super) aliases: Vec<(PathBuf, PathBuf)>,
}

fn read(files: &Files, file: &Entry) -> Result<Value, Diagnostic> {
    let bytes = files.require(file)?;
    let text = yaml::decode_text(&bytes);
    let documents = json::documents(&text, &files.location(&file.path))?;
    Ok(documents
        .into_iter()
        .find(|one| one.as_object().is_some_and(|keys| !keys.is_empty()))
        .unwrap_or_default())
}

impl Chart {
    pub(crate) fn is_in(files: &Files, folder: &Entry) -> bool {
        !files.find_in(folder, "Chart.yaml").is_missing()
    }

    pub(crate) fn load(
        files: &Files,
        entry: &Entry,
        place: PathBuf,
        lock: &Arc<Lock>,
    ) -> Result<Self, Diagnostic> {
        let mut chart = Self {
            // Helm knows nothing of `exclude`.
            files: files.excluding(None),
            entry: entry.clone(),
            place,
            at: files.location(&entry.path),
            name: String::new(),
            is_library: false,
            contents: Vec::new(),
            remote: Vec::new(),
            wants: Vec::new(),
            lock: lock.clone(),
            rewritten: Vec::new(),
            aliases: Vec::new(),
        };
        if entry.is_file() {
            chart.contents.push((PathBuf::new(), entry.clone()));
            return Ok(chart);
        }
        let metadata = chart.add_folder(entry, [Path::new(""); 2], 0)?;
        chart.at = files.location(&entry.path.join("Chart.yaml"));
        (chart.name, chart.is_library) = (text(&metadata["name"]), metadata["type"] == "library");
        Ok(chart)
    }

    /// `inner` is its path in the outermost chart, and `alias` that in Helm's comments. Returns its
    /// `Chart.yaml`.
    fn add_folder(
        &mut self,
        folder: &Entry,
        [inner, alias]: [&Path; 2],
        depth: usize,
    ) -> Result<Value, Diagnostic> {
        let files = self.files.clone();
        if depth > limits::CHART_DEPTH || self.contents.len() > limits::CHART_FILES {
            let cause = message!(
                "this chart's dependencies lead in a circle, or pass the limit of {} files",
                limits::CHART_FILES
            );
            return Err(Diagnostic::error(Code::BuildFailed, cause)
                .at(&self.at)
                .help("correct its `file://` dependencies"));
        }
        let walk = files.walk(folder, |_| true);
        if let Some((entry, obstacle)) = walk.blocked.first() {
            return Err(files.error(entry, obstacle));
        }
        for file in walk.files.into_iter().filter(|file| !file.is_missing()) {
            if file.entry_type == EntryType::Special {
                return Err(files.error(&file, &Obstacle::Special));
            }
            self.contents.push((
                inner.join(file.path.strip_prefix(&folder.path).unwrap_or(&file.path)),
                file,
            ));
        }
        let metadata = read(&files, &files.find_in(folder, "Chart.yaml"))?;
        let older = files.find_in(folder, "requirements.yaml");
        let (name, mut list) = if older.is_file() {
            ("requirements.yaml", read(&files, &older)?)
        } else {
            ("Chart.yaml", metadata.clone())
        };
        let (wanted, mut kept) = (
            list["dependencies"].as_array().cloned().unwrap_or_default(),
            Vec::new(),
        );
        for dependency in &wanted {
            let at = files.location(&folder.path.join(name));
            if self.add_dependency(dependency, folder, [inner, alias], depth)? {
                kept.push(dependency.clone());
            } else {
                let reason = match remote_key(dependency, &files, folder) {
                    Some(key) => not_vendored(&key, &self.lock),
                    None => not_at_hand(dependency),
                };
                self.remote.push((dependency.clone(), reason.at(&at)));
            }
        }
        if kept.len() < wanted.len() {
            list["dependencies"] = kept.into();
            self.rewritten.push((inner.join(name), list.to_string()));
        }
        Ok(metadata)
    }

    /// Says whether it is at hand. A copy in `charts/` is used unchecked, as Helm does.
    fn add_dependency(
        &mut self,
        dependency: &Value,
        folder: &Entry,
        [inner, alias]: [&Path; 2],
        depth: usize,
    ) -> Result<bool, Diagnostic> {
        let (name, files) = (text(&dependency["name"]), self.files.clone());
        if name.contains(['/', '\\']) || name.starts_with('.') {
            return Ok(false);
        }
        let own = inner.join("charts").join(&name);
        let known_as = Some(text(&dependency["alias"]))
            .filter(|alias| !alias.is_empty())
            .unwrap_or(name.clone());
        let alias = alias.join("charts").join(known_as);
        self.aliases.push((alias.clone(), own.clone()));
        let is_copy = |copy: &Entry| {
            let file_name = copy.path.file_name().unwrap_or_default().to_string_lossy();
            let version = file_name
                .strip_prefix(&format!("{name}-"))
                .and_then(|rest| rest.strip_suffix(".tgz"));
            version.is_some_and(|version| parse_version(version.trim_start_matches('v')).is_some())
                || (copy.is_folder()
                    && read(&files, &files.find_in(copy, "Chart.yaml"))
                        .is_ok_and(|own| own["name"] == *name))
        };
        let copies = files
            .list(&files.find_in(folder, "charts"))
            .unwrap_or_default();
        if copies.iter().any(is_copy)
            || self.contents.iter().any(|(path, _)| path.starts_with(&own))
        {
            return Ok(true);
        }
        if let Some(key) = remote_key(dependency, &files, folder) {
            self.wants.push(key.clone());
            let Some(source) = mounted(&key, &files, &self.lock) else {
                return Ok(false);
            };
            return self
                .add_folder(&source?, [&own, &alias], depth + 1)
                .map(|_| true);
        }
        let repository = text(&dependency["repository"]);
        let Some(path) = repository.strip_prefix("file://") else {
            return Ok(false);
        };
        let source = files.find(&tree::normalized(&folder.path.join(path)));
        if Path::new(path).has_root() {
            return Err(files.error(folder, &Obstacle::OutsideFence));
        }
        let version = text(&self.add_folder(&source, [&own, &alias], depth + 1)?["version"]);
        let range = Range::parse(&text(&dependency["version"]), Syntax::Extension);
        if range
            .zip(parse_version(&version))
            .is_some_and(|(range, version)| !range.contains(&version))
        {
            let cause = message!(
                "the dependency {} has the version {}, which is not the one asked for",
                name,
                version
            );
            return Err(Diagnostic::error(Code::BuildFailed, cause)
                .at(&self.at)
                .help("correct the version in Chart.yaml"));
        }
        Ok(true)
    }

    /// Puts a copy at the real path `to`, with no link in it.
    pub(crate) fn copy(&self, scratch: &Scratch, to: &Path) -> Result<io::Result<()>, Diagnostic> {
        for (inner, file) in &self.contents {
            let rewritten = self.rewritten.iter().find(|(path, _)| path == inner);
            let bytes = match rewritten {
                Some((_, text)) => text.clone().into_bytes(),
                None => self.files.require(file)?,
            };
            let path = if inner.as_os_str().is_empty() {
                to.to_owned()
            } else {
                to.join(inner)
            };
            if let Err(error) = scratch.add_file(&path, &bytes) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    /// The text of each template, with its path in the chart.
    pub(super) fn templates(&self) -> impl Iterator<Item = (&Path, &Entry, String)> {
        let templates = self
            .contents
            .iter()
            .filter(|(path, _)| path.iter().any(|part| part == "templates"));
        templates.map(|(path, file)| {
            (
                path.as_path(),
                file,
                yaml::decode_text(&self.files.read(file).unwrap_or_default()).into_owned(),
            )
        })
    }
}

/// The folder of a vendored chart.
pub(in crate::deploy) fn mounted(
    key: &Key,
    files: &Files,
    lock: &Lock,
) -> Option<Result<Entry, Diagnostic>> {
    Some(
        lock.mount(key)?
            .map(|mount| files.mount(&lock.mount_point(key, "@chart"), mount)),
    )
}

/// `helm dependency build` takes the version that the chart's own lock file has, if any.
fn remote_key(dependency: &Value, files: &Files, folder: &Entry) -> Option<Key> {
    let [name, repository, range] =
        ["name", "repository", "version"].map(|key| text(&dependency[key]));
    if !["https://", "http://", "oci://"]
        .iter()
        .any(|scheme| repository.starts_with(scheme))
    {
        return None;
    }
    let locks = ["Chart.lock", "requirements.lock"]
        .map(|name| read(files, &files.find_in(folder, name)).unwrap_or_default());
    let fits = |version: &String| {
        Range::parse(&range, Syntax::Extension)
            .zip(parse_version(version))
            .is_some_and(|(range, version)| range.contains(&version))
    };
    let locked = locks
        .iter()
        .flat_map(|lock| json::items(&lock["dependencies"]))
        .filter(|one| one["name"] == *name && one["repository"] == *repository);
    let version = locked.map(|one| text(&one["version"])).find(fits);
    Some(Key::chart(
        &repository,
        &name,
        version.as_ref().unwrap_or(&range),
    ))
}

pub(crate) fn not_vendored(key: &Key, lock: &Lock) -> Diagnostic {
    lock.lacks(
        key,
        Diagnostic::error(Code::Chart, message!("{} is not vendored", key)).help(RUN_VENDOR),
    )
}

/// Its repository is a name that only its author's helm knows.
fn not_at_hand(dependency: &Value) -> Diagnostic {
    let cause = message!(
        "the dependency {} is in a chart repository, {}",
        text(&dependency["name"]),
        shown_url(&text(&dependency["repository"]))
    );
    Diagnostic::error(Code::Chart, cause)
        .help("commit it under `charts/`, as `helm dependency build` leaves it")
}
