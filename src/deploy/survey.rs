//! Walks the PATHs, and finds the files and the top kustomizations under them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Found;
use super::clusters::{is_alternative, is_common_part};
use super::kustomize::{self, Edits, Kustomizations, Overlay};
use crate::diagnostic::{Code, Diagnostic};
use crate::lock::{self, Lock};
use crate::settings::{Input, STDIN};
use crate::tree::{self, Entry, EntryType, Files, Obstacle};

/// What a survey looks at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scope {
    /// A PATH that holds a kustomization is also searched for what that leaves out.
    pub looks_under_overlays: bool,
    /// A PATH that does not exist is empty, as on one side of a comparison.
    pub allows_missing: bool,
    /// Places start at the only PATH, and not at the working directory.
    pub is_relative_to_path: bool,
    /// The config's rendered folder counts, since it is deployed too.
    pub includes_output: bool,
    /// The tree may be a part of the repository, so a dangling link of any name may stand for a
    /// folder of manifests.
    pub may_be_partial: bool,
    /// A kustomization may include what lies outside its Git repository.
    pub allows_leaving: bool,
}

#[derive(Clone)]
pub(crate) struct Top {
    pub overlay: Arc<Overlay>,
    /// It is a PATH.
    pub is_named: bool,
}

pub(crate) struct Survey {
    /// Without what is excluded.
    pub files: Files,
    pub(super) lock: Arc<Lock>,
    pub has_stdin: bool,
    pub named_files: Vec<Found>,
    /// Every file of any name, sorted by place.
    pub walked: Vec<Found>,
    pub blocked: Vec<(Entry, Obstacle)>,
    pub tops: Vec<Top>,
    /// Those that no kustomization includes.
    pub components: Vec<Top>,
    /// The folders that hold a kustomization, sorted by place.
    pub(super) kustomized: Vec<Found>,
    kustomizations: Kustomizations,
    /// Absolute. Places are relative to it.
    pub(super) anchor: PathBuf,
    raw: bool,
    edits: Edits,
}

impl Survey {
    /// `output` is a rendered folder to look at beside the input.
    pub(crate) fn new(
        files: &Files,
        input: &Input,
        output: Option<&Path>,
        scope: Scope,
        lock: &Arc<Lock>,
    ) -> Result<Self, Diagnostic> {
        let files = input.view(files)?;
        let anchor = match &input.paths[..] {
            [only] if scope.is_relative_to_path => files.absolute(only),
            _ => files.working_directory().to_owned(),
        };
        let mut survey = Self {
            kustomizations: Kustomizations::new(&fenced(&files, input, scope), lock),
            lock: lock.clone(),
            has_stdin: false,
            named_files: Vec::new(),
            walked: Vec::new(),
            blocked: Vec::new(),
            tops: Vec::new(),
            components: Vec::new(),
            kustomized: Vec::new(),
            raw: input.raw,
            edits: Edits {
                loads_from_anywhere: input.loads_from_anywhere,
                ..Edits::default()
            },
            anchor,
            files,
        };
        let set_apart = input
            .catalogs
            .iter()
            .map(|catalog| &catalog.path)
            .chain(&input.cluster_dump);
        let set_apart: Vec<Entry> = set_apart.map(|path| survey.files.find(path)).collect();
        for path in &input
            .paths
            .iter()
            .flat_map(|path| survey.files.matching(path))
            .collect::<Vec<_>>()
        {
            if !input.is_dump(path, &survey.files) {
                survey.add_path(path, &set_apart, scope)?;
            }
        }
        if let Some(output) = output
            .map(|path| survey.files.find(path))
            .filter(Entry::is_folder)
        {
            survey.walk(&output, &set_apart, scope);
        }
        survey.walked.sort_by(|a, b| a.place.cmp(&b.place));
        survey.walked.dedup_by(|a, b| a.place == b.place);
        survey.find_tops();
        Ok(survey)
    }

    pub(crate) fn place_of(&self, path: &Path) -> PathBuf {
        tree::normalized(&tree::relative(&self.files.absolute(path), &self.anchor))
    }

    pub(crate) fn found(&self, entry: Entry, is_named: bool) -> Found {
        Found {
            place: self.place_of(&entry.path),
            entry,
            is_named,
        }
    }

