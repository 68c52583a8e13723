//! The objects of a cluster dump. It is a record, so nothing is validated and no installer runs.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::core::Namespace;
use super::kinds::{RBAC_NAMES, group_of};
use super::olm::{self, GroupSpec};
use super::openshift::{self, Group};
use super::rbac::RoleOrBinding;
use crate::diagnostic::{Diagnostic, Location};
use crate::rbac::baseline::AUTOUPDATE;
use crate::rbac::constraints::{self, Scc};
use crate::rbac::{API_GROUP, Class, Labels, Object, Origin};
use crate::yaml::{self, KeyCase, Node};

/// OpenShift's release marks what it installs with annotations that start so.
const RELEASE_ANNOTATION: &str = "include.release.openshift.io/";

/// One object, and what is kept of its metadata.
pub(crate) struct Recorded {
    pub namespace: String,
    pub name: String,
    pub content: Content,
    pub resource_version: u64,
    /// In RFC 3339 and UTC, so that later ones sort last.
    pub created: String,
    /// It is labelled or annotated as the platform's, as anybody could have done.
    pub has_platform_mark: bool,
}

pub(crate) enum Content {
    /// A role, a binding, an SCC or a Group.
    Access(Box<Object>),
    Namespace {
        labels: Labels,
        unconfined: Option<Box<Object>>,
    },
    Subscription {
        package: String,
        installed_csv: String,
        config: serde_json::Value,
    },
    OperatorGroup(Box<RecordedGroup>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct RecordedGroup {
    pub spec: GroupSpec,
    pub status: GroupStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct GroupStatus {
    /// The targets as OLM worked them out. All namespaces are the one name "".
    pub namespaces: Vec<String>,
}

impl Recorded {
    /// `None` for a kind that plays no part. Its content is not looked at.
    pub(crate) fn of(
        node: &Node,
        (api_version, kind): (&str, &str),
        source: &Location,
        origin: &Origin,
    ) -> Result<Option<Self>, Diagnostic> {
        let metadata = |key| node.text_at(&["metadata", key]);
        let (namespace, name, at) = (
            metadata("namespace"),
            metadata("name"),
            source.on(node.line),
        );
        let access = |mut object: Object| {
            object.origin.class = Class::Builtin;
            // kubectl keeps a copy of the whole object in one.
            object.annotations.retain(|key, _| &**key == AUTOUPDATE);
            Box::new(object)
        };
        let content = match (group_of(api_version), kind) {
            (API_GROUP, _) if RBAC_NAMES.contains(&kind) => {
                let origin = Origin {
                    at,
                    ..origin.clone()
                };
                Content::Access(access(
                    decode::<RoleOrBinding>(node, source)?.to_object(kind, namespace, origin),
                ))
            }
            (constraints::GROUP, "SecurityContextConstraints") => {
                Content::Access(access(decode::<Scc>(node, source)?.written(name, &at)))
            }
            (openshift::USER_GROUP, "Group") => {
                Content::Access(access(decode::<Group>(node, source)?.to_object(name, &at)))
            }
            ("", "Namespace") => {
                let namespace = decode::<Namespace>(node, source)?;
                Content::Namespace {
                    labels: namespace.labels(),
                    unconfined: namespace.unconfined(&at).map(access),
                }
            }
            (olm::V0_GROUP, "Subscription") => Content::Subscription {
                package: node.text_at(&["spec", "name"]).into(),
                installed_csv: node.text_at(&["status", "installedCSV"]).into(),
                config: serde_json::to_value(node.at(&["spec", "config"])).unwrap_or_default(),
            },
            (olm::V0_GROUP, "OperatorGroup") => {
                Content::OperatorGroup(Box::new(decode(node, source)?))
            }
            _ => return Ok(None),
        };
        let mut annotations = node
            .at(&["metadata", "annotations"])
            .into_iter()
            .flat_map(Node::entries);
        let has_platform_mark =
            node.text_at(&["metadata", "labels", "kubernetes.io/bootstrapping"]) == "rbac-defaults"
                || annotations.any(|entry| {
                    entry.key.starts_with(RELEASE_ANNOTATION)
                        || (entry.key == AUTOUPDATE && entry.node.as_str() == Some("true"))
                });
        Ok(Some(Self {
            namespace: namespace.into(),
            name: name.into(),
            content,
            resource_version: metadata("resourceVersion").parse().unwrap_or_default(),
            created: metadata("creationTimestamp").into(),
            has_platform_mark,
        }))
    }
}

fn decode<T: DeserializeOwned>(node: &Node, source: &Location) -> Result<T, Diagnostic> {
    yaml::decode(node, KeyCase::Exact)
        .value
        .map_err(|error| error.at(source))
}
