//! The objects that KKP's controllers act on, and the project that owns each.

use std::collections::BTreeSet;

use super::tables::{Generation, HOME_NAMESPACE, Home, OwnedKind};
use crate::diagnostic::{Code, Diagnostic, Message, message, words};
use crate::installers::{Context, Expansion};
use crate::model::core::Metadata;
use crate::model::kubermatic::KkpObject;
use crate::model::{self, Header, Valid};

const PROJECT_LABEL: &str = "project-id";

pub(crate) struct Owned<'a> {
    pub kind: &'static OwnedKind,
    pub document: &'a Header,
    /// `None` for a cluster-scoped kind.
    pub namespace: Option<&'a str>,
    pub project: &'a str,
    /// `None` for a Secret.
    object: Option<&'a KkpObject>,
}

impl Owned<'_> {
    /// For a Cluster, the namespace that the seed gives it.
    pub(crate) fn cluster_namespace(&self) -> String {
        let exported = self
            .object
            .map(|cluster| &cluster.status.namespace_name)
            .filter(|name| !name.is_empty());
        exported
            .cloned()
            .unwrap_or_else(|| format!("cluster-{}", self.document.name))
    }

    pub(crate) fn has_mla(&self) -> bool {
        self.object.is_some_and(|cluster| {
            cluster.spec.mla.monitoring_enabled || cluster.spec.mla.logging_enabled
        })
    }
}

/// Every object that passes upstream's filters and has a project.
pub(crate) fn find<'a>(
    context: &Context<'a>,
    generation: &Generation,
    objects: &[Valid<'a, KkpObject>],
    out: &mut Expansion,
) -> Vec<Owned<'a>> {
    let facts = context.facts;
    let project_secrets = context.inventory.secrets.iter().filter(|secret| {
        secret.is_unparsed()
            || generation
                .secret_prefixes
                .iter()
                .any(|prefix| secret.name.starts_with(prefix))
    });
    let secrets = model::distinct(
        project_secrets,
        |secret| facts.namespace_for(&secret.namespace),
        &mut out.diagnostics,
    );
    let secrets = secrets
        .iter()
        .map(|secret| (&**secret.document, &secret.value.metadata, None));
    let candidates = objects
        .iter()
        .map(|object| {
            (
                &**object.document,
                &object.value.metadata,
                Some(object.value),
            )
        })
        .chain(secrets);
    let projects: BTreeSet<&str> = objects
        .iter()
        .filter(|object| object.document.kind == "Project")
        .map(Valid::name)
        .collect();

    let mut owned = Vec::new();
    for (document, metadata, object) in candidates {
        let Some(kind) = generation
            .owned_kinds()
            .find(|kind| kind.kind == document.kind)
        else {
            continue;
        };
        let is_skipped = metadata.deletion_timestamp.is_some()
            || metadata
                .labels
                .get("worker-name")
                .is_some_and(|worker| (generation.skips_worker)(kind.kind, worker))
            || (kind.kind == "User" && !document.name.starts_with(generation.user_prefix));
        if is_skipped {
            continue;
        }
        if document.name.is_empty() {
            out.diagnostics.push(
                Diagnostic::error(
                    Code::Kubermatic,
                    message!("this {} has no `metadata.name`", words(kind.kind)),
                )
                .at(&document.at)
                .help("give it one; a generated name cannot be known offline"),
            );
            continue;
        }
        let mut namespace = None;
        if kind.home == Home::MasterNamespace {
            namespace = facts.namespace_for(&document.namespace);
            if namespace.is_none()
                && (object.is_some()
                    || metadata.labels.contains_key(PROJECT_LABEL)
                    || !metadata.owner_references.is_empty())
            {
                let refusal = Diagnostic::error(
                    Code::Kubermatic,
                    message!(
                        "this {} has no namespace, and that decides whether KKP gives it roles",
                        words(kind.kind)
                    ),
                )
                .at(&document.at)
                .help("set its `metadata.namespace`, or pass --install-namespace");
                out.diagnostics.push(context.mode.guess(
                    refusal,
                    message!(
                        "a {} without a namespace is in `{}`",
                        words(kind.kind),
                        words(HOME_NAMESPACE)
                    ),
                ));
                namespace = Some(HOME_NAMESPACE);
            }
            let is_watched = |name: &str| {
                name == HOME_NAMESPACE
                    || generation
                        .namespace_prefixes
                        .iter()
                        .any(|prefix| name.starts_with(prefix))
            };
            if !namespace.is_some_and(is_watched) {
                continue;
            }
        }
        if let Some(project) = project_of(document, metadata, object, generation, &projects, out) {
            owned.push(Owned {
                kind,
                document,
                namespace,
                project,
                object,
            });
        }
    }
    warn_of_random_names(generation, objects, &owned, out);
    owned
}

