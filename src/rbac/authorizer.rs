//! Who holds which rules where, on a cluster with the given objects and its defaults.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use k8s_openapi::api::rbac::v1 as written;

use super::access::{Request, Target};
use super::aggregation::{Aggregation, Supplier};
use super::baseline::Baseline;
use super::index::{RuleIndex, SubresourceWildcards};
use super::{Body, Class, Identity, Kind, Object, Rule};
use crate::diagnostic::{Code, Diagnostic, Location, message};
use crate::limits;
use crate::yaml::Located;

/// This group skips authorization altogether.
pub(crate) const MASTERS: &str = "system:masters";
pub(crate) const AUTHENTICATED: &str = "system:authenticated";
pub(crate) const UNAUTHENTICATED: &str = "system:unauthenticated";
pub(crate) const ANONYMOUS: &str = "system:anonymous";
pub(crate) const ALL_ACCOUNTS: &str = "system:serviceaccounts";

/// People are bound to these on every cluster, so what they gain counts with no binding in sight.
pub(crate) const USER_FACING_ROLES: [&str; 3] = ["admin", "edit", "view"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub enum SubjectKind {
    ServiceAccount,
    User,
    Group,
    /// One of [`USER_FACING_ROLES`].
    ClusterRole,
}

/// A subject, in one spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Subject<'a> {
    pub kind: SubjectKind,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Subject<'a> {
    /// A service account is also the user `system:serviceaccount:<namespace>:<name>`.
    pub fn user(name: &'a str) -> Self {
        let account = name
            .strip_prefix("system:serviceaccount:")
            .and_then(|rest| rest.split_once(':'));
        match account.filter(|(namespace, name)| {
            !namespace.is_empty() && !name.is_empty() && !name.contains(':')
        }) {
            Some((namespace, name)) => Self {
                kind: SubjectKind::ServiceAccount,
                namespace,
                name,
            },
            None => Self {
                kind: SubjectKind::User,
                namespace: "",
                name,
            },
        }
    }

    pub fn group(name: &'a str) -> Self {
        Self {
            kind: SubjectKind::Group,
            namespace: "",
            name,
        }
    }

    pub fn of(subject: &'a written::Subject, binding: &'a Object) -> Option<Self> {
        match subject.kind.as_str() {
            "User" => Some(Self::user(&subject.name)),
            "Group" => Some(Self::group(&subject.name)),
            "ServiceAccount" => {
                let namespace = subject
                    .namespace
                    .as_deref()
                    .unwrap_or(&binding.id.namespace);
                Some(Self {
                    kind: SubjectKind::ServiceAccount,
                    namespace,
                    name: &subject.name,
                })
            }
            _ => None,
        }
    }

    /// The groups that authentication adds to every request of this subject.
    pub fn implied_groups(&self) -> Vec<String> {
        let of_one_namespace = self
            .name
            .strip_prefix(ALL_ACCOUNTS)
            .is_some_and(|rest| rest.starts_with(':'));
        match (self.kind, self.name) {
            (SubjectKind::ServiceAccount, _) => {
                vec![
                    ALL_ACCOUNTS.into(),
                    format!("{ALL_ACCOUNTS}:{}", self.namespace),
                    AUTHENTICATED.into(),
                ]
            }
            (SubjectKind::User, ANONYMOUS) => vec![UNAUTHENTICATED.into()],
            (SubjectKind::Group, AUTHENTICATED | UNAUTHENTICATED)
            | (SubjectKind::ClusterRole, _) => vec![],
            (SubjectKind::Group, _) if of_one_namespace => {
                vec![ALL_ACCOUNTS.into(), AUTHENTICATED.into()]
            }
            _ => vec![AUTHENTICATED.into()],
        }
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            SubjectKind::ServiceAccount => {
                write!(f, "ServiceAccount {}/{}", self.namespace, self.name)
            }
            kind => write!(f, "{kind:?} {}", self.name),
        }
    }
}

