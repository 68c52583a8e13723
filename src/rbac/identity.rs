//! The kinds of object that decide access, and what tells one object from another.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::Deserialize;

use crate::diagnostic::{Message, ToMessage, message, words};

/// In the order of the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub enum Kind {
    #[default]
    ClusterRole,
    ClusterRoleBinding,
    Role,
    RoleBinding,
    ServiceAccount,
    // These are OpenShift's. Reports judge them, and they are never written.
    Group,
    SecurityContextConstraints,
    /// Only one in which SCC admission is off.
    Namespace,
}

impl Kind {
    pub const WRITTEN: [Kind; 5] = [
        Kind::ClusterRole,
        Kind::ClusterRoleBinding,
        Kind::Role,
        Kind::RoleBinding,
        Kind::ServiceAccount,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::ClusterRole => "ClusterRole",
            Kind::ClusterRoleBinding => "ClusterRoleBinding",
            Kind::Role => "Role",
            Kind::RoleBinding => "RoleBinding",
            Kind::ServiceAccount => "ServiceAccount",
            Kind::Group => "Group",
            Kind::SecurityContextConstraints => "SecurityContextConstraints",
            Kind::Namespace => "Namespace",
        }
    }

    pub fn from_name(name: &str) -> Option<Kind> {
        Kind::WRITTEN.into_iter().find(|kind| kind.name() == name)
    }

    pub fn api_version(self) -> &'static str {
        if self == Kind::ServiceAccount {
            "v1"
        } else {
            "rbac.authorization.k8s.io/v1"
        }
    }

    pub fn is_namespaced(self) -> bool {
        matches!(self, Kind::Role | Kind::RoleBinding | Kind::ServiceAccount)
    }
}

#[derive(Clone, Debug, Eq)]
pub struct Identity {
    pub kind: Kind,
    /// Empty for the cluster-scoped kinds.
    pub namespace: String,
    pub name: String,
}

// By hand, to keep empty namespaces out of `memcmp`, where they take a very slow path on x86.
impl Ord for Identity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Identity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Identity {
    fn key(&self) -> (Kind, Option<&str>, &str) {
        (self.kind, self.scope(), &self.name)
    }

    pub(super) fn scope(&self) -> Option<&str> {
        if self.kind.is_namespaced() {
            Some(&self.namespace)
        } else {
            None
        }
    }

    /// Drops the namespace of a cluster-scoped kind, as the API server does.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: if kind.is_namespaced() {
                namespace.into()
            } else {
                String::new()
            },
            name: name.into(),
        }
    }

    /// `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.namespace, self.name)
        }
    }
}

impl ToMessage for Identity {
    fn to_message(&self) -> Message {
        message!("{} {}", words(self.kind.name()), self.path())
    }
}
