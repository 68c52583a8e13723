//! Kustomizations: what they include, and building them with the real kustomize.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::files::normalized;
use super::{File, Files, Generated, Reader};
use crate::diagnostic::{Code, Diagnostic, Form, Location, message, words};
use crate::yaml::{self, Value};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Keys that cannot change an installer's object. Any other key is taken to.
const HARMLESS_KEYS: [&str; 12] = [
    "apiversion",
    "bases",
    "buildmetadata",
    "configmapgenerator",
    "generatoroptions",
    "images",
    "kind",
    "metadata",
    "replicas",
    "resources",
    "secretgenerator",
    "sortoptions",
];

/// Keys whose entries can be folders, and so can lead anywhere.
const INCLUDING_KEYS: [&str; 6] = ["bases", "components", "generators", "resources", "transformers", "validators"];

pub fn is_file_name(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

pub struct Kustomization {
    pub at: Location,
    /// Canonical.
    pub folder: PathBuf,
    pub is_generated: bool,
    pub is_component: bool,
    /// The keys that have a value, in lower case: kustomize ignores their case.
    keys: BTreeSet<String>,
    entries: Vec<String>,
}

impl Kustomization {
    pub fn in_folder(files: &Files, folder: &Path) -> Result<Option<Self>, Diagnostic> {
        for path in FILE_NAMES.map(|name| folder.join(name)) {
            if files.locate(&path)?.is_file() {
                return Self::load(files, &path).map(Some);
            }
        }
        Ok(None)
    }

    pub fn load(files: &Files, path: &Path) -> Result<Self, Diagnostic> {
        let (at, bytes) = (files.location(path), files.read(path)?);
        let text = yaml::decode_text(&bytes);
        let mut kustomization = Self {
            folder: files.canonical(&super::parent(path))?,
            is_generated: Generated::of(&text).is_some(),
            is_component: false,
            keys: BTreeSet::new(),
            entries: Vec::new(),
            at,
        };
        for chunk in yaml::split(&text) {
            let root = chunk.parse().map_err(|error| error.at(&kustomization.at))?;
            kustomization.is_component |= root.text_at(&["kind"]) == "Component";
            for entry in root.entries() {
                let key = entry.key.to_uppercase().to_lowercase();
                let items = entry.node.as_list();
                if INCLUDING_KEYS.contains(&key.as_str()) {
                    kustomization
                        .entries
                        .extend(items.into_iter().flatten().filter_map(|item| Some(item.coerced_text()?.into())));
                }
                if !matches!(entry.node.value, Value::Null) && items.is_none_or(|items| !items.is_empty()) {
                    kustomization.keys.insert(key);
                }
            }
        }
        Ok(kustomization)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    pub fn alters(&self) -> bool {
        self.keys.iter().any(|key| !HARMLESS_KEYS.contains(&key.as_str()))
    }

    /// Whether it would move or rename the RBAC that it includes.
    pub fn relocates(&self) -> bool {
        ["namespace", "nameprefix", "namesuffix"].iter().any(|key| self.has_key(key))
    }

    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// Runs `kustomize build`, or `kubectl kustomize` where there is no kustomize.
    pub fn build(&self, reader: &Reader) -> Result<File, Diagnostic> {
        let run = |program, command| Command::new(program).arg(command).arg(&self.folder).stdin(Stdio::null()).output();
        let output = match run("kustomize", "build") {
            Err(error) if error.kind() == io::ErrorKind::NotFound => run("kubectl", "kustomize"),
            other => other,
        };
        let output = output.map_err(|error| {
            Diagnostic::error(
                Code::BuildFailed,
                message!("this is a kustomization, and neither kustomize nor kubectl could be run: {}", words(error)),
            )
            .at(&self.at)
            .help("install one of them, or pass --raw to read the files as they are")
        })?;
        if !output.status.success() {
            return Err(self.build_failure(&String::from_utf8_lossy(&output.stderr)));
        }
        let at = self.at.in_form(Form::Built(Default::default()));
        Ok(File { is_named: true, ..reader.text(&yaml::decode_text(&output.stdout), &at) })
    }

    fn build_failure(&self, stderr: &str) -> Diagnostic {
        if stderr.contains("external plugin") && stderr.contains("Rolecast") {
            return Diagnostic::error(
                Code::BuildFailed,
                "this overlay runs rolecast as a plugin, so its build already holds the RBAC",
            )
            .at(&self.at)
            .help("pipe it in: kustomize build --enable-alpha-plugins --enable-exec OVERLAY | rolecast COMMAND -");
        }
        let causes: Vec<&str> = stderr.lines().filter(|line| !line.starts_with("# Warning")).collect();
        Diagnostic::error(Code::BuildFailed, message!("kustomize cannot build this: {}", causes.join(" ")))
            .at(&self.at)
            .help("correct it; if the build needs flags, pipe it in: kustomize build ... | rolecast COMMAND -")
    }
}

/// What some kustomizations include, directly or through others.
#[derive(Default)]
pub struct Included {
    /// Canonical files and folders, each with the kustomization that the search started from.
    pub paths: BTreeMap<PathBuf, Location>,
    /// Kustomizations that name something which is not on disk, such as a remote base.
    pub absent: Vec<Location>,
}

impl Included {
    pub fn by<'k>(files: &Files, starts: impl IntoIterator<Item = &'k Kustomization>) -> Result<Self, Diagnostic> {
        let mut included = Self::default();
        for start in starts {
            let mut pending = included.add(files, start, &start.at)?;
            while let Some(folder) = pending.pop() {
                if let Some(kustomization) = Kustomization::in_folder(files, &folder)? {
                    pending.extend(included.add(files, &kustomization, &start.at)?);
                }
            }
        }
        Ok(included)
    }

    /// Returns the folders that are new.
    fn add(
        &mut self,
        files: &Files,
        kustomization: &Kustomization,
        start: &Location,
    ) -> Result<Vec<PathBuf>, Diagnostic> {
        let mut folders = Vec::new();
        // An entry with a line break in it is a plugin's inline config, not a path.
        for entry in kustomization.entries.iter().filter(|entry| !entry.contains('\n') || !entry.contains("kind")) {
            // kustomize resolves `..` by spelling before it follows links.
            let path = files
                .canonical(&normalized(&kustomization.folder.join(entry)))
                .map_err(|error| Diagnostic { places: vec![start.clone()], ..error })?;
            if !path.exists() || entry.contains(':') {
                self.absent.push(start.clone());
            }
            self.paths.entry(path).or_insert_with_key(|path| {
                folders.extend(path.is_dir().then(|| path.clone()));
                start.clone()
            });
        }
        Ok(folders)
    }
}
