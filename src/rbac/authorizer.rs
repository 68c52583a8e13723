//! Who holds which rules where, on a cluster with the given objects and its baseline.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::access::{Request, Target};
use super::aggregation::{Aggregation, Supplier};
use super::baseline::{Baseline, with_identity};
use super::constraints::SccClass;
use super::grant::{Grant, Membership};
use super::index::{RuleIndex, SubresourceWildcards};
use super::subject::{OAUTH, Subject, SubjectKind, user_facing_roles};
use super::{Body, Identity, Kind, Object, Rule};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::limits;
use crate::yaml::Located;

/// The rules that are in force in one role, each with the role in which it is written.
struct RoleRules<'a> {
    rules: Vec<(Supplier<'a>, &'a Located<Rule>)>,
    role: &'a Object,
    is_user_facing: bool,
    lookups: Lookups<'a>,
}

/// Some roles together. Subjects of the same roles share one, and its index.
struct Combination<'a> {
    /// Positions among the authorizer's roles.
    roles: Vec<usize>,
    rule_count: usize,
    lookups: Lookups<'a>,
}

/// Over some rules, each built on first use.
#[derive(Default)]
struct Lookups<'a> {
    index: OnceLock<RuleIndex<'a>>,
    distinct: OnceLock<HashSet<&'a Rule>>,
}

/// What one subject has in one scope.
struct Bound<'a> {
    subject: Subject<'a>,
    scope: Option<&'a str>,
    combination: usize,
    /// For each role of the combination, the binding that gives it.
    bindings: Vec<Option<&'a Object>>,
    group: &'a [Object],
}

/// Everything that one subject has in one scope.
#[derive(Clone, Copy)]
pub struct ScopedGrants<'p, 'a> {
    pub subject: Subject<'a>,
    pub scope: Option<&'a str>,
    roles: &'p [usize],
    bindings: &'p [Option<&'a Object>],
    group: &'a [Object],
    combination: &'p Combination<'a>,
    all_roles: &'p [RoleRules<'a>],
}

impl<'p, 'a> ScopedGrants<'p, 'a> {
    pub fn grants(self) -> impl Iterator<Item = Grant<'a>> + use<'p, 'a> {
        self.roles().flat_map(move |(role, binding)| {
            (0..role.rules.len()).map(move |position| self.grant(role, binding, position))
        })
    }

    /// Each binding, with the role that it names.
    pub(crate) fn bindings(self) -> impl Iterator<Item = (&'a Object, &'a Object)> + use<'p, 'a> {
        self.roles()
            .filter_map(|(role, binding)| Some((binding?, role.role)))
    }

    /// The grants that allow `request`. URLs count only cluster-wide.
    pub fn allowing(self, request: Request) -> impl Iterator<Item = Grant<'a>> + use<'p, 'a> {
        let mut grants = Vec::new();
        if self.scope.is_none() || !matches!(request.target, Target::Url(_)) {
            // Role by role, since a real cluster has nearly as many combinations as namespaces.
            for (part, (role, binding)) in self.each_role().zip(self.roles()) {
                let positions = part.index().allowing(request).into_iter();
                grants.extend(positions.map(|at| self.grant(role, binding, at as usize)));
            }
        }
        grants.into_iter()
    }

    /// Its positions are those of [`Self::grants`].
    pub fn index(self) -> &'p RuleIndex<'a> {
        let build = || RuleIndex::new(self.rules(), SubresourceWildcards::Match);
        self.lookups().index.get_or_init(build)
    }

    /// Whether this very rule is held, which is far cheaper to tell than whether it is covered.
    pub fn has_rule(self, rule: &Rule) -> bool {
        self.lookups()
            .distinct
            .get_or_init(|| self.rules().collect())
            .contains(rule)
    }

    /// Itself, or its roles one by one where an index over them all would not pay: a large cluster
    /// has `admin` and a role or two of its own in each of thousands of namespaces.
    pub fn parts(self) -> Vec<Self> {
        if self.has_parts() {
            self.each_role().collect()
        } else {
            vec![self]
        }
    }

    fn has_parts(self) -> bool {
        self.scope.is_some() && self.roles.len() <= 8 && self.combination.rule_count > 256
    }

    fn each_role(self) -> impl Iterator<Item = Self> + use<'p, 'a> {
        let pairs = self.roles.chunks(1).zip(self.bindings.chunks(1));
        pairs.map(move |(roles, bindings)| Self {
            roles,
            bindings,
            ..self
        })
    }

    fn lookups(self) -> &'p Lookups<'a> {
        match self.roles {
            [only] => &self.all_roles[*only].lookups,
            _ => &self.combination.lookups,
        }
    }

    fn roles(self) -> impl Iterator<Item = (&'p RoleRules<'a>, Option<&'a Object>)> + use<'p, 'a> {
        let roles = self.roles.iter().map(move |&role| &self.all_roles[role]);
        roles.zip(self.bindings.iter().copied())
    }

    fn rules(self) -> impl Iterator<Item = &'a Rule> + use<'p, 'a> {
        self.roles()
            .flat_map(|(role, _)| role.rules.iter().map(|(_, rule)| &rule.1))
    }

    fn grant(
        self,
        role: &RoleRules<'a>,
        binding: Option<&'a Object>,
        position: usize,
    ) -> Grant<'a> {
        let (supplier, rule) = role.rules[position];
        Grant {
            subject: self.subject,
            scope: self.scope,
            binding,
            // Each version of an SCC is the role of its own subjects.
            role: binding
                .filter(|one| one.scc_class().is_some())
                .unwrap_or(supplier.role),
            rule,
            group: self.group,
            via: supplier.via,
            repeats_role: role.is_user_facing
                && binding.is_some_and(Object::is_builtin)
                && !self.subject.is_everyone(),
            because_of: None,
        }
    }
}

