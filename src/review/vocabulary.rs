//! The words of a question, to the resource that they mean.

use std::collections::BTreeSet;

use super::query::What;
use crate::diagnostic::{Code, Diagnostic, message, values};
use crate::environment::Environment;
use crate::model::crd::Crd;
use crate::rbac::baseline::Baseline;
use crate::rbac::resources::{self, Resource, SUBRESOURCES};
use crate::rbac::{Object, Rule};

/// Which resources there are.
pub struct Vocabulary<'a> {
    /// They tell of those beyond the platform's own.
    pub rules: Vec<&'a Rule>,
    pub crds: Vec<&'a Crd>,
    pub is_openshift: bool,
}

const VERBS: &str = "* get list watch create update patch delete deletecollection \
                     approve attest bind escalate impersonate proxy sign use";

impl<'a> Vocabulary<'a> {
    pub(crate) fn new(
        objects: impl Iterator<Item = &'a Object>,
        environments: impl Iterator<Item = &'a Environment>,
        baseline: &'a Baseline,
    ) -> Self {
        Self {
            rules: objects
                .chain(baseline.objects())
                .flat_map(Object::rules)
                .map(|rule| &**rule)
                .collect(),
            crds: environments
                .flat_map(|one| &one.crds)
                .map(|crd| &**crd)
                .collect(),
            is_openshift: baseline.is_openshift(),
        }
    }

    pub(super) fn knows_verb(&self, verb: &str) -> bool {
        VERBS.split(' ').any(|known| known == verb)
            || self
                .rules
                .iter()
                .flat_map(|rule| &rule.verbs)
                .any(|known| known == verb)
    }

    /// Reads `resource[.group][/name]` or a `/url`.
    pub fn parse(
        &self,
        verb: &str,
        text: &str,
        subresource: Option<&str>,
    ) -> Result<What, Diagnostic> {
        if text.starts_with('/') {
            return match subresource {
                None => Ok(What::Url(text.into())),
                Some(_) => Err(Diagnostic::error(Code::Usage, "a URL has no subresource")
                    .help("remove --subresource")),
            };
        }
        let (kind, after) = text.split_once('/').unwrap_or((text, ""));
        let (group, mut resource) = self.look_up(verb, kind)?;
        let is_subresource = || {
            SUBRESOURCES.contains(&after)
                || resources::find(&group, &resource)
                    .is_some_and(|known| known.subresources.contains(&after))
        };
        let (name, subresource) = match subresource {
            None if is_subresource() => ("", after),
            given => (after, given.unwrap_or_default()),
        };
        if !subresource.is_empty() {
            resource = format!("{resource}/{subresource}");
        }
        Ok(What::Resource {
            group,
            resource,
            name: name.into(),
        })
    }

    pub(super) fn knows_group(&self, group: &str) -> bool {
        let mut mentioned = self.rules.iter().flat_map(|rule| &rule.api_groups);
        resources::KUBERNETES
            .iter()
            .any(|known| known.group == group)
            || mentioned.any(|other| other == group)
            || self.crds.iter().any(|crd| crd.group == group)
            || (self.is_openshift
                && resources::OPENSHIFT
                    .iter()
                    .any(|known| known.group == group))
    }

    /// Kubernetes' own resources come first, as they do for kubectl.
    fn look_up(&self, verb: &str, kind: &str) -> Result<(String, String), Diagnostic> {
        let (word, group) = kind.split_once('.').map_or((kind, None), |(word, group)| {
            (word, Some(without_version(group)))
        });
        let lower = word.to_lowercase();
        let is_named =
            |known: &&Resource| known.name == lower || known.aliases.contains(&lower.as_str());
        let pair = |known: &Resource| (known.group.into(), known.name.into());
        let defined = self
            .crds
            .iter()
            .filter(|crd| crd.plural == lower || crd.aliases.contains(&lower));
        let mut defined = defined.map(|crd| (crd.group.clone(), crd.plural.clone()));
        match group {
            Some(group) if !word.is_empty() => {
                let own = resources::all()
                    .filter(is_named)
                    .find(|known| known.group == group);
                let own = own
                    .map(pair)
                    .or_else(|| defined.find(|(own, _)| own == group));
                return Ok(own.unwrap_or((group.into(), word.into())));
            }
            None if word == "*" => return Ok(("*".into(), "*".into())),
            _ => {}
        }
        // In the core group, these two can only be impersonated.
        let is_openshifts = |known: &Resource| {
            self.is_openshift && verb != "impersonate" && matches!(known.name, "users" | "groups")
        };
        if let Some(own) = resources::KUBERNETES
            .iter()
            .find(is_named)
            .filter(|own| !is_openshifts(own))
        {
            return Ok(pair(own));
        }
        let mut of_openshift: Vec<&Resource> =
            resources::OPENSHIFT.iter().filter(is_named).collect();
        if of_openshift
            .iter()
            .any(|known| matches!(known.name, "builds" | "images" | "projects"))
        {
            of_openshift.retain(|known| known.group != "config.openshift.io");
        }
        let mut candidates: BTreeSet<(String, String)> =
            of_openshift.into_iter().map(pair).collect();
        if candidates.is_empty() || !self.is_openshift {
            let groups = self.groups_that_mention(word);
            if !groups.is_empty() {
                candidates = groups
                    .into_iter()
                    .map(|group| (group.clone(), word.into()))
                    .collect();
            }
        }
        if defined.clone().next().is_some() {
            candidates = defined.collect();
        }
        if candidates.len() > 1 {
            let groups = values(candidates.iter().map(|(group, _)| group));
            let cause = message!("the resource {} is in several API groups: {}", word, groups);
            return Err(Diagnostic::error(Code::Usage, cause).help("write it as resource.group"));
        }
        candidates.pop_first().ok_or_else(|| {
            let cause = message!(
                "{} is not one of Kubernetes' resources, and the input names no API group for it",
                word
            );
            Diagnostic::error(Code::Usage, cause)
                .help("check its plural spelling, or write it as resource.group")
        })
    }

    fn groups_that_mention(&self, word: &str) -> BTreeSet<&String> {
        let mentioning = self.rules.iter().filter(|rule| {
            rule.resources
                .iter()
                .any(|resource| resource.split('/').next() == Some(word))
        });
        mentioning
            .flat_map(|rule| &rule.api_groups)
            .filter(|group| *group != "*")
            .collect()
    }
}

/// kubectl also takes `deployments.v1.apps`.
fn without_version(group: &str) -> &str {
    let is_version = |part: &str| {
        part.strip_prefix('v')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_own = |group: &str| resources::all().any(|known| known.group == group);
    let (version, rest) = group.split_once('.').unwrap_or((group, ""));
    if is_version(version) && is_own(rest) {
        rest
    } else {
        group
    }
}

/// Whether `text` is a URL, or means one of Kubernetes' own resources whatever the input holds.
pub(crate) fn is_built_in(text: &str) -> bool {
    let kind = text.split('/').next().unwrap_or_default().to_lowercase();
    let (word, group) = kind
        .split_once('.')
        .map_or((&*kind, None), |(word, group)| (word, Some(group)));
    let is_meant = |known: &Resource| {
        (known.name == word || known.aliases.contains(&word))
            && group.is_none_or(|one| one == known.group)
    };
    matches!(word, "" | "*") || resources::KUBERNETES.iter().any(is_meant)
}
