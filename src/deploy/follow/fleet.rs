//! The clusters that a hub knows, and choosing among them.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

use super::held::{Held, Kind};
use super::step::{Step, unread};
use super::world::Target;
use crate::deploy::Gap;
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::json::text;
use crate::diagnostic::{Code, Diagnostic};
use crate::fingerprint::{Fingerprint, short_hash};
use crate::rbac::{labels, selector};

pub(in crate::deploy) const IN_CLUSTER: &str = "in-cluster";
pub(in crate::deploy) const OWN_SERVER: &str = "https://kubernetes.default.svc";
const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
/// ACM's name for the hub.
const LOCAL_CLUSTER: &str = "local-cluster";

/// Each has a list of clusters of its own.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::deploy) enum Registry {
    ArgoCd,
    Acm,
    Hive,
}

#[derive(Clone)]
pub(in crate::deploy) struct Member {
    pub target: Target,
    pub name: String,

    pub server: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// It stands for whatever clusters a selector matches.
    pub is_assumed: bool,
}

#[derive(Default)]
pub(in crate::deploy) struct Selector(LabelSelector);

impl Selector {
    /// None at all matches everything.
    pub(in crate::deploy) fn of(written: &Value) -> Result<Self, Diagnostic> {
        let parsed: Result<Option<LabelSelector>, _> = serde_json::from_value(written.clone());
        let parsed = parsed
            .ok()
            .map(Option::unwrap_or_default)
            .filter(selector::is_valid);
        parsed
            .map(Self)
            .ok_or_else(|| unread("it has a label selector that is not valid").help("correct it"))
    }

    pub(in crate::deploy) fn is_empty(&self) -> bool {
        selector::is_empty(&self.0)
    }

    pub(in crate::deploy) fn matches(&self, pairs: &BTreeMap<String, String>) -> bool {
        selector::matches(
            &self.0,
            &labels(pairs.iter().map(|(key, value)| (&**key, &**value))),
        )
    }

    /// Each key with the words that say what is asked of it. They are the same however it is written.
    fn terms(&self) -> BTreeSet<(String, Vec<String>)> {
        let labels = self
            .0
            .match_labels
            .iter()
            .flatten()
            .filter(|(key, _)| *key != SECRET_TYPE);
        let mut terms: BTreeSet<_> = labels
            .map(|(key, value)| (key.clone(), vec![value.clone()]))
            .collect();
        for expression in self.0.match_expressions.iter().flatten() {
            let mut words = expression.values.clone().unwrap_or_default();
            words.sort();
            match &*expression.operator {
                "In" | "Exists" => {}
                "NotIn" => words.insert(0, "not".into()),
                _ => words.push("absent".into()),
            }
            terms.insert((expression.key.clone(), words));
        }
        terms
    }

    /// For the cluster that stands for its matches. A hash takes the place of the keys' domains.
    fn name(&self) -> String {
        let terms = self.terms();
        let short = |(key, words): &(String, Vec<String>)| {
            let key = key.rsplit('/').next().unwrap_or(key);
            format!("{key}.{}", words.join("."))
                .trim_end_matches('.')
                .to_owned()
        };
        let mut parts: Vec<String> = terms.iter().map(short).collect();
        if terms.iter().any(|(key, _)| key.contains('/')) {
            parts.push(short_hash(&format!("{terms:?}"), 3));
        }
        if parts.is_empty() {
            parts.push("any".into());
        }
        format!("assumed-{}", parts.join("_"))
    }

    /// The labels that a match must have.
    fn example(&self) -> BTreeMap<String, String> {
        let mut labels = self.0.match_labels.clone().unwrap_or_default();
        for expression in self.0.match_expressions.iter().flatten() {
            let key = expression.key.clone();
            match (&*expression.operator, expression.values.as_deref()) {
                ("In", Some([only])) => _ = labels.insert(key, only.clone()),
                ("In" | "Exists", _) => _ = labels.entry(key).or_insert(UNKNOWN.into()),
                _ => {}
            }
        }
        labels
    }
}

