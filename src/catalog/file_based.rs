//! File-based catalogs. Indexing keeps no inline manifests, only where to find them again.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use memchr::memmem;

use super::metadata::word_at;
use super::package::{Basis, BundleInfo, Channel, ChannelEntry, Inline, Package};
use crate::diagnostic::{Code, Diagnostic, Form, Location, message};
use crate::model::{ParsedFile, Reader};
use crate::tree::{self, Entry, Files, Obstacle, OpenFile};
use crate::yaml::{self, Chunk, Node};
use crate::{limits, parallel};

/// A catalog rendered from an image can be gigabytes in one file, so it is read in pieces.
const PIECE_BYTES: usize = 8 * limits::MIB;

#[derive(Clone)]
pub(crate) enum Content {
    Package {
        default_channel: String,
    },
    Channel(Channel),
    Bundle(Box<BundleInfo>),
    /// The names of deprecated bundles.
    Deprecations(Vec<String>),
}

/// One document of a catalog.
#[derive(Clone)]
pub(crate) struct Record {
    pub package: String,
    pub name: String,
    pub content: Content,
    pub at: Location,
    digest: u64,
}

#[derive(Default)]
pub(crate) struct Scan {
    pub records: Vec<Record>,
    /// The file may hold Kubernetes objects too.
    pub has_objects: bool,
}

pub(crate) fn scan(files: &Files, file: &Entry) -> Result<Scan, Diagnostic> {
    let (at, mut scan) = (files.location(&file.path), Scan::default());
    for_each_piece(files, file, |chunks| {
        for found in parallel::map(chunks, |(position, chunk)| {
            scan_document(chunk, file, *position, &at)
        }) {
            let found = found?;
            scan.records.extend(found.records);
            scan.has_objects |= found.has_objects;
        }
        Ok(())
    })?;
    // In the template from which `opm` renders a catalog, a bundle is only an image.
    let is_placeholder = |record: &Record| matches!(&record.content, Content::Bundle(bundle) if record.name.is_empty() && !bundle.image.is_empty());
    if scan.records.iter().any(is_placeholder) {
        scan.records.clear();
    }
    Ok(scan)
}

fn scan_document(
    chunk: &Chunk,
    file: &Entry,
    position: usize,
    at: &Location,
) -> Result<Scan, Diagnostic> {
    let other = || Scan {
        records: Vec::new(),
        has_objects: chunk.text.contains("ClusterServiceVersion"),
    };
    if chunk
        .outline()
        .is_some_and(|headings| headings.iter().all(|(key, _)| *key != "schema"))
    {
        return Ok(other());
    }
    let node = match chunk.parse() {
        Ok(node) => node,
        Err(error) if is_meant_as_record(chunk.text) => {
            return Err(error.at(at));
        }
        Err(_) => return Ok(other()),
    };
    let at = at.on(node.line);
    let (name, mut package) = (word_at(&node, "name"), word_at(&node, "package"));
    let content = match node.text_at(&["schema"]) {
        "olm.package" => {
            package.clone_from(&name);
            Content::Package {
                default_channel: word_at(&node, "defaultChannel"),
            }
        }
        "olm.channel" => Content::Channel(Channel {
            entries: node.items_at("entries").iter().map(member).collect(),
            head: None,
        }),
        "olm.bundle" => {
            let mut entry = BundleInfo {
                image: word_at(&node, "image"),
                ..BundleInfo::new(&package, &name, &at)
            };
            entry.add_properties(node.items_at("properties"));
            if inline_objects(&node).next().is_some() {
                entry.inline = Some(Inline {
                    file: file.clone(),
                    position,
                });
            }
            Content::Bundle(Box::new(entry))
        }
        "olm.deprecations" => {
            let references = node
                .items_at("entries")
                .iter()
                .filter_map(|entry| entry.get("reference"));
            let bundles =
                references.filter(|reference| reference.text_at(&["schema"]) == "olm.bundle");
            Content::Deprecations(
                bundles
                    .map(|reference| word_at(reference, "name"))
                    .collect(),
            )
        }
        "" => return Ok(other()),
        _ => return Ok(Scan::default()),
    };
    Ok(Scan {
        records: vec![Record {
            package,
            name,
            content,
            at,
            digest: node.digest(),
        }],
        has_objects: false,
    })
}

/// As opposed to a script that only mentions a schema.
pub(crate) fn is_meant_as_record(text: &str) -> bool {
    let is_key = |line: &str| {
        let key = line
            .trim_start_matches([' ', '\t', '"', '\''])
            .strip_prefix("schema");
        key.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
    };
    let is_json = text
        .trim_start_matches(['-', ' ', '\r', '\n'])
        .starts_with('{');
    text.contains("olm.") && (text.lines().any(is_key) || (is_json && text.contains("schema")))
}

fn member(entry: &Node) -> ChannelEntry {
    ChannelEntry {
        name: word_at(entry, "name"),
        replaces: word_at(entry, "replaces"),
        skips: entry
            .items_at("skips")
            .iter()
            .filter_map(Node::as_str)
            .map(String::from)
            .collect(),
        skip_range: word_at(entry, "skipRange"),
    }
}

pub(crate) fn inline_objects<'a>(bundle: &'a Node) -> impl Iterator<Item = &'a Node<'a>> {
    bundle
        .items_at("properties")
        .iter()
        .filter(|property| property.text_at(&["type"]) == "olm.bundle.object")
}

