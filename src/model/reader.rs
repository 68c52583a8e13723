//! One file's text to its manifests.

use std::sync::Arc;

use super::kinds::{MODELLED, ManifestKind, group_of};
use super::rbac::RoleOrBinding;
use super::unmodelled::TABLE;
use super::{Document, Generated, Header, Manifest, Unmodelled, Unparsed, Valid, csv, embedded, suspect};
use crate::diagnostic::{Code, Diagnostic, Location, Message, message, words};
use crate::fingerprint::Fingerprint;
use crate::tree::{Entry, Files, Obstacle};
use crate::yaml::{self, Chunk, KeyCase, Node};
use crate::{limits, parallel};

/// Most of a real tree's bytes. It only describes objects, and its examples grant nothing.
const CRD: &str = "CustomResourceDefinition";

/// What was found in a file, on standard input or in a kustomize build.
#[derive(Clone, Default)]
pub struct ParsedFile {
    pub entry: Option<Entry>,
    /// It was asked for by name, as opposed to being met in a walk.
    pub is_named: bool,
    pub manifests: Vec<Manifest>,
    /// It starts with rolecast's own header, which proves nothing.
    pub generated: Option<Generated>,
    /// It is laid out as `render --format json` writes.
    pub is_like_json_output: bool,
    /// It holds entries of a file-based catalog.
    pub holds_catalog: bool,
    /// Documents that do not parse, and cannot be of any kind that matters.
    pub passed_over: Vec<Location>,
}

/// How far to look into objects of kinds that rolecast does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Depth {
    /// Not at all. That is enough to find the installers.
    KnownKinds,
    /// Search them for RBAC and installers.
    Embedded,
    /// Keep the header of each.
    Headers,
}

#[derive(Clone, Copy)]
pub struct Reader {
    pub depth: Depth,
    /// Off only in the test which shows that skipping changes nothing.
    pub skips_on_proof: bool,
}

/// Where a node stands.
#[derive(Clone, Copy)]
struct Position<'a> {
    source: &'a Location,
    leads_file: bool,
    /// The apiVersion and kind of the list that it is an item of.
    list: Option<(&'a str, &'a str)>,
}

impl Reader {
    pub fn new(depth: Depth) -> Self {
        Self { depth, skips_on_proof: true }
    }

    pub fn file(&self, files: &Files, file: &Entry) -> ParsedFile {
        let at = files.location(&file.path);
        let parsed = match files.read(file) {
            Ok(bytes) => self.text(&yaml::decode_text(&bytes), &at),
            Err(obstacle) => ParsedFile::blocked(&obstacle, &at),
        };
        files.progress.inc(1);
        ParsedFile { entry: Some(file.clone()), ..parsed }
    }

    /// Reads `text`, which starts on the line of `at`.
    pub fn text(&self, text: &str, at: &Location) -> ParsedFile {
        let mut chunks = yaml::split(text);
        for chunk in &mut chunks {
            chunk.first_line += at.line.saturating_sub(1);
        }
        if chunks.len() > limits::FILE_DOCUMENTS {
            let cause = message!("this has more than the limit of {} documents", limits::OUTPUT_OBJECTS);
            let error = Diagnostic::error(Code::Limit, cause).at(at).help("split it");
            return ParsedFile::unreadable(error, Fingerprint::unique(), at);
        }
        // Two separators in a row leave no chunk, but they do make an empty first document.
        let first = chunks.first().filter(|chunk| chunk.first_line <= at.line.max(1) + 1 || !text.starts_with("---"));
        let parts = parallel::map_batches(&chunks, chunks.len() / 256 + 1, |batch| {
            let mut part = ParsedFile::default();
            for chunk in batch {
                let leads_file = first.is_some_and(|first| std::ptr::eq(first, chunk));
                self.chunk(chunk, Position { source: at, leads_file, list: None }, &mut part);
            }
            part
        });
        let is_like_json_output = text.starts_with(Generated::JSON_START);
        let mut file = ParsedFile { generated: Generated::of(text), is_like_json_output, ..ParsedFile::default() };
        for part in parts {
            file.manifests.extend(part.manifests);
            file.passed_over.extend(part.passed_over);
            file.holds_catalog |= part.holds_catalog;
        }
        file
    }

    /// Reads an object that is already parsed, such as an item of a ResourceList.
    pub fn manifests_in(&self, node: &Node, at: &Location) -> Vec<Manifest> {
        let mut manifests = Vec::new();
        self.collect(node, Position { source: at, leads_file: false, list: None }, &mut manifests);
        manifests
    }

