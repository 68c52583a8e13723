//! OpenShift's Groups, and roles and bindings in its old API group.

use k8s_openapi::api::rbac::v1::{AggregationRule, RoleRef, Subject};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Header;
use super::core::Metadata;
use super::rbac::RoleOrBinding;
use crate::diagnostic::Location;
use crate::rbac::baseline::AUTOUPDATE;
use crate::rbac::{Body, Class, Identity, Kind, Object, Origin, Rule, named_subject};
use crate::yaml::Located;

pub(crate) const USER_GROUP: &str = "user.openshift.io";
pub(crate) const OLD_RBAC_GROUP: &str = "authorization.openshift.io";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Group {
    pub users: Vec<Located<String>>,
}

impl Group {
    pub(crate) fn to_object(&self, name: &str, at: &Location) -> Object {
        let origin = Origin::new(at, format!("as a member of Group {name}")).of_class(Class::Plain);
        let members = Body::Members(self.users.as_slice().into());
        Object::new(Identity::new(Kind::Group, "", name), members, &origin)
    }
}

/// `oc` takes a role or a binding of plain `v1` to be of the old group too.
pub(crate) fn is_old_rbac(role_or_binding: &Header) -> bool {
    role_or_binding.group() == OLD_RBAC_GROUP || role_or_binding.api_version == "v1"
}

/// A view of the RBAC object of the same name.
///
/// <https://github.com/openshift/openshift-apiserver/blob/7535fa205e/pkg/authorization/apis/authorization/rbacconversion/conversion.go>
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct OldRbac {
    metadata: Metadata,
    rules: Vec<Located<OldRule>>,
    aggregation_rule: Option<AggregationRule>,
    role_ref: OldReference,
    subjects: Vec<OldReference>,
    user_names: Option<Vec<String>>,
    group_names: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename = "StrictOldRule", rename_all = "camelCase", default)]
struct OldRule {
    verbs: Vec<String>,
    api_groups: Option<Vec<String>>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs")]
    non_resource_urls: Vec<String>,
    attribute_restrictions: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldReference {
    kind: String,
    namespace: String,
    name: String,
}

impl OldRule {
    /// RBAC takes resources and URLs only in separate rules.
    fn converted(self) -> Vec<Rule> {
        if self.attribute_restrictions.is_some() {
            return Vec::new();
        }
        let is_everything = self.verbs == ["*"]
            && self.resources == ["*"]
            && self.resource_names.is_empty()
            && self.non_resource_urls.is_empty();
        let api_groups = match self.api_groups {
            None if is_everything => vec!["*".into()],
            Some(groups) if !groups.is_empty() => groups,
            _ => vec![String::new()],
        };
        let mut rules = Vec::new();
        if !self.resources.is_empty() {
            rules.push(Rule {
                verbs: self.verbs.clone(),
                api_groups,
                resources: self.resources,
                resource_names: self.resource_names,
                ..Rule::default()
            });
        }
        if !self.non_resource_urls.is_empty() {
            rules.push(Rule {
                verbs: self.verbs,
                non_resource_urls: self.non_resource_urls,
                ..Rule::default()
            });
        }
        rules
    }
}

impl OldRbac {
    /// The two lists of names, if either is there at all, take the place of `subjects`.
    fn subjects(&self) -> Vec<Subject> {
        if self.user_names.is_some() || self.group_names.is_some() {
            let users = self
                .user_names
                .iter()
                .flatten()
                .map(|name| named_subject("User", name));
            let groups = self
                .group_names
                .iter()
                .flatten()
                .map(|name| named_subject("Group", name));
            return users.chain(groups).collect();
        }
        let subject = |one: &OldReference| Subject {
            api_group: None,
            kind: one.kind.trim_start_matches("System").into(),
            name: one.name.clone(),
            namespace: Some(one.namespace.clone()),
        };
        self.subjects.iter().map(subject).collect()
    }

    /// It goes by the namespace, whatever `kind` says.
    fn role_ref(&self) -> RoleRef {
        let own = self.metadata.namespace.as_str();
        let kind = match self.role_ref.namespace.as_str() {
            "" => "ClusterRole",
            named if own.is_empty() || named == own => "Role",
            _ => "Role of another namespace",
        };
        RoleRef {
            api_group: String::new(),
            kind: kind.into(),
            name: self.role_ref.name.clone(),
        }
    }
}

impl From<OldRbac> for RoleOrBinding {
    fn from(mut old: OldRbac) -> Self {
        let annotations = &mut old.metadata.annotations;
        if annotations.value("openshift.io/reconcile-protect") == "true" {
            annotations.insert(AUTOUPDATE.into(), "false".into());
        }
        let (role_ref, subjects) = (old.role_ref(), old.subjects());
        let rules = old.rules.into_iter().flat_map(|Located(line, rule)| {
            rule.converted()
                .into_iter()
                .map(move |rule| Located(line, rule))
        });
        Self {
            metadata: old.metadata,
            rules: rules.collect(),
            aggregation_rule: old.aggregation_rule,
            role_ref,
            subjects,
        }
    }
}
