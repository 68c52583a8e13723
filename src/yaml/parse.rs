//! Parser events to a tree: aliases, merges in document order, last key wins, and the limits.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use granit_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput, StructureStyle};

use super::dialect::{self, Difference};
use super::refusal::{syntax_error, too_deep};
use super::{Chunk, Error, Field, Format, Node, Value, scalar};
use crate::diagnostic::message;
use crate::limits;

/// What a node weighs towards the alias limit, apart from its text.
const NODE_WEIGHT: usize = 8;

impl<'a> Chunk<'a> {
    /// The document's tree. A document with nothing but comments is null.
    pub fn parse(&self) -> Result<Node<'a>, Error> {
        self.parse_up_to(limits::DOCUMENT_NODES)
    }

    pub fn parse_up_to(&self, most_nodes: usize) -> Result<Node<'a>, Error> {
        self.parse_with(most_nodes, Merges::OverrideEarlierKeys, None)
    }

    /// For a List, or an array of them, that may be too large to hold. The limit is on each item.
    /// One that states its kind goes to `take` as soon as it is read, and is left out of the tree.
    pub fn parse_list(&self, take: &mut dyn FnMut(&Node)) -> Result<Node<'a>, Error> {
        self.parse_with(limits::DOCUMENT_NODES, Merges::Refused, Some(take))
    }

    /// The tree as kustomize reads it, if the document may have a merge key.
    pub fn as_kustomize_merges(&self) -> Option<Node<'a>> {
        if !self.text.contains("<<") && !self.text.contains("merge") {
            return None;
        }
        self.parse_with(limits::DOCUMENT_NODES, Merges::FillInOnly, None)
            .ok()
    }

    fn parse_with(
        &self,
        most_nodes: usize,
        merges: Merges,
        take: Option<&mut dyn FnMut(&Node)>,
    ) -> Result<Node<'a>, Error> {
        let text = self.text.strip_prefix('\u{feff}').unwrap_or(self.text);
        let options = granit_parser::options! {
            disallow_directives: true,
            bom_inside_document_as_content: true,
            block_scalar_indent_at_least_one: true,
            emit_anchor_events: true,
        };
        let is_yaml = self.format == Format::Yaml;
        let mut builder = Builder {
            events: Parser::new_from_str_with_options(text, options),
            chunk: Chunk { text, ..*self },
            checks_tabs: is_yaml && memchr::memchr(b'\t', text.as_bytes()).is_some(),
            checked_to: 0,
            anchors: HashMap::default(),
            items: Vec::new(),
            entries: Vec::new(),
            nodes: 0,
            most_nodes,
            merges,
            weight: 0,
            aliased: 0,
            deepest: 0,
            flow_depth: 0,
            take,
            holds_items: true,
            kept_nodes: 0,
        };
        if is_yaml {
            dialect::check_text(text).map_err(|difference| builder.refuse(difference))?;
        }
        builder.document()
    }
}

/// What `<<` does to the keys beside it.
#[derive(Clone, Copy, PartialEq)]
enum Merges {
    /// As kubectl and the API server have it.
    OverrideEarlierKeys,
    /// As the YAML standard and kustomize have it.
    FillInOnly,
    /// It could take back items that have been handed out.
    Refused,
}

struct Anchored<'a> {
    node: Node<'a>,
    weight: usize,
    height: usize,
}

struct Builder<'a, 't> {
    events: Parser<'a, StrInput<'a>>,
    chunk: Chunk<'a>,
    anchors: HashMap<usize, Anchored<'a>>,
    /// Children of the collections that are still open, so that each is allocated once.
    items: Vec<Node<'a>>,
    entries: Vec<Field<'a>>,
    nodes: usize,
    most_nodes: usize,
    merges: Merges,
    /// The size so far with aliases expanded, and the part of it that aliases added.
    weight: usize,
    aliased: usize,
    deepest: usize,
    flow_depth: usize,
    checks_tabs: bool,
    checked_to: usize,
    /// See [`Chunk::parse_list`].
    take: Option<&'t mut dyn FnMut(&Node)>,
    /// The next node is the root, an item, or the `items` of either.
    holds_items: bool,
    /// Of the items that state no kind, and so stay in the tree.
    kept_nodes: usize,
}

fn offset(marker: Marker) -> usize {
    marker.byte_offset().unwrap_or_default()
}

