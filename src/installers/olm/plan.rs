//! What the InstallPlan makes from a CSV's `permissions` and `clusterPermissions`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::groups::Targets;
use super::{OlmLabels, Placed, names};
use crate::model::csv::Permission;
use crate::rbac::{API_GROUP, Class, Kind, Object, Origin, service_account};

/// What a role's name is hashed from.
#[derive(Serialize)]
struct Named<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    permission: &'a Permission,
}

/// What a binding's label is hashed from.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Bound<'a> {
    role_ref: RoleReference<'a>,
    subjects: [Account<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RoleReference<'a> {
    api_group: &'a str,
    kind: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
struct Account<'a> {
    kind: &'a str,
    name: &'a str,
    namespace: &'a str,
}

/// A role and its binding for each entry.
pub(crate) fn roles(operator: &Placed, olm_labels: OlmLabels) -> Vec<[Object; 2]> {
    let (csv, namespace, strategy) = (
        operator.name(),
        operator.namespace.as_str(),
        operator.csv.strategy(),
    );
    let owner = olm_labels.owned_by_csv(operator);
    let namespaced = strategy
        .permissions
        .iter()
        .map(|entry| (entry, Some(namespace)));
    let entries = namespaced.chain(
        strategy
            .cluster_permissions
            .iter()
            .map(|entry| (entry, None)),
    );
    let pairs = entries.map(|(entry, scope)| {
        let account = entry.service_account_name.as_str();
        let (base, field) = if scope.is_some() {
            (&*format!("{csv}-{account}"), "permissions")
        } else {
            (csv, "clusterPermissions")
        };
        let named = Named {
            name: csv,
            namespace: if scope.is_none() {
                Some(namespace)
            } else {
                None
            },
            permission: entry,
        };
        let name = names::hashed_name(base, &named, names::V0_RADIX);
        let mut origin = Origin::new(
            &operator.csv.at().on(entry.line()),
            format!("{field} of {csv}"),
        );
        if scope.is_none() && operator.targets != Targets::All {
            origin.class = Class::WiderThanTarget;
        }
        let role = Object::role_sharing(
            scope,
            &name,
            entry.rules.clone().unwrap_or_default(),
            &origin,
        );
        let bound = Bound {
            role_ref: RoleReference {
                api_group: API_GROUP,
                kind: role.id.kind.name(),
                name: &name,
            },
            subjects: [Account {
                kind: "ServiceAccount",
                name: account,
                namespace,
            }],
        };
        let [role, binding] = role.bound_to(vec![service_account(Some(namespace), account)]);
        [
            (role, names::label_hash(&entry.rules)),
            (binding, names::label_hash(&bound)),
        ]
        .map(|(object, hash)| {
            object
                .labelled(&owner)
                .labelled(&olm_labels.labels([("olm.permissions.hash", hash.as_str())]))
        })
    });
    pairs.collect()
}

/// An account for each name in the entries, except `default` and those that the bundle ships.
pub(crate) fn accounts(
    operator: &Placed,
    shipped: &[Object],
    olm_labels: OlmLabels,
) -> Vec<Object> {
    let shipped = shipped
        .iter()
        .filter(|object| object.id.kind == Kind::ServiceAccount)
        .map(|account| account.id.name.as_str());
    let mut existing: BTreeSet<&str> = shipped.chain(["default"]).collect();
    let strategy = operator.csv.strategy();
    let entries = strategy
        .permissions
        .iter()
        .chain(&strategy.cluster_permissions);
    let accounts = entries
        .filter(|entry| existing.insert(&entry.service_account_name))
        .map(|entry| {
            let origin = Origin::new(
                &operator.csv.at().on(entry.line()),
                format!("account of {}", operator.name()),
            );
            olm_labels.managed(Object::account(
                &operator.namespace,
                &entry.service_account_name,
                &origin,
            ))
        });
    accounts.collect()
}