    /// `set_apart` are the catalogs and the cluster dump.
    fn add_path(
        &mut self,
        path: &Path,
        set_apart: &[Entry],
        scope: Scope,
    ) -> Result<(), Diagnostic> {
        if path == Path::new(STDIN) {
            self.has_stdin = true;
            return Ok(());
        }
        let mut entry = self.files.find(path);
        let names_kustomization = !self.raw && entry.is_file() && kustomize::is_file_name(path);
        if names_kustomization {
            entry = self.files.parent_of(&entry);
        }
        match &entry.entry_type {
            EntryType::Missing if scope.allows_missing => {}
            EntryType::Missing => return Err(self.files.error(&entry, &Obstacle::Missing)),
            EntryType::Blocked(obstacle) => self.blocked.push((entry.clone(), obstacle.clone())),
            EntryType::Folder if set_apart.iter().any(|apart| apart.real == entry.real) => {
                let cause = "this is both an input and a catalog, whose bundles are never \
                             installed by themselves";
                let help = "name the catalog's own folder, or leave out --catalog: Subscriptions \
                            also pick from the input";
                return Err(Diagnostic::error(Code::Usage, cause)
                    .at(&self.files.location(path))
                    .help(help));
            }
            EntryType::Folder if !self.raw && self.kustomizations.has_one(&entry) => {
                let top = self.top(&self.found(entry.clone(), true));
                if (scope.looks_under_overlays && !names_kustomization) || top.overlay.is_rendered()
                {
                    self.walk(&entry, set_apart, scope);
                }
                self.tops.push(top);
            }
            EntryType::Folder => self.walk(&entry, set_apart, scope),
            _ if self.files.is_excluded(&entry) => {}
            _ => self.named_files.push(self.found(entry, true)),
        }
        Ok(())
    }

    fn walk(&mut self, root: &Entry, set_apart: &[Entry], scope: Scope) {
        let walk = self.files.walk(root, |folder| {
            !set_apart
                .iter()
                .any(|apart| folder.real.starts_with(&apart.real))
        });
        self.blocked.extend(walk.blocked);
        let files_apart: Vec<PathBuf> = set_apart
            .iter()
            .map(|apart| self.files.absolute(&apart.path))
            .collect();
        for entry in walk.files {
            if !files_apart.is_empty() && files_apart.contains(&self.files.absolute(&entry.path)) {
                continue;
            }
            match &entry.entry_type {
                EntryType::File if lock::is_stored_text(&entry.real) => {}
                EntryType::File => self.walked.push(self.found(entry, false)),
                EntryType::Missing if scope.may_be_partial => {
                    self.blocked.push((entry, Obstacle::Missing))
                }
                _ if !may_be_manifest(&entry.path) && !kustomize::is_file_name(&entry.path) => {}
                EntryType::Blocked(obstacle) => {
                    self.blocked.push((entry.clone(), obstacle.clone()))
                }
                EntryType::Missing => self.blocked.push((entry, Obstacle::Missing)),
                _ => self.blocked.push((entry, Obstacle::Special)),
            }
        }
    }

    fn top(&mut self, folder: &Found) -> Top {
        let overlay = Arc::new(self.kustomizations.edited_overlay(
            &folder.entry,
            &folder.place,
            &self.edits,
        ));
        Top {
            overlay,
            is_named: folder.is_named,
        }
    }

    fn find_tops(&mut self) {
        if self.raw {
            return;
        }
        let own_files = self
            .walked
            .iter()
            .filter(|file| kustomize::is_file_name(&file.place));
        let mut folders: Vec<Found> = own_files
            .map(|file| self.found(self.files.parent_of(&file.entry), false))
            .collect();
        folders.sort_by(|a, b| a.place.cmp(&b.place));
        folders.dedup_by(|a, b| a.place == b.place);
        let included: BTreeSet<PathBuf> = folders
            .iter()
            .flat_map(|folder| self.kustomizations.included_by(&folder.entry))
            .collect();
        let mut reached: BTreeSet<PathBuf> = self
            .tops
            .iter()
            .flat_map(|top| top.overlay.folders.iter().cloned())
            .collect();
        let named: BTreeSet<PathBuf> = self
            .tops
            .iter()
            .map(|top| top.overlay.place.clone())
            .collect();
        let (components, others): (Vec<&Found>, Vec<&Found>) = folders
            .iter()
            .partition(|folder| self.kustomizations.is_component(&folder.entry));
        let (roots, rest): (Vec<&Found>, Vec<&Found>) = others
            .into_iter()
            .partition(|folder| !included.contains(&folder.entry.real));
        for folder in roots
            .into_iter()
            .filter(|folder| !named.contains(&folder.place))
        {
            let top = self.top(folder);
            reached.extend(top.overlay.folders.iter().cloned());
            self.tops.push(top);
        }
        // What is included, and still not reached, is in a cycle or under a lone Component.
        for folder in rest.into_iter().chain(components) {
            if reached.contains(&folder.entry.real) {
                continue;
            }
            let top = self.top(folder);
            reached.extend(top.overlay.folders.iter().cloned());
            if self.kustomizations.is_component(&folder.entry) {
                &mut self.components
            } else {
                &mut self.tops
            }
            .push(top);
        }
        self.kustomized = folders;
    }

