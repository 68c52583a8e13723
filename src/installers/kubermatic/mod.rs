//! Kubermatic Kubernetes Platform: the settled state of its RBAC controllers
//! (kubermatic/kubermatic, v2.14.13 and 2974df5).

mod groups;
mod owned;
mod tables;

use k8s_openapi::api::rbac::v1::Subject;

use self::owned::Owned;
use self::tables::{Generation, HOME_NAMESPACE, Home, LATEST, OwnedKind, PREFIXES, V2_14};
use super::{Context, Expansion, Install};
use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::model::kubermatic::KkpObject;
use crate::model::{self, Header, Valid};
use crate::rbac::{Kind, Object, Origin, Rule, named_subject, service_account};
use crate::settings::KubermaticCluster;

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    let cluster = context.facts.kubermatic_cluster;
    // The API server drops the namespace of a cluster-scoped object.
    let is_namespaced = |document: &Header| {
        matches!(&*document.kind, "Addon" | "Seed")
            || LATEST
                .owned_kinds()
                .any(|kind| kind.kind == document.kind && kind.home == Home::MasterNamespace)
    };
    let objects = model::distinct(
        &context.inventory.kubermatic,
        |document| {
            if is_namespaced(document) {
                context.facts.namespace_for(&document.namespace)
            } else {
                None
            }
        },
        &mut out.diagnostics,
    );
    out.judged
        .extend(objects.iter().map(|object| object.document.digest));
    if objects.is_empty() && cluster != Some(KubermaticCluster::User) {
        return;
    }
    let Some(generation) = out.diagnostics.ok(generation(&objects)) else {
        return;
    };
    let is_here = |kind: &OwnedKind| match cluster {
        Some(KubermaticCluster::User) => false,
        Some(KubermaticCluster::Master) => kind.home != Home::Seed,
        Some(KubermaticCluster::Seed) => kind.home == Home::Seed,
        None => true,
    };
    if cluster == Some(KubermaticCluster::User) {
        return generation.user_cluster(out);
    }
    let owned = owned::find(context, generation, &objects, out);
    let expand_one = |object: &&Owned, out: &mut Expansion| {
        generation.object_roles(object, out);
        if object.kind.kind == "Cluster" {
            generation.cluster_roles(object, out);
            out.installs.push(Install::of(
                object.document,
                Some(&object.cluster_namespace()),
                format!("Kubermatic, project {}", object.project),
            ));
        }
    };
    let here: Vec<&Owned> = owned.iter().filter(|object| is_here(object.kind)).collect();
    // A Cluster makes dozens of objects. Counting the smallest one's shows early if they cannot all
    // fit.
    let clusters = here.iter().filter(|object| object.kind.kind == "Cluster");
    if let Some(smallest) = clusters.clone().min_by_key(|cluster| cluster.has_mla()) {
        let mut sample = Expansion::default();
        expand_one(smallest, &mut sample);
        let each = sample
            .objects
            .into_objects()
            .map_or(0, |objects| objects.len());
        if !out
            .objects
            .has_room(each * clusters.count(), 0, &smallest.document.at)
        {
            return;
        }
    }
    out.in_parallel(&here, expand_one);
    let projects: Vec<&Owned> = owned
        .iter()
        .filter(|object| object.kind.kind == "Project")
        .collect();
    out.installs.extend(
        projects
            .iter()
            .map(|project| Install::of(project.document, None, "Kubermatic")),
    );
    generation.create_roles(context, &projects, is_here, out);
    if let Some(label) = generation.role_label {
        groups::bind(context, &objects, label, out);
    }
}