/// `at` is the file that holds `object`.
pub(crate) fn inline_bytes(object: &Node, at: &Location) -> Result<Vec<u8>, Diagnostic> {
    let data = object.text_at(&["value", "data"]).replace(['\r', '\n'], "");
    base64::engine::general_purpose::STANDARD
        .decode(data)
        .ok()
        .filter(|bytes| !bytes.is_empty())
        .ok_or_else(|| {
            Diagnostic::error(
                Code::Catalog,
                "this `olm.bundle.object` has no base64 `data`",
            )
            .at(&at.on(object.line))
            .help("render the catalog again with `opm render`")
        })
}

impl Inline {
    pub(crate) fn load(
        &self,
        files: &Files,
        reader: Reader,
    ) -> Result<Vec<ParsedFile>, Diagnostic> {
        let (at, mut documents) = (files.location(&self.file.path), Vec::new());
        for_each_piece(files, &self.file, |chunks| {
            let Some((_, chunk)) = chunks
                .iter()
                .find(|(position, _)| *position == self.position)
            else {
                return Ok(());
            };
            for object in inline_objects(&chunk.parse().map_err(|error| error.at(&at))?) {
                let bytes = inline_bytes(object, &at)?;
                // Its own lines are in no file, so each is cited as the line of the data.
                let encoded = at.on(object.line);
                let origins = BTreeMap::from([(0, encoded.clone())]);
                let inside = encoded.in_form(Form::Built(origins.into()));
                documents.push(reader.text(&yaml::decode_text(&bytes), &inside));
            }
            Ok(())
        })?;
        Ok(documents)
    }
}

/// Calls `visit` with the file's documents and their positions, a few megabytes at a time.
pub(crate) fn for_each_piece(
    files: &Files,
    file: &Entry,
    mut visit: impl FnMut(&[(usize, Chunk)]) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let blocked = |obstacle: Obstacle| files.error(file, &obstacle);
    let OpenFile { mut reader, size } = files.open(file).map_err(blocked)?;
    let mut buffer = Vec::with_capacity(size.min(PIECE_BYTES as u64) as usize + 1);
    let (mut lines, mut documents) = (0u32, 0);
    loop {
        let searched = buffer.len().saturating_sub(4);
        let read = reader
            .by_ref()
            .take(PIECE_BYTES as u64)
            .read_to_end(&mut buffer)
            .map_err(|error| blocked(error.into()))?;
        tree::check_not_pointer(&buffer).map_err(blocked)?;
        let is_last = read < PIECE_BYTES;
        let boundary: &[u8] = if buffer.trim_ascii_start().starts_with(b"{") {
            b"\n{"
        } else {
            b"\n---"
        };
        let cut = if is_last {
            Some(buffer.len())
        } else {
            memmem::rfind(&buffer[searched..], boundary).map(|newline| searched + newline + 1)
        };
        let Some(cut) = cut else {
            if buffer.len() > limits::FILE_BYTES {
                return Err(blocked(Obstacle::TooLarge));
            }
            continue;
        };
        let text = yaml::decode_text(&buffer[..cut]);
        let chunks = yaml::split(&text).into_iter().map(|chunk| Chunk {
            first_line: chunk.first_line.saturating_add(lines),
            ..chunk
        });
        let chunks: Vec<(usize, Chunk)> = (documents..).zip(chunks).collect();
        visit(&chunks)?;
        if is_last {
            return Ok(());
        }
        documents += chunks.len();
        lines = lines.saturating_add(memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32);
        buffer.drain(..cut);
    }
}

/// The package that `records` describe. It has no channels if they are only bundles.
pub(crate) fn assemble(name: &str, records: &[Record]) -> Result<Option<Package>, Diagnostic> {
    let Some(first) = records.first() else {
        return Ok(None);
    };
    let mut package = Package {
        name: name.into(),
        at: first.at.clone(),
        basis: Basis::Catalog,
        default_channel: String::new(),
        channels: BTreeMap::new(),
        bundles: BTreeMap::new(),
        is_in_input: false,
        broken: Vec::new(),
    };
    let (mut seen, mut deprecated) = (foldhash::HashMap::default(), Vec::new());
    for record in records {
        let earlier: &Record = seen
            .entry((std::mem::discriminant(&record.content), &record.name))
            .or_insert(record);
        // `opm render BUNDLE` gives the manifests of an entry that the catalog lists without them.
        let is_content_for_entry = matches!((&earlier.content, &record.content),
            (Content::Bundle(a), Content::Bundle(b)) if a.inline.is_some() != b.inline.is_some());
        if earlier.digest != record.digest && !is_content_for_entry {
            return Err(Diagnostic::error(
                Code::Catalog,
                message!("the package {} is defined twice, in different ways", name),
            )
            .at(&earlier.at)
            .at(&record.at)
            .help(
                "give --catalog one catalog, or name the source of each: --catalog SOURCE=PATH",
            ));
        }
        match &record.content {
            Content::Package { default_channel } => {
                package.default_channel.clone_from(default_channel)
            }
            Content::Channel(channel) => {
                _ = package
                    .channels
                    .insert(record.name.clone(), channel.clone())
            }
            Content::Bundle(bundle) => {
                let earlier_inline = package
                    .bundles
                    .remove(&record.name)
                    .and_then(|earlier| earlier.inline);
                let inline = earlier_inline.or_else(|| bundle.inline.clone());
                package.bundles.insert(
                    record.name.clone(),
                    BundleInfo {
                        inline,
                        ..BundleInfo::clone(bundle)
                    },
                );
            }
            Content::Deprecations(bundles) => deprecated.extend(bundles),
        }
    }
    for name in deprecated {
        package
            .bundles
            .entry(name.clone())
            .and_modify(|entry| entry.is_deprecated = true);
    }
    Ok(Some(package))
}
