//! An object in the form that applies twice without a change: no nulls, no empty optional
//! fields, and no `rules` key on an aggregated role.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::rbac::v1::Subject;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use crate::rbac::{Body, Object, Rule};
use crate::yaml::{Node, Value};

type Field<'a> = (&'a str, Option<Node<'a>>);

pub(crate) fn tree(object: &Object) -> Node<'_> {
    let id = &object.id;
    let metadata = map([
        ("name", text(&id.name)),
        ("namespace", object.scope().map(Node::text)),
        ("labels", labels(object.labels.iter())),
        ("annotations", labels(object.annotations.iter())),
    ]);
    let header = [
        ("apiVersion", text(id.kind.api_version())),
        ("kind", text(id.kind.name())),
        ("metadata", Some(metadata)),
    ];
    let body = match &object.body {
        Body::Account(fields) => vec![
            (
                "automountServiceAccountToken",
                fields
                    .automount_token
                    .map(|mounts| Node::new(Value::Bool(mounts))),
            ),
            (
                "imagePullSecrets",
                list(&fields.image_pull_secrets, |secret| {
                    map([("name", text(&secret.name))])
                }),
            ),
            ("secrets", list(&fields.secrets, secret)),
        ],
        Body::Role {
            aggregation: Some(aggregation),
            ..
        } => {
            let selectors = list(
                aggregation
                    .cluster_role_selectors
                    .as_deref()
                    .unwrap_or_default(),
                selector,
            );
            vec![(
                "aggregationRule",
                Some(map([("clusterRoleSelectors", selectors)])),
            )]
        }
        // Even when empty: without the key, rules that somebody else wrote would stay.
        Body::Role { rules, .. } => vec![(
            "rules",
            Some(Node::list(rules.iter().map(|each| rule(each)))),
        )],
        Body::Binding { role, subjects } => vec![
            (
                "roleRef",
                Some(map([
                    ("apiGroup", text(&role.api_group)),
                    ("kind", text(&role.kind)),
                    ("name", text(&role.name)),
                ])),
            ),
            ("subjects", list(subjects, subject)),
        ],
        // Only reports have these.
        Body::Members(_) | Body::Constraints(_) => Vec::new(),
    };
    map(header.into_iter().chain(body))
}

fn rule(rule: &Rule) -> Node<'_> {
    map(rule.lists().map(|(key, values)| (key, texts(values))))
}

fn subject(subject: &Subject) -> Node<'_> {
    map([
        ("apiGroup", subject.api_group.as_deref().map(Node::text)),
        ("kind", text(&subject.kind)),
        ("name", text(&subject.name)),
        ("namespace", subject.namespace.as_deref().map(Node::text)),
    ])
}

/// A UID or a resource version would tie it to one cluster.
fn secret(secret: &ObjectReference) -> Node<'_> {
    let fields = [
        ("apiVersion", &secret.api_version),
        ("kind", &secret.kind),
        ("name", &secret.name),
        ("namespace", &secret.namespace),
    ];
    map(fields.map(|(key, value)| (key, value.as_deref().map(Node::text))))
}

fn selector(selector: &LabelSelector) -> Node<'_> {
    map([
        (
            "matchLabels",
            selector.match_labels.as_ref().and_then(labels),
        ),
        (
            "matchExpressions",
            list(
                selector.match_expressions.as_deref().unwrap_or_default(),
                expression,
            ),
        ),
    ])
}

fn expression(expression: &LabelSelectorRequirement) -> Node<'_> {
    map([
        ("key", text(&expression.key)),
        ("operator", text(&expression.operator)),
        ("values", expression.values.as_deref().and_then(texts)),
    ])
}

fn map<'a>(fields: impl IntoIterator<Item = Field<'a>>) -> Node<'a> {
    Node::map(
        fields
            .into_iter()
            .filter_map(|(key, node)| Some((key, node?))),
    )
}

fn list<'a, T>(items: &'a [T], node: impl Fn(&'a T) -> Node<'a>) -> Option<Node<'a>> {
    (!items.is_empty()).then(|| Node::list(items.iter().map(node)))
}

fn text(text: &str) -> Option<Node<'_>> {
    Some(Node::text(text))
}

fn texts(values: &[String]) -> Option<Node<'_>> {
    list(values, |value| Node::text(value))
}

fn labels<'a, T: AsRef<str> + 'a>(
    labels: impl IntoIterator<Item = (&'a T, &'a T)>,
) -> Option<Node<'a>> {
    let mut labels = labels
        .into_iter()
        .map(|(key, value)| (key.as_ref(), Node::text(value.as_ref())))
        .peekable();
    labels.peek().is_some().then(|| Node::map(labels))
}
