//! An RBAC object, with the reason that it exists.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{LocalObjectReference, ObjectReference};
use k8s_openapi::api::rbac::v1::{AggregationRule, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::constraints::{Constraints, SccClass};
use super::{Identity, Kind, Labels, Rule};
use crate::diagnostic::Location;
use crate::yaml::Located;

pub(crate) const API_GROUP: &str = "rbac.authorization.k8s.io";

/// Shared, because OLM copies a role into every target namespace.
pub(crate) type Rules = Arc<[Located<Rule>]>;

/// What later stages need to know about how an object came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Installed,
    /// Namespaced permissions that OLM made cluster-wide.
    Promoted,
    /// Cluster permissions of an operator that was pointed at some namespaces only.
    WiderThanTarget,
    /// RBAC that stands in the input as it is.
    Plain,
    /// Part of the [`Baseline`](super::baseline::Baseline).
    Builtin,
}

#[derive(Clone, Debug)]
pub struct Origin {
    pub at: Location,
    /// The installer's step, for a reviewer to read.
    pub step: Arc<str>,
    pub class: Class,
    /// It comes with a later version, and replaces any object of its identity in the earlier one.
    pub is_upgrade: bool,
}

impl Origin {
    pub fn new(at: &Location, step: impl Into<Arc<str>>) -> Self {
        Self {
            at: at.clone(),
            step: step.into(),
            class: Class::Installed,
            is_upgrade: false,
        }
    }

