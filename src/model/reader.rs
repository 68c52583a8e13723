//! One file's text to its manifests.

use std::sync::Arc;

use super::crd::Crd;
use super::kinds::{MODELLED, group_of, item_type, stated_type};
use super::recognize::{
    CRD, concealment, in_other_form, is_description, lookalike_as_applied, modelled,
};
use super::unmodelled::TABLE;
use super::workload::Workload;
use super::{Generated, Header, Manifest, ParsedFile, Unmodelled, Unparsed, suspect};
use crate::diagnostic::{Code, Diagnostic, Location, message};
use crate::fingerprint::Fingerprint;
use crate::rbac::resources;
use crate::tree::{Entry, Files};
use crate::yaml::{self, Chunk, Node};
use crate::{limits, parallel};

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
    /// Fills [`Header::written`].
    pub keeps_objects: bool,
    /// For the names of their resources. They are most of a real tree, and slow to parse.
    pub reads_crds: bool,
}

/// The kinds that `clusters` lists in full. None holds a secret.
const LISTED: [&str; 7] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "OperatorGroup",
    "Role",
    "RoleBinding",
    "ServiceAccount",
    "Subscription",
];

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
        Self {
            depth,
            skips_on_proof: true,
            keeps_objects: false,
            reads_crds: false,
        }
    }

    pub fn file(&self, files: &Files, file: &Entry) -> ParsedFile {
        let at = files.location(&file.path);
        let parsed = match files.read(file) {
            Ok(bytes) => self.text(&yaml::decode_text(&bytes), &at),
            Err(obstacle) => ParsedFile::blocked(&obstacle, &at),
        };
        files.progress.inc(1);
        ParsedFile {
            entry: Some(file.clone()),
            ..parsed
        }
    }

    /// Reads `text`, which starts on the line of `at`.
    pub fn text(&self, text: &str, at: &Location) -> ParsedFile {
        let mut chunks = yaml::split(text);
        for chunk in &mut chunks {
            chunk.first_line += at.line.saturating_sub(1);
        }
        if chunks.len() > limits::FILE_DOCUMENTS {
            let cause = message!(
                "this has more than the limit of {} documents",
                limits::OUTPUT_OBJECTS
            );
            let error = Diagnostic::error(Code::Limit, cause)
                .at(at)
                .help("split it");
            return ParsedFile::unreadable(error, Fingerprint::unique(), at);
        }
        // Two separators in a row leave no chunk, but they do make an empty first document.
        let first = chunks
            .first()
            .filter(|chunk| chunk.first_line <= at.line.max(1) + 1 || !text.starts_with("---"));
        let parts = parallel::map_batches(&chunks, chunks.len() / 256 + 1, |batch| {
            let mut part = ParsedFile::default();
            for chunk in batch {
                let leads_file = first.is_some_and(|first| std::ptr::eq(first, chunk));
                self.chunk(
                    chunk,
                    Position {
                        source: at,
                        leads_file,
                        list: None,
                    },
                    &mut part,
                );
            }
            part
        });
        let is_like_json_output = text.starts_with(Generated::JSON_START);
        let mut file = ParsedFile {
            generated: Generated::of(text),
            is_like_json_output,
            ..ParsedFile::default()
        };
        for part in parts {
            file.manifests.extend(part.manifests);
            file.passed_over.extend(part.passed_over);
            file.holds_catalog |= part.holds_catalog;
            file.uninstallable = file.uninstallable.or(part.uninstallable);
        }
        file
    }

    /// Reads an object that is already parsed, such as an item of a ResourceList.
    pub fn manifests_in(&self, node: &Node, at: &Location) -> Vec<Manifest> {
        let mut manifests = Vec::new();
        self.collect(
            node,
            Position {
                source: at,
                leads_file: false,
                list: None,
            },
            &mut manifests,
        );
        manifests
    }

    fn chunk(&self, chunk: &Chunk, position: Position, file: &mut ParsedFile) {
        let at = position.source.on(chunk.first_line);
        if self.skips_on_proof
            && let Some(kind) = self.provably_foreign_kind(chunk)
        {
            return file.note_kind(kind, position.leads_file, &at);
        }
        let text_digest = || Fingerprint::of(chunk.text.trim());
        let known = file.manifests.len();
        let parsed = match chunk.parse() {
            Err(error) if error.is_past_limit() => {
                self.large_list(chunk, position, &mut file.manifests)
            }
            parsed => parsed,
        };
        match parsed {
            Ok(node) => {
                file.holds_catalog |= node.text_at(&["schema"]).starts_with("olm.");
                self.collect(&node, position, &mut file.manifests);
                if file.manifests[known..]
                    .iter()
                    .all(|one| matches!(one, Manifest::Workload(..)))
                {
                    file.note_kind(node.text_at(&["kind"]), position.leads_file, &at);
                }
                if self.depth == Depth::Embedded
                    && self.grants_otherwise_to_kustomize(chunk, &node, position)
                {
                    let cause = "a `<<` here overrides earlier keys for kubectl, but not for \
                                 kustomize and Flux";
                    let mut unmodelled = Unmodelled::new(
                        Header::blank(at, text_digest()),
                        Diagnostic::unread(Code::Syntax, cause),
                    );
                    unmodelled.reason.help = Some("move `<<` before the other keys".into());
                    file.manifests
                        .push(Manifest::Unmodelled(Arc::new(unmodelled)));
                }
            }
            Err(_) if self.provably_foreign_kind(chunk).is_some() => {}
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
                file.manifests.push(Manifest::Unparsed(Arc::new(Unparsed {
                    header,
                    error,
                    may_be,
                })));
            }
        }
    }

    /// Collects the items, and returns what is left of the document.
    fn large_list<'a>(
        &self,
        chunk: &Chunk<'a>,
        position: Position,
        manifests: &mut Vec<Manifest>,
    ) -> Result<Node<'a>, yaml::Error> {
        let (mut items, position) = (
            Vec::new(),
            Position {
                leads_file: false,
                ..position
            },
        );
        let rest = chunk.parse_list(&mut |item| self.collect(item, position, &mut items))?;
        // kubectl does not open an array.
        if rest.as_list().is_some() {
            return chunk.parse();
        }
        manifests.append(&mut items);
        Ok(rest)
    }

    fn grants_otherwise_to_kustomize(
        &self,
        chunk: &Chunk,
        node: &Node,
        position: Position,
    ) -> bool {
        let Some(other) = chunk
            .as_kustomize_merges()
            .filter(|other| other.digest() != node.digest())
        else {
            return false;
        };
        self.manifests_in(&other, position.source)
            .iter()
            .any(Manifest::may_grant)
    }

    /// Some only if the cluster could find nothing in it: no key that makes a list or a catalog
    /// entry, and every `kind` a plain word that is of no interest. Without any `kind`, it is
    /// parsed in case the key is only badly indented.
    pub(super) fn provably_foreign_kind<'a>(&self, chunk: &Chunk<'a>) -> Option<&'a str> {
        let mut kind = None;
        for (key, value) in chunk.outline()? {
            if matches!(key, "items" | "schema") {
                return None;
            }
            if key.eq_ignore_ascii_case("kind") {
                kind = Some(value.filter(|name| !self.is_of_interest(name))?);
            }
        }
        kind
    }

    fn is_of_interest(&self, kind: &str) -> bool {
        match self.depth {
            Depth::KnownKinds => {
                let known = MODELLED.iter().map(|(_, known)| known);
                let unmodelled = TABLE
                    .iter()
                    .filter(|row| row.always_matters())
                    .map(|row| &row.signature);
                known
                    .chain(unmodelled)
                    .any(|known| known.spelling_of(kind).is_some())
            }
            Depth::Embedded => kind != CRD || self.reads_crds,
            Depth::Headers => true,
        }
    }

    fn collect(&self, node: &Node, position: Position, manifests: &mut Vec<Manifest>) {
        let (api_version, kind) = position
            .list
            .map_or(stated_type(node), |list| item_type(node, list));
        // kubectl opens up anything that has `items`, whatever its kind.
        for item in node.items_at("items") {
            self.collect(
                item,
                Position {
                    leads_file: false,
                    list: Some((api_version, kind)),
                    ..position
                },
                manifests,
            );
        }
        let header = || Header {
            at: position.source.on(node.line),
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: node.text_at(&["metadata", "namespace"]).into(),
            name: node.text_at(&["metadata", "name"]).into(),
            leads_file: position.leads_file,
            digest: Fingerprint::of((kind, node.digest())),
            written: (self.keeps_objects && LISTED.contains(&kind)).then(|| {
                Arc::new(
                    node.with_text(&["apiVersion"], api_version)
                        .with_text(&["kind"], kind)
                        .to_json(),
                )
            }),
        };

        let modelled = modelled(node, api_version, kind, header);
        let is_known = modelled.is_some();
        let is_plain_data = matches!(
            modelled,
            None | Some(Manifest::Secret(_) | Manifest::RbacLookalike(_))
        );
        let applied = match &modelled {
            Some(Manifest::RbacLookalike(lookalike)) if self.depth == Depth::Embedded => {
                lookalike_as_applied(lookalike, node)
            }
            None if self.depth == Depth::Embedded => {
                in_other_form(node, (api_version, kind), header)
            }
            _ => None,
        };
        let is_plain_data = is_plain_data && applied.is_none();
        manifests.extend(modelled.into_iter().chain(applied));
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
        if self.depth == Depth::Embedded
            && is_plain_data
            && unmodelled.is_empty()
            && !is_description(node, kind)
        {
            let reason = concealment(node, api_version, kind, is_known);
            unmodelled.extend(reason.map(|reason| Unmodelled::new(header(), reason)));
        }
        if self.depth == Depth::Embedded {
            let workload = Workload::of(node, group_of(api_version), kind);
            manifests.extend(workload.map(|one| Manifest::Workload(header().into(), one.into())));
        }
        if self.reads_crds && kind == CRD {
            manifests.extend(Crd::of(node).map(|crd| Manifest::Crd(header().into(), crd.into())));
        }
        let tells_platform = || !is_known && resources::is_openshifts_group(group_of(api_version));
        if self.depth == Depth::Embedded && (kind == "ConfigMap" || tells_platform()) {
            manifests.push(Manifest::Foreign(Arc::new(header())));
        }
        manifests.extend(
            unmodelled
                .into_iter()
                .map(|one| Manifest::Unmodelled(Arc::new(one))),
        );
    }
}
