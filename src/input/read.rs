//! One file's text to its documents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::document::group_of;
use super::{Document, Files, Generated, Kind, suspect};
use crate::diagnostic::words;
use crate::diagnostic::{Code, Diagnostic, Location, message};
use crate::yaml::{self, Chunk, Node};
use crate::{limits, parallel};

/// What was found in a file, on standard input or in a kustomize build.
#[derive(Default)]
pub struct File {
    pub path: Option<PathBuf>,
    pub documents: Vec<Arc<Document>>,
    /// It starts with rolecast's own header.
    pub generated: Option<Generated>,
    /// It was named, or lies in an output folder that was, as opposed to being met in a walk.
    pub is_named: bool,
    /// It holds entries of a file-based catalog.
    pub holds_catalog: bool,
    /// Documents that do not parse, and cannot be of any kind asked for.
    pub passed_over: Vec<Location>,
}

/// Reads the documents of certain kinds.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub kinds: &'a [Kind],
    /// Off only in the test which shows that skipping changes nothing.
    pub skips_on_proof: bool,
}

impl<'a> Reader<'a> {
    pub fn new(kinds: &'a [Kind]) -> Self {
        Self { kinds, skips_on_proof: true }
    }

    pub fn file(&self, files: &Files, path: &Path) -> File {
        let at = files.location(path);
        let file = match files.read(path) {
            Ok(bytes) => {
                let parse = || self.text(&yaml::decode_text(&bytes), &at);
                match files.memo.as_ref().and_then(|memo| Some((memo, files.locate(path).ok()?))) {
                    Some((memo, real_path)) => memo.read(&bytes, self.kinds.len(), real_path, &at, parse),
                    None => parse(),
                }
            }
            Err(error) => self.unreadable(error, &at),
        };
        files.progress.inc(1);
        File { path: Some(path.to_owned()), ..file }
    }

    /// Reads `text`, which starts on the line of `at`.
    pub fn text(&self, text: &str, at: &Location) -> File {
        let mut chunks = yaml::split(text);
        chunks.iter_mut().for_each(|chunk| chunk.first_line += at.line.saturating_sub(1));
        if chunks.len() > limits::FILE_DOCUMENTS {
            let cause = message!("this has more than the limit of {} documents", limits::OUTPUT_OBJECTS);
            return self.unreadable(Diagnostic::error(Code::Limit, cause).at(at).help("split it"), at);
        }
        // Two separators in a row leave no chunk, but they do make an empty first document.
        let first = chunks.first().filter(|chunk| chunk.first_line <= at.line.max(1) + 1 || !text.starts_with("---"));
        let parts = parallel::map_batches(&chunks, chunks.len() / 256 + 1, |batch| {
            let mut part = File::default();
            batch.iter().for_each(|chunk| {
                self.chunk(chunk, first.is_some_and(|first| std::ptr::eq(first, chunk)), at, &mut part)
            });
            part
        });
        let mut file = File { generated: Generated::of(text), ..File::default() };
        for part in parts {
            file.documents.extend(part.documents);
            file.passed_over.extend(part.passed_over);
            file.holds_catalog |= part.holds_catalog;
        }
        file
    }

    /// A file that cannot be read could hold anything, so it becomes an error for whoever asks.
    fn unreadable(&self, error: Diagnostic, at: &Location) -> File {
        File {
            documents: vec![Arc::new(Document::unreadable(error, self.kinds.iter(), at.clone()))],
            ..File::default()
        }
    }

    /// Reads an object that is already parsed, such as an item of a ResourceList.
    pub fn documents_in(&self, node: &Node, at: &Location) -> Vec<Arc<Document>> {
        let mut documents = Vec::new();
        self.collect(node, None, at, &mut documents);
        documents.into_iter().map(Arc::new).collect()
    }

