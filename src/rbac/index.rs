//! The API server's rule matching, as an index from each value to the rules that cover it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Rule;
use super::access::{Access, Axis, Request, Target};
use crate::limits;

/// Rules are kept apart by what they constrain, so that each part has a selective axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    EveryName,
    SomeNames,
    Urls,
}

impl Part {
    fn axes(self) -> &'static [Axis] {
        match self {
            Part::EveryName => &[Axis::Resource, Axis::Group, Axis::Verb],
            Part::SomeNames => &[Axis::Resource, Axis::Group, Axis::Verb, Axis::Name],
            Part::Urls => &[Axis::Url, Axis::Verb],
        }
    }
}

/// What a value in a rule stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pattern<'a> {
    Exactly(&'a str),
    /// The core group, or the name "". Apart, because comparing empty strings is very slow on x86.
    Empty,
    Anything,
    /// `*/scale`: this subresource of every resource.
    Subresource(&'a str),
    /// `/logs/*`: every URL that starts so.
    Prefix(&'a str),
}

impl<'a> Pattern<'a> {
    fn exactly(value: &'a str) -> Self {
        if value.is_empty() {
            Self::Empty
        } else {
            Self::Exactly(value)
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SubresourceWildcards {
    /// As the API server does.
    Match,
    /// `*/scale` is only text.
    Literal,
}

pub struct RuleIndex<'a> {
    /// Positions of rules, ascending.
    postings: HashMap<(Part, Axis, Pattern<'a>), Vec<u32>>,
    url_prefix_lengths: BTreeSet<usize>,
}

/// Bounds the work of [`RuleIndex::uncovered`], which contrived rules can make exponential.
pub struct Budget(usize);

#[derive(Debug)]
pub struct TooIntricate;

impl Default for Budget {
    fn default() -> Self {
        Self(limits::COMPARISON_STEPS)
    }
}

impl Budget {
    /// What each value compared adds, so that a large but ordinary input never runs out.
    const STEPS_PER_VALUE: usize = 64;

    fn spend(&mut self, steps: usize) -> Result<(), TooIntricate> {
        self.0 = self.0.checked_sub(steps).ok_or(TooIntricate)?;
        Ok(())
    }
}

impl<'a> RuleIndex<'a> {
    pub fn new(rules: impl IntoIterator<Item = &'a Rule>, wildcards: SubresourceWildcards) -> Self {
        let mut index = Self {
            postings: HashMap::default(),
            url_prefix_lengths: BTreeSet::new(),
        };
        for (position, rule) in (0..).zip(rules) {
            let by_name = if rule.resource_names.is_empty() {
                Part::EveryName
            } else {
                Part::SomeNames
            };
            let urls = if rule.non_resource_urls.is_empty() {
                None
            } else {
                Some(Part::Urls)
            };
            for part in urls.into_iter().chain([by_name]) {
                for &axis in part.axes() {
                    for value in values(rule, axis) {
                        let pattern = pattern(axis, value, wildcards);
                        if let Pattern::Prefix(prefix) = pattern {
                            index.url_prefix_lengths.insert(prefix.len());
                        }
                        let posting = index.postings.entry((part, axis, pattern)).or_default();
                        if posting.last() != Some(&position) {
                            posting.push(position);
                        }
                    }
                }
            }
        }
        index
    }

    /// The positions of the rules that allow `request`, ascending.
    pub fn allowing(&self, request: Request) -> Vec<u32> {
        let verb = (Axis::Verb, request.verb);
        match request.target {
            Target::Url(url) => self.covering_all(Part::Urls, [(Axis::Url, url), verb]),
            Target::Resource {
                group,
                resource,
                name,
            } => {
                let asked = [(Axis::Resource, resource), (Axis::Group, group), verb];
                let named = name.map(|name| (Axis::Name, name)).into_iter().chain(asked);
                let mut rules = self.covering_all(Part::EveryName, asked);
                rules.extend(self.covering_all(Part::SomeNames, named));
                rules.sort_unstable();
                rules
            }
        }
    }

    /// Whether any rule allows anything on this resource. It rules out most questions cheaply.
    pub fn reaches(&self, group: &str, resource: &str) -> bool {
        let asked = [(Axis::Group, group), (Axis::Resource, resource)];
        [Part::EveryName, Part::SomeNames]
            .iter()
            .any(|&part| !self.covering_all(part, asked).is_empty())
    }

    /// The parts of `access` that no rule allows, as disjoint pieces.
    pub fn uncovered<'b>(
        &self,
        access: Access<'b>,
        budget: &mut Budget,
    ) -> Result<Vec<Access<'b>>, TooIntricate> {
        budget.0 = budget
            .0
            .saturating_add(access.value_count() * Budget::STEPS_PER_VALUE);
        let parts: &[Part] = match (access.is_on_urls(), access.values(Axis::Name).is_empty()) {
            (true, _) => &[Part::Urls],
            (false, true) => &[Part::EveryName],
            (false, false) => &[Part::EveryName, Part::SomeNames],
        };
        let mut pieces = vec![access];
        for &part in parts {
            for piece in std::mem::take(&mut pieces) {
                let mut axes = part.axes().to_vec();
                axes.sort_by_cached_key(|&axis| {
                    let postings = piece
                        .values(axis)
                        .iter()
                        .flat_map(|value| self.postings(part, axis, value));
                    postings.map(<[u32]>::len).sum::<usize>() / piece.values(axis).len().max(1)
                });
                let asked = axes
                    .iter()
                    .flat_map(|&axis| piece.values(axis).iter().map(move |value| (axis, *value)));
                if self.covering_all(part, asked).is_empty() {
                    self.subtract(part, &axes, piece, None, budget, &mut pieces)?;
                }
            }
        }
        Ok(pieces)
    }

    /// Values that the same rules cover stay together, so the work follows the number of rules
    /// and not the product of the lists.
    fn subtract<'b>(
        &self,
        part: Part,
        axes: &[Axis],
        access: Access<'b>,
        among: Option<&[u32]>,
        budget: &mut Budget,
        uncovered: &mut Vec<Access<'b>>,
    ) -> Result<(), TooIntricate> {
        let Some((&axis, later_axes)) = axes.split_first() else {
            return Ok(());
        };
        let mut classes: BTreeMap<Vec<u32>, Vec<&str>> = BTreeMap::new();
        for &value in access.values(axis) {
            let rules = self.covering(part, axis, value, among);
            budget.spend(1 + among.map_or(rules.len(), <[u32]>::len))?;
            classes.entry(rules).or_default().push(value);
        }
        for (rules, values) in classes {
            let narrowed = access.with(axis, &values);
            if rules.is_empty() {
                budget.spend(narrowed.value_count())?;
                uncovered.push(narrowed);
            } else {
                self.subtract(part, later_axes, narrowed, Some(&rules), budget, uncovered)?;
            }
        }
        Ok(())
    }

    fn covering_all<'b>(
        &self,
        part: Part,
        asked: impl IntoIterator<Item = (Axis, &'b str)>,
    ) -> Vec<u32> {
        let mut rules: Option<Vec<u32>> = None;
        for (axis, value) in asked {
            let remaining = self.covering(part, axis, value, rules.as_deref());
            if rules.insert(remaining).is_empty() {
                break;
            }
        }
        rules.unwrap_or_default()
    }

    fn covering(&self, part: Part, axis: Axis, value: &str, among: Option<&[u32]>) -> Vec<u32> {
        let mut rules = Vec::new();
        for posting in self.postings(part, axis, value) {
            match among {
                None => rules.extend(posting),
                Some(among) => rules.extend(
                    among
                        .iter()
                        .filter(|rule| posting.binary_search(rule).is_ok()),
                ),
            }
        }
        rules.sort_unstable();
        rules.dedup();
        rules
    }

    /// The rules under each pattern that covers `value`.
    fn postings<'s>(
        &'s self,
        part: Part,
        axis: Axis,
        value: &'s str,
    ) -> impl Iterator<Item = &'s [u32]> {
        let subresource = value
            .split_once('/')
            .map(|(_, subresource)| Pattern::Subresource(subresource));
        let lengths = self
            .url_prefix_lengths
            .iter()
            .take_while(move |&&length| axis == Axis::Url && length <= value.len());
        let prefixes = lengths
            .filter_map(|&length| value.get(..length))
            .map(Pattern::Prefix);
        let patterns = [Pattern::exactly(value), Pattern::Anything]
            .into_iter()
            .chain(subresource)
            .chain(prefixes);
        patterns
            .filter_map(move |pattern| self.postings.get(&(part, axis, pattern)))
            .map(Vec::as_slice)
    }
}

