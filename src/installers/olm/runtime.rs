//! The objects that OLM's controllers keep up for a running operator. They fight a GitOps
//! controller over some of them, so these are written only with `--all`.

use std::collections::BTreeMap;

use super::{OlmLabels, Placed, names};
use crate::model::csv::ApiDescription;
use crate::model::olm::V0_GROUP;
use crate::rbac::{Kind, Object, Origin, Rule, labels, service_account};
use crate::yaml::Located;

pub(crate) fn objects(operator: &Placed, olm_labels: OlmLabels) -> Vec<Object> {
    let apis = operator
        .csv
        .owned_apis()
        .flat_map(|(api, is_crd)| api_roles(operator, api, is_crd));
    let managed = olm_labels.labels([]);
    apis.chain(condition(operator))
        .chain(serving(operator, olm_labels))
        .map(|object| object.labelled(&managed))
        .collect()
}

/// `Kind.version.group`.
pub(crate) fn api_key(api: &ApiDescription, is_crd: bool) -> String {
    format!(
        "{}.{}.{}",
        api.kind,
        api.version,
        api.resource_and_group(is_crd).1
    )
}

/// The roles that give `admin`, `edit` and `view` their share of an API that the operator provides.
fn api_roles(operator: &Placed, api: &Located<ApiDescription>, is_crd: bool) -> Vec<Object> {
    let (resource, group) = api.resource_and_group(is_crd);
    let mut roles = vec![
        ("admin", "admin", Rule::on(group, resource, "*")),
        (
            "edit",
            "edit",
            Rule::on(group, resource, "create update patch delete"),
        ),
        ("view", "view", Rule::on(group, resource, "get list watch")),
    ];
    if is_crd {
        roles.push((
            "crdview",
            "view",
            Rule::new("apiextensions.k8s.io", "customresourcedefinitions", "get").named(&api.name),
        ));
    }
    let origin = Origin::new(
        &operator.csv.at().on(api.line()),
        format!("OLM's roles for the APIs of {}", operator.name()),
    );
    let key = api_key(api, is_crd);
    let role = |(suffix, level, rule): (&str, &str, Rule)| {
        let into = [
            format!("rbac.authorization.k8s.io/aggregate-to-{level}"),
            names::aggregation_label(&key, level),
        ];
        let role = Object::role(
            None,
            &format!("{}-{}-{suffix}", api.name, api.version),
            [rule],
            &origin,
        );
        Object {
            labels: labels(into.iter().map(|label| (label.as_str(), "true"))),
            ..role
        }
    };
    roles.into_iter().map(role).collect()
}

/// Lets the operator report on itself. The subjects have no namespace, and repeats are kept.
fn condition(operator: &Placed) -> [Object; 2] {
    let (csv, strategy) = (operator.name(), operator.csv.strategy());
    let entries = strategy
        .cluster_permissions
        .iter()
        .chain(&strategy.permissions);
    let mut subjects: Vec<_> = entries
        .map(|entry| service_account(None, &entry.service_account_name))
        .collect();
    if subjects.is_empty() {
        subjects.push(service_account(None, "default"));
    }
    let rule = Rule::new(V0_GROUP, "operatorconditions", "get update patch").named(csv);
    let origin = Origin::new(
        operator.csv.at(),
        format!("OLM's OperatorCondition for {csv}"),
    );
    Object::role(Some(&operator.namespace), csv, [rule], &origin).bound_to(subjects)
}

/// What a Deployment needs to serve a webhook or an API: its certificate, and delegated
/// authentication.
fn serving(operator: &Placed, olm_labels: OlmLabels) -> Vec<Object> {
    let (spec, namespace) = (&operator.csv.spec, operator.namespace.as_str());
    let webhooks = spec
        .webhooks
        .iter()
        .map(|webhook| (&webhook.deployment_name, webhook.line()));
    let services = spec
        .api_services
        .owned
        .iter()
        .map(|api| (&api.deployment_name, api.line()));
    let served: BTreeMap<&String, u32> = webhooks.chain(services).rev().collect();
    let mut objects = Vec::new();
    for deployment in &operator.csv.strategy().deployments {
        let Some(&line) = served.get(&deployment.name) else {
            continue;
        };
        let origin = Origin::new(
            &operator.csv.at().on(line),
            format!("OLM's webhook and API serving for {}", operator.name()),
        );
        let subjects = || vec![service_account(Some(namespace), deployment.account())];
        let [cert, delegator, reader] = ["cert", "system:auth-delegator", "auth-reader"]
            .map(|suffix| format!("{}-service-{suffix}", deployment.name));
        objects.extend(
            Object::role(
                Some(namespace),
                &cert,
                [Rule::new("", "secrets", "get").named(&cert)],
                &origin,
            )
            .bound_to(subjects()),
        );
        objects.extend([
            Object::binding(
                None,
                &delegator,
                (Kind::ClusterRole, "system:auth-delegator"),
                subjects(),
                &origin,
            )
            .labelled(&olm_labels.owned_by_csv(operator)),
            Object::binding(
                Some("kube-system"),
                &reader,
                (Kind::Role, "extension-apiserver-authentication-reader"),
                subjects(),
                &origin,
            ),
        ]);
    }
    objects
}
