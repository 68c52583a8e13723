//! An OperatorGroup's `serviceAccountName`, which caps what OLM will grant.
//!
//! OLM runs the InstallPlan as that account, so the API server refuses a role that the account
//! could not create. A GitOps controller that applies the same roles is under no such cap.
//!
//! <https://github.com/operator-framework/operator-lifecycle-manager/blob/992bb09/pkg/controller/operators/catalog/operator.go> (`ExecutePlan`)

use super::{Placed, names};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::installers::{Context, plain};
use crate::mode::Coverage;
use crate::rbac::access::{Access, Request, Target};
use crate::rbac::authorizer::{Authorizer, ScopedGrants};
use crate::rbac::index::Budget;
use crate::rbac::subject::Subject;
use crate::rbac::{API_GROUP, Kind, Object};

fn account_of<'a>(operator: &Placed<'a>) -> Option<&'a str> {
    let account = operator.group?.value.spec.service_account_name.as_str();
    if account.is_empty() {
        None
    } else {
        Some(account)
    }
}

/// The RBAC that says what such accounts may do, sorted. Empty if no operator has one.
pub(super) fn written_rbac(context: &Context, operators: &[Placed]) -> Vec<Object> {
    if operators
        .iter()
        .all(|operator| account_of(operator).is_none())
    {
        return Vec::new();
    }
    let mut objects = plain::objects(context);
    objects.sort_by(|a, b| a.id.cmp(&b.id));
    objects
}

/// What there is to say, if the operator's group names an account. `created` is what the
/// InstallPlan creates, and `policy` is of [`written_rbac`].
pub(super) fn check<'p, 'a: 'p>(
    context: &Context,
    operator: &Placed,
    created: &[&Object],
    policy: impl FnOnce() -> &'p Result<Authorizer<'a>, Diagnostic>,
) -> Option<Diagnostic> {
    let (group, account) = (operator.group?, account_of(operator)?);
    let policy = match policy() {
        Ok(policy) => policy,
        Err(error) => return Some(error.clone()),
    };
    let user = format!("system:serviceaccount:{}:{account}", operator.namespace);
    let subject = Subject::user(&user);
    let groups = policy.groups_of(subject);
    let known = || {
        created
            .iter()
            .copied()
            .chain(policy.objects)
            .chain(context.baseline.objects())
    };
    let refused = created.iter().find(|object| {
        let held = policy.applying(subject, &groups, object.scope());
        let role = match object.bound_role() {
            Some(id) => known().find(|role| role.id == id),
            None => Some(**object),
        };
        object.id.kind != Kind::ServiceAccount && !could_create(&held, object, role)
    });

    let cap = message!(
        "OLM installs {} as the account {}, which its OperatorGroup names",
        operator.name(),
        account
    );
    let found = match refused {
        None => Diagnostic::assumption(Code::OperatorGroup, message!("{}, and the input lets that account create these roles", cap)),
        Some(object) if context.mode.coverage == Coverage::Everything => Diagnostic::assumption(
            Code::OperatorGroup,
            message!("{}; all of its roles count, although nothing in the input lets that account create {}", cap, object.id),
        ),
        Some(object) => Diagnostic::error(
            Code::OperatorGroup,
            message!("{}, and nothing in the input lets that account create {}; applying it from Git would bypass that cap", cap, object.id),
        )
        .help("add the account's own roles and bindings to the input, remove `serviceAccountName`, or leave the package out with --skip-package"),
    };
    Some(found.at(group.at()))
}

/// `role` is `object` itself, or the one that it binds if that is known.
///
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/registry/rbac/role/policybased/storage.go>
fn could_create(held: &[ScopedGrants], object: &Object, role: Option<&Object>) -> bool {
    let may = |verb, kind: Kind, name| {
        let resource = names::plural(kind.name());
        let target = Target::Resource {
            group: API_GROUP,
            resource: &resource,
            name: Some(name),
        };
        held.iter()
            .any(|grants| grants.allowing(Request { verb, target }).next().is_some())
    };
    // A request to create has no name yet.
    let bound = object.bound_role();
    let is_exempt = match &bound {
        Some(id) => may("bind", id.kind, &id.name),
        None => may("escalate", object.id.kind, ""),
    };
    may("create", object.id.kind, "")
        && (is_exempt || role.is_some_and(|role| holds_all_of(held, role)))
}

fn holds_all_of(held: &[ScopedGrants], role: &Object) -> bool {
    let accesses = role.rules().iter().flat_map(|rule| Access::of(rule, true));
    let mut lacking: Vec<Access> = accesses.collect();
    for grants in held {
        let rest = lacking
            .into_iter()
            .map(|access| grants.index().uncovered(access, &mut Budget::default()));
        match rest.collect::<Result<Vec<_>, _>>() {
            Ok(rest) => lacking = rest.concat(),
            Err(_) => return false,
        }
    }
    // What an aggregate will gather is not known, so it takes `escalate` or `bind`.
    lacking.is_empty() && (role.aggregation().is_none() || !role.rules().is_empty())
}
