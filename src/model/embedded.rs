//! RBAC or an installer inside another object: as a structure, in a string, or in a Secret's data.
//!
//! Whatever holds it may well be there to apply it. A mere reference, such as
//! `{kind: ClusterRole, name: view}`, does not count.

use base64::Engine;

use super::argocd::MANAGED_BY;
use super::kinds::{MODELLED, RBAC_NAMES, Signature, group_of};
use super::openshift::USER_GROUP;
use super::unmodelled::TABLE;
use super::{ManifestKind, suspect};
use crate::rbac::constraints::RUN_LEVEL;
use crate::yaml::{Node, Value};

/// Commands that bind a role.
const COMMANDS: [&str; 6] = [
    "create clusterrolebinding",
    "create rolebinding",
    "add-cluster-role-to-",
    "add-role-to-",
    "add-scc-to-",
    "adm groups add-users",
];

/// The kinds whose objects grant by their mere presence.
fn granting() -> impl Iterator<Item = &'static Signature> {
    let modelled = MODELLED
        .iter()
        .filter(|(kind, _)| kind.may_grant() && *kind != ManifestKind::Rbac)
        .map(|(_, signature)| signature);
    modelled.chain(
        TABLE
            .iter()
            .filter(|row| row.always_matters())
            .map(|row| &row.signature),
    )
}

/// Whether anything in `document` is such a thing. The items of a list are documents of their own.
pub(crate) fn is_in(document: &Node) -> bool {
    let is_secret = document.text_at(&["kind"]) == "Secret";
    match &document.value {
        Value::Map(entries) => entries.iter().any(|entry| match &*entry.key {
            // kubectl keeps a copy of the object itself in an annotation.
            "metadata" | "status" => false,
            "items" if entry.node.as_list().is_some() => false,
            "data" if is_secret => entry
                .node
                .entries()
                .iter()
                .any(|entry| is_in_base64(&entry.node)),
            _ => is_or_holds_one(&entry.node),
        }),
        _ => is_or_holds_one(document),
    }
}

fn is_or_holds_one(node: &Node) -> bool {
    match &node.value {
        Value::Text(text) => is_in_text(text),
        Value::List(items) => items.iter().any(is_or_holds_one),
        Value::Map(entries) => {
            is_one(node) || entries.iter().any(|entry| is_or_holds_one(&entry.node))
        }
        _ => false,
    }
}

fn is_one(map: &Node) -> bool {
    let has = |key| map.get(key).is_some();
    if has("roleRef") && has("subjects") {
        return true;
    }
    let kind = map.text_at(&["kind"]);
    if kind.is_empty() {
        return false;
    }
    if RBAC_NAMES.contains(&kind) {
        return has("rules") || has("aggregationRule") || has("subjects");
    }
    let group = group_of(map.text_at(&["apiVersion"]));
    let matches = |known: &Signature| {
        known.names.contains(&kind) && known.group.is_none_or(|own| own == group)
    };
    (has("metadata") || has("spec")) && granting().any(matches)
}

fn is_in_base64(value: &Node) -> bool {
    let encoded = value.as_str().unwrap_or_default().replace(['\r', '\n'], "");
    let decoded = base64::engine::general_purpose::STANDARD
        .decode(encoded)
        .unwrap_or_default();
    is_in_text(&String::from_utf8_lossy(&decoded))
}

pub(crate) fn is_in_text(text: &str) -> bool {
    // Most strings are names, too short to be any of these.
    if text.len() < 16 {
        return false;
    }
    let text = suspect::plain_lower_case(text);
    let has = |word: &str| text.contains(word);
    let names = |known: &Signature| {
        known.group.is_none_or(has)
            && known
                .names
                .iter()
                .any(|name| has(&name.to_ascii_lowercase()))
    };
    (has("roleref") && has("subjects"))
        || (has("kind") && has("role") && has("rules") && has("verbs"))
        || (has("kind") && has("apiversion") && has("spec") && granting().any(names))
        || COMMANDS.into_iter().any(has)
}

/// Whether `text` so much as names a kind that may grant access, as the target of a patch does.
/// A tag such as `!!binary` could spell one.
pub(crate) fn names_granting_kind(text: &str) -> bool {
    let mut names = granting().flat_map(|known| known.names).chain(RBAC_NAMES);
    // Those two words are in every kustomization, and in `apiGroups`.
    names.any(|name| !matches!(*name, "Kustomization" | "Group") && text.contains(name))
        || [USER_GROUP, MANAGED_BY, RUN_LEVEL]
            .iter()
            .any(|clue| text.contains(clue))
        || is_in_text(text)
        || text.contains("!!")
}