/// One rule, and how a subject comes to have it.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub subject: Subject<'a>,
    /// `None` is cluster-wide.
    pub scope: Option<&'a str>,
    /// Absent when the subject is a ClusterRole.
    pub binding: Option<&'a Object>,
    /// The role in which the rule is written. Under aggregation, the binding names another.
    pub role: &'a Object,
    pub rule: &'a Located<Rule>,
    /// See [`Supplier::via`].
    via: Option<&'a Object>,
}

impl<'a> Grant<'a> {
    /// Whether this is more than what every cluster has.
    pub fn is_from_input(&self) -> bool {
        self.cause().origin.class != Class::Builtin
    }

    /// The object to point at: the role, or if that is built in, what in the input leads to it.
    pub fn cause(&self) -> &'a Object {
        if self.role.origin.class == Class::Builtin {
            self.via.or(self.binding).unwrap_or(self.role)
        } else {
            self.role
        }
    }

    pub fn at(&self) -> Location {
        self.cause().origin.at.on(self.rule.line()).cited()
    }
}

/// The rules of some roles. Subjects of the same roles share one, and its index.
struct RuleSet<'a> {
    /// Each rule with the position of the bound role, and the role in which it is written.
    rules: Vec<(usize, Supplier<'a>, &'a Located<Rule>)>,
    index: OnceLock<RuleIndex<'a>>,
    distinct: OnceLock<HashSet<&'a Rule>>,
}

/// For each role that a subject has in one scope, the binding that gives it.
struct Bound<'a> {
    bindings: Vec<Option<&'a Object>>,
    set: usize,
}

/// Everything that one subject has in one scope.
#[derive(Clone, Copy)]
pub struct ScopedGrants<'p, 'a> {
    pub subject: Subject<'a>,
    pub scope: Option<&'a str>,
    bindings: &'p [Option<&'a Object>],
    set: &'p RuleSet<'a>,
}

impl<'p, 'a> ScopedGrants<'p, 'a> {
    pub fn grants(self) -> impl Iterator<Item = Grant<'a>> + use<'p, 'a> {
        (0..self.set.rules.len()).map(move |position| self.grant(position))
    }

    /// The grants that allow `request`. URLs count only cluster-wide.
    pub fn allowing(self, request: Request) -> impl Iterator<Item = Grant<'a>> + use<'p, 'a> {
        let applies = self.scope.is_none() || !matches!(request.target, Target::Url(_));
        let positions = if applies {
            self.index().allowing(request)
        } else {
            Vec::new()
        };
        positions
            .into_iter()
            .map(move |position| self.grant(position as usize))
    }

    pub fn index(self) -> &'p RuleIndex<'a> {
        let rules = || self.set.rules.iter().map(|(.., rule)| &rule.1);
        self.set
            .index
            .get_or_init(|| RuleIndex::new(rules(), SubresourceWildcards::Match))
    }

    /// Whether this very rule is held, which is far cheaper to tell than whether it is covered.
    pub fn has_rule(self, rule: &Rule) -> bool {
        self.set
            .distinct
            .get_or_init(|| self.set.rules.iter().map(|(.., rule)| &rule.1).collect())
            .contains(rule)
    }

    fn grant(self, position: usize) -> Grant<'a> {
        let (bound_role, Supplier { role, via }, rule) = self.set.rules[position];
        Grant {
            subject: self.subject,
            scope: self.scope,
            binding: self.bindings[bound_role],
            role,
            rule,
            via,
        }
    }
}

type Place<'a> = (Subject<'a>, Option<&'a str>);

pub struct Authorizer<'a> {
    /// Sorted by subject and scope.
    scopes: Vec<(Place<'a>, Bound<'a>)>,
    sets: Vec<RuleSet<'a>>,
    /// The objects given, without the defaults.
    pub objects: &'a [Object],
    pub baseline: &'a Baseline,
    /// Bindings whose role is neither given nor built in.
    pub dangling: Vec<&'a Object>,
}

