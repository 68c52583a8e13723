//! A cluster dump: what one real cluster has, in place of the built-in defaults.

mod platform;
mod read;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::model::recorded::{Content, Recorded, RecordedGroup};
use crate::parallel;
use crate::rbac::baseline::{Baseline, with_identity};
use crate::rbac::{self, Identity, Kind, Labels, Object, selector};
use crate::tree::Files;

/// The groups are written out, since `roles` and `groups` can each mean several things.
pub const COMMAND: &str = "kubectl get -A -o yaml \
    clusterroles.rbac.authorization.k8s.io,clusterrolebindings.rbac.authorization.k8s.io,\
    roles.rbac.authorization.k8s.io,rolebindings.rbac.authorization.k8s.io,namespaces,sa";

/// What to append to [`COMMAND`] on a cluster with OLM, and on OpenShift.
pub const WITH_OLM: &str =
    ",subscriptions.operators.coreos.com,operatorgroups.operators.coreos.com";
pub const ON_OPENSHIFT: &str =
    ",securitycontextconstraints.security.openshift.io,groups.user.openshift.io";

pub(crate) struct Dump {
    at: Location,
    /// Sorted.
    objects: Arc<[Object]>,
    /// The objects, and the names of the Namespaces, that are marked as the platform's.
    marked: BTreeSet<Identity>,
    pub namespaces: BTreeMap<String, Labels>,
    /// The CSV that runs, by namespace and package.
    installed: BTreeMap<(String, String), String>,
    /// The `spec.config` of each Subscription, by package.
    pub configs: BTreeMap<String, serde_json::Value>,
    /// By namespace and name.
    pub operator_groups: BTreeMap<(String, String), RecordedGroup>,
    /// The newest `creationTimestamp`. A dump has no other date.
    date: String,
    pub is_openshift: bool,
}

impl Dump {
    pub(crate) fn read(files: &Files, path: &Path) -> Result<Self, Diagnostic> {
        let mut recorded = read::objects(files, path)?;
        // Of two versions of an object, the later one then wins.
        recorded.sort_by_key(|one| one.resource_version);
        let dump = Self::of(recorded, files.location(path))?;
        dump.check_whole()?;
        Ok(dump)
    }

    fn of(recorded: Vec<Recorded>, at: Location) -> Result<Self, Diagnostic> {
        let mut dump = Self {
            at,
            objects: Arc::default(),
            marked: BTreeSet::new(),
            namespaces: BTreeMap::new(),
            installed: BTreeMap::new(),
            configs: BTreeMap::new(),
            operator_groups: BTreeMap::new(),
            date: String::new(),
            is_openshift: false,
        };
        let mut objects = Vec::new();
        for one in recorded {
            dump.date = one.created.max(dump.date);
            let id = match one.content {
                Content::Access(object) => {
                    objects.push((objects.len(), *object));
                    objects.last().map(|(_, object)| object.id.clone())
                }
                Content::Namespace { labels, unconfined } => {
                    objects.extend(unconfined.map(|object| (0, *object)));
                    dump.namespaces.insert(one.name.clone(), labels);
                    Some(Identity::new(Kind::Namespace, "", &one.name))
                }
                Content::Subscription {
                    package,
                    installed_csv,
                    config,
                } => {
                    dump.configs.insert(package.clone(), config);
                    dump.installed
                        .insert((one.namespace, package), installed_csv);
                    None
                }
                Content::OperatorGroup(group) => {
                    dump.operator_groups
                        .insert((one.namespace, one.name), *group);
                    None
                }
            };
            dump.marked.extend(id.filter(|_| one.has_platform_mark));
        }
        dump.installed.retain(|_, csv| !csv.is_empty());
        parallel::sort_by(&mut objects, |(first, a), (second, b)| {
            a.id.cmp(&b.id).then(second.cmp(first))
        });
        objects.dedup_by(|(_, next), (_, kept)| next.id == kept.id);
        let mut objects: Vec<Object> = objects.into_iter().map(|(_, object)| object).collect();
        rbac::drop_gathered_rules(&mut objects)?;
        dump.is_openshift = objects.iter().any(|object| {
            matches!(
                object.id.kind,
                Kind::Group | Kind::SecurityContextConstraints
            ) || (object.id.kind == Kind::ClusterRole
                && object.id.name.starts_with("system:openshift:"))
        });
        dump.objects = objects.into();
        Ok(dump)
    }