impl Step<'_> {
    /// The cluster that the settings give this name, or else one of this hub's own.
    pub(in crate::deploy) fn target_named(&self, name: &str) -> Target {
        match self
            .follower
            .hubs
            .iter()
            .position(|hub| hub.is_stated && hub.name == name)
        {
            Some(hub) => Target { hub, member: None },
            None => Target {
                hub: self.here.hub,
                member: Some(name.into()),
            },
        }
    }

    fn registered(&self, held: &Held) -> Member {
        let (labels, data) = (held.metadata("labels"), held.data());
        let server = data
            .get("server")
            .map_or("", |server| server.trim_end_matches('/'));
        let name = match held.kind {
            Kind::Secret => data.get("name").map_or(server, String::as_str),
            _ => &held.name,
        };
        let is_hub = server == OWN_SERVER
            || name == LOCAL_CLUSTER
            || labels
                .get(LOCAL_CLUSTER)
                .is_some_and(|value| value == "true");
        // An encrypted Secret has only its own name to go by.
        let known_as = if name.contains(UNKNOWN) {
            &held.name
        } else {
            name
        };
        Member {
            target: if is_hub {
                self.here.clone()
            } else {
                self.target_named(known_as)
            },
            name: name.into(),

            server: server.into(),
            annotations: held.metadata("annotations"),
            labels,
            is_assumed: false,
        }
    }

    /// Those in Git, and those in the settings, whose labels win.
    pub(in crate::deploy) fn members(&self, registry: Registry) -> Vec<Member> {
        let in_git = match registry {
            Registry::ArgoCd => {
                self.want(self.here, SECRET_TYPE);
                self.all(Kind::Secret, |secret| {
                    text(&secret.json["metadata"]["labels"][SECRET_TYPE]) == "cluster"
                })
            }
            Registry::Acm => self.all(Kind::ManagedCluster, |_| true),
            Registry::Hive => self.all(Kind::ClusterDeployment, |_| true),
        };
        let mut members: Vec<Member> = in_git.iter().map(|held| self.registered(held)).collect();
        let hubs = self.follower.hubs;
        for (position, hub) in hubs.iter().enumerate().filter(|(_, hub)| hub.is_stated) {
            let (stated, target) = (
                &hub.settings.deploy,
                Target {
                    hub: position,
                    member: None,
                },
            );
            let is_here = target == *self.here;
            let is_ours = match &stated.hub {
                Some(name) => *name == hubs[self.here.hub].name,
                None => hub.seeds.is_empty() || stated.server.is_some(),
            };
            if !stated.is_member() || !(is_here || is_ours) {
                continue;
            }
            if !members.iter().any(|member| member.target == target) {
                let (name, server) = match (is_here, registry) {
                    (true, Registry::ArgoCd) => (IN_CLUSTER, OWN_SERVER.into()),
                    (true, _) => (LOCAL_CLUSTER, String::new()),
                    // Whatever stands for its server must lead back to it.
                    (false, _) => (
                        &*hub.name,
                        stated
                            .server
                            .clone()
                            .unwrap_or_else(|| format!("https://{UNKNOWN}/{}", hub.name)),
                    ),
                };
                let labels = match registry {
                    Registry::ArgoCd => [(SECRET_TYPE.into(), "cluster".into())].into(),
                    _ => [("name".into(), name.into())].into(),
                };
                members.push(Member {
                    target: target.clone(),
                    name: name.into(),

                    server,
                    labels,
                    annotations: BTreeMap::new(),
                    is_assumed: false,
                });
            }
            for member in members.iter_mut().filter(|member| member.target == target) {
                member.labels.extend(stated.labels.clone());
                member.annotations.extend(stated.annotations.clone());
            }
        }
        members
    }

    pub(in crate::deploy) fn is_fleet_stated(&self) -> bool {
        self.follower
            .hubs
            .iter()
            .any(|hub| hub.is_stated && hub.settings.deploy.is_member())
    }

    /// Those of `members` that match. Where no other cluster is known, one is assumed.
    pub(in crate::deploy) fn select(
        &self,
        mut members: Vec<Member>,
        selector: &Selector,
    ) -> Vec<Member> {
        let knows_fleet = members.iter().any(|member| member.target != *self.here);
        members.retain(|member| selector.matches(&member.labels));
        if knows_fleet && !self.is_fleet_stated() {
            let reason =
                unread("its selector may also match clusters that are not in the repository")
                    .help("list the clusters under `clusters` in rolecast.yaml");
            let content = Fingerprint::of(("selector", &self.held.name, selector.terms()));
            self.outcome.borrow_mut().gaps.push((
                self.here.clone(),
                Gap::new(reason.at(&self.held.at), content).if_changed(),
            ));
        }
        if knows_fleet && members.is_empty() {
            self.remark(Diagnostic::incomplete(Code::Clusters, "this selects none of the clusters that are listed, so what it deploys is not judged"));
        }
        if knows_fleet || !members.is_empty() {
            return members;
        }
        let labels = selector.example();
        let is = |key, value| labels.get(key).is_some_and(|own| own == value);
        let target = if is(LOCAL_CLUSTER, "true") || is("name", LOCAL_CLUSTER) {
            self.here.clone()
        } else {
            let assumed = "no clusters are listed, so each `assumed-` one stands for all that a selector matches (list them under `clusters`)";
            self.remark(Diagnostic::assumption(Code::Clusters, assumed));
            let target = Target {
                hub: self.here.hub,
                member: Some(selector.name()),
            };
            self.outcome
                .borrow_mut()
                .assumed_clusters
                .push((target.clone(), labels.clone()));
            target
        };
        vec![Member {
            target,
            name: UNKNOWN.into(),

            server: UNKNOWN.into(),
            labels,
            annotations: BTreeMap::new(),
            is_assumed: true,
        }]
    }
}
