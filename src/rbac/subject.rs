//! Who can hold a permission.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use k8s_openapi::api::rbac::v1 as written;

use super::Object;

/// This group skips authorization altogether.
pub(crate) const MASTERS: &str = "system:masters";
pub(crate) const AUTHENTICATED: &str = "system:authenticated";
pub(crate) const UNAUTHENTICATED: &str = "system:unauthenticated";
pub(crate) const ANONYMOUS: &str = "system:anonymous";
pub(crate) const ALL_ACCOUNTS: &str = "system:serviceaccounts";

/// On OpenShift, everybody who logs in as a person.
pub(crate) const OAUTH: &str = "system:authenticated:oauth";

/// People are bound to these on every cluster, so what they gain counts with no binding in sight.
pub(super) fn user_facing_roles(is_openshift: bool) -> &'static [&'static str] {
    if is_openshift {
        &[
            "admin",
            "edit",
            "view",
            "basic-user",
            "cluster-reader",
            "storage-admin",
        ]
    } else {
        &["admin", "edit", "view"]
    }
}

pub(crate) fn is_platform_namespace(name: &str) -> bool {
    matches!(name, "kube-system" | "openshift") || name.starts_with("openshift-")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub enum SubjectKind {
    ServiceAccount,
    User,
    Group,
    /// One of [`user_facing_roles`].
    ClusterRole,
}

/// A subject, in one spelling.
#[derive(Clone, Copy, Debug, Eq, serde::Serialize)]
pub struct Subject<'a> {
    pub kind: SubjectKind,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: &'a str,
    pub name: &'a str,
}

// By hand, for the same reason as an `Identity`'s: empty namespaces stay out of `memcmp`.
impl Ord for Subject<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Subject<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Subject<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Hash for Subject<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl<'a> Subject<'a> {
    fn key(&self) -> (SubjectKind, Option<&'a str>, &'a str) {
        let namespace = if self.namespace.is_empty() {
            None
        } else {
            Some(self.namespace)
        };
        (self.kind, namespace, self.name)
    }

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

    pub(crate) fn account(namespace: &'a str, name: &'a str) -> Self {
        Self {
            kind: SubjectKind::ServiceAccount,
            namespace,
            name,
        }
    }

    /// As reports print it, or a user's name alone.
    pub(crate) fn parse(text: &'a str) -> Self {
        match text
            .trim()
            .split_once(' ')
            .map(|(kind, name)| (kind, name.trim()))
        {
            Some(("ServiceAccount", path)) => {
                let (namespace, name) = path.split_once('/').unwrap_or(("", path));
                Self::account(namespace, name)
            }
            Some(("User", name)) => Self::user(name),
            Some(("Group", name)) => Self::group(name),
            Some(("ClusterRole", name)) => Self::role(name),
            _ => Self::user(text.trim()),
        }
    }

    /// Whether it is an account, or a group of accounts.
    pub(crate) fn is_of_accounts(&self) -> bool {
        self.kind == SubjectKind::ServiceAccount
            || (self.kind == SubjectKind::Group && self.name.starts_with(ALL_ACCOUNTS))
    }

    /// Whether its name is one that Kubernetes or OpenShift keep for themselves.
    pub(crate) fn is_platforms(&self) -> bool {
        self.kind == SubjectKind::ClusterRole
            || self.name.starts_with("system:")
            || is_platform_namespace(self.namespace)
    }

    pub(super) fn role(name: &'a str) -> Self {
        Self {
            kind: SubjectKind::ClusterRole,
            namespace: "",
            name,
        }
    }

    /// For a user-facing role, the one whose rules it takes in.
    pub(crate) fn inherits_from(&self) -> Option<Self> {
        match (self.kind, self.name) {
            (SubjectKind::ClusterRole, "admin") => Some(Self::role("edit")),
            (SubjectKind::ClusterRole, "edit" | "cluster-reader") => Some(Self::role("view")),
            _ => None,
        }
    }

    /// Whether it is a group of all users, or of all pods.
    pub(crate) fn is_everyone(&self) -> bool {
        self.kind == SubjectKind::Group && matches!(self.name, AUTHENTICATED | OAUTH | ALL_ACCOUNTS)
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
    pub(crate) fn implied_groups(&self) -> Vec<String> {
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
