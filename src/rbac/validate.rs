//! What the API server would refuse, and what a GitOps controller would turn into another grant.

use k8s_openapi::api::rbac::v1::Subject;

use super::baseline::Baseline;
use super::{API_GROUP, Body, Class, Kind, Labels, Object, Rule, selector};
use crate::diagnostic::{Code, Diagnostic, Message, message, words};

const ANNOTATION_BYTES: usize = 262_144;

/// The form of a namespace's name.
pub(crate) fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && is_dns_part(name)
}

pub(crate) fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_part)
}

fn is_dns_part(part: &str) -> bool {
    has_alphanumeric_ends(part)
        && part
            .bytes()
            .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric) && text.ends_with(alphanumeric)
}

pub(crate) fn is_label_value(value: &str) -> bool {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || matches!(b, b'.' | b'_' | b'-');
    value.is_empty()
        || (value.len() <= 63 && has_alphanumeric_ends(value) && value.bytes().all(allowed))
}

pub(crate) fn is_label_key(key: &str) -> bool {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        _ => key,
    };
    !name.is_empty() && is_label_value(name)
}

fn is_role_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

/// Why `object` must not be written, if there is a reason.
pub(crate) fn faults(object: &Object, baseline: &Baseline) -> Vec<Diagnostic> {
    let at = &object.origin.at;
    let mut faults = Vec::new();
    // The messages leave the object's name out where one cause would spoil many objects.
    let mut refuse = |line: u32, problem: Message| {
        let fault = Diagnostic::fault(
            Code::InvalidRbac,
            message!("the API server would refuse {}", problem),
        )
        .at(&at.on(line));
        faults.push(fault.help("correct it; an install on a cluster fails for the same reason"));
    };
    for problem in
        identity_problems(object).chain(metadata_problems(&object.labels, &object.annotations))
    {
        refuse(0, problem);
    }
    for rule in object.rules() {
        if let Some(problem) = rule_problem(rule, object.id.kind) {
            refuse(rule.line(), problem.into());
        }
    }
    if let Some(aggregation) = object.aggregation() {
        let selectors = aggregation
            .cluster_role_selectors
            .as_deref()
            .unwrap_or_default();
        if selectors.is_empty() || !selectors.iter().all(selector::is_valid) {
            refuse(
                0,
                message!(
                    "{}, whose aggregationRule needs one or more valid selectors",
                    object.id
                ),
            );
        }
    }
    if let Body::Binding { role, subjects } = &object.body {
        if role.api_group != API_GROUP || !is_role_name(&role.name) || object.bound_role().is_none()
        {
            refuse(
                0,
                message!(
                    "{}, which cannot refer to {} {}",
                    object.id,
                    role.kind,
                    role.name
                ),
            );
        }
        for subject in subjects {
            if let Some(problem) = subject_problem(subject, object.id.kind) {
                refuse(
                    0,
                    message!("the subject {}: {}", subject.name, words(problem)),
                );
            }
        }
    }
    for user in object.members() {
        if user.contains(':') && !user.starts_with("b64:") {
            refuse(
                user.line(),
                message!(
                    "the member {}: a name with `:` must start with `b64:`",
                    user.1
                ),
            );
        }
    }
    if baseline.is_overwritten_by(object) {
        let help = if object.origin.class == Class::Plain {
            "use another name; or to take it over, annotate it with `rbac.authorization.kubernetes.io/autoupdate: \"false\"`"
        } else {
            "use another name: the cluster relies on this object, and pruning would delete it"
        };
        faults.push(
            Diagnostic::fault(
                Code::InvalidRbac,
                message!(
                    "{} would overwrite the built-in one of that name",
                    object.id
                ),
            )
            .at(at)
            .help(help),
        );
    }
    let mut with_variable = None;
    object.for_each_text(|text| {
        if with_variable.is_none() && text.as_bytes().windows(2).any(|pair| pair == b"${") {
            with_variable = Some(text);
        }
    });
    // What a deployer applies has had its variables filled in, if it ever will.
    if let (Some(text), None) = (with_variable, &at.source.via) {
        faults.push(
            Diagnostic::fault(
                Code::Template,
                message!(
                    "{} holds a variable, and substituting it would change the grant",
                    text
                ),
            )
            .at(at)
            .help(
                "substitute the variables before rolecast runs, for example with `flux envsubst`",
            ),
        );
    }
    faults
}

