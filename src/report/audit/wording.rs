//! What a finding says, and what to do about it.

use super::super::json;
use super::super::route::{named, removal, role_and_binding};
use crate::rbac::Kind;
use crate::review::audit::Finding;
use crate::text::listed;

impl Finding<'_> {
    pub(in crate::report) fn message(&self) -> String {
        format!("{} {}", self.lead.subject, self.headline())
    }

    pub(super) fn members(&self) -> Vec<&str> {
        self.lead.grant.iter().flat_map(json::members).collect()
    }

    /// What is said of the subject.
    pub(super) fn headline(&self) -> String {
        let lead = &self.lead;
        if let Some(route) = &self.route {
            return match route.hops.first() {
                Some(hop) => format!("{}, by {} {}", lead.check.title, hop.step, hop.scope),
                None => "is cluster-admin".into(),
            };
        }
        let place = match (lead.underlying, lead.scope) {
            (Some(check), _) => format!(": it {}", check.title),
            (None, None) => " cluster-wide".into(),
            (None, Some(_)) => format!(" in {}", listed(&self.namespaces, 4)),
        };
        let limit = if lead.is_limited_by_name() {
            ", for some names"
        } else {
            ""
        };
        let bound = lead
            .object()
            .filter(|_| lead.grant.is_none())
            .and_then(|binding| binding.bound_role());
        let role = bound
            .filter(|role| role.kind != Kind::Namespace)
            .map(|role| format!(": {}", named(&role)));
        format!(
            "{}{place}{limit}{}",
            lead.check.title,
            role.unwrap_or_default()
        )
    }

    /// Its role and its binding.
    pub(super) fn source(&self) -> Option<String> {
        match self.lead.grant {
            Some(grant) => Some(role_and_binding(grant.role, grant.binding)),
            None => self.lead.object().map(|binding| named(&binding.id)),
        }
    }

    /// One that fits its rule.
    pub(in crate::report) fn fix(&self) -> String {
        let check = self.lead.check;
        if let Some((change, _)) = self.route.as_ref().and_then(|route| route.cut()) {
            return change;
        }
        let Some(grant) = self.lead.grant else {
            return check.general_fix().into();
        };
        let bound = grant.binding.and_then(|binding| binding.bound_role());
        if let Some(role) =
            bound.filter(|_| grant.role.is_builtin() && grant.cause().scc_class().is_none())
        {
            return format!("bind a narrower role than {}", role.name);
        }
        let [verbs, resources] = check.allowed_by(grant.rule);
        let is_done_already =
            check.fix.contains("resourceNames") && !grant.rule.resource_names.is_empty();
        if verbs.is_empty() || !(check.fix.is_empty() || is_done_already) {
            return check.general_fix().into();
        }
        let mut fix = removal(grant.rule, [verbs.clone(), resources]);
        // These requests carry no name, so a rule with names would break them.
        let needs_all_names = verbs
            .iter()
            .any(|verb| matches!(*verb, "create" | "list" | "watch" | "deletecollection"));
        if !needs_all_names && grant.rule.resource_names.is_empty() {
            fix += ", or limit the rule with resourceNames";
        } else if grant.scope.is_none() && check.namespaced.is_some() {
            fix += ", or grant that only in the namespaces that need it";
        }
        fix
    }
}