pub struct Authorizer<'a> {
    /// Sorted by subject and scope.
    bound: Vec<Bound<'a>>,
    combinations: Vec<Combination<'a>>,
    roles: Vec<RoleRules<'a>>,
    aggregation: Aggregation<'a>,
    /// By the user's name.
    memberships: BTreeMap<&'a str, Vec<Membership<'a>>>,
    /// The objects given, without the baseline.
    pub objects: &'a [Object],
    pub baseline: &'a Baseline,
    /// Those of the given bindings whose role is not known.
    pub dangling: Vec<&'a Object>,
}

/// For each subject and scope, the positions of its roles and the binding that gives each.
type Bindings<'a> = BTreeMap<(Subject<'a>, Option<&'a str>), (Vec<usize>, Vec<Option<&'a Object>>)>;

impl<'a> Authorizer<'a> {
    /// `objects` are sorted. Where several have one identity, all of them count.
    pub fn new(objects: &'a [Object], baseline: &'a Baseline) -> Result<Self, Diagnostic> {
        let mut policy = Self {
            bound: Vec::new(),
            combinations: Vec::new(),
            roles: Vec::new(),
            aggregation: Aggregation::new(objects.iter().chain(baseline.objects()))?,
            memberships: BTreeMap::new(),
            objects,
            baseline,
            dangling: Vec::new(),
        };
        for member in policy.everything().flat_map(Membership::all_of) {
            policy
                .memberships
                .entry(member.user)
                .or_default()
                .push(member);
        }
        let bindings = policy.bind()?;
        let mut positions = HashMap::default();
        for ((subject, scope), (roles, bindings)) in bindings {
            let combination = *positions
                .entry(roles)
                .or_insert_with_key(|roles: &Vec<usize>| {
                    policy.combinations.push(Combination {
                        roles: roles.clone(),
                        rule_count: roles
                            .iter()
                            .map(|&role| policy.roles[role].rules.len())
                            .sum(),
                        lookups: Lookups::default(),
                    });
                    policy.combinations.len() - 1
                });
            let group = match subject.kind {
                SubjectKind::Group => {
                    baseline.find(objects, &Identity::new(Kind::Group, "", subject.name))
                }
                _ => &[],
            };
            policy.bound.push(Bound {
                subject,
                scope,
                combination,
                bindings,
                group,
            });
        }
        Ok(policy)
    }

