//! One line for each operator or subject: how far it reaches, and what was found.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::Surroundings;
use super::audit::Finding;
use super::escalation::Route;
use crate::environment::Operator;
use crate::rbac::access::{Request, Target};
use crate::rbac::authorizer::ScopedGrants;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::severity::Severity;

#[derive(Default)]
pub(crate) struct Line<'a> {
    pub operator: Option<&'a Operator>,
    /// An operator's accounts, or else one subject.
    pub subjects: BTreeSet<Subject<'a>>,
    pub scope: Extent<'a>,
    pub admin: Admin,
    pub secrets: Extent<'a>,
    pub pods: Extent<'a>,
    /// The kind and the name of each that runs as it.
    pub workloads: BTreeSet<(&'a str, &'a str)>,
    /// How many, by severity.
    pub findings: BTreeMap<Severity, usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Admin {
    #[default]
    No,
    /// By a conditional route.
    Maybe,
    Can,
    Is,
}

/// Of each subject with a route to cluster-admin.
pub(crate) type Standings<'a> = HashMap<Subject<'a>, Admin>;

pub(crate) fn standings<'a>(routes: &[Route<'a>]) -> Standings<'a> {
    let standing = |route: &Route| match (route.is_certain(), route.hops.is_empty()) {
        (false, _) => Admin::Maybe,
        (true, false) => Admin::Can,
        (true, true) => Admin::Is,
    };
    routes
        .iter()
        .map(|route| (route.subject, standing(route)))
        .collect()
}

/// Where something is allowed.
#[derive(Default)]
pub(crate) struct Extent<'a> {
    pub is_cluster_wide: bool,
    pub namespaces: BTreeSet<&'a str>,
    /// Elsewhere, for some objects only.
    pub is_by_name: bool,
}

impl<'a> Extent<'a> {
    fn add(&mut self, scope: Option<&'a str>) {
        self.is_cluster_wide |= scope.is_none();
        self.namespaces.extend(scope);
    }

    fn add_allowing(
        &mut self,
        held: ScopedGrants<'_, 'a>,
        verbs: &str,
        resources: &[(&str, &str)],
    ) {
        for &(group, resource) in resources {
            for verb in verbs.split(' ') {
                let request = Request {
                    verb,
                    target: Target::Resource {
                        group,
                        resource,
                        name: None,
                    },
                };
                for grant in held.allowing(request) {
                    if grant.rule.resource_names.is_empty() {
                        return self.add(held.scope);
                    }
                    self.is_by_name |= !matches!(verb, "create" | "deletecollection");
                }
            }
        }
    }
}

const WORKLOADS: [(&str, &str); 8] = [
    ("", "pods"),
    ("", "replicationcontrollers"),
    ("apps", "deployments"),
    ("apps", "daemonsets"),
    ("apps", "statefulsets"),
    ("apps", "replicasets"),
    ("batch", "jobs"),
    ("batch", "cronjobs"),
];

/// For those to whom the input grants anything, the gravest first.
pub(crate) fn lines<'a>(
    cluster: Surroundings<'_, 'a>,
    standings: &Standings<'a>,
    findings: &[&Finding<'a>],
    is_wanted: impl Fn(Subject) -> bool,
) -> Vec<Line<'a>> {
    let Surroundings {
        policy,
        environment,
    } = cluster;
    let key = |subject: Subject<'a>| match environment.operator_of(subject) {
        Some(operator) => Ok((&operator.name, &operator.namespace, &operator.version)),
        None => Err(subject),
    };
    let mut lines: BTreeMap<_, Line> = BTreeMap::new();
    for held in policy
        .all_grants()
        .filter(|held| held.subject.kind != SubjectKind::ClusterRole && is_wanted(held.subject))
    {
        if !held.grants().any(|grant| grant.is_from_input()) {
            continue;
        }
        let line = lines.entry(key(held.subject)).or_default();
        line.operator = environment.operator_of(held.subject);
        if line.subjects.insert(held.subject) {
            line.workloads.extend(
                environment
                    .workloads_of(held.subject)
                    .iter()
                    .map(|one| (one.kind, &*one.name)),
            );
        }
        line.scope.add(held.scope);
        line.secrets.add_allowing(
            held,
            "get list watch patch delete deletecollection",
            &[("", "secrets")],
        );
        line.pods.add_allowing(held, "create", &WORKLOADS);
    }
    for finding in findings {
        let line = lines.entry(key(finding.lead.subject)).or_default();
        line.subjects.insert(finding.lead.subject);
        *line.findings.entry(finding.lead.severity).or_default() += 1;
    }
    let mut lines: Vec<Line> = lines.into_values().collect();
    for line in &mut lines {
        line.admin = line
            .subjects
            .iter()
            .filter_map(|subject| standings.get(subject))
            .copied()
            .max()
            .unwrap_or_default();
    }
    lines.sort_by_cached_key(|line| {
        let counts: Vec<_> = line
            .findings
            .iter()
            .rev()
            .map(|(severity, count)| (*severity, *count))
            .collect();
        std::cmp::Reverse((line.admin.max(Admin::Maybe), counts))
    });
    lines
}
