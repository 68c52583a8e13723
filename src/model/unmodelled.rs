//! Objects that are known to lead to RBAC, in a way that rolecast does not compute.
//! To add one, add a row to [`TABLE`].

use super::kinds::Signature;
use super::{Header, argocd};
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::fingerprint::Fingerprint;
use crate::yaml::{Node, Value};

pub struct Unmodelled {
    /// Its digest is of the part that leads to RBAC.
    pub header: Header,
    /// Of each piece of that part.
    pub pieces: Vec<Fingerprint>,
    /// Of the whole object. Following it strikes it off by this.
    pub key: Fingerprint,
    pub reason: Diagnostic,
    /// It grants nothing by itself, and matters only when it changes.
    pub is_source: bool,
    /// What it takes values from, and so changes with.
    pub references: Vec<Reference>,
}

pub enum Reference {
    /// The name of a ConfigMap or a Secret.
    Object(String),
    /// A path or a glob, from a folder that is not known.
    File(String),
}

/// A digest for each piece that grants by itself, so that dropping one is no change.
type Part = fn(&Node) -> Option<Vec<u64>>;

pub(super) struct Row {
    pub signature: Signature,
    code: Code,
    /// Follows "this KIND".
    effect: &'static str,
    /// The part that leads to RBAC, if it is not the whole object. Without it, the object is
    /// harmless.
    part: Option<Part>,
    is_source: bool,
}

