//! What is asked for: one request, or every combination of several lists.

use std::sync::Arc;

use super::Rule;

/// One request, in which a `*` is literal.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub verb: &'a str,
    pub target: Target<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    Resource {
        group: &'a str,
        /// With its subresource, as in `pods/log`.
        resource: &'a str,
        /// Empty for a request without a name. `None` asks about any name at all.
        name: Option<&'a str>,
    },
    Url(&'a str),
}

/// The lists of a rule, and of an [`Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    Verb,
    Group,
    Resource,
    Name,
    Url,
}

/// Every combination of its verbs with its groups, resources and names, or with its URLs.
/// It is never multiplied out: a rule can have thousands of each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access<'a>([Arc<[&'a str]>; 5]);

impl<'a> Access<'a> {
    /// What `rule` allows on resources, and on URLs if it is bound cluster-wide.
    pub fn of(rule: &'a Rule, cluster_wide: bool) -> impl Iterator<Item = Access<'a>> {
        let on_resources = [
            &rule.verbs[..],
            &rule.api_groups,
            &rule.resources,
            &rule.resource_names,
            &[],
        ];
        let on_urls = [&rule.verbs[..], &[], &[], &[], &rule.non_resource_urls];
        let has_resources = on_resources[..3].iter().all(|list| !list.is_empty());
        let has_urls = cluster_wide && !rule.verbs.is_empty() && !rule.non_resource_urls.is_empty();
        let parts = [(has_resources, on_resources), (has_urls, on_urls)];
        parts
            .into_iter()
            .filter(|(is_there, _)| *is_there)
            .map(|(_, lists)| Access(lists.map(sorted_set)))
    }

    pub fn one(verb: &'a str, group: &'a str, resource: &'a str, name: &'a str) -> Self {
        Self([&[verb][..], &[group], &[resource], &[name], &[]].map(Arc::from))
    }

    /// Sorted and distinct. No names means every name.
    pub fn values(&self, axis: Axis) -> &[&'a str] {
        &self.0[axis as usize]
    }

    pub fn with(&self, axis: Axis, values: &[&'a str]) -> Self {
        let mut narrowed = self.clone();
        narrowed.0[axis as usize] = values.into();
        narrowed
    }

    pub fn is_on_urls(&self) -> bool {
        !self.values(Axis::Url).is_empty()
    }

    pub fn value_count(&self) -> usize {
        self.0.iter().map(|values| values.len()).sum()
    }

    pub fn to_rule(&self) -> Rule {
        let [
            verbs,
            api_groups,
            resources,
            resource_names,
            non_resource_urls,
        ] = self
            .0
            .each_ref()
            .map(|values| values.iter().map(|value| value.to_string()).collect());
        Rule {
            verbs,
            api_groups,
            resources,
            resource_names,
            non_resource_urls,
        }
    }
}

fn sorted_set(values: &[String]) -> Arc<[&str]> {
    let mut values: Vec<&str> = values.iter().map(String::as_str).collect();
    values.sort_unstable();
    values.dedup();
    values.into()
}
