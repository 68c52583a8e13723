//! Which checks the rules held in one scope trigger, and how severely.

use std::cmp::Reverse;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::check::{Also, Check, Hides, Names, Place, Trigger};
use super::checks;
use crate::rbac::access::{Request, Target};
use crate::rbac::authorizer::ScopedGrants;
use crate::rbac::constraints::SccClass;
use crate::rbac::index::{self, RuleIndex, SubresourceWildcards};
use crate::rbac::subject::Subject;
use crate::rbac::{Identity, Kind, Rule};
use crate::review::Surroundings;
use crate::severity::Severity;

#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub check: &'static Check,
    pub severity: Severity,
    /// The position of the rule.
    pub rule: usize,
}

/// Judges rules as one subject has them in one scope.
#[derive(Clone, Copy)]
pub(super) struct Matcher<'p, 'a> {
    pub cluster: Surroundings<'p, 'a>,
    /// `None` for a role that somebody may bind. Its rules are then judged each by itself.
    pub subject: Option<Subject<'a>>,
    pub scope: Option<&'a str>,
}

type Triggers = Vec<(&'static Check, &'static Trigger)>;

/// Each trigger under each of its resources, since most rules mention few of them.
static BY_RESOURCE: LazyLock<Vec<((&str, &str), Triggers)>> = LazyLock::new(|| {
    let mut by_resource: HashMap<_, Triggers> = HashMap::default();
    for check in checks::ON_PERMISSIONS {
        for trigger in check.triggers {
            for resource in trigger.resources.split(' ') {
                by_resource
                    .entry((trigger.group, resource))
                    .or_default()
                    .push((check, trigger));
            }
        }
    }
    by_resource.into_iter().collect()
});

impl Trigger {
    fn requests(&self) -> impl Iterator<Item = (Request<'static>, &'static str)> {
        self.resources
            .split(' ')
            .flat_map(move |resource| self.requests_on(resource).map(move |one| (one, resource)))
    }

    fn requests_on(
        &self,
        resource: &'static str,
    ) -> impl Iterator<Item = Request<'static>> + use<> {
        let target = Target::Resource {
            group: self.group,
            resource,
            name: None,
        };
        self.verbs
            .split(' ')
            .map(move |verb| Request { verb, target })
    }
}

impl Check {
    /// The verbs and the resources of its triggers that `rule` allows.
    pub(crate) fn allowed_by(&self, rule: &Rule) -> [Vec<&'static str>; 2] {
        let asked = self.triggers.iter().flat_map(|trigger| {
            trigger
                .requests()
                .map(|(request, resource)| (request.verb, trigger.group, resource))
        });
        index::allowed_of(rule, asked)
    }
}

impl<'p, 'a> Matcher<'p, 'a> {
    /// `index` must be of `rules`. Each check appears once for a rule, gravest first.
    pub(super) fn hits(self, rules: &[&Rule], index: &RuleIndex) -> Vec<Hit> {
        let mut hits = Vec::new();
        for ((_, resource), triggers) in BY_RESOURCE
            .iter()
            .filter(|((group, resource), _)| index.reaches(group, resource))
        {
            for &(check, trigger) in triggers {
                let full = std::cell::LazyCell::new(|| self.severity(check, trigger));
                for request in trigger.requests_on(resource) {
                    for rule in index
                        .allowing(request)
                        .into_iter()
                        .map(|rule| rule as usize)
                    {
                        let severity = full.and_then(|full| {
                            self.for_rule(full, trigger, (request.verb, resource), rules[rule])
                        });
                        hits.extend(severity.map(|severity| Hit {
                            check,
                            severity,
                            rule,
                        }));
                    }
                }
            }
        }
        self.add_shapes(rules, &mut hits);
        let hidden: Vec<&str> = hits
            .iter()
            .flat_map(|hit| match hit.check.hides {
                Hides::These(ids) => ids,
                Hides::AllPermissions => &[],
            })
            .copied()
            .collect();
        hits.retain(|hit| !hidden.contains(&hit.check.id));
        hits.sort_by_key(|hit| (hit.rule, hit.check.id, Reverse(hit.severity)));
        hits.dedup_by_key(|hit| (hit.rule, hit.check.id));
        hits.sort_by_cached_key(|hit| {
            (
                Reverse(hit.severity),
                super::rank(hit.check),
                !rules[hit.rule].resource_names.is_empty(),
            )
        });
        hits
    }

    /// The gravest check that one rule triggers.
    pub(super) fn gravest(self, rule: &Rule) -> Option<Hit> {
        self.hits(
            &[rule],
            &RuleIndex::new([rule], SubresourceWildcards::Match),
        )
        .first()
        .copied()
    }

    /// For a rule without names.
    fn severity(self, check: &Check, trigger: &Trigger) -> Option<Severity> {
        let is_in_place = match trigger.place {
            Place::Anywhere => true,
            Place::ClusterWide => self.scope.is_none(),
            Place::OneNamespace => self.scope.is_some(),
            Place::KubeSystemOfEks => self.scope.is_none_or(|own| own == "kube-system"),
        };
        if !is_in_place {
            return None;
        }
        let is_unconfined =
            check.runs_pods && self.scope.is_some_and(|own| self.skips_scc_admission(own));
        let usual = check.severity_in(if is_unconfined { None } else { self.scope })?;
        let installer = self
            .scope
            .and_then(|own| self.cluster.environment.operator_group(own));
        if !trigger.with.iter().all(|also| self.holds(also)) {
            trigger.alone
        } else if trigger.is_confined_by_group
            && installer.is_some_and(|account| !account.is_empty())
        {
            Some(Severity::Medium)
        } else {
            trigger.rating.or(Some(usual))
        }
    }