    /// What is missing from a dump does not exist, so a part of one would give wrong answers.
    fn check_whole(&self) -> Result<(), Diagnostic> {
        let has_admin = |kind| {
            !with_identity(&self.objects, &Identity::new(kind, "", "cluster-admin")).is_empty()
        };
        let has_any = |kind| self.objects.iter().any(|object| object.id.kind == kind);
        let parts = [
            (
                has_admin(Kind::ClusterRole),
                "no ClusterRole `cluster-admin`",
            ),
            (
                has_admin(Kind::ClusterRoleBinding),
                "no ClusterRoleBinding `cluster-admin`",
            ),
            (has_any(Kind::RoleBinding), "no RoleBindings"),
            (has_any(Kind::Role), "no Roles"),
        ];
        let Some((_, lack)) = parts.into_iter().find(|(is_there, _)| !is_there) else {
            return Ok(());
        };
        let cause = message!("this cluster dump is partial: it has {}", words(lack));
        let help = message!(
            "make it with `{}`; with OLM append `{}`, and on OpenShift also `{}`",
            words(COMMAND),
            words(WITH_OLM),
            words(ON_OPENSHIFT)
        );
        Err(Diagnostic::error(Code::ClusterDump, cause)
            .at(&self.at)
            .help(help))
    }

    pub(crate) fn baseline(&self, is_openshift: bool) -> Baseline {
        Baseline::of_dump(self.objects.clone(), is_openshift)
    }

    /// What every report that uses it has to say.
    pub(crate) fn remarks(&self) -> Vec<Diagnostic> {
        let date = match self.date.as_str() {
            "" => "which has no date".into(),
            date => message!("whose newest object is of {}", date),
        };
        let used = message!(
            "the cluster is as in the dump {}, {}",
            self.at.source.name,
            date
        );
        let mut remarks = vec![Diagnostic::assumption(Code::ClusterDump, used)];
        if self.is_openshift
            && self
                .objects
                .iter()
                .all(|object| object.scc_class().is_none())
        {
            let cause = "the dump is of OpenShift and has no SCCs, so it may lack the Groups too";
            let help = message!(
                "append `{}` to the command that makes it",
                words(ON_OPENSHIFT)
            );
            remarks.push(
                Diagnostic::incomplete(Code::ClusterDump, cause)
                    .at(&self.at)
                    .help(help),
            );
        }
        remarks
    }

    /// The name of the CSV of `package` that runs in `namespace`.
    pub(crate) fn installed_csv(&self, namespace: &str, package: &str) -> Option<&str> {
        self.installed
            .get(&(namespace.into(), package.into()))
            .map(String::as_str)
    }

    /// What OLM made for that CSV. Another version's objects have other names, and so would not
    /// take their place.
    pub(crate) fn made_for<'a>(
        &'a self,
        namespace: &'a str,
        package: &str,
    ) -> impl Iterator<Item = &'a Object> + use<'a> {
        let csv = self.installed_csv(namespace, package);
        let others = self
            .installed
            .iter()
            .filter(|((other, _), own)| other != namespace && Some(own.as_str()) == csv);
        let other_installs: BTreeSet<&str> = others.map(|((other, _), _)| other.as_str()).collect();
        let candidates = if csv.is_some() {
            &self.objects[..]
        } else {
            &[]
        };
        candidates.iter().filter(move |object| {
            let labels = &object.labels;
            let home = labels
                .get("olm.copiedFrom")
                .or(labels.get("olm.owner.namespace"));
            Some(labels.value("olm.owner")) == csv
                && home.is_none_or(|home| !other_installs.contains(&**home))
        })
    }

    /// The name and the targets of the only OperatorGroup in `namespace`. No targets are all.
    pub(crate) fn operator_group(
        &self,
        namespace: &str,
    ) -> Option<(&str, Option<BTreeSet<String>>)> {
        let from = (namespace.to_owned(), String::new());
        let mut own = self
            .operator_groups
            .range(from..)
            .take_while(|((other, _), _)| other == namespace);
        let (Some(((_, name), RecordedGroup { spec, status })), None) = (own.next(), own.next())
        else {
            return None;
        };
        let targets = match (&status.namespaces[..], &spec.target_namespaces[..]) {
            ([only], _) if only.is_empty() => None,
            ([], []) if selector::is_empty(&spec.selector) => None,
            ([], []) => {
                let all = self.namespaces.iter();
                let chosen = all.filter(|(_, labels)| selector::matches(&spec.selector, labels));
                Some(chosen.map(|(name, _)| name.clone()).collect())
            }
            ([], names) | (names, _) => Some(names.iter().cloned().collect()),
        };
        Some((name, targets))
    }
}
