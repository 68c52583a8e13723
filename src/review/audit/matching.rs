//! Which checks the rules held in one scope trigger, and how severely.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::checks::{self, Check, Names, Trigger};
use crate::rbac::access::{Request, Target};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::constraints::SccClass;
use crate::rbac::index::{RuleIndex, SubresourceWildcards};
use crate::rbac::{Identity, Kind, Rule};
use crate::severity::Severity;

#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub check: &'static Check,
    pub severity: Severity,
    /// The position of the rule.
    pub rule: usize,
    /// The position of the trigger in its check.
    trigger: usize,
}

/// What decides a severity, beside the rule and its scope.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'p, 'a> {
    pub policy: &'p Authorizer<'a>,
    pub is_eks: bool,
}

impl Surroundings<'_, '_> {
    /// The other namespaces in which OpenShift does are privileged for every check.
    fn skips_scc_admission(self, namespace: &str) -> bool {
        let Authorizer {
            objects, baseline, ..
        } = self.policy;
        (baseline.is_openshift() && matches!(namespace, "default" | "kube-public"))
            || !baseline
                .find(objects, &Identity::new(Kind::Namespace, "", namespace))
                .is_empty()
    }

    /// Elsewhere, a rule reaches OpenShift's resources only if it was written for them.
    fn may_serve(self, group: &str, resource: &str, rule: &Rule) -> bool {
        self.policy.baseline.is_openshift()
            || !group.ends_with(".openshift.io")
            || rule.api_groups.iter().any(|own| own == group)
            || rule.resources.iter().any(|own| own == resource)
    }
}

impl Check {
    pub fn is(&self, other: &Check) -> bool {
        self.id == other.id
    }

    /// A namespace in which the platform runs counts as the whole cluster.
    pub fn severity_in(&self, scope: Option<&str>) -> Option<Severity> {
        let Some(namespace) = scope else {
            return self.cluster_wide;
        };
        let is_privileged =
            matches!(namespace, "kube-system" | "openshift") || namespace.starts_with("openshift-");
        if is_privileged {
            self.namespaced.and(self.cluster_wide)
        } else {
            self.namespaced
        }
    }
}

