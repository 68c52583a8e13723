//! What a report assumed, left out and could not read. Every report leads with it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::clusters::Clusters;
use super::markdown::{self, code};
use super::terminal::{DIM, PLAIN, Page, YELLOW};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Level, Location, message, words};
use crate::pipeline::UnreadEntry;
use crate::rbac::authorizer::Authorizer;
use crate::review::constraints;
use crate::text::{counted, listed};

/// More entries than this would bury the report itself. JSON and `--verbose` have them all.
const MOST_ENTRIES: usize = 3;

/// The same for the unread things that keep a gate from passing.
const MOST_OPEN_ENTRIES: usize = 12;

/// The same in Markdown, where a long list is folded away.
const MOST_FOLDED_ENTRIES: usize = 20;

#[derive(Default)]
pub(crate) struct Preface<'a> {
    pub(super) assumptions: Vec<Diagnostic>,
    pub(super) left_out: Vec<Diagnostic>,
    /// The open ones first.
    pub(super) unread: &'a [UnreadEntry],
    /// In a comparison, the keys of the config that differ.
    pub changed_settings: Vec<String>,
}

/// Unread things that have one reason and one state.
struct UnreadGroup<'a> {
    first: &'a UnreadEntry,
    places: BTreeMap<&'a Location, Clusters<'a>>,
}

impl UnreadGroup<'_> {
    fn state(&self) -> &'static str {
        match (&self.first.accepted, self.first.changed) {
            (Some(_), _) => "accepted: ",
            (None, Some(true)) => "changed: ",
            (None, Some(false)) => "unchanged: ",
            (None, None) => "",
        }
    }
}

impl<'a> Preface<'a> {
    /// Takes its entries out of `diagnostics`, so that they are said once.
    pub(crate) fn take(diagnostics: &mut Diagnostics, unread: &'a [UnreadEntry]) -> Self {
        let mut take = |level| diagnostics.take(|found| found.level == level).merged();
        Self {
            assumptions: take(Level::Assumption),
            left_out: take(Level::Incomplete),
            unread,
            changed_settings: Vec::new(),
        }
    }

    pub(super) fn sections(&self) -> impl Iterator<Item = (&'static str, &[Diagnostic])> {
        [
            ("Assumed", &self.assumptions[..]),
            ("Left out", &self.left_out),
        ]
        .into_iter()
        .filter(|(_, entries)| !entries.is_empty())
    }

    pub(super) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Sentences to follow a report's last line, each after a space.
    pub(super) fn unread_summary(&self) -> String {
        let count = |wanted: &dyn Fn(&UnreadEntry) -> bool| {
            self.unread
                .iter()
                .filter(|entry| wanted(entry))
                .map(|entry| (&entry.at, &entry.reason))
                .collect::<BTreeSet<_>>()
                .len()
        };
        let mut summary = String::new();
        let changed = count(&|entry| entry.is_open() && entry.changed.is_some());
        if changed > 0 {
            summary += &format!(" {} could not be judged.", counted(changed, "change"));
        }
        let rows = [
            (
                "unread",
                count(&|entry| entry.is_open() && entry.changed.is_none()),
            ),
            (
                "unread and unchanged",
                count(&|entry| !entry.is_open() && entry.accepted.is_none()),
            ),
            (
                "unread and accepted",
                count(&|entry| entry.accepted.is_some()),
            ),
        ];
        for (state, count) in rows.into_iter().filter(|(_, count)| *count > 0) {
            summary += &format!(" {count} {state}.");
        }
        summary
    }