    /// The same, for a report that goes through every grant.
    pub fn for_review(objects: &'a [Object], baseline: &'a Baseline) -> Result<Self, Diagnostic> {
        let policy = Self::new(objects, baseline)?;
        let (mut held, mut indexed, mut seen) = (0, 0, HashSet::default());
        for bound in &policy.bound {
            let grants = policy.scoped(bound);
            held += grants.combination.rule_count;
            if !grants.has_parts() && seen.insert(bound.combination) {
                indexed += grants.combination.rule_count;
            }
        }
        check_size(indexed, limits::DISTINCT_GRANTS)?;
        check_size(held, limits::GRANTS)?;
        Ok(policy)
    }

    /// Fills in the roles that are bound, and the bindings that dangle.
    fn bind(&mut self) -> Result<Bindings<'a>, Diagnostic> {
        let mut written: HashMap<&Identity, (Vec<&Object>, Option<usize>)> = HashMap::default();
        for role in self.everything() {
            if matches!(role.body, Body::Role { .. } | Body::Constraints(_)) {
                written.entry(&role.id).or_default().0.push(role);
            }
        }

        let user_facing = user_facing_roles(self.baseline.is_openshift());
        let to_roles = user_facing.iter().map(|name| {
            (
                Identity::new(Kind::ClusterRole, "", name),
                None,
                vec![Subject::role(name)],
            )
        });
        let to_subjects = self.everything().filter_map(|binding| {
            let subjects = binding
                .subjects()
                .iter()
                .filter_map(|one| Subject::of(one, binding));
            // A reference that is not valid names no role, and so dangles.
            let role = match (&binding.body, binding.bound_role()) {
                (_, Some(role)) => role,
                (Body::Binding { .. }, None) => binding.id.clone(),
                _ => return None,
            };
            Some((role, Some(binding), subjects.collect()))
        });
        let (mut bindings, mut size) = (Bindings::new(), 0);
        for (id, binding, mut subjects) in to_subjects.chain(to_roles) {
            let Some((versions, position)) = written.get_mut(&id) else {
                self.dangling
                    .extend(binding.filter(|binding| !binding.is_builtin()));
                continue;
            };
            let position = *position.get_or_insert_with(|| {
                let suppliers = versions
                    .iter()
                    .flat_map(|role| self.aggregation.suppliers(role));
                let rules =
                    suppliers.flat_map(|one| one.role.rules().iter().map(move |rule| (one, rule)));
                let rules: Vec<_> = rules.collect();
                size += rules.len();
                self.roles.push(RoleRules {
                    rules,
                    role: versions[0],
                    is_user_facing: id.kind == Kind::ClusterRole
                        && user_facing.contains(&&*id.name),
                    lookups: Lookups::default(),
                });
                self.roles.len() - 1
            });
            check_size(size, limits::DISTINCT_GRANTS)?;
            subjects.sort_unstable();
            subjects.dedup();
            for subject in subjects {
                let own = bindings
                    .entry((subject, binding.and_then(Object::scope)))
                    .or_default();
                own.0.push(position);
                own.1.push(binding);
            }
        }
        Ok(bindings)
    }

    /// The given objects, and then the baseline.
    pub(crate) fn everything(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.objects.iter().chain(self.baseline.objects())
    }

    /// What a role would give in `scope`. Their subject is the role itself.
    pub(crate) fn as_if_bound(&self, id: &Identity, scope: Option<&'a str>) -> Vec<Grant<'a>> {
        let versions = with_identity(self.objects, id)
            .iter()
            .chain(self.baseline.get(id));
        let mut grants = Vec::new();
        for version in versions {
            for Supplier { role, via } in self.aggregation.suppliers(version) {
                grants.extend(role.rules().iter().map(|rule| Grant {
                    subject: Subject::role(&version.id.name),
                    scope,
                    binding: None,
                    role,
                    rule,
                    group: &[],
                    via,
                    repeats_role: false,
                    because_of: None,
                }));
            }
        }
        grants
    }

    /// See [`Baseline::scc`].
    pub(crate) fn scc(&self, name: &str) -> Option<(SccClass, &'a Object)> {
        self.baseline.scc(self.objects, name)
    }

    /// By subject, and for each its cluster-wide grants first.
    pub fn all_grants(&self) -> impl Iterator<Item = ScopedGrants<'_, 'a>> {
        self.bound.iter().map(|bound| self.scoped(bound))
    }

    /// In every scope.
    pub(crate) fn all_grants_of(
        &self,
        subject: Subject,
    ) -> impl Iterator<Item = ScopedGrants<'_, 'a>> + use<'_, 'a> {
        let rest = &self.bound[self.bound.partition_point(|bound| bound.subject < subject)..];
        let own = &rest[..rest.partition_point(|bound| bound.subject == subject)];
        own.iter().map(|bound| self.scoped(bound))
    }

    pub fn grants_of(&self, subject: Subject, scope: Option<&str>) -> Option<ScopedGrants<'_, 'a>> {
        let found = self
            .bound
            .binary_search_by(|bound| Ord::cmp(&(bound.subject, bound.scope), &(subject, scope)));
        found
            .ok()
            .map(|position| self.scoped(&self.bound[position]))
    }

    /// The grants that count for a request in `namespace` by `subject` as a member of `groups`.
    pub fn applying(
        &self,
        subject: Subject,
        groups: &[String],
        namespace: Option<&str>,
    ) -> Vec<ScopedGrants<'_, 'a>> {
        let subjects = [subject]
            .into_iter()
            .chain(groups.iter().map(|group| Subject::group(group)));
        let places = subjects.flat_map(|subject| {
            namespace
                .map(Some)
                .into_iter()
                .chain([None])
                .map(move |scope| (subject, scope))
        });
        places
            .filter_map(|(subject, scope)| self.grants_of(subject, scope))
            .collect()
    }

    /// Each user that some Group lists, with all that do.
    pub(crate) fn members(&self) -> impl Iterator<Item = &[Membership<'a>]> {
        self.memberships.values().map(Vec::as_slice)
    }

    pub(crate) fn memberships_of(&self, subject: Subject) -> &[Membership<'a>] {
        match self.memberships.get(subject.name) {
            Some(own) if subject.kind == SubjectKind::User => own,
            _ => &[],
        }
    }

    /// The groups that every request of this subject has.
    pub fn groups_of(&self, subject: Subject) -> Vec<String> {
        [subject.implied_groups(), self.login_groups(subject)].concat()
    }

    /// Those of them that a person gets by logging in to OpenShift.
    pub(crate) fn login_groups(&self, subject: Subject) -> Vec<String> {
        let listed = self.memberships_of(subject).iter();
        let mut groups: Vec<String> = listed.map(|member| member.group.id.name.clone()).collect();
        let is_person = subject.kind == SubjectKind::User && !subject.name.starts_with("system:");
        if is_person && self.baseline.is_openshift() {
            groups.push(OAUTH.into());
        }
        groups
    }

    fn scoped<'p>(&'p self, bound: &'p Bound<'a>) -> ScopedGrants<'p, 'a> {
        let combination = &self.combinations[bound.combination];
        ScopedGrants {
            subject: bound.subject,
            scope: bound.scope,
            roles: &combination.roles,
            bindings: &bound.bindings,
            group: bound.group,
            combination,
            all_roles: &self.roles,
        }
    }
}

fn check_size(rules: usize, limit: usize) -> Result<(), Diagnostic> {
    if rules <= limit {
        return Ok(());
    }
    let cause = message!(
        "the subjects hold more than the limit of {} rules in all",
        limit
    );
    Err(Diagnostic::error(Code::Limit, cause).help("report on a part of the input at a time"))
}