fn generation(objects: &[Valid<KkpObject>]) -> Result<&'static Generation, Diagnostic> {
    let first_of = |generation: &Generation| {
        objects
            .iter()
            .find(|object| object.document.group() == generation.api_group)
    };
    match (first_of(&V2_14), first_of(&LATEST)) {
        (Some(old), Some(new)) => Err(Diagnostic::error(
            Code::Kubermatic,
            message!(
                "the input mixes {} and {}, which give the same names to different rules",
                words(V2_14.api_group),
                words(LATEST.api_group)
            ),
        )
        .at(old.at())
        .at(new.at())
        .help("render one generation at a time")),
        (Some(_), None) => Ok(&V2_14),
        (None, _) => Ok(&LATEST),
    }
}

fn group_subject(name: &str) -> Vec<Subject> {
    vec![named_subject("Group", name)]
}

impl Generation {
    fn owned_kinds(&self) -> impl Iterator<Item = &'static OwnedKind> {
        const ROWS: &[OwnedKind] = &tables::OWNED_KINDS;
        ROWS.iter()
            .filter(|kind| kind.releases.contains(&self.minor))
    }

    /// A rule from a table row, with the table's symbols filled in.
    fn rule(&self, group: &str, resource: &str, verbs: &str) -> Rule {
        let verbs = match verbs {
            tables::FULL => self.full,
            tables::EDIT => self.edit,
            listed => listed,
        };
        Rule::new(
            if group == tables::OWN {
                self.api_group
            } else {
                group
            },
            resource,
            verbs,
        )
    }

    /// Each prefix that has verbs in a row of the tables.
    fn granted(
        &self,
        verbs: [&'static str; 4],
    ) -> impl Iterator<Item = (&'static str, &'static str)> {
        PREFIXES
            .into_iter()
            .zip(verbs)
            .take(self.prefixes)
            .filter(|(_, verbs)| !verbs.is_empty())
    }

    fn role(
        &self,
        scope: Option<&str>,
        name: &str,
        rule: Rule,
        label: &str,
        origin: &Origin,
    ) -> Object {
        let mut role = Object::role(scope, name, [rule], origin);
        role.labels
            .extend(self.role_label.map(|key| (key.into(), label.into())));
        role
    }

    fn object_roles(&self, object: &Owned, out: &mut Expansion) {
        let (kind, name) = (object.kind, &object.document.name);
        let origin = Origin::new(
            &object.document.at,
            format!("Kubermatic's roles for {} {name}", kind.kind),
        );
        for (prefix, verbs) in self.granted(kind.verbs) {
            let group = format!("{prefix}-{}", object.project);
            let role_name = format!("kubermatic:{}-{name}:{group}", kind.kind.to_lowercase());
            let rule = self.rule(kind.group, kind.resource, verbs).named(name);
            out.add(
                self.role(object.namespace, &role_name, rule, &group, &origin)
                    .bound_to(group_subject(&group)),
            );
        }
    }

    /// The roles that let each project create objects. One binding lists every project.
    fn create_roles(
        &self,
        context: &Context,
        projects: &[&Owned],
        is_here: impl Fn(&OwnedKind) -> bool,
        out: &mut Expansion,
    ) {
        let Some(first) = projects.first() else {
            return;
        };
        let origin = Origin::new(
            &first.document.at,
            "Kubermatic's create roles, shared by all projects",
        );
        let writes_bindings = context.wants_all() || context.facts.kubermatic_all_projects;
        if !writes_bindings {
            out.diagnostics.push(
                Diagnostic::note(
                    Code::Kubermatic,
                    "Kubermatic's shared bindings are left out: applying them would drop every \
                     project that is not in the input",
                )
                .help("if the input holds every Project, pass --kubermatic-all-projects"),
            );
        }
        for kind in self.owned_kinds().filter(|kind| is_here(kind)) {
            let scope = if kind.home == Home::MasterNamespace {
                Some(HOME_NAMESPACE)
            } else {
                None
            };
            for prefix in PREFIXES[..self.prefixes]
                .iter()
                .filter(|prefix| kind.creators.contains(&prefix[..1]))
            {
                let name = format!("kubermatic:{}:{prefix}", kind.resource);
                let subjects = projects
                    .iter()
                    .flat_map(|project| group_subject(&format!("{prefix}-{}", project.project)));
                let [role, binding] = self
                    .role(
                        scope,
                        &name,
                        self.rule(kind.group, kind.resource, "create"),
                        prefix,
                        &origin,
                    )
                    .bound_to(subjects.collect());
                out.add([role]);
                if writes_bindings {
                    out.add([binding]);
                }
            }
        }
    }

    /// The roles in a Cluster's namespace on the seed.
    fn cluster_roles(&self, cluster: &Owned, out: &mut Expansion) {
        let (name, namespace) = (&cluster.document.name, cluster.cluster_namespace());
        let origin = Origin::new(
            &cluster.document.at,
            format!("Kubermatic's roles in the namespace of Cluster {name}"),
        );
        for row in tables::NAMESPACE_ROLES.iter().filter(|row| {
            row.releases.contains(&self.minor) && (cluster.has_mla() || !row.needs_mla)
        }) {
            for (prefix, verbs) in self.granted(row.verbs) {
                let group = format!("{prefix}-{}", cluster.project);
                let rule = row
                    .name
                    .into_iter()
                    .fold(self.rule(row.group, row.resource, verbs), Rule::named);
                let role = self.role(
                    Some(&namespace),
                    &format!("kubermatic:{}:{prefix}", row.stem),
                    rule,
                    &group,
                    &origin,
                );
                out.add(role.bound_to(group_subject(&group)));
            }
        }
        if !self.has_etcd_launcher {
            return;
        }
        let origin = Origin::new(
            &cluster.document.at,
            format!("Kubermatic's etcd launcher for Cluster {name}"),
        );
        let launchers = || {
            vec![
                service_account(Some(&namespace), "etcd-launcher"),
                service_account(Some("kube-system"), &format!("etcd-launcher-{name}")),
            ]
        };
        for (stem, group, resource) in tables::ETCD_LAUNCHER_ROLES {
            let role = Object::role(
                Some(&namespace),
                &format!("kubermatic:{stem}:sa-etcd-launcher"),
                [self.rule(group, resource, "get list")],
                &origin,
            );
            out.add(role.bound_to(launchers()));
        }
        let (viewers, ca_bundle) = (
            format!("viewers-{}", cluster.project),
            format!("cluster-{name}-ca-bundle"),
        );
        let rule = Rule::new("", "configmaps", "get").named(&ca_bundle);
        out.add([self.role(
            None,
            &format!("kubermatic:configmap-{ca_bundle}:{viewers}"),
            rule,
            &viewers,
            &origin,
        )]);
        out.add(
            [
                format!("kubermatic:configmap-{ca_bundle}"),
                format!("kubermatic:cluster-{name}"),
            ]
            .map(|stem| {
                Object::binding(
                    None,
                    &format!("{stem}:etcd-launcher"),
                    (Kind::ClusterRole, &format!("{stem}:{viewers}")),
                    launchers(),
                    &origin,
                )
            }),
        );
    }

    /// These give everything to the bare groups `owners` and `editors`, so they are never a
    /// default.
    fn user_cluster(&self, out: &mut Expansion) {
        let origin = Origin::new(
            &Location::whole("--kubermatic-cluster"),
            "Kubermatic's roles inside a user cluster",
        );
        let rows = tables::USER_CLUSTER_VIEWERS
            .into_iter()
            .filter(|(releases, ..)| releases.contains(&self.minor));
        let reading = rows
            .map(|(_, group, resources)| Rule::new(group, resources, "list get watch"))
            .collect();
        let everything = || vec![Rule::new("*", "*", "*")];
        for (prefix, rules) in [
            ("owners", everything()),
            ("editors", everything()),
            ("viewers", reading),
        ] {
            out.add(
                Object::role(None, &format!("system:kubermatic:{prefix}"), rules, &origin)
                    .bound_to(group_subject(prefix)),
            );
        }
    }
}
