//! Which roles supply the rules of an aggregated ClusterRole.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Kind, Object, selector};

pub struct Aggregation<'a> {
    roles: Vec<&'a Object>,
    /// For each role, the roles that its selectors match.
    selected: Vec<Vec<usize>>,
    positions: HashMap<*const Object, usize>,
}

impl<'a> Aggregation<'a> {
    pub fn new(objects: impl Iterator<Item = &'a Object>) -> Self {
        let roles: Vec<&Object> = objects.filter(|object| object.id.kind == Kind::ClusterRole).collect();
        let mut by_label: HashMap<(&str, &str), Vec<usize>> = HashMap::default();
        for (position, role) in roles.iter().enumerate() {
            role.labels.iter().for_each(|(key, value)| by_label.entry((key, value)).or_default().push(position));
        }
        let every_role: Vec<usize> = (0..roles.len()).collect();
        let select = |role: &&Object| {
            let mut selected = Vec::new();
            for selector in role.aggregation().iter().flat_map(|rule| rule.cluster_role_selectors.iter().flatten()) {
                let labelled = selector.match_labels.iter().flatten();
                let candidates =
                    labelled.map(|(key, value)| by_label.get(&(key, value)).map_or(&[][..], Vec::as_slice));
                let fewest = candidates.min_by_key(|candidates| candidates.len()).unwrap_or(&every_role);
                let matching =
                    |&&other: &&usize| roles[other].id != role.id && selector::matches(selector, &roles[other].labels);
                selected.extend(fewest.iter().filter(matching));
            }
            selected
        };
        let selected = roles.iter().map(select).collect();
        let aggregated = roles.iter().enumerate().filter(|(_, role)| role.aggregation().is_some());
        let positions = aggregated.map(|(position, &role)| (std::ptr::from_ref(role), position)).collect();
        Self { roles, selected, positions }
    }

    /// The roles whose written rules are in force in `role`: for a plain role, itself.
    pub fn sources(&self, role: &'a Object) -> Vec<&'a Object> {
        let Some(&position) = self.positions.get(&std::ptr::from_ref(role)) else { return vec![role] };
        let mut reached = self.reachable(position);
        reached.insert(position);
        reached.into_iter().filter(|&source| self.keeps_own_rules(source)).map(|source| self.roles[source]).collect()
    }

    /// The controller replaces a role's own rules once any source supplies one. In a cycle they
    /// can come back by way of the other roles, so they count.
    fn keeps_own_rules(&self, role: usize) -> bool {
        let has_rules = |role: &usize| !self.roles[*role].rules().is_empty();
        has_rules(&role) && {
            let reached = self.reachable(role);
            reached.contains(&role) || !reached.iter().any(has_rules)
        }
    }

    fn reachable(&self, from: usize) -> BTreeSet<usize> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(role) = pending.pop() {
            pending.extend(self.selected[role].iter().filter(|&&source| reached.insert(source)));
        }
        reached
    }
}