    fn unread_groups(&self) -> Vec<UnreadGroup<'a>> {
        let (mut groups, mut positions) = (Vec::<UnreadGroup>::new(), HashMap::default());
        for entry in self.unread {
            let position = *positions
                .entry((&entry.reason, entry.changed, entry.accepted.is_some()))
                .or_insert(groups.len());
            if position == groups.len() {
                groups.push(UnreadGroup {
                    first: entry,
                    places: BTreeMap::new(),
                });
            }
            groups[position]
                .places
                .entry(&entry.at)
                .or_default()
                .0
                .push(entry.cluster.as_deref());
        }
        // The first of each code leads, so that a long list still shows every kind of reason.
        let mut seen: HashMap<Code, usize> = HashMap::default();
        let ranks: Vec<usize> = groups
            .iter()
            .map(|group| {
                *seen
                    .entry(group.first.code)
                    .and_modify(|count| *count += 1)
                    .or_default()
            })
            .collect();
        let mut ranked: Vec<_> = ranks.into_iter().zip(groups).collect();
        ranked.sort_by_key(|(rank, group)| (!group.first.is_open(), *rank));
        ranked.into_iter().map(|(_, group)| group).collect()
    }

    /// The groups to show, by code, and a line for the rest.
    fn shown_groups(&self, is_verbose: bool) -> (Vec<UnreadGroup<'a>>, Option<String>) {
        let mut shown = self.unread_groups();
        let open = shown.iter().filter(|group| group.first.is_open()).count();
        let most = if is_verbose {
            usize::MAX
        } else if open > MOST_OPEN_ENTRIES {
            MOST_OPEN_ENTRIES
        } else {
            open + MOST_ENTRIES
        };
        let mut rest: BTreeMap<&str, usize> = BTreeMap::new();
        for group in shown.split_off(most.min(shown.len())) {
            *rest.entry(group.first.code.name()).or_default() += group.places.len();
        }
        shown.sort_by_key(|group| (!group.first.is_open(), group.first.code));
        let counts = listed(
            rest.iter().map(|(code, count)| format!("{count} {code}")),
            usize::MAX,
        );
        let total: usize = rest.values().sum();
        (
            shown,
            (total > 0).then(|| format!("and {total} more ({counts}), which --verbose lists")),
        )
    }

    pub(super) fn write(&self, page: &mut Page) {
        if !self.changed_settings.is_empty() {
            page.line(0, YELLOW.bold(), "Settings changed");
            page.hanging(
                (PLAIN, "  - "),
                PLAIN,
                &self.settings_sentence(|key| key.into()),
            );
            page.gap();
        }
        for (title, entries) in self.sections() {
            page.line(0, YELLOW.bold(), title);
            let most = page.most(MOST_ENTRIES);
            for entry in entries.iter().take(most) {
                page.hanging((PLAIN, "  - "), PLAIN, &entry.message.to_string());
                // An assumption names its subject; what was left out needs finding.
                if entry.level != Level::Assumption {
                    write_places(page, entry.places.iter().map(|at| (at, String::new())), 2);
                }
            }
            if entries.len() > most {
                page.line(
                    2,
                    PLAIN,
                    &format!("and {} more, which --verbose lists", entries.len() - most),
                );
            }
            page.gap();
        }
        if self.has_unread() {
            self.write_unread(page);
        }
    }

    fn write_unread(&self, page: &mut Page) {
        page.line(0, YELLOW.bold(), "Unread");
        let (groups, rest) = self.shown_groups(page.look.is_verbose);
        let mut helped = BTreeSet::new();
        for group in groups {
            let entry = group.first;
            page.hanging(
                (PLAIN, "  - "),
                PLAIN,
                &format!("{}{} [{}]", group.state(), entry.reason, entry.code.name()),
            );
            let most = if entry.changed == Some(true) { 10 } else { 2 };
            write_places(
                page,
                group
                    .places
                    .iter()
                    .map(|(at, clusters)| (*at, clusters.suffix())),
                most,
            );
            if let Some(help) = entry
                .help
                .as_ref()
                .filter(|help| entry.is_open() && helped.insert(*help))
            {
                page.hanging((DIM, "     = help: "), PLAIN, &help.to_string());
            }
        }
        if let Some(rest) = rest {
            page.line(2, PLAIN, &rest);
        }
        page.gap();
    }

    pub(super) fn write_markdown(&self, out: &mut String) {
        if !self.changed_settings.is_empty() {
            out.push_str(&format!(
                "**Settings changed**\n\n- {}\n\n",
                self.settings_sentence(code)
            ));
        }
        for (title, entries) in self.sections() {
            let is_long = entries.len() > MOST_ENTRIES;
            out.push_str(&if is_long {
                format!(
                    "<details><summary>{title}: {} things</summary>\n\n",
                    entries.len()
                )
            } else {
                format!("**{title}**\n\n")
            });
            for entry in entries.iter().take(MOST_FOLDED_ENTRIES) {
                let place = entry
                    .places
                    .first()
                    .map(|at| format!(" ({})", code(&at.to_string())))
                    .unwrap_or_default();
                out.push_str(&format!("- {}{place}\n", markdown::message(&entry.message)));
            }
            if entries.len() > MOST_FOLDED_ENTRIES {
                out.push_str(&format!(
                    "- and {} more\n",
                    entries.len() - MOST_FOLDED_ENTRIES
                ));
            }
            out.push_str(if is_long { "\n</details>\n\n" } else { "\n" });
        }
        if !self.has_unread() {
            return;
        }
        out.push_str("**Unread**\n\n");
        let (groups, rest) = self.shown_groups(false);
        for group in groups {
            let place = |(at, clusters): (&&Location, &Clusters)| {
                format!("{}{}", code(&at.to_string()), clusters.markdown_suffix())
            };
            let places = listed(group.places.iter().map(place), 5);
            out.push_str(&format!(
                "- {}{} ({places})\n",
                group.state(),
                markdown::message(&group.first.reason)
            ));
        }
        out.extend(rest.map(|rest| format!("- {}\n", markdown::text(&rest))));
        out.push('\n');
    }

    fn settings_sentence(&self, quote: impl Fn(&str) -> String) -> String {
        let keys = listed(
            self.changed_settings.iter().map(|key| quote(key)),
            usize::MAX,
        );
        format!("{keys}. What the new settings leave out or accept is judged all the same.")
    }
}