impl<'a> Authorizer<'a> {
    /// Where several objects have one identity, all of them count.
    pub fn new(objects: &'a [Object], baseline: &'a Baseline) -> Result<Self, Diagnostic> {
        let everything = || objects.iter().chain(baseline.objects());
        let mut roles: HashMap<&Identity, Vec<&Object>> = HashMap::default();
        for role in everything().filter(|object| matches!(object.body, Body::Role { .. })) {
            roles.entry(&role.id).or_default().push(role);
        }
        let mut bound: BTreeMap<Place, (Vec<&Identity>, Vec<Option<&Object>>)> = BTreeMap::new();
        let mut bind = |place, role, binding| {
            let (roles, bindings) = bound.entry(place).or_default();
            roles.push(role);
            bindings.push(binding);
        };
        let mut dangling = Vec::new();
        for binding in everything().filter(|object| matches!(object.body, Body::Binding { .. })) {
            let Some((&role, _)) = binding
                .bound_role()
                .and_then(|role| roles.get_key_value(&role))
            else {
                dangling.push(binding);
                continue;
            };
            let subjects = binding
                .subjects()
                .iter()
                .filter_map(|subject| Subject::of(subject, binding));
            for subject in subjects.collect::<HashSet<_>>() {
                bind((subject, binding.scope()), role, Some(binding));
            }
        }
        for name in USER_FACING_ROLES {
            if let Some((&role, _)) =
                roles.get_key_value(&Identity::new(Kind::ClusterRole, "", name))
            {
                bind(
                    (
                        Subject {
                            kind: SubjectKind::ClusterRole,
                            namespace: "",
                            name,
                        },
                        None,
                    ),
                    role,
                    None,
                );
            }
        }

        let aggregation = Aggregation::new(everything())?;
        let (mut sets, mut set_of) = (Vec::new(), HashMap::default());
        let (mut scopes, mut grants) = (Vec::with_capacity(bound.len()), 0);
        for (place, (bound_roles, bindings)) in bound {
            let set =
                *set_of
                    .entry(bound_roles)
                    .or_insert_with_key(|bound_roles: &Vec<&Identity>| {
                        let mut rules = Vec::new();
                        for (position, id) in bound_roles.iter().enumerate() {
                            for source in roles[id]
                                .iter()
                                .flat_map(|role| aggregation.suppliers(role))
                            {
                                rules.extend(
                                    source
                                        .role
                                        .rules()
                                        .iter()
                                        .map(|rule| (position, source, rule)),
                                );
                            }
                        }
                        sets.push(RuleSet {
                            rules,
                            index: OnceLock::new(),
                            distinct: OnceLock::new(),
                        });
                        sets.len() - 1
                    });
            grants += sets[set].rules.len();
            if grants > limits::GRANTS {
                let cause = message!(
                    "the subjects hold more than the limit of {} rules in all",
                    limits::GRANTS
                );
                return Err(Diagnostic::error(Code::Limit, cause)
                    .help("report on a part of the input at a time"));
            }
            scopes.push((place, Bound { bindings, set }));
        }
        Ok(Self {
            scopes,
            sets,
            objects,
            baseline,
            dangling,
        })
    }

    /// By subject, and for each its cluster-wide grants first.
    pub fn all_grants(&self) -> impl Iterator<Item = ScopedGrants<'_, 'a>> {
        (0..self.scopes.len()).map(|position| self.grants_at(position))
    }

    pub fn grants_of(&self, subject: Subject, scope: Option<&str>) -> Option<ScopedGrants<'_, 'a>> {
        let found = self
            .scopes
            .binary_search_by(|(place, _)| Ord::cmp(&(place.0, place.1), &(subject, scope)));
        found.ok().map(|position| self.grants_at(position))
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

    fn grants_at(&self, position: usize) -> ScopedGrants<'_, 'a> {
        let ((subject, scope), bound) = &self.scopes[position];
        ScopedGrants {
            subject: *subject,
            scope: *scope,
            bindings: &bound.bindings,
            set: &self.sets[bound.set],
        }
    }
}