impl Row {
    const fn new(
        code: Code,
        effect: &'static str,
        group: &'static str,
        names: &'static [&'static str],
    ) -> Self {
        Self {
            signature: Signature::new(group, names),
            code,
            effect,
            part: None,
            is_source: false,
        }
    }

    const fn deployer(group: &'static str, names: &'static [&'static str]) -> Self {
        Self::new(
            Code::Deployer,
            "deploys manifests, and is not followed",
            group,
            names,
        )
    }

    const fn source(group: &'static str, names: &'static [&'static str]) -> Self {
        Self {
            is_source: true,
            ..Self::new(
                Code::Deployer,
                "decides what is deployed, or where",
                group,
                names,
            )
        }
    }

    const fn wrapper(group: &'static str, names: &'static [&'static str]) -> Self {
        Self::new(
            Code::Wrapper,
            "wraps other objects, and is not opened",
            group,
            names,
        )
    }

    const fn granting(group: &'static str, names: &'static [&'static str]) -> Self {
        Self::new(
            Code::UnmodelledKind,
            "grants access in a way that is not computed",
            group,
            names,
        )
    }

    /// Whether every object of this kind may grant access by itself.
    pub(crate) fn always_matters(&self) -> bool {
        self.part.is_none() && !self.is_source
    }

    const fn only(self, part: Part, clues: &'static [&'static str]) -> Self {
        Self {
            part: Some(part),
            signature: self.signature.with_clues(clues),
            ..self
        }
    }
}

const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

pub(super) const TABLE: &[Row] = &[
    Row::deployer("argoproj.io", &["Application", "ApplicationSet"]),
    Row::deployer("kustomize.toolkit.fluxcd.io", &["Kustomization"]),
    Row::deployer("helm.toolkit.fluxcd.io", &["HelmRelease"]),
    Row::deployer("helm.fluxcd.io", &["HelmRelease"]),
    Row::deployer("fluxcd.controlplane.io", &["FluxInstance", "ResourceSet"]),
    Row::deployer("kots.io", &["HelmChart"]),
    Row::deployer("helm.cattle.io", &["HelmChart", "HelmChartConfig"]),
    Row::deployer("fleet.cattle.io", &["Bundle", "GitRepo", "HelmOp"]),
    Row::deployer(
        "apps.open-cluster-management.io",
        &["HelmRelease", "Subscription"],
    ),
    Row::deployer("kappctrl.k14s.io", &["App"]),
    Row::deployer("packaging.carvel.dev", &["PackageInstall"]),
    Row::deployer("helm.crossplane.io", &["Release"]),
    Row::deployer(
        "addons.cluster.x-k8s.io",
        &["ClusterResourceSet", "HelmChartProxy"],
    ),
    Row::deployer("gitops.hybrid-cloud-patterns.io", &["Pattern"]),
    Row::source(
        "source.toolkit.fluxcd.io",
        &[
            "Bucket",
            "GitRepository",
            "HelmChart",
            "HelmRepository",
            "OCIRepository",
        ],
    ),
    Row::source("source.extensions.fluxcd.io", &["ArtifactGenerator"]),
    Row::source(
        "apps.open-cluster-management.io",
        &["Channel", "PlacementRule"],
    ),
    Row::source(
        "cluster.open-cluster-management.io",
        &["ManagedCluster", "ManagedClusterSetBinding", "Placement"],
    ),
    Row::source(
        "policy.open-cluster-management.io",
        &["PlacementBinding", "PolicySet"],
    ),
    Row::source("", &["Secret"]).only(cluster_secret, &[SECRET_TYPE]),
    Row::wrapper(
        "policy.open-cluster-management.io",
        &[
            "ConfigurationPolicy",
            "OperatorPolicy",
            "Policy",
            "PolicyGenerator",
        ],
    ),
    Row::wrapper(
        "work.open-cluster-management.io",
        &["ManifestWork", "ManifestWorkReplicaSet"],
    ),
    Row::wrapper("hive.openshift.io", &["SelectorSyncSet", "SyncSet"]),
    Row::wrapper("ran.openshift.io", &["PolicyGenTemplate"]),
    Row::granting("argoproj.io", &["NamespaceManagement", "RolloutManager"]),
    Row::new(
        Code::ArgoCd,
        "has source namespaces, an agent, the image updater or namespace management, whose roles are not computed",
        "argoproj.io",
        &["ArgoCD"],
    ).only(argocd::further_roles, &[]),
    Row {
        effect: "decides who may direct its controller, which is not judged",
        code: Code::ArgoCd,
        ..Row::source("argoproj.io", &["ArgoCD"]).only(argocd::own_access_control, &[])
    },
    Row {
        effect: "decides who may direct Argo CD's controller, which is not judged",
        code: Code::ArgoCd,
        ..Row::source("argoproj.io", &["AppProject"]).only(argocd::project_roles, &["roles"])
    },
    Row::granting("rbacmanager.reactiveops.io", &["RBACDefinition"]),
    Row::granting("managed.openshift.io", &["SubjectPermission"]),
    Row::granting("rbac.open-cluster-management.io", &["ClusterPermission"]),
    Row::granting(
        "management.cattle.io",
        &[
            "ClusterRoleTemplateBinding",
            "GlobalRole",
            "GlobalRoleBinding",
            "ProjectRoleTemplateBinding",
            "RoleTemplate",
        ],
    ),
    Row::granting("capsule.clastix.io", &["Tenant"]),
    Row::granting("pkg.crossplane.io", &["Configuration", "Provider"]),
    Row::granting("kubeflow.org", &["Profile"]),
    Row::granting("operators.coreos.com", &["InstallPlan"]),
    Row::granting("", &["ConfigMap"]).only(aws_auth, &["aws-auth"]),
    Row::new(
        Code::UnmodelledKind,
        "gives roles to every Che user, which are not computed",
        "org.eclipse.che",
        &["CheCluster"],
    )
    .only(che_user_roles, &["clusterroles"]),
];

fn label<'a>(object: &'a Node, key: &str) -> Option<&'a Node<'a>> {
    object.at(&["metadata", "labels", key])
}

fn cluster_secret(secret: &Node) -> Option<Vec<u64>> {
    (label(secret, SECRET_TYPE)?.as_str()? == "cluster").then(|| vec![secret.digest()])
}

/// On EKS it puts AWS identities into groups, `system:masters` among them.
fn aws_auth(config_map: &Node) -> Option<Vec<u64>> {
    (config_map.text_at(&["metadata", "name"]) == "aws-auth").then(|| vec![config_map.digest()])
}

fn che_user_roles(che: &Node) -> Option<Vec<u64>> {
    filled_list(che.at(&["spec", "devEnvironments", "user", "clusterRoles"])?)
}

fn filled_list(node: &Node) -> Option<Vec<u64>> {
    let items = node.as_list().filter(|items| !items.is_empty())?;
    Some(items.iter().map(Node::digest).collect())
}

impl Unmodelled {
    /// `header` gives the header of `node`, which is of this group and kind.
    pub(super) fn by_table(
        node: &Node,
        group: &str,
        kind: &str,
        header: impl Fn() -> Header,
    ) -> Vec<Self> {
        let rows = TABLE.iter().filter(|row| {
            row.signature.group == Some(group) && row.signature.names.contains(&kind)
        });
        rows.filter_map(|row| Self::by_row(row, node, kind, &header))
            .collect()
    }

    fn by_row(row: &Row, node: &Node, kind: &str, header: impl Fn() -> Header) -> Option<Self> {
        let part = match row.part {
            Some(part) => Some(part(node)?),
            None => None,
        };
        let mut header = header();
        let key = header.digest;
        let mut pieces = vec![key];
        if let Some(part) = part {
            let of_piece = |piece| Fingerprint::of((kind, &header.namespace, &header.name, piece));
            pieces = part.iter().map(of_piece).collect();
            header.digest = Fingerprint::of_all(pieces.iter().copied());
        }
        let mut references = Vec::new();
        if row.code == Code::Deployer {
            add_references(node, &mut references);
        }
        let reason = Diagnostic::unread(
            row.code,
            message!("this {} {}", words(kind), words(row.effect)),
        );
        Some(Self {
            is_source: row.is_source,
            key,
            pieces,
            references,
            ..Self::new(header, reason)
        })
    }

    pub(super) fn new(header: Header, reason: Diagnostic) -> Self {
        let reason = reason.at(&header.at).help(
            "render what it results in, and give that to rolecast; or review it by hand, and \
             `accept` its path",
        );
        Self {
            pieces: vec![header.digest],
            key: header.digest,
            header,
            reason,
            is_source: false,
            references: Vec::new(),
        }
    }
}

fn add_references(node: &Node, references: &mut Vec<Reference>) {
    for item in node.as_list().unwrap_or_default() {
        add_references(item, references);
    }
    for entry in node.entries() {
        let items = entry.node.as_list().unwrap_or_default().iter();
        let text_of = |item: &Node, key| match item.value {
            Value::Map(_) => item.text_at(&[key]).to_owned(),
            _ => item.as_str().unwrap_or_default().to_owned(),
        };
        match &*entry.key {
            "valuesFrom" | "substituteFrom" | "resources" => {
                references.extend(items.map(|item| Reference::Object(text_of(item, "name"))));
            }
            "valueFiles" | "valuesFiles" | "fileParameters" | "files" => {
                references.extend(items.map(|item| Reference::File(text_of(item, "path"))));
            }
            _ => add_references(&entry.node, references),
        }
    }
}
