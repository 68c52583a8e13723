//! What one parsed document is.

use std::sync::Arc;

use super::kinds::{MODELLED, ManifestKind, group_of};
use super::openshift::{self, OldRbac};
use super::workload::Workload;
use super::{Document, Header, Manifest, Unmodelled, Unparsed, csv, embedded};
use crate::diagnostic::{Code, Diagnostic, Message, message, words};
use crate::yaml::Node;

/// Most of a real tree's bytes. It only describes objects, and its examples grant nothing.
pub(super) const CRD: &str = "CustomResourceDefinition";

/// A CRD, a catalog's entry and a CSV that is only a stub all quote objects without applying them.
pub(super) fn is_description(node: &Node, kind: &str) -> bool {
    kind == CRD
        || kind == "ClusterServiceVersion"
        || (kind.is_empty() && node.text_at(&["schema"]).starts_with("olm."))
}

/// How an object that is not modelled may still turn into RBAC.
pub(super) fn concealment(
    node: &Node,
    api_version: &str,
    kind: &str,
    is_known: bool,
) -> Option<Diagnostic> {
    let has_variable = |text: &str| text.contains("${") || text.contains("{{");
    if (has_variable(kind) || has_variable(api_version)) && node.get("metadata").is_some() {
        return Some(Diagnostic::unread(
            Code::Template,
            "a variable decides what kind of object this is",
        ));
    }
    let is_unknown_rbac =
        !is_known && node.get("items").is_none() && group_of(api_version) == crate::rbac::API_GROUP;
    if is_unknown_rbac && node.get("metadata").is_some() {
        return Some(Diagnostic::unread(
            Code::InvalidObject,
            message!("{} is not a kind of RBAC object", kind),
        ));
    }
    let is_like_binding =
        !is_known && node.get("roleRef").is_some() && node.get("subjects").is_some();
    (is_like_binding || embedded::is_in(node))
        .then(|| Diagnostic::unread(Code::Embedded, "this holds RBAC or an installer inside it"))
}

/// The manifest for `node`, if it is of a modelled kind or is meant to be.
pub(super) fn modelled(
    node: &Node,
    api_version: &str,
    name: &str,
    header: impl Fn() -> Header,
) -> Option<Manifest> {
    let mut written = name;
    if name.is_empty() {
        written = node
            .entries()
            .iter()
            .find(|entry| entry.key.eq_ignore_ascii_case("kind"))?
            .node
            .as_str()?;
    }
    // Files such as a kustomize configuration name kinds without being objects.
    if api_version.is_empty() && node.get("metadata").is_none() {
        return None;
    }
    let (kind, known) = MODELLED.iter().find_map(|(kind, signature)| {
        let in_group = api_version.is_empty()
            || signature
                .group
                .is_none_or(|group| group == group_of(api_version));
        if in_group {
            Some((*kind, signature.spelling_of(written)?))
        } else {
            None
        }
    })?;
    let problem: Message = if known != name {
        message!("Kubernetes knows this only as `kind: {}`", words(known))
    } else if api_version.is_empty() && kind.is_installer() {
        message!("this {} has no `apiVersion`", words(known))
    } else if kind == ManifestKind::Group && !is_group_name(node.text_at(&["metadata", "name"])) {
        "OpenShift refuses a Group whose name is empty, or holds `:`, `/` or `%`".into()
    } else if node.get("items").is_some() {
        message!(
            "this {} has `items`, so kubectl would read it as a list",
            words(known)
        )
    } else {
        return decode(kind, header(), node);
    };
    let Header { at, digest, .. } = header();
    let error = Diagnostic::error(Code::InvalidObject, problem).at(&at);
    let error = error.help("correct it, or leave the file out with --exclude");
    Some(Manifest::Unparsed(Arc::new(Unparsed {
        header: Header::blank(at, digest),
        error,
        may_be: vec![kind],
    })))
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty() && !name.contains([':', '/', '%'])
}

/// The object that OpenShift makes of one in another form. Only reports count it.
pub(super) fn in_other_form(
    node: &Node,
    (api_version, kind): (&str, &str),
    header: impl Fn() -> Header,
) -> Option<Manifest> {
    let kind = match (api_version, kind) {
        // A new Project becomes a Namespace with the same metadata.
        ("v1" | "project.openshift.io/v1", "Project") => ManifestKind::Namespace,
        ("v1", "Group") => ManifestKind::Group,
        ("v1", "SecurityContextConstraints") => ManifestKind::Scc,
        _ => return None,
    };
    decode(kind, header(), node)
}

/// What an object with the kind of a role or a binding amounts to, if it is applied as it stands.
pub(super) fn lookalike_as_applied(header: &Header, node: &Node) -> Option<Manifest> {
    if openshift::is_old_rbac(header) {
        return Some(Manifest::Rbac(Document::converted::<OldRbac>(
            header.clone(),
            node,
        )));
    }
    if !header.group().is_empty() {
        return None;
    }
    let cause = message!("{} is not an `apiVersion` of RBAC", header.api_version);
    let mut unmodelled = Unmodelled::new(
        header.clone(),
        Diagnostic::unread(Code::InvalidObject, cause),
    );
    unmodelled.reason.help = Some("write it as rbac.authorization.k8s.io/v1".into());
    Some(Manifest::Unmodelled(Arc::new(unmodelled)))
}

fn decode(kind: ManifestKind, header: Header, node: &Node) -> Option<Manifest> {
    Some(match kind {
        ManifestKind::Csv if csv::is_health_check(node) => return None,
        ManifestKind::Csv => {
            Manifest::Csv(Document::decode_then(header, node, |csv: &mut csv::Csv| {
                csv.workloads = Workload::all_of_csv(node)
                    .into_iter()
                    .map(Arc::new)
                    .collect();
            }))
        }
        ManifestKind::Subscription => Manifest::Subscription(Document::decode(header, node)),
        ManifestKind::OperatorGroup => Manifest::OperatorGroup(Document::decode(header, node)),
        ManifestKind::ClusterExtension => {
            Manifest::ClusterExtension(Document::decode(header, node))
        }
        ManifestKind::Catalog => Manifest::Catalog(Document::decode(header, node)),
        ManifestKind::Registries => Manifest::Registries(Document::decode(header, node)),
        ManifestKind::Kots => Manifest::Kots(Document::decode(header, node)),
        ManifestKind::Kubermatic => Manifest::Kubermatic(Document::decode(header, node)),
        ManifestKind::Che => Manifest::Che(Document::decode(header, node)),
        ManifestKind::ArgoCd => Manifest::ArgoCd(Document::decode(header, node)),
        ManifestKind::Group => Manifest::Group(Document::decode(header, node)),
        ManifestKind::Scc => Manifest::Scc(Document::decode(header, node)),
        ManifestKind::Rbac => Manifest::Rbac(Document::decode(header, node)),
        ManifestKind::RbacLookalike => Manifest::RbacLookalike(Document::decode(header, node)),
        ManifestKind::Account => Manifest::Account(Document::decode(header, node)),
        ManifestKind::Namespace => Manifest::Namespace(Document::decode(header, node)),
        ManifestKind::Secret => Manifest::Secret(Document::decode(header, node)),
        ManifestKind::Unmodelled => return None,
    })
}

/// Whether the cluster can read it as nothing else. Then it need not be parsed.
pub(crate) fn is_plainly_crd(chunk: &crate::yaml::Chunk) -> bool {
    super::Reader::new(super::Depth::Embedded)
        .provably_foreign_kind(chunk)
        .is_some()
}
