//! What a check is made of. `checks` has the rows.

use super::bindings::Bound;
use crate::rbac::Rule;
use crate::rbac::constraints::{self, SccClass};
use crate::severity::Severity;

#[derive(Clone, Copy)]
pub struct Check {
    /// Stable: users accept findings by it.
    pub id: &'static str,
    /// `None` where a grant of that scope cannot trigger it.
    pub cluster_wide: Option<Severity>,
    pub namespaced: Option<Severity>,
    /// Follows the subject's name.
    pub title: &'static str,
    pub why: &'static str,
    /// Empty if it is to remove what the rule has of the triggers.
    pub fix: &'static str,
    /// It is as grave as cluster-wide wherever OpenShift skips SCC admission, too.
    pub(super) runs_pods: bool,
    /// Any one is enough.
    pub(super) triggers: &'static [Trigger],
    /// For a check on the shape of a rule. Its finding heads the others of that rule.
    pub(crate) on_rule: Option<fn(&Rule) -> bool>,
    pub(super) on_binding: Option<fn(&Bound) -> bool>,
    /// The findings of the same subject and scope that would add nothing.
    pub(super) hides: Hides,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hides {
    These(&'static [&'static str]),
    AllPermissions,
}

/// Any of the verbs on any of the resources. Spaces separate them.
#[derive(Clone, Copy)]
pub(super) struct Trigger {
    pub verbs: &'static str,
    pub group: &'static str,
    pub resources: &'static str,
    pub place: Place,
    pub names: Names,
    /// The subject must hold these too.
    pub with: &'static [Also],
    /// Its severity without those. With `None`, it does not fire then.
    pub alone: Option<Severity>,
    /// In place of the check's severity.
    pub rating: Option<Severity>,
    /// It is medium in a namespace whose OperatorGroup names an account.
    pub is_confined_by_group: bool,
}

/// Where a grant must hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Anywhere,
    ClusterWide,
    OneNamespace,
    /// In `kube-system`, and unless the rule has names only on EKS.
    KubeSystemOfEks,
}

#[derive(Clone, Copy)]
pub(super) enum Also {
    AnyOf(&'static [Trigger]),
    /// A verb that starts so, on anything.
    Verb(&'static str),
}

/// What a rule's `resourceNames` do to a finding.
#[derive(Clone, Copy)]
pub(super) enum Names {
    /// They lower it by one level, unless one of these is among them.
    Soften(&'static [&'static str]),
    /// They cancel it, unless one of these is among them.
    MustInclude(&'static [&'static str]),
    /// They cancel it, unless one is that of an SCC of these classes.
    Constraints(&'static [SccClass]),
    /// They are roles, and it is as grave as what those hold.
    Roles,
}

pub(super) const fn check(
    id: &'static str,
    (cluster_wide, namespaced): (Severity, Option<Severity>),
    [title, why, fix]: [&'static str; 3],
    triggers: &'static [Trigger],
) -> Check {
    Check {
        id,
        cluster_wide: Some(cluster_wide),
        namespaced,
        title,
        why,
        fix,
        runs_pods: false,
        triggers,
        on_rule: None,
        on_binding: None,
        hides: Hides::These(&[]),
    }
}

impl Check {
    pub(super) const fn when_rule(self, fires: fn(&Rule) -> bool) -> Self {
        Self {
            on_rule: Some(fires),
            ..self
        }
    }

    pub(super) const fn when_bound(self, fires: fn(&Bound) -> bool) -> Self {
        Self {
            on_binding: Some(fires),
            ..self
        }
    }

    pub(super) const fn hiding(self, hides: Hides) -> Self {
        Self { hides, ..self }
    }

    /// For any rule that triggers it.
    pub(crate) fn general_fix(&self) -> &'static str {
        if self.fix.is_empty() {
            "remove the permission, or limit it to the names or the namespaces that need it"
        } else {
            self.fix
        }
    }

    pub(crate) fn hides_all(&self) -> bool {
        self.hides == Hides::AllPermissions
    }

    /// A namespace in which the platform runs counts as the whole cluster.
    pub(super) fn severity_in(&self, scope: Option<&str>) -> Option<Severity> {
        match scope {
            None => self.cluster_wide,
            Some(namespace) if crate::rbac::subject::is_platform_namespace(namespace) => {
                self.namespaced.and(self.cluster_wide)
            }
            Some(_) => self.namespaced,
        }
    }
}

pub(super) const fn anywhere(
    verbs: &'static str,
    group: &'static str,
    resources: &'static str,
) -> Trigger {
    Trigger {
        verbs,
        group,
        resources,
        place: Place::Anywhere,
        names: Names::Soften(&[]),
        with: &[],
        alone: None,
        rating: None,
        is_confined_by_group: false,
    }
}

pub(super) const fn cluster(
    verbs: &'static str,
    group: &'static str,
    resources: &'static str,
) -> Trigger {
    anywhere(verbs, group, resources).only(Place::ClusterWide)
}

pub(super) const fn use_of_scc(classes: &'static [SccClass]) -> Trigger {
    anywhere("use", constraints::GROUP, constraints::RESOURCE).named(Names::Constraints(classes))
}

impl Trigger {
    pub(super) const fn only(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(super) const fn named(self, names: Names) -> Self {
        Self { names, ..self }
    }

    pub(super) const fn worst_named(self, names: &'static [&'static str]) -> Self {
        self.named(Names::Soften(names))
    }

    pub(super) const fn only_named(self, names: &'static [&'static str]) -> Self {
        self.named(Names::MustInclude(names))
    }

    pub(super) const fn with(self, with: &'static [Also]) -> Self {
        Self { with, ..self }
    }

    /// Without those it does nothing yet.
    pub(super) const fn low_without(self, with: &'static [Also]) -> Self {
        Self {
            with,
            alone: Some(Severity::Low),
            ..self
        }
    }

    pub(super) const fn rated(self, severity: Severity) -> Self {
        Self {
            rating: Some(severity),
            ..self
        }
    }

    pub(super) const fn confined_by_group(self) -> Self {
        Self {
            is_confined_by_group: true,
            ..self
        }
    }
}