    fn chunk(&self, chunk: &Chunk, is_first: bool, at: &Location, file: &mut File) {
        if self.skips_on_proof && self.is_provably_foreign(chunk) {
            return;
        }
        let mut documents = Vec::new();
        match chunk.parse() {
            Ok(node) => {
                file.holds_catalog |= node.text_at(&["schema"]).starts_with("olm.");
                self.collect(&node, None, at, &mut documents);
                let leads_file = is_first && node.get("items").is_none();
                documents.iter_mut().for_each(|document| document.leads_file = leads_file);
            }
            Err(_) if self.is_provably_foreign(chunk) => {}
            Err(error) => {
                let kinds = suspect::possible_kinds(chunk.text, self.kinds);
                if kinds.is_empty() {
                    file.passed_over.push(at.on(error.line));
                } else {
                    documents.push(Document::unreadable(error.at(at), kinds.into_iter(), at.on(chunk.first_line)));
                }
            }
        }
        for mut document in documents {
            document.is_template = !document.is_readable() && chunk.text.contains("{{");
            file.documents.push(Arc::new(document));
        }
    }

    /// True only if the cluster could find nothing in it: no key that makes a list or a catalog
    /// entry, and every `kind` a plain word that nobody asked for. Without any `kind`, it is
    /// parsed in case the key is only badly indented.
    fn is_provably_foreign(&self, chunk: &Chunk) -> bool {
        let Some(headings) = chunk.outline() else { return false };
        let is_unwanted = |name: &str| !self.kinds.iter().any(|kind| kind.is_named_like(name));
        let mut kinds = headings.iter().filter(|(key, _)| key.eq_ignore_ascii_case("kind")).peekable();
        kinds.peek().is_some()
            && kinds.all(|(_, value)| value.is_some_and(is_unwanted))
            && headings.iter().all(|(key, _)| !matches!(*key, "items" | "schema"))
    }

    /// `list` is the apiVersion and kind of the list that `node` is an item of.
    fn collect(&self, node: &Node, list: Option<(&str, &str)>, at: &Location, documents: &mut Vec<Document>) {
        let header = match (node.text_at(&["apiVersion"]), node.text_at(&["kind"]), list) {
            ("", "", Some((api_version, kind))) => (api_version, kind.strip_suffix("List").unwrap_or(kind)),
            (api_version, kind, _) => (api_version, kind),
        };
        // kubectl opens up anything that has `items`, whatever its kind.
        node.items_at("items").iter().for_each(|item| self.collect(item, Some(header), at, documents));

        let (api_version, name) = header;
        let miscased_key =
            node.entries().iter().find(|entry| entry.key != "kind" && entry.key.eq_ignore_ascii_case("kind"));
        let written =
            if name.is_empty() { miscased_key.and_then(|entry| entry.node.as_str()).unwrap_or("") } else { name };
        let is_object = node.get("metadata").is_some();
        let in_group = |kind: &Kind| {
            kind.group
                .is_none_or(|group| if api_version.is_empty() { is_object } else { group == group_of(api_version) })
        };
        let Some(kind) =
            self.kinds.iter().find(|kind| !written.is_empty() && kind.is_named_like(written) && in_group(kind))
        else {
            return;
        };
        let is_list = node.get("items").is_some();
        let problem = match kind.names.iter().find(|known| known.eq_ignore_ascii_case(written)) {
            None if is_list => return,
            None => None,
            // Files such as a kustomize configuration name kinds without being objects.
            Some(_) if api_version.is_empty() && !is_object => return,
            Some(known) if *known != name => Some(format!("Kubernetes knows this only as `kind: {known}`")),
            Some(known) if api_version.is_empty() && kind.drives_install => {
                Some(format!("this {known} has no `apiVersion`"))
            }
            Some(known) if is_list => Some(format!("this {known} has `items`, so kubectl would read it as a list")),
            Some(_) => None,
        };
        let at = at.on(node.line);
        documents.push(match problem {
            None => Document::decoded(node, header, kind, at),
            Some(problem) => {
                let error = Diagnostic::error(Code::InvalidObject, words(problem))
                    .at(&at)
                    .help("correct it, or leave the file out with --exclude");
                Document::unreadable(error, [kind].into_iter(), at)
            }
        });
    }
}