/// Checks, each with the position of one of its triggers.
type Triggers = Vec<(&'static Check, usize)>;

/// Each trigger under each of its resources, since most rules mention few of them.
static BY_RESOURCE: LazyLock<Vec<((&str, &str), Triggers)>> = LazyLock::new(|| {
    let mut by_resource: HashMap<_, Triggers> = HashMap::default();
    for check in checks::ON_PERMISSIONS {
        for (position, trigger) in check.triggers.iter().enumerate() {
            for resource in trigger.resources.split(' ') {
                by_resource
                    .entry((trigger.group, resource))
                    .or_default()
                    .push((check, position));
            }
        }
    }
    by_resource.into_iter().collect()
});

/// `index` must be of `rules`. Each check appears once for a rule, gravest first.
pub(crate) fn hits(
    rules: &[&Rule],
    index: &RuleIndex,
    scope: Option<&str>,
    cluster: Surroundings,
) -> Vec<Hit> {
    let mut hits = Vec::new();
    for ((_, resource), triggers) in BY_RESOURCE
        .iter()
        .filter(|((group, resource), _)| index.reaches(group, resource))
    {
        for &(check, position) in triggers {
            let trigger = &check.triggers[position];
            if scope.is_some() && trigger.needs_cluster_scope {
                continue;
            }
            let is_unconfined =
                check.runs_pods && scope.is_some_and(|own| cluster.skips_scc_admission(own));
            let Some(full) = check.severity_in(if is_unconfined { None } else { scope }) else {
                continue;
            };
            for verb in trigger.verbs.split(' ') {
                let target = Target::Resource {
                    group: trigger.group,
                    resource,
                    name: None,
                };
                for rule in index
                    .allowing(Request { verb, target })
                    .into_iter()
                    .map(|rule| rule as usize)
                {
                    if !cluster.may_serve(trigger.group, resource, rules[rule]) {
                        continue;
                    }
                    let names = &rules[rule].resource_names;
                    let severity = after_names(full, trigger, (verb, resource), names, cluster);
                    hits.extend(severity.map(|severity| Hit {
                        check,
                        severity,
                        rule,
                        trigger: position,
                    }));
                }
            }
        }
    }
    hits.retain(|hit| match hit.check {
        check if check.is(&checks::NAMESPACE_ADMIN) => scope.is_some(),
        // Most operators may write ConfigMaps, which matters only on EKS; naming this one gives it
        // away.
        check if check.is(&checks::EKS_AWS_AUTH) => {
            scope.is_none_or(|scope| scope == "kube-system")
                && (cluster.is_eks || !rules[hit.rule].resource_names.is_empty())
        }
        _ => true,
    });
    add_wildcards(rules, scope, &mut hits);
    combine(scope, &mut hits);
    hits.sort_by_key(|hit| (hit.rule, hit.check.id, std::cmp::Reverse(hit.severity)));
    hits.dedup_by_key(|hit| (hit.rule, hit.check.id));
    hits.sort_by_cached_key(|hit| {
        (
            std::cmp::Reverse(hit.severity),
            super::rank(hit.check),
            !rules[hit.rule].resource_names.is_empty(),
        )
    });
    hits
}

/// The gravest check that one rule triggers by itself.
pub(crate) fn gravest(rule: &Rule, scope: Option<&str>, cluster: Surroundings) -> Option<Hit> {
    let index = RuleIndex::new([rule], SubresourceWildcards::Match);
    hits(&[rule], &index, scope, cluster).first().copied()
}

fn after_names(
    full: Severity,
    trigger: &Trigger,
    (verb, resource): (&str, &str),
    names: &[String],
    cluster: Surroundings,
) -> Option<Severity> {
    let includes = |wanted: &[&str]| names.iter().any(|name| wanted.contains(&name.as_str()));
    // These requests carry no name, and only the name "" matches them.
    let is_nameless = verb == "deletecollection" || (verb == "create" && !resource.contains('/'));
    match trigger.names {
        Names::Constraints(classes) => {
            let mut named = names
                .iter()
                .filter_map(|name| Some(cluster.policy.scc(name)?.0));
            let is_hit = if names.is_empty() {
                classes.contains(&SccClass::Node)
            } else {
                named.any(|class| classes.contains(&class))
            };
            is_hit.then_some(full)
        }
        _ if names.is_empty() => Some(full),
        Names::MustInclude(wanted) if includes(wanted) => Some(full),
        Names::MustInclude(_) => None,
        Names::Soften(_)
            if includes(&[""])
                && (is_nameless || matches!(verb, "list" | "watch" | "escalate" | "*")) =>
        {
            Some(full)
        }
        Names::Soften(_) if is_nameless => None,
        Names::Soften(worst) => Some(if includes(worst) {
            full
        } else {
            full.lowered()
        }),
    }
}

fn add_wildcards(rules: &[&Rule], scope: Option<&str>, hits: &mut Vec<Hit>) {
    let has = |values: &[String], wanted: &str| values.iter().any(|value| value == wanted);
    for (position, rule) in rules.iter().enumerate() {
        let is_effective =
            !rule.verbs.is_empty() && (scope.is_none() || !rule.resources.is_empty());
        if !is_effective {
            continue;
        }
        let check = if has(&rule.resources, "*")
            && (has(&rule.api_groups, "") || has(&rule.api_groups, "*"))
        {
            &checks::WILDCARD_RESOURCES
        } else if [&rule.verbs, &rule.api_groups, &rule.resources]
            .iter()
            .any(|values| has(values, "*"))
            || rule
                .resources
                .iter()
                .any(|resource| resource.starts_with("*/"))
        {
            &checks::WILDCARD
        } else {
            continue;
        };
        let severity = check.severity_in(scope).map(|full| {
            if rule.resource_names.is_empty() || has(&rule.resource_names, "") {
                full
            } else {
                full.lowered()
            }
        });
        hits.extend(severity.map(|severity| Hit {
            check,
            severity,
            rule: position,
            trigger: 0,
        }));
    }
}

/// The checks that need several permissions together.
fn combine(scope: Option<&str>, hits: &mut Vec<Hit>) {
    let worst = |hits: &[Hit], check: &Check, trigger: Option<usize>| {
        let of_check = hits.iter().filter(|hit| {
            hit.check.is(check) && trigger.is_none_or(|trigger| hit.trigger == trigger)
        });
        of_check
            .max_by_key(|hit| (hit.severity, std::cmp::Reverse(hit.rule)))
            .copied()
    };
    let issuing = &checks::ISSUE_CLIENT_CERT;
    let parts: Option<Vec<Hit>> = (0..issuing.triggers.len())
        .map(|trigger| worst(hits, issuing, Some(trigger)))
        .collect();
    hits.retain(|hit| {
        !(hit.check.is(issuing) || (parts.is_some() && hit.check.is(&checks::APPROVE_CSR)))
    });
    hits.extend(parts.and_then(|parts| parts.into_iter().rev().min_by_key(|hit| hit.severity)));

    if let (None, Some(nodes), Some(_)) = (
        scope,
        worst(hits, &checks::WRITE_NODES, None),
        worst(hits, &checks::EVICT_PODS, None),
    ) {
        hits.push(Hit {
            check: &checks::STEAL_PODS,
            ..nodes
        });
    }
}