    /// Makes a top of each kustomization that is one in `other`. Otherwise removing an overlay
    /// would turn its base into a new cluster.
    pub(crate) fn adopt_tops_of(&mut self, other: &Self) {
        self.adopt(other.tops.iter().map(|top| &*top.overlay.place));
    }

    fn adopt<'a>(&mut self, places: impl IntoIterator<Item = &'a Path>) {
        let mut own: BTreeSet<PathBuf> = self
            .tops
            .iter()
            .map(|top| top.overlay.place.clone())
            .collect();
        for place in places {
            if !own.insert(place.to_owned()) {
                continue;
            }
            let Ok(position) = self
                .kustomized
                .binary_search_by(|folder| folder.place.as_path().cmp(place))
            else {
                continue;
            };
            let folder = self.kustomized[position].clone();
            if !self.kustomizations.is_component(&folder.entry) {
                let top = self.top(&folder);
                self.tops.push(top);
            }
        }
    }

    /// Makes a top of each alternative, such as `clusters/prod`, that a top of `other` includes
    /// along with a sibling, or as a sibling. It is then most likely deployed by itself too.
    pub(crate) fn adopt_included_alternatives_of(&mut self, other: &Self) {
        let alternatives = other
            .kustomized
            .iter()
            .filter(|folder| is_alternative(&folder.place) && !is_common_part(&folder.place));
        let alternatives: BTreeMap<&Path, &Path> = alternatives
            .map(|folder| (&*folder.entry.real, &*folder.place))
            .collect();
        let mut places = Vec::new();
        for top in &other.tops {
            let included = top
                .overlay
                .folders
                .iter()
                .filter_map(|real| alternatives.get(&**real));
            let included: Vec<&Path> = included.copied().collect();
            let has_sibling = |place: &&Path| {
                included
                    .iter()
                    .any(|one| one != place && one.parent() == place.parent())
            };
            places.extend(included.iter().copied().filter(has_sibling));
        }
        self.adopt(places);
    }

    pub(crate) fn has_nested_tops(&self) -> bool {
        self.tops.len() > 1 || self.tops.iter().any(|top| !top.is_named)
    }

    /// The walked files that could be applied as manifests.
    pub(crate) fn manifest_files(&self) -> impl Iterator<Item = &Found> {
        let is_own_file = |file: &Found| !self.raw && kustomize::is_file_name(&file.place);
        self.walked
            .iter()
            .filter(move |file| may_be_manifest(&file.entry.path) && !is_own_file(file))
    }

    /// Whether a kustomization is in or above the folder of `file`.
    pub(crate) fn is_kustomized(&self, file: &Found) -> bool {
        file.place
            .ancestors()
            .skip(1)
            .any(|folder| self.is_kustomization(folder))
    }

    pub(crate) fn is_kustomization(&self, place: &Path) -> bool {
        self.kustomized
            .binary_search_by(|folder| folder.place.as_path().cmp(place))
            .is_ok()
    }

    /// The real paths of all that the tops and the lone Components read.
    pub(crate) fn included(&self) -> BTreeSet<&Path> {
        let inputs = self
            .tops
            .iter()
            .chain(&self.components)
            .flat_map(|top| &top.overlay.inputs);
        inputs.map(|input| input.entry.real.as_path()).collect()
    }
}

/// A bundle's files may have any name.
fn may_be_manifest(path: &Path) -> bool {
    tree::has_manifest_extension(path)
        || path
            .parent()
            .is_some_and(|folder| folder.ends_with("manifests"))
}

/// For builds, so that a pull request cannot have one read the rest of the machine.
fn fenced(files: &Files, input: &Input, scope: Scope) -> Files {
    let mut tops = input
        .paths
        .iter()
        .map(|path| tree::git::top_of(&files.find(path).real));
    match tops.next().flatten() {
        Some(top) if !scope.allows_leaving && tops.all(|other| other.as_ref() == Some(&top)) => {
            files.fenced_in(top)
        }
        _ => files.clone(),
    }
}