    /// With its groups. A cluster-wide grant can be completed in any namespace.
    fn holds(self, also: &Also) -> bool {
        let (policy, Some(subject)) = (self.cluster.policy, self.subject) else {
            return false;
        };
        let mut all: Vec<ScopedGrants> =
            policy.applying(subject, &policy.groups_of(subject), self.scope);
        if self.scope.is_none() {
            all.extend(
                policy
                    .all_grants_of(subject)
                    .filter(|held| held.scope.is_some()),
            );
        }
        match *also {
            Also::Verb(prefix) => {
                let mut verbs = all
                    .iter()
                    .flat_map(|held| held.grants())
                    .flat_map(|grant| &grant.rule.1.verbs);
                verbs.any(|verb| verb == "*" || verb.starts_with(prefix))
            }
            Also::AnyOf(triggers) => triggers.iter().any(|trigger| {
                let mut in_place = all
                    .iter()
                    .filter(|held| held.scope.is_none() || trigger.place != Place::ClusterWide);
                in_place.any(|held| {
                    trigger.requests().any(|(request, resource)| {
                        let counts = |rule| {
                            self.for_rule(Severity::High, trigger, (request.verb, resource), rule)
                                .is_some()
                        };
                        held.allowing(request).any(|grant| counts(grant.rule))
                    })
                })
            }),
        }
    }

    /// The other namespaces in which OpenShift does are privileged for every check.
    fn skips_scc_admission(self, namespace: &str) -> bool {
        let policy = self.cluster.policy;
        (policy.baseline.is_openshift() && matches!(namespace, "default" | "kube-public"))
            || !policy
                .baseline
                .find(
                    policy.objects,
                    &Identity::new(Kind::Namespace, "", namespace),
                )
                .is_empty()
    }

    fn for_rule(
        self,
        full: Severity,
        trigger: &Trigger,
        (verb, resource): (&str, &str),
        rule: &Rule,
    ) -> Option<Severity> {
        let (policy, names) = (self.cluster.policy, &rule.resource_names);
        // Elsewhere, a rule reaches OpenShift's resources only if it was written for them.
        let may_be_served = policy.baseline.is_openshift()
            || !trigger.group.ends_with(".openshift.io")
            || rule.api_groups.iter().any(|own| own == trigger.group)
            || rule.resources.iter().any(|own| own == resource);
        if !may_be_served
            || (trigger.place == Place::KubeSystemOfEks
                && names.is_empty()
                && !self.cluster.environment.is_eks)
        {
            return None;
        }
        let includes = |wanted: &[&str]| names.iter().any(|name| wanted.contains(&name.as_str()));
        // These requests carry no name, and only the name "" matches them.
        let is_nameless =
            verb == "deletecollection" || (verb == "create" && !resource.contains('/'));
        let counts = match trigger.names {
            Names::Constraints(classes) if names.is_empty() => classes.contains(&SccClass::Node),
            Names::Constraints(classes) => names
                .iter()
                .filter_map(|name| policy.scc(name))
                .any(|(class, _)| classes.contains(&class)),
            _ if names.is_empty() => true,
            Names::MustInclude(wanted) => includes(wanted),
            Names::Roles => {
                return names
                    .iter()
                    .map(|name| self.for_role(full, resource, name))
                    .max();
            }
            Names::Soften(_)
                if includes(&[""])
                    && (is_nameless || matches!(verb, "list" | "watch" | "escalate" | "*")) =>
            {
                true
            }
            Names::Soften(_) if is_nameless => false,
            Names::Soften(worst) => {
                return Some(if includes(worst) {
                    full
                } else {
                    full.lowered()
                });
            }
        };
        if counts { Some(full) } else { None }
    }

    fn for_role(self, full: Severity, resource: &str, name: &str) -> Severity {
        let kind = if resource == "roles" {
            Kind::Role
        } else {
            Kind::ClusterRole
        };
        let grants = self.cluster.policy.as_if_bound(
            &Identity::new(kind, self.scope.unwrap_or_default(), name),
            self.scope,
        );
        // What an unknown role holds is up to whoever makes it.
        if grants.is_empty() || self.subject.is_none() {
            return full.lowered();
        }
        let rules: Vec<&Rule> = grants.iter().map(|grant| &**grant.rule).collect();
        let index = RuleIndex::new(rules.iter().copied(), SubresourceWildcards::Match);
        let hits = Self {
            subject: None,
            ..self
        }
        .hits(&rules, &index);
        hits.first()
            .map_or(Severity::Low, |hit| hit.severity.min(full))
    }

    fn add_shapes(self, rules: &[&Rule], hits: &mut Vec<Hit>) {
        for (check, fires) in checks::ON_PERMISSIONS
            .iter()
            .filter_map(|check| Some((check, check.on_rule?)))
        {
            for (position, rule) in rules.iter().enumerate() {
                let is_effective =
                    !rule.verbs.is_empty() && (self.scope.is_none() || !rule.resources.is_empty());
                if let Some(full) = check.severity_in(self.scope)
                    && is_effective
                    && fires(rule)
                {
                    let is_limited = !rule.resource_names.is_empty()
                        && !rule.resource_names.iter().any(String::is_empty);
                    hits.push(Hit {
                        check,
                        severity: if is_limited { full.lowered() } else { full },
                        rule: position,
                    });
                }
            }
        }
    }
}