/// Of some verbs, each with a group and a resource, the verbs and the resources that `rule` allows.
pub(crate) fn allowed_of<'q>(
    rule: &Rule,
    asked: impl Iterator<Item = (&'q str, &'q str, &'q str)>,
) -> [Vec<&'q str>; 2] {
    let (index, mut found) = (
        RuleIndex::new([rule], SubresourceWildcards::Match),
        [Vec::new(), Vec::new()],
    );
    for (verb, group, resource) in asked {
        if index
            .allowing(Request {
                verb,
                target: Target::Resource {
                    group,
                    resource,
                    name: None,
                },
            })
            .is_empty()
        {
            continue;
        }
        for (list, value) in found.iter_mut().zip([verb, resource]) {
            if !list.contains(&value) {
                list.push(value);
            }
        }
    }
    found
}

fn values(rule: &Rule, axis: Axis) -> &[String] {
    match axis {
        Axis::Verb => &rule.verbs,
        Axis::Group => &rule.api_groups,
        Axis::Resource => &rule.resources,
        Axis::Name => &rule.resource_names,
        Axis::Url => &rule.non_resource_urls,
    }
}

/// These are the only wildcards. `pods/*`, `*.k8s.io` and a `*` among names are plain text.
fn pattern(axis: Axis, value: &str, wildcards: SubresourceWildcards) -> Pattern<'_> {
    match (axis, value.strip_prefix("*/")) {
        (Axis::Name, _) => Pattern::exactly(value),
        (Axis::Url, _) if value.ends_with('*') => Pattern::Prefix(value.trim_end_matches('*')),
        _ if value == "*" => Pattern::Anything,
        (Axis::Resource, Some(subresource))
            if wildcards == SubresourceWildcards::Match && !subresource.is_empty() =>
        {
            Pattern::Subresource(subresource)
        }
        _ => Pattern::exactly(value),
    }
}