    fn chunk(&self, chunk: &Chunk, position: Position, file: &mut ParsedFile) {
        if self.skips_on_proof && self.is_provably_foreign(chunk) {
            return;
        }
        let at = position.source.on(chunk.first_line);
        let text_digest = || Fingerprint::of(chunk.text.trim());
        match chunk.parse() {
            Ok(node) => {
                file.holds_catalog |= node.text_at(&["schema"]).starts_with("olm.");
                self.collect(&node, position, &mut file.manifests);
                if self.depth == Depth::Embedded && self.grants_otherwise_to_kustomize(chunk, &node, position) {
                    let cause = "a `<<` here overrides earlier keys for kubectl, but not for kustomize and Flux";
                    let mut unmodelled =
                        Unmodelled::new(Header::blank(at, text_digest()), Diagnostic::unread(Code::Syntax, cause));
                    unmodelled.reason.help = Some("move `<<` before the other keys".into());
                    file.manifests.push(Manifest::Unmodelled(Arc::new(unmodelled)));
                }
            }
            Err(_) if self.is_provably_foreign(chunk) => {}
            Err(error) => {
                let may_be = suspect::possible_kinds(chunk.text);
                if may_be.is_empty() {
                    file.passed_over.push(at.on(error.line));
                    return;
                }
                let mut error = error.at(&at);
                if error.code == Code::Syntax && chunk.text.contains("{{") {
                    error = Diagnostic::error(
                        Code::Template,
                        "this is a template, which is not valid YAML until it is rendered",
                    )
                    .at_each(&error.places)
                    .help("render the template first, or leave the file out with --exclude");
                }
                let header = Header::blank(at, text_digest());
                file.manifests.push(Manifest::Unparsed(Arc::new(Unparsed { header, error, may_be })));
            }
        }
    }

    fn grants_otherwise_to_kustomize(&self, chunk: &Chunk, node: &Node, position: Position) -> bool {
        let Some(other) = chunk.as_kustomize_merges().filter(|other| other.digest() != node.digest()) else {
            return false;
        };
        self.manifests_in(&other, position.source).iter().any(Manifest::may_grant)
    }

    /// True only if the cluster could find nothing in it: no key that makes a list or a catalog
    /// entry, and every `kind` a plain word that is of no interest. Without any `kind`, it is
    /// parsed in case the key is only badly indented.
    fn is_provably_foreign(&self, chunk: &Chunk) -> bool {
        let Some(headings) = chunk.outline() else { return false };
        let mut kinds = headings.iter().filter(|(key, _)| key.eq_ignore_ascii_case("kind")).peekable();
        kinds.peek().is_some()
            && kinds.all(|(_, name)| name.is_some_and(|name| !self.is_of_interest(name)))
            && headings.iter().all(|(key, _)| !matches!(*key, "items" | "schema"))
    }

    fn is_of_interest(&self, kind: &str) -> bool {
        match self.depth {
            Depth::KnownKinds => {
                let known = MODELLED.iter().map(|(_, known)| known);
                let unmodelled = TABLE.iter().filter(|row| row.always_matters()).map(|row| &row.signature);
                known.chain(unmodelled).any(|known| known.spelling_of(kind).is_some())
            }
            Depth::Embedded => kind != CRD,
            Depth::Headers => true,
        }
    }

    fn collect(&self, node: &Node, position: Position, manifests: &mut Vec<Manifest>) {
        let (api_version, kind) = match (node.text_at(&["apiVersion"]), node.text_at(&["kind"]), position.list) {
            ("", "", Some((api_version, kind))) => (api_version, kind.strip_suffix("List").unwrap_or(kind)),
            (api_version, kind, _) => (api_version, kind),
        };
        // kubectl opens up anything that has `items`, whatever its kind.
        for item in node.items_at("items") {
            self.collect(item, Position { leads_file: false, list: Some((api_version, kind)), ..position }, manifests);
        }
        let header = || Header {
            at: position.source.on(node.line),
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: node.text_at(&["metadata", "namespace"]).into(),
            name: node.text_at(&["metadata", "name"]).into(),
            leads_file: position.leads_file,
            digest: Fingerprint::of((kind, node.digest())),
        };

        let modelled = modelled(node, api_version, kind, header);
        let is_known = modelled.is_some();
        let is_plain_data = matches!(modelled, None | Some(Manifest::Secret(_) | Manifest::RbacLookalike(_)));
        manifests.extend(modelled);
        if self.depth == Depth::Headers {
            if !is_known && !kind.is_empty() && node.get("items").is_none() {
                manifests.push(Manifest::Foreign(Arc::new(header())));
            }
            return;
        }
        if self.depth == Depth::KnownKinds && !self.is_of_interest(kind) {
            return;
        }
        let mut unmodelled = Unmodelled::by_table(node, group_of(api_version), kind, header);
        if self.depth == Depth::Embedded && is_plain_data && unmodelled.is_none() && !is_description(node, kind) {
            unmodelled = concealment(node, api_version, kind, is_known).map(|reason| Unmodelled::new(header(), reason));
        }
        if self.depth == Depth::Embedded && kind == "ConfigMap" {
            manifests.push(Manifest::Foreign(Arc::new(header())));
        }
        manifests.extend(unmodelled.map(|unmodelled| Manifest::Unmodelled(Arc::new(unmodelled))));
    }
}

/// A CRD, a catalog's entry and a CSV that is only a stub all quote objects without applying them.
fn is_description(node: &Node, kind: &str) -> bool {
    kind == CRD || kind == "ClusterServiceVersion" || (kind.is_empty() && node.text_at(&["schema"]).starts_with("olm."))
}