fn write_places<'l>(
    page: &mut Page,
    places: impl ExactSizeIterator<Item = (&'l Location, String)>,
    most: usize,
) {
    let most = page.most(most);
    let others = places.len().saturating_sub(most);
    for (at, suffix) in places.take(most) {
        page.put(DIM, "    --> ")
            .put(PLAIN, &at.to_string())
            .put(DIM, &suffix)
            .end_line();
    }
    if others > 0 {
        page.line(8, DIM, &format!("and {others} more"));
    }
}

/// A message with all of its places.
pub(super) fn with_places(entry: &Diagnostic) -> String {
    if entry.places.is_empty() {
        entry.message.to_string()
    } else {
        format!("{} ({})", entry.message, listed(&entry.places, usize::MAX))
    }
}

/// Says which roles and SCCs are granted and unknown, since no report can show what they allow.
pub(crate) fn note_unknown_roles(policy: &Authorizer, diagnostics: &mut Diagnostics) {
    for (name, grant) in constraints::unknown(policy) {
        let cause = message!(
            "the SCC {} may be used, but is not in the input, and so is not rated",
            name
        );
        diagnostics.push(Diagnostic::incomplete(Code::UnknownScc, cause).at(&grant.at()));
    }
    for binding in policy
        .dangling
        .iter()
        .filter(|binding| !binding.subjects().is_empty())
    {
        if let Some(role) = binding.bound_role() {
            let cause = message!(
                "{} is bound, but is neither in the input nor {}",
                role,
                words(policy.baseline.description())
            );
            diagnostics
                .push(Diagnostic::incomplete(Code::UnknownRole, cause).at(&binding.origin.at));
        }
    }
}