    pub fn of_class(self, class: Class) -> Self {
        Self { class, ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccountFields {
    pub automount_token: Option<bool>,
    pub image_pull_secrets: Vec<LocalObjectReference>,
    pub secrets: Vec<ObjectReference>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Account(AccountFields),
    Role {
        rules: Rules,
        aggregation: Option<AggregationRule>,
    },
    Binding {
        role: RoleRef,
        subjects: Vec<Subject>,
    },
    /// The users of a Group.
    Members(Arc<[Located<String>]>),
    Constraints(Box<Constraints>),
}

#[derive(Clone, Debug)]
pub struct Object {
    pub id: Identity,
    pub labels: Labels,
    pub annotations: Labels,
    pub body: Body,
    pub origin: Origin,
}

pub(crate) fn service_account(namespace: Option<&str>, name: &str) -> Subject {
    Subject {
        api_group: None,
        kind: "ServiceAccount".into(),
        name: name.into(),
        namespace: namespace.map(Into::into),
    }
}

/// A subject of kind `User` or `Group`.
pub(crate) fn named_subject(kind: &str, name: &str) -> Subject {
    Subject {
        api_group: Some(API_GROUP.into()),
        kind: kind.into(),
        name: name.into(),
        namespace: None,
    }
}

impl Object {
    pub(crate) fn new(id: Identity, body: Body, origin: &Origin) -> Self {
        Self {
            id,
            labels: Labels::default(),
            annotations: Labels::default(),
            body,
            origin: origin.clone(),
        }
    }

    pub fn account(namespace: &str, name: &str, origin: &Origin) -> Self {
        Self::new(
            Identity::new(Kind::ServiceAccount, namespace, name),
            Body::Account(AccountFields::default()),
            origin,
        )
    }

    /// A Role, or without a namespace a ClusterRole.
    pub fn role<R>(
        namespace: Option<&str>,
        name: &str,
        rules: impl IntoIterator<Item = R>,
        origin: &Origin,
    ) -> Self
    where
        R: Into<Located<Rule>>,
    {
        Self::role_sharing(
            namespace,
            name,
            rules.into_iter().map(Into::into).collect(),
            origin,
        )
    }

    pub fn role_sharing(
        namespace: Option<&str>,
        name: &str,
        rules: Rules,
        origin: &Origin,
    ) -> Self {
        let kind = if namespace.is_some() {
            Kind::Role
        } else {
            Kind::ClusterRole
        };
        let id = Identity::new(kind, namespace.unwrap_or_default(), name);
        Self::new(
            id,
            Body::Role {
                rules,
                aggregation: None,
            },
            origin,
        )
    }

    /// A RoleBinding, or without a namespace a ClusterRoleBinding.
    pub fn binding(
        namespace: Option<&str>,
        name: &str,
        (role_kind, role_name): (Kind, &str),
        subjects: Vec<Subject>,
        origin: &Origin,
    ) -> Self {
        let kind = if namespace.is_some() {
            Kind::RoleBinding
        } else {
            Kind::ClusterRoleBinding
        };
        let role = RoleRef {
            api_group: API_GROUP.into(),
            kind: role_kind.name().into(),
            name: role_name.into(),
        };
        Self::new(
            Identity::new(kind, namespace.unwrap_or_default(), name),
            Body::Binding { role, subjects },
            origin,
        )
    }

    /// This role, and a binding to it of the same name and scope.
    pub fn bound_to(self, subjects: Vec<Subject>) -> [Object; 2] {
        let binding = Self::binding(
            self.scope(),
            &self.id.name,
            (self.id.kind, &self.id.name),
            subjects,
            &self.origin,
        );
        [self, binding]
    }

    pub fn labelled(mut self, labels: &Labels) -> Self {
        self.labels.overlay(labels);
        self
    }

    /// The namespace in which it holds, or `None` for cluster scope.
    pub fn scope(&self) -> Option<&str> {
        if self.id.kind == Kind::Namespace {
            Some(&self.id.name)
        } else {
            self.id.scope()
        }
    }

    pub fn is_builtin(&self) -> bool {
        self.origin.class == Class::Builtin
    }

    pub fn members(&self) -> &[Located<String>] {
        match &self.body {
            Body::Members(users) => users,
            _ => &[],
        }
    }

    pub fn scc_class(&self) -> Option<SccClass> {
        match &self.body {
            Body::Constraints(constraints) if self.id.kind != Kind::Namespace => {
                Some(constraints.class)
            }
            _ => None,
        }
    }

    pub fn rules(&self) -> &[Located<Rule>] {
        match &self.body {
            Body::Role { rules, .. } => rules,
            Body::Constraints(constraints) => &constraints.rules,
            _ => &[],
        }
    }

    pub fn aggregation(&self) -> Option<&AggregationRule> {
        match &self.body {
            Body::Role { aggregation, .. } => aggregation.as_ref(),
            _ => None,
        }
    }

    /// Those of an aggregated ClusterRole.
    pub fn selectors(&self) -> &[LabelSelector] {
        self.aggregation()
            .and_then(|rule| rule.cluster_role_selectors.as_deref())
            .unwrap_or_default()
    }

    pub fn subjects(&self) -> &[Subject] {
        match &self.body {
            Body::Binding { subjects, .. } => subjects,
            Body::Constraints(constraints) => &constraints.subjects,
            _ => &[],
        }
    }

    /// The kind and the name of [`Self::bound_role`], for a binding.
    pub(crate) fn role_reference(&self) -> Option<(Kind, &String)> {
        let Body::Binding { role, .. } = &self.body else {
            return None;
        };
        Some((Kind::from_name(&role.kind)?, &role.name))
    }

    /// The role that a binding refers to, if its kind is one that the binding can refer to.
    pub fn bound_role(&self) -> Option<Identity> {
        let role = match &self.body {
            Body::Binding { role, .. } => role,
            Body::Constraints(_) => return Some(self.id.clone()),
            _ => return None,
        };
        match (Kind::from_name(&role.kind)?, self.id.kind) {
            (kind @ Kind::ClusterRole, _) | (kind @ Kind::Role, Kind::RoleBinding) => {
                Some(Identity::new(kind, &self.id.namespace, &role.name))
            }
            _ => None,
        }
    }

    /// Visits every string that the object would write, apart from fixed words.
    pub fn for_each_text<'a>(&'a self, mut visit: impl FnMut(&'a str)) {
        visit(&self.id.namespace);
        visit(&self.id.name);
        for (key, value) in self.labels.iter().chain(self.annotations.iter()) {
            visit(key);
            visit(value);
        }
        match &self.body {
            Body::Account(fields) => {
                let mountable = fields
                    .secrets
                    .iter()
                    .flat_map(|secret| [&secret.name, &secret.namespace])
                    .flatten();
                for text in fields
                    .image_pull_secrets
                    .iter()
                    .map(|secret| &secret.name)
                    .chain(mountable)
                {
                    visit(text);
                }
            }
            Body::Binding { role, subjects } => {
                visit(&role.name);
                for text in subjects
                    .iter()
                    .flat_map(|subject| subject.namespace.iter().chain([&subject.name]))
                {
                    visit(text);
                }
            }
            Body::Members(users) => {
                for user in users.iter() {
                    visit(user);
                }
            }
            Body::Constraints(constraints) => {
                for subject in &constraints.subjects {
                    visit(&subject.name);
                }
            }
            Body::Role { rules, .. } => {
                for text in rules
                    .iter()
                    .flat_map(|rule| rule.lists())
                    .flat_map(|(_, values)| values)
                {
                    visit(text);
                }
            }
        }
    }

    /// About as many bytes as the object takes in YAML.
    pub fn size(&self) -> usize {
        let mut size = 128;
        self.for_each_text(|text| size += text.len() + 8);
        size
    }
}