fn identity_problems(object: &Object) -> impl Iterator<Item = Message> {
    let id = &object.id;
    let name = match id.kind {
        Kind::ServiceAccount if !is_dns_subdomain(&id.name) => {
            Some("must be a lower-case DNS subdomain")
        }
        _ if !is_role_name(&id.name) => Some("must not be empty, `.` or `..`, nor hold `/` or `%`"),
        _ => None,
    };
    let namespace = object
        .scope()
        .filter(|namespace| !is_dns_label(namespace))
        .map(|namespace| {
            message!(
                "the namespace {}: it takes 1 to 63 lower-case letters, digits and inner dashes",
                namespace
            )
        });
    name.map(|rule| message!("{}, whose name {}", id, words(rule)))
        .into_iter()
        .chain(namespace)
}

fn metadata_problems<'a>(
    labels: &'a Labels,
    annotations: &'a Labels,
) -> impl Iterator<Item = Message> + 'a {
    let label_keys = labels.keys().filter(|key| !is_label_key(key));
    let annotation_keys = annotations
        .keys()
        .filter(|key| !is_label_key(&key.to_lowercase()));
    let keys = label_keys
        .chain(annotation_keys)
        .map(|key| message!("the label or annotation key {}", key));
    let values = labels
        .iter()
        .filter(|(_, value)| !is_label_value(value))
        .map(|(key, value)| {
            message!(
                "the label {} set to {}: it takes up to 63 letters, digits and inner `.`, `_` or \
                 `-`",
                key,
                value
            )
        });
    let size: usize = annotations
        .iter()
        .map(|(key, value)| key.len() + value.len())
        .sum();
    keys.chain(values).chain(
        (size > ANNOTATION_BYTES)
            .then(|| message!("annotations of over {} bytes", ANNOTATION_BYTES)),
    )
}

fn rule_problem(rule: &Rule, kind: Kind) -> Option<&'static str> {
    let has_urls = !rule.non_resource_urls.is_empty();
    let resource_lists = [&rule.api_groups, &rule.resources, &rule.resource_names];
    if rule.verbs.is_empty() {
        Some("a rule without `verbs`")
    } else if has_urls && kind == Kind::Role {
        Some("`nonResourceURLs` in a namespaced role")
    } else if has_urls && resource_lists.iter().any(|list| !list.is_empty()) {
        Some("`nonResourceURLs` in one rule with `apiGroups`, `resources` or `resourceNames`")
    } else if !has_urls && rule.api_groups.is_empty() {
        Some("a rule without `apiGroups` (the core group is '')")
    } else if !has_urls && rule.resources.is_empty() {
        Some("a rule without `resources`")
    } else {
        None
    }
}

fn subject_problem(subject: &Subject, binding: Kind) -> Option<&'static str> {
    let group = subject.api_group.as_deref().unwrap_or_default();
    Some(match subject.kind.as_str() {
        "ServiceAccount" if !is_dns_subdomain(&subject.name) => {
            "an account's name must be a lower-case DNS subdomain"
        }
        "ServiceAccount" if !group.is_empty() => "a ServiceAccount has no `apiGroup`",
        "ServiceAccount" if binding == Kind::ClusterRoleBinding && subject.namespace.is_none() => {
            "in a ClusterRoleBinding, a ServiceAccount needs a `namespace`"
        }
        "ServiceAccount" => return None,
        "User" | "Group" if subject.name.is_empty() => "it needs a `name`",
        "User" | "Group" if group != API_GROUP => {
            "its `apiGroup` must be rbac.authorization.k8s.io"
        }
        "User" | "Group" => return None,
        _ => "its `kind` must be User, Group or ServiceAccount",
    })
}