/// The first of: a `spec` field, an owner reference, the label.
fn project_of<'a>(
    document: &'a Header,
    metadata: &'a Metadata,
    object: Option<&'a KkpObject>,
    generation: &Generation,
    projects: &BTreeSet<&str>,
    out: &mut Expansion,
) -> Option<&'a str> {
    let mut warn = |message: Message, help: &'static str| {
        out.diagnostics.push(
            Diagnostic::warning(Code::Kubermatic, message)
                .at(&document.at)
                .help(help),
        )
    };
    let stated = match (document.kind.as_str(), object) {
        ("Project", _) => return Some(&document.name),
        _ if !generation.reads_spec => None,
        ("UserProjectBinding" | "GroupProjectBinding", Some(binding)) => {
            Some(binding.spec.project_id.as_str())
        }
        ("UserSSHKey" | "User", Some(object)) => Some(object.spec.project.as_str()),
        _ => None,
    };
    let api_version = format!("{}/v1", generation.api_group);
    let references = metadata.owner_references.iter().filter(|owner| {
        owner.api_version == api_version && owner.kind == "Project" && !owner.name.is_empty()
    });
    if references.clone().any(|owner| owner.uid.is_empty()) {
        warn(
            "an owner reference without a `uid` does not count, and the API server refuses it"
                .into(),
            "use the label `project-id` instead",
        );
    }
    let referenced = references
        .filter(|owner| !owner.uid.is_empty())
        .map(|owner| owner.name.as_str())
        .next();
    let [stated, referenced, labelled] = [
        stated,
        referenced,
        Some(metadata.labels.value(PROJECT_LABEL)),
    ]
    .map(|name| name.filter(|name| !name.is_empty()));
    if let Some(stated) = stated {
        if let Some(other) = [referenced, labelled]
            .into_iter()
            .flatten()
            .find(|other| *other != stated)
        {
            warn(
                message!(
                    "`spec` names the project {}, which wins, but the metadata names {}",
                    stated,
                    other
                ),
                "make them agree, or KKP may leave roles for the other behind",
            );
        }
        if !projects.contains(stated) {
            warn(
                message!(
                    "the project {} is not in the input, and KKP gives this object no roles until \
                     it exists",
                    stated
                ),
                "check its name, or add the Project",
            );
        }
    }
    let project = stated.or(referenced).or(labelled);
    if project.is_none() {
        out.diagnostics.push(
            Diagnostic::incomplete(
                Code::Kubermatic,
                message!(
                    "this {} belongs to no project, so KKP gives it no roles",
                    words(&document.kind)
                ),
            )
            .at(&document.at)
            .help(message!("give it the label `{}`", words(PROJECT_LABEL))),
        );
    }
    project
}

/// KKP makes some objects itself, under random names. Their roles cannot be computed.
fn warn_of_random_names(
    generation: &Generation,
    objects: &[Valid<KkpObject>],
    owned: &[Owned],
    out: &mut Expansion,
) {
    let bindings = objects
        .iter()
        .filter(|object| object.document.kind == "UserProjectBinding")
        .map(|binding| binding.value);
    let by_email: BTreeSet<_> = bindings
        .clone()
        .map(|binding| {
            (
                &binding.spec.user_email,
                binding.metadata.labels.value(PROJECT_LABEL),
            )
        })
        .collect();
    let with_owner: BTreeSet<&str> = bindings
        .filter(|binding| binding.spec.group.starts_with("owners-"))
        .map(|binding| binding.spec.old_project_id.as_str())
        .collect();
    for Owned {
        kind,
        document,
        project,
        object,
        ..
    } in owned
    {
        let Some(KkpObject { metadata, spec, .. }) = object else {
            continue;
        };
        let random = match kind.kind {
            "ClusterTemplateInstance" if spec.replicas > 0 => "the Clusters of this instance",
            "User"
                if metadata.labels.contains_key("initialGroup")
                    && !by_email.contains(&(&spec.email, *project)) =>
            {
                "a UserProjectBinding for this service account"
            }
            "Project" if !generation.reads_spec && !with_owner.contains(project) => {
                if metadata
                    .owner_references
                    .iter()
                    .all(|owner| owner.kind != "User")
                {
                    out.diagnostics.push(
                        Diagnostic::warning(
                            Code::Kubermatic,
                            "KKP creates nothing for a Project until it has an owner",
                        )
                        .at(&document.at)
                        .help("add a UserProjectBinding to its `owners-` group"),
                    );
                    continue;
                }
                "a UserProjectBinding for this Project's owner"
            }
            _ => continue,
        };
        out.diagnostics.push(
            Diagnostic::unread(
                Code::Kubermatic,
                message!(
                    "KKP makes {} with a random name, so those roles cannot be computed",
                    words(random)
                ),
            )
            .at(&document.at),
        );
    }
}