/// How an object that is not modelled may still turn into RBAC.
fn concealment(node: &Node, api_version: &str, kind: &str, is_known: bool) -> Option<Diagnostic> {
    let has_variable = |text: &str| text.contains("${") || text.contains("{{");
    if (has_variable(kind) || has_variable(api_version)) && node.get("metadata").is_some() {
        return Some(Diagnostic::unread(Code::Template, "a variable decides what kind of object this is"));
    }
    let is_unknown_rbac = !is_known && node.get("items").is_none() && group_of(api_version) == crate::rbac::API_GROUP;
    if is_unknown_rbac && node.get("metadata").is_some() {
        return Some(Diagnostic::unread(Code::InvalidObject, message!("{} is not a kind of RBAC object", kind)));
    }
    let is_like_binding = !is_known && node.get("roleRef").is_some() && node.get("subjects").is_some();
    (is_like_binding || embedded::is_in(node))
        .then(|| Diagnostic::unread(Code::Embedded, "this holds RBAC or an installer inside it"))
}

/// The manifest for `node`, if it is of a modelled kind or is meant to be.
fn modelled(node: &Node, api_version: &str, name: &str, header: impl Fn() -> Header) -> Option<Manifest> {
    let mut written = name;
    if name.is_empty() {
        written = node.entries().iter().find(|entry| entry.key.eq_ignore_ascii_case("kind"))?.node.as_str()?;
    }
    // Files such as a kustomize configuration name kinds without being objects.
    if api_version.is_empty() && node.get("metadata").is_none() {
        return None;
    }
    let (kind, known) = MODELLED.iter().find_map(|(kind, signature)| {
        let in_group = api_version.is_empty() || signature.group.is_none_or(|group| group == group_of(api_version));
        if in_group { Some((*kind, signature.spelling_of(written)?)) } else { None }
    })?;
    let problem: Message = if known != name {
        message!("Kubernetes knows this only as `kind: {}`", words(known))
    } else if api_version.is_empty() && kind.is_installer() {
        message!("this {} has no `apiVersion`", words(known))
    } else if node.get("items").is_some() {
        message!("this {} has `items`, so kubectl would read it as a list", words(known))
    } else {
        return decode(kind, header(), node);
    };
    let Header { at, digest, .. } = header();
    let error = Diagnostic::error(Code::InvalidObject, problem).at(&at);
    let error = error.help("correct it, or leave the file out with --exclude");
    Some(Manifest::Unparsed(Arc::new(Unparsed { header: Header::blank(at, digest), error, may_be: vec![kind] })))
}

fn decode(kind: ManifestKind, header: Header, node: &Node) -> Option<Manifest> {
    Some(match kind {
        ManifestKind::Csv if csv::is_health_check(node) => return None,
        ManifestKind::Csv => Manifest::Csv(Document::decode(header, node)),
        ManifestKind::Subscription => Manifest::Subscription(Document::decode(header, node)),
        ManifestKind::OperatorGroup => Manifest::OperatorGroup(Document::decode(header, node)),
        ManifestKind::ClusterExtension => Manifest::ClusterExtension(Document::decode(header, node)),
        ManifestKind::Catalog => Manifest::Catalog(Document::decode(header, node)),
        ManifestKind::Kots => Manifest::Kots(Document::decode(header, node)),
        ManifestKind::Kubermatic => Manifest::Kubermatic(Document::decode(header, node)),
        ManifestKind::Che => Manifest::Che(Document::decode(header, node)),
        ManifestKind::Rbac => Manifest::Rbac(Document::decode(header, node)),
        ManifestKind::RbacLookalike => Manifest::RbacLookalike(Document::decode(header, node)),
        ManifestKind::Account => Manifest::Account(Document::decode(header, node)),
        ManifestKind::Namespace => Manifest::Namespace(Document::decode(header, node)),
        ManifestKind::Secret => Manifest::Secret(Document::decode(header, node)),
        ManifestKind::Unmodelled => return None,
    })
}

impl ParsedFile {
    pub fn blocked(obstacle: &Obstacle, at: &Location) -> Self {
        Self::unreadable(obstacle.at(at), obstacle.fingerprint(), at)
    }

    /// A file that cannot be read could hold anything.
    fn unreadable(error: Diagnostic, digest: Fingerprint, at: &Location) -> Self {
        let unparsed = Unparsed { header: Header::blank(at.clone(), digest), error, may_be: suspect::every_kind() };
        Self { manifests: vec![Manifest::Unparsed(Arc::new(unparsed))], ..Self::default() }
    }

    /// Those that are valid.
    pub fn roles_and_bindings(&self) -> impl Iterator<Item = Valid<'_, RoleOrBinding>> {
        self.manifests.iter().filter_map(|manifest| match manifest {
            Manifest::Rbac(document) => document.read(KeyCase::Exact).ok(),
            _ => None,
        })
    }

    pub fn has_installer(&self) -> bool {
        self.manifests.iter().any(Manifest::is_installer)
    }
}
