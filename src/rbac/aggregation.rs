//! Which roles supply the rules of an aggregated ClusterRole.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::{Body, Kind, Object, Rules, selector};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::limits;

/// A role whose written rules are in force in another.
#[derive(Clone, Copy)]
pub(crate) struct Supplier<'a> {
    pub role: &'a Object,
    /// The first role from the input on the way to it. That is the cause, if `role` is built in.
    pub via: Option<&'a Object>,
}

pub(crate) struct Aggregation<'a> {
    roles: Vec<&'a Object>,
    /// By the address of each role that gathers others.
    positions: HashMap<usize, usize>,
    /// For each role, the roles that it takes rules from.
    selected: Vec<Vec<usize>>,
    keeps_own_rules: Vec<OnceLock<bool>>,
    suppliers: Vec<OnceLock<Vec<Supplier<'a>>>>,
}

impl<'a> Aggregation<'a> {
    pub(crate) fn new(objects: impl Iterator<Item = &'a Object>) -> Result<Self, Diagnostic> {
        let roles: Vec<&Object> = objects
            .filter(|object| object.id.kind == Kind::ClusterRole)
            .collect();
        let every_role: Vec<usize> = (0..roles.len()).collect();
        let builtin: HashMap<_, usize> = every_role
            .iter()
            .filter(|&&role| roles[role].is_builtin())
            .map(|&role| (&roles[role].id, role))
            .collect();
        let asked = roles
            .iter()
            .flat_map(|role| role.selectors())
            .flat_map(|selector| selector.match_labels.iter().flatten());
        let mut by_label: HashMap<(&str, &str), Vec<usize>> = asked
            .map(|(key, value)| ((&**key, &**value), Vec::new()))
            .collect();
        for (position, role) in roles.iter().enumerate() {
            for (key, value) in role.labels.iter() {
                by_label
                    .entry((key, value))
                    .and_modify(|labelled| labelled.push(position));
            }
        }
        let (mut selected, mut tests) = (Vec::new(), 0);
        for role in &roles {
            // Applied over a built-in role, this one may keep that role's rules under its own
            // labels.
            let mut sources: Vec<usize> = Vec::new();
            if !role.is_builtin() {
                sources.extend(builtin.get(&role.id));
            }
            for selector in role.selectors() {
                let labelled = selector.match_labels.iter().flatten();
                let candidates = labelled
                    .map(|(key, value)| by_label.get(&(key, value)).map_or(&[][..], Vec::as_slice));
                let fewest = candidates
                    .min_by_key(|candidates| candidates.len())
                    .unwrap_or(&every_role);
                tests += fewest.len();
                if tests > limits::AGGREGATION_PAIRS {
                    let cause = message!(
                        "aggregation rules select among more than the limit of {} roles in all",
                        limits::AGGREGATION_PAIRS
                    );
                    return Err(Diagnostic::error(Code::Limit, cause)
                        .at(&role.origin.at)
                        .help("use narrower selectors"));
                }
                sources.extend(fewest.iter().filter(|&&other| {
                    roles[other].id != role.id && selector::matches(selector, &roles[other].labels)
                }));
            }
            selected.push(sources);
        }
        let gathering = every_role
            .iter()
            .filter(|&&role| !selected[role].is_empty());
        let positions = gathering
            .map(|&role| (std::ptr::from_ref(roles[role]).addr(), role))
            .collect();
        let (keeps_own_rules, suppliers) = (
            vec![OnceLock::new(); roles.len()],
            vec![OnceLock::new(); roles.len()],
        );
        Ok(Self {
            roles,
            positions,
            selected,
            keeps_own_rules,
            suppliers,
        })
    }

    /// For a plain role, only itself.
    pub(crate) fn suppliers(&self, role: &'a Object) -> Vec<Supplier<'a>> {
        match self.positions.get(&std::ptr::from_ref(role).addr()) {
            Some(&position) => self.suppliers[position]
                .get_or_init(|| self.find_suppliers(position))
                .clone(),
            None => vec![Supplier { role, via: None }],
        }
    }

    /// Built-in roles are followed first, so that what every cluster has is not blamed on the
    /// input.
    fn find_suppliers(&self, from: usize) -> Vec<Supplier<'a>> {
        let mut reached: BTreeMap<usize, Option<&Object>> = BTreeMap::from([(from, None)]);
        let (mut by_default, mut by_input) = (vec![from], Vec::new());
        while let Some(role) = by_default.pop().or_else(|| by_input.pop()) {
            let via = reached[&role].or(Some(self.roles[role]).filter(|role| !role.is_builtin()));
            for &source in &self.selected[role] {
                reached.entry(source).or_insert_with(|| {
                    if via.is_none() && self.roles[source].is_builtin() {
                        &mut by_default
                    } else {
                        &mut by_input
                    }
                    .push(source);
                    via
                });
            }
        }
        let supplying = reached.into_iter().filter(|(role, _)| {
            *self.keeps_own_rules[*role].get_or_init(|| self.keeps_own_rules(*role))
        });
        supplying
            .map(|(role, via)| Supplier {
                role: self.roles[role],
                via,
            })
            .collect()
    }

    /// The controller replaces an aggregated role's own rules once any source supplies one. In a
    /// cycle they can come back by way of the other roles, so they count.
    fn keeps_own_rules(&self, role: usize) -> bool {
        let has_rules = |role: usize| !self.roles[role].rules().is_empty();
        if !has_rules(role) || self.roles[role].aggregation().is_none() {
            return has_rules(role);
        }
        let (mut reached, mut pending) = (HashSet::default(), vec![role]);
        while !reached.contains(&role)
            && let Some(next) = pending.pop()
        {
            pending.extend(
                self.selected[next]
                    .iter()
                    .filter(|&&source| reached.insert(source)),
            );
        }
        reached.contains(&role) || !reached.into_iter().any(has_rules)
    }
}

/// Empties each aggregated role whose rules the controller has filled in. They would otherwise
/// outlast the roles that they came from.
pub(crate) fn drop_gathered_rules(objects: &mut [Object]) -> Result<(), Diagnostic> {
    let aggregation = Aggregation::new(objects.iter())?;
    let mut filled_in = Vec::new();
    for role in objects.iter() {
        let supplies_itself = || {
            aggregation
                .suppliers(role)
                .iter()
                .any(|one| std::ptr::eq(one.role, role))
        };
        filled_in.push(role.aggregation().is_some() && !supplies_itself());
    }
    for (role, is_filled_in) in objects.iter_mut().zip(filled_in) {
        if is_filled_in && let Body::Role { rules, .. } = &mut role.body {
            *rules = Rules::default();
        }
    }
    Ok(())
}
