//! Tells the platform's own objects in a dump from those that somebody added.
//!
//! Labels and names are no proof, since whoever makes a binding can give it any. So a binding is
//! the platform's only for the subjects of a known default, or for accounts in its own namespaces.

use foldhash::HashSet;
use k8s_openapi::api::rbac::v1 as written;

use super::Dump;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::rbac::baseline::{AUTOUPDATE, Baseline};
use crate::rbac::subject::{Subject, SubjectKind};
use crate::rbac::{Body, Class, Identity, Kind, Object, defaults};

/// Operators install into it, although the release makes it.
const SHARED_NAMESPACE: &str = "openshift-operators";

impl Dump {
    /// What was added to the platform, as if it were the input; the rest as a baseline; and a
    /// remark that says so.
    pub(crate) fn as_input(&self, is_openshift: bool) -> (Vec<Object>, Baseline, Diagnostic) {
        let mut baseline = self.baseline(is_openshift);
        let (mut added, mut kept) = (Vec::new(), Vec::new());
        let mut used_by_platform = HashSet::default();
        let (roles, others): (Vec<_>, Vec<_>) = self
            .objects
            .iter()
            .partition(|object| matches!(object.body, Body::Role { .. }));
        for object in others {
            let default = default_for(object, &baseline);
            let (platforms, extra) = self.split_subjects(object, default.as_ref());
            if !platforms.is_empty() {
                used_by_platform.extend(object.bound_role());
            }
            let is_graver = object.scc_class() > default.and_then(|default| default.scc_class());
            let is_added_scc = is_graver && !self.marked.contains(&object.id);
            if extra.is_empty() && !is_added_scc && object.id.kind != Kind::Group {
                continue;
            }
            if !platforms.is_empty() {
                kept.push(with_subjects(object, platforms));
            }
            added.push(with_subjects(object, extra));
        }
        for role in roles {
            let is_platforms = match baseline.default_for(&role.id) {
                // Releases differ, so other rules mean nothing unless somebody took it over.
                Some(_) => role.annotations.value(AUTOUPDATE) != "false",
                None if self.marked.contains(&role.id) => !is_sweeping(role),
                None => {
                    used_by_platform.contains(&role.id)
                        && !role.labels.keys().any(|key| key.contains("aggregate-to"))
                }
            };
            if !is_platforms {
                added.push(role.clone());
            }
        }
        for object in &mut added {
            object.origin.class = Class::Plain;
        }
        added.sort_by(|a, b| a.id.cmp(&b.id));
        baseline.drop_all(added.iter().map(|object| object.id.clone()));
        baseline.add(kept);
        let left_out = self.objects.len() - added.len();
        let remark = message!(
            "the dump is the only input, and {} of its objects count as the platform's defaults",
            left_out
        );
        (
            added,
            baseline,
            Diagnostic::assumption(Code::ClusterDump, remark),
        )
    }

    /// The subjects of a binding that the platform put there, and the others.
    fn split_subjects(
        &self,
        binding: &Object,
        default: Option<&Object>,
    ) -> (Vec<written::Subject>, Vec<written::Subject>) {
        let subjects = binding.subjects().to_vec();
        if let Some(default) = default {
            let known: Vec<_> = default
                .subjects()
                .iter()
                .map(|one| Subject::of(one, default))
                .collect();
            return subjects
                .into_iter()
                .partition(|one| known.contains(&Subject::of(one, binding)));
        }
        let is_platforms = |subject: Subject| match subject.kind {
            // Any pod there runs as `default`, so binding that is a well-known shortcut.
            SubjectKind::ServiceAccount
                if subject.name == "default" && !self.marked.contains(&binding.id) =>
            {
                false
            }
            SubjectKind::ServiceAccount => self.is_platform_namespace(subject.namespace),
            _ => binding.id.kind == Kind::Namespace && self.is_platform_namespace(&binding.id.name),
        };
        if subjects
            .iter()
            .all(|one| Subject::of(one, binding).is_some_and(is_platforms))
        {
            (subjects, Vec::new())
        } else {
            (Vec::new(), subjects)
        }
    }

    /// The prefix `openshift-` does not tell: operators install into `openshift-gitops` too.
    fn is_platform_namespace(&self, name: &str) -> bool {
        matches!(name, "kube-system" | "openshift-infra")
            || (name != SHARED_NAMESPACE
                && self
                    .marked
                    .contains(&Identity::new(Kind::Namespace, "", name)))
    }
}

/// The platform's version of a binding or an SCC, unless the dump's has another role.
fn default_for(object: &Object, baseline: &Baseline) -> Option<Object> {
    let default = if baseline.is_openshift() && defaults::is_in_every_namespace(&object.id) {
        defaults::of_namespace(&object.id.namespace)
            .into_iter()
            .find(|one| one.id == object.id)
    } else {
        baseline.default_for(&object.id).cloned()
    };
    default.filter(|default| default.bound_role() == object.bound_role())
}

/// Whether it gives something to every user, or every resource to the holders of another role.
/// People copy a default's marks along with its text, so those do not excuse that.
fn is_sweeping(role: &Object) -> bool {
    let aggregates_to = |end: &str| {
        role.labels
            .keys()
            .any(|key| key.contains("aggregate-to") && key.ends_with(end))
    };
    let has_everything = role.rules().iter().any(|rule| {
        rule.resources.iter().any(|one| one == "*")
            && rule.api_groups.iter().any(|one| matches!(&**one, "*" | ""))
    });
    aggregates_to("-basic-user") || (aggregates_to("") && has_everything)
}

fn with_subjects(object: &Object, chosen: Vec<written::Subject>) -> Object {
    let mut object = object.clone();
    match &mut object.body {
        Body::Binding { subjects, .. } => *subjects = chosen,
        Body::Constraints(constraints) => constraints.subjects = chosen,
        _ => {}
    }
    object
}