impl<'a> Builder<'a, '_> {
    fn document(&mut self) -> Result<Node<'a>, Error> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(root.unwrap_or(Node::new(Value::Null))),
                (Event::DocumentStart { .. }, span) if root.is_some() => {
                    return Err(Error::new(
                        self.line(span.start),
                        "Kubernetes would ignore everything from here to the next `---` line",
                        "check the indentation, and separate documents with `---` and LF or CRLF \
                         line ends",
                    ));
                }
                (Event::DocumentStart { .. }, _) => {
                    let (event, span) = self.next()?;
                    root = Some(self.node(event, span, 0)?);
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn next(&mut self) -> Result<(Event<'a>, Span), Error> {
        loop {
            let (event, span) = match self.events.next_event() {
                Some(Ok(next)) => next,
                Some(Err(error)) => {
                    return Err(syntax_error(
                        &error,
                        self.chunk.text,
                        self.line(*error.marker()),
                    ));
                }
                None => {
                    return Err(Error::new(
                        self.chunk.first_line,
                        "the document ends early",
                        "complete it",
                    ));
                }
            };
            if self.checks_tabs {
                if self.flow_depth == 0 {
                    let gap = self.checked_to..offset(span.start);
                    dialect::check_gap(self.chunk.text, gap)
                        .map_err(|difference| self.refuse(difference))?;
                }
                self.checked_to = self.checked_to.max(offset(span.end));
            }
            let Event::Anchor { name, .. } = &event else {
                return Ok((event, span));
            };
            dialect::check_anchor(offset(span.start), name)
                .map_err(|difference| self.refuse(difference))?;
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node<'a>, Error> {
        let line = self.line(span.start);
        let (weight_before, deepest_before) =
            (self.weight, std::mem::replace(&mut self.deepest, depth));
        self.weight += NODE_WEIGHT;
        self.nodes += 1;
        if self.nodes > self.most_nodes {
            let cause = message!(
                "the document has more than {} keys and values",
                self.most_nodes
            );
            return Err(Error::limit(line, cause, "split it into several documents"));
        }
        if depth > limits::NESTING {
            return Err(too_deep(line));
        }
        let (anchor, (value, end)) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                if self.chunk.format == Format::Yaml {
                    let written = offset(span.start)..offset(span.end);
                    dialect::check_scalar(
                        self.chunk.text,
                        written,
                        &value,
                        style,
                        self.flow_depth > 0,
                    )
                    .map_err(|difference| self.refuse(difference))?;
                }
                self.weight += value.len();
                let omitted = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let text = if omitted { Cow::Borrowed("") } else { value };
                let value = scalar::resolve(
                    text,
                    matches!(style, ScalarStyle::Plain { .. }),
                    tag.as_deref(),
                )
                .map_err(|cause| {
                    Error::new(line, cause, "write it as text in quotes, without a tag")
                })?;
                (anchor_id, (value, 0))
            }
            Event::SequenceStart {
                style, anchor_id, ..
            } => (anchor_id, self.within(style, depth, Self::list)?),
            Event::MappingStart {
                style, anchor_id, ..
            } => (anchor_id, self.within(style, depth, Self::map)?),
            Event::Alias { anchor_id, .. } => (0, (self.alias(anchor_id, line, depth)?, 0)),
            _ => {
                return Err(Error::new(
                    line,
                    "a value is missing",
                    "complete the document",
                ));
            }
        };
        let node = Node {
            line,
            end: end as u32,
            value,
        };
        if anchor != 0 {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            self.anchors.insert(
                anchor,
                Anchored {
                    node: node.clone(),
                    weight,
                    height,
                },
            );
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn within(
        &mut self,
        style: StructureStyle,
        depth: usize,
        read: impl FnOnce(&mut Self, usize) -> Result<(Value<'a>, usize), Error>,
    ) -> Result<(Value<'a>, usize), Error> {
        let flow = usize::from(style == StructureStyle::Flow);
        self.flow_depth += flow;
        let collection = read(self, depth + 1);
        self.flow_depth -= flow;
        collection
    }

    fn list(&mut self, depth: usize) -> Result<(Value<'a>, usize), Error> {
        let first = self.items.len();
        let are_items = self.holds_items && self.take.is_some();
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Ok((
                    Value::List(self.items.drain(first..).collect()),
                    offset(span.start),
                ));
            }
            let nodes_before = self.nodes;
            self.holds_items = are_items;
            let item = self.node(event, span, depth)?;
            if are_items {
                self.end_item(item, nodes_before)?;
            } else {
                self.items.push(item);
            }
        }
    }

    fn end_item(&mut self, item: Node<'a>, nodes_before: usize) -> Result<(), Error> {
        let nodes = std::mem::replace(&mut self.nodes, nodes_before) - nodes_before;
        if let Some(take) = &mut self.take
            && !item.text_at(&["kind"]).is_empty()
        {
            take(&item);
            return Ok(());
        }
        self.kept_nodes += nodes;
        if self.kept_nodes > limits::RESOURCE_LIST_NODES {
            let cause = message!(
                "the items without a `kind` have more than {} keys and values",
                limits::RESOURCE_LIST_NODES
            );
            return Err(Error::limit(
                item.line,
                cause,
                "split the list, or give each item its kind",
            ));
        }
        self.items.push(item);
        Ok(())
    }

    fn map(&mut self, depth: usize) -> Result<(Value<'a>, usize), Error> {
        let first = self.entries.len();
        let may_be_list = self.holds_items && self.take.is_some();
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok((
                    Value::Map(last_of_each_key(self.entries.drain(first..))),
                    offset(span.start),
                ));
            }
            let merges = is_merge_key(&event);
            self.holds_items = false;
            let Node {
                line, value: key, ..
            } = self.node(event, span, depth)?;
            let (event, span) = self.next()?;
            let is_items = may_be_list && matches!(&key, Value::Text(key) if key == "items");
            let repeats_items =
                is_items && self.entries[first..].iter().any(|one| one.key == "items");
            if repeats_items || (merges && self.merges == Merges::Refused) {
                let cause =
                    "a List that is read item by item can have neither `<<` nor `items` twice";
                return Err(Error::new(
                    line,
                    cause,
                    "write it out, or split it into documents",
                ));
            }
            // An alias to a list would find it emptied.
            self.holds_items =
                is_items && matches!(event, Event::SequenceStart { anchor_id: 0, .. });
            let is_alias = event.is_alias();
            let node = self.node(event, span, depth)?;
            if merges {
                let earlier = self.entries.len() - first;
                self.merge(&node, is_alias, line)?;
                if self.merges == Merges::FillInOnly {
                    self.entries[first..].rotate_left(earlier);
                }
                continue;
            }
            let key = scalar::key_text(key).ok_or_else(|| {
                Error::new(
                    line,
                    "a key is not text",
                    "put the key in quotes; if this is a template, render it first",
                )
            })?;
            self.entries.push(Field { key, line, node });
        }
    }

    fn merge(&mut self, source: &Node<'a>, is_alias: bool, line: u32) -> Result<(), Error> {
        let maps = match source.as_list() {
            Some(list) if !is_alias => list,
            _ => std::slice::from_ref(source),
        };
        for map in maps.iter().rev() {
            let Value::Map(entries) = &map.value else {
                return Err(Error::new(
                    line,
                    "`<<` needs a map or a list of maps",
                    "give it one, or remove it",
                ));
            };
            self.entries.extend_from_slice(entries);
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, line: u32, depth: usize) -> Result<Value<'a>, Error> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            return Err(Error::new(
                line,
                "an alias stands inside its own anchor",
                "write the value out",
            ));
        };
        self.weight += anchored.weight;
        self.aliased += anchored.weight;
        self.deepest = depth + anchored.height;
        if self.deepest > limits::NESTING {
            return Err(too_deep(line));
        }
        if self.aliased
            > limits::ALIAS_BYTES.min(self.chunk.text.len().saturating_mul(limits::ALIAS_FACTOR))
        {
            let cause = message!(
                "aliases expand past the limit of {} times the document's size, or {} MiB",
                limits::ALIAS_FACTOR,
                limits::ALIAS_BYTES / limits::MIB
            );
            return Err(Error::limit(line, cause, "use fewer aliases"));
        }
        Ok(anchored.node.value.clone())
    }

    fn line(&self, marker: Marker) -> u32 {
        self.chunk
            .first_line
            .saturating_add(marker.line().saturating_sub(1) as u32)
    }

    fn refuse(&self, difference: Difference) -> Error {
        let before = self
            .chunk
            .text
            .as_bytes()
            .get(..difference.offset)
            .unwrap_or_default();
        let line = self
            .chunk
            .first_line
            .saturating_add(memchr::memchr_iter(b'\n', before).count() as u32);
        Error::new(line, difference.cause, difference.help)
    }
}

fn is_merge_key(event: &Event) -> bool {
    match event {
        Event::Scalar {
            value, style, tag, ..
        } if value == "<<" => match tag {
            None => matches!(style, ScalarStyle::Plain { .. }),
            Some(tag) => {
                let (handle, suffix) = tag.parts();
                format!("{handle}{suffix}") == "!"
                    || tag.suffix_in_namespace(scalar::CORE_TAGS).as_deref() == Some("merge")
            }
        },
        _ => false,
    }
}

fn last_of_each_key<'a>(entries: std::vec::Drain<'_, Field<'a>>) -> Rc<[Field<'a>]> {
    // Comparing pairs beats hashing for the small maps that make up most documents.
    let all = entries.as_slice();
    let repeats = |(index, entry): (usize, &Field)| {
        all[..index].iter().any(|earlier| earlier.key == entry.key)
    };
    if all.len() <= 24 && !all.iter().enumerate().any(repeats) {
        return entries.collect();
    }
    let mut seen = HashSet::default();
    let kept: Vec<Field> = entries
        .rev()
        .filter(|entry| seen.insert(entry.key.clone()))
        .collect();
    kept.into_iter().rev().collect()
}
