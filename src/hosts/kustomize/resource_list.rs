//! A KRM function's input, and the place in its text where more items go.

use std::borrow::Cow;

use crate::diagnostic::{Code, Diagnostic, Location};
use crate::limits;
use crate::model::{Manifest, ParsedFile, Reader};
use crate::output::stream;
use crate::rbac::Object;
use crate::yaml::{self, Node, Value};

/// Line breaks to kustomize, each with as many bytes that end a line for any parser.
const ODD_BREAKS: [(char, &str); 3] = [
    ('\u{85}', " \n"),
    ('\u{2028}', "  \n"),
    ('\u{2029}', "  \n"),
];

/// One such character in some CRD's description must not fail the whole build. Offsets stay the
/// same.
pub(crate) fn with_plain_line_breaks(text: &str) -> Cow<'_, str> {
    let is_json = text.trim_start().starts_with('{');
    ODD_BREAKS
        .iter()
        .fold(Cow::Borrowed(text), |text, &(odd, plain)| {
            if !is_json && text.contains(odd) {
                text.replace(odd, plain).into()
            } else {
                text
            }
        })
}

pub(crate) struct ResourceList<'a> {
    original: &'a str,
    parsable: &'a str,
    /// Where the document starts in both.
    start: usize,
    first_line: u32,
    root: Node<'a>,
}

impl<'a> ResourceList<'a> {
    /// `parsable` is `original` [`with_plain_line_breaks`].
    pub(crate) fn find(
        original: &'a str,
        parsable: &'a str,
        at: &Location,
    ) -> Result<Option<Self>, Diagnostic> {
        if !original.contains("ResourceList") {
            return Ok(None);
        }
        let mut lists = Vec::new();
        for chunk in yaml::split(parsable) {
            let root = chunk
                .parse_up_to(limits::RESOURCE_LIST_NODES)
                .map_err(|error| error.at(at))?;
            let start = chunk.text.as_ptr().addr() - parsable.as_ptr().addr();
            if !matches!(root.value, Value::Null) {
                lists.push(Self {
                    original,
                    parsable,
                    start,
                    first_line: chunk.first_line,
                    root,
                });
            }
        }
        Ok(lists
            .pop()
            .filter(|list| lists.is_empty() && list.root.text_at(&["kind"]) == "ResourceList"))
    }

    pub(crate) fn config(&self) -> Option<&Node<'a>> {
        self.root
            .get("functionConfig")
            .filter(|config| !config.entries().is_empty())
    }

    /// As a generator, or in an empty build, the only item is the config itself.
    pub(crate) fn has_resources(&self) -> bool {
        self.root
            .items_at("items")
            .iter()
            .any(|item| item.text_at(&["kind"]) != "Rolecast")
    }

    pub(crate) fn read_items(
        &self,
        reader: Reader,
        at: &Location,
    ) -> Result<ParsedFile, Diagnostic> {
        let mut file = ParsedFile::default();
        let mut from = self.start;
        for item in self.root.items_at("items") {
            let documents = reader.manifests_in(item, at);
            let to = self.start + item.end as usize;
            if self.original.get(from..to) != self.parsable.get(from..to)
                && documents.iter().any(Manifest::is_installer)
            {
                return Err(Diagnostic::error(
                    Code::PluginWiring,
                    "this object holds a raw U+0085, U+2028 or U+2029, which parsers read in \
                     different ways",
                )
                .at(&at.on(item.line))
                .help("remove the character"));
            }
            file.manifests.extend(documents);
            from = to.max(from);
        }
        Ok(file)
    }

    /// The original text, with `additions` after the last item.
    pub(crate) fn with(&self, additions: &[Object]) -> Result<String, Diagnostic> {
        let unusable = || {
            Diagnostic::error(
                Code::PluginWiring,
                "this ResourceList has no plain `items` list to add to",
            )
            .help("write it out, without an alias")
        };
        let items = self
            .root
            .get("items")
            .filter(|items| items.as_list().is_some() && items.end > 0)
            .ok_or_else(unusable)?;
        let (before, after) = self
            .original
            .split_at_checked(self.start + items.end as usize)
            .ok_or_else(unusable)?;
        if after.starts_with(']') {
            let added = stream::flow_items(additions);
            let needs_comma = !before.trim_end().ends_with(['[', ',']);
            return Ok([
                before,
                if needs_comma {
                    &added
                } else {
                    added.trim_start_matches(", ")
                },
                after,
            ]
            .concat());
        }
        let first_item = self.parsable[self.start..]
            .lines()
            .nth((items.line - self.first_line) as usize)
            .ok_or_else(unusable)?;
        let indent = first_item
            .find('-')
            .filter(|&dash| first_item[..dash].trim().is_empty())
            .ok_or_else(unusable)?;
        // The list ends where the next key starts, which may be indented, or at the end of the
        // text.
        let (before, after) = self.original.split_at(if after.is_empty() {
            before.len()
        } else {
            before.trim_end_matches(' ').len()
        });
        let line_end = if before.ends_with('\n') { "" } else { "\n" };
        Ok([
            before,
            line_end,
            &stream::block_items(additions, indent),
            after,
        ]
        .concat())
    }
}
