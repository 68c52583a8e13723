//! Changes whose effect lies in another part of the repository.
//!
//! Tops that are judged apart may well be applied to one cluster, and a chart that is not read may
//! bind a role that is. Loose files that are judged together may well be for different clusters.

use std::collections::BTreeSet;

use foldhash::HashSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::contents::{against_old, permissions};
use super::outside::{Outside, is_selected};
use crate::deploy::{self, Cluster};
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::evaluate::Evaluation;
use crate::fingerprint::Fingerprint;
use crate::load::{Inventory, Ledger, Unread};
use crate::model::Manifest;
use crate::pipeline::site::Site;
use crate::rbac::{Body, Identity, Object, selector};
use crate::tree;
use crate::yaml::KeyCase;

pub(super) const DECLARE: &str =
    "if both are for one cluster, say so under `clusters` in rolecast.yaml";

/// One cluster on one side.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub site: &'a Site<'a>,
    pub cluster: &'a Cluster,
    pub inventory: &'a Inventory,
}

/// What is unread in NEW. OLD's ledger is told what it had already.
pub(super) fn find(before: &mut Evaluation, after: &Evaluation, parts: [Part; 2]) -> Vec<Unread> {
    let mut unread = roles(before, after, parts[1]);
    unread.extend(operator_groups(after, parts[1]));
    unread.extend(against_old(
        namespaces(parts[1]),
        || namespaces(parts[0]),
        &mut before.ledger,
    ));
    unread.extend(promotions(&mut before.ledger, parts));
    unread
}

/// All that `role` allows, by its own rules and by aggregation.
fn contents(role: &Object, objects: &[Object]) -> Vec<Fingerprint> {
    let key = Fingerprint::of(&role.id);
    let (mut all, mut pending, mut seen) = (Vec::new(), vec![role], BTreeSet::from([&role.id]));
    while let Some(part) = pending.pop() {
        all.extend(permissions(key, part));
        for one in part.selectors() {
            all.push(Fingerprint::of((key, serde_json::to_string(one).ok())));
        }
        if !part.selectors().is_empty() {
            let gathered = objects
                .iter()
                .filter(|other| is_selected(other, part.selectors().iter()));
            pending.extend(gathered.filter(|other| seen.insert(&other.id)));
        }
    }
    all
}

/// Roles that grew, and that something outside the cluster's judged input may bind.
fn roles(before: &Evaluation, after: &Evaluation, part: Part) -> Vec<Unread> {
    let has_unread = !after.ledger.unread().is_empty();
    if !has_unread && part.site.nested_tops().is_none() && !part.site.is_from_roots.get() {
        return Vec::new();
    }
    let bound_here: HashSet<Identity> = (after.objects.iter())
        .filter(|binding| !binding.subjects().is_empty())
        .filter_map(Object::bound_role)
        .collect();
    let selectors: Vec<&LabelSelector> = (after.objects.iter())
        .chain(after.baseline.objects())
        .flat_map(Object::selectors)
        .collect();
    let is_unknown =
        |unread: &Unread| unread.reason.code == Code::Template && !unread.only_if_changed;
    let has_left_out = (part.cluster.deployments().next().is_some()
        && after.ledger.unread().iter().any(is_unknown))
        || part
            .cluster
            .recipes()
            .any(|recipe| recipe.gaps().iter().any(|gap| !gap.only_if_changed))
        || part
            .cluster
            .trails()
            .flat_map(|trail| &trail.gaps)
            .any(|gap| !gap.only_if_changed);
    let (mut unread, mut outside) = (Vec::new(), None);
    for role in after
        .objects
        .iter()
        .filter(|one| matches!(one.body, Body::Role { .. }))
    {
        let first = before.objects.partition_point(|old| old.id < role.id);
        let earlier = before.objects[first..]
            .first()
            .filter(|old| old.id == role.id);
        let is_same = earlier.is_some_and(|old| old.rules() == role.rules());
        if role.selectors().is_empty() && (role.rules().is_empty() || is_same) {
            continue;
        }
        let had = earlier.map_or(Vec::new(), |old| contents(old, &before.objects));
        let had: HashSet<Fingerprint> = had.into_iter().collect();
        let mut gained = contents(role, &after.objects);
        gained.retain(|content| !had.contains(content));
        if gained.is_empty() {
            continue;
        }
        let outside = outside.get_or_insert_with(|| Outside::new(part));
        let is_used_here =
            bound_here.contains(&role.id) || is_selected(role, selectors.iter().copied());
        let (cause, help) = if outside.binds(role) {
            let cause = "grew, and is bound outside the kustomization that holds it";
            (cause, DECLARE)
        } else if !is_used_here
            && (outside.names(&role.id.name) || (has_left_out && earlier.is_some()))
        {
            let cause = "grew, and may be bound by something that is not judged with it";
            (
                cause,
                "look up who is bound to it, and review the change by hand",
            )
        } else {
            continue;
        };
        let cause = message!("{} {}", role.id, words(cause));
        let reason = Diagnostic::unread(Code::Clusters, cause).at(&role.origin.at);
        unread.push(Unread::new(reason.help(help), gained));
    }
    unread
}

fn operator_groups(evaluation: &Evaluation, part: Part) -> Vec<Unread> {
    if part.site.nested_tops().is_none() {
        return Vec::new();
    }
    let subscribed = (part.inventory.subscriptions.iter()).map(|one| one.namespace.as_str());
    let in_use: BTreeSet<&str> = (evaluation.installs.iter())
        .filter_map(|install| install.namespace.as_deref())
        .chain(subscribed)
        .collect();
    let mut unread = Vec::new();
    for group in &part.inventory.operator_groups {
        if !in_use.contains(group.namespace.as_str()) {
            let cause = "this OperatorGroup sets the reach of operators that are not in the same \
                         kustomization";
            let reason = Diagnostic::unread(Code::Clusters, cause).at(&group.at);
            unread.push(Unread::new(reason.help(DECLARE), [group.digest]));
        }
    }
    unread
}

/// The Namespaces that the selector of an OperatorGroup in another top matches.
fn namespaces(part: Part) -> Vec<(Diagnostic, Fingerprint)> {
    let (own, mut found) = (&part.inventory.operator_groups, Vec::new());
    if part.inventory.namespaces.is_empty() {
        return found;
    }
    for manifest in part.site.written_anywhere() {
        let Manifest::OperatorGroup(group) = manifest else {
            continue;
        };
        let Some(chosen) = group.selector() else {
            continue;
        };
        if own.iter().any(|one| {
            one.name == group.name
                && (group.namespace.is_empty() || one.namespace == group.namespace)
        }) {
            continue;
        }
        for namespace in &part.inventory.namespaces {
            let labels = namespace.read(KeyCase::Exact).map(|one| one.labels());
            if labels.is_ok_and(|labels| selector::matches(chosen, &labels)) {
                let cause = message!(
                    "the OperatorGroup {} of another kustomization selects this Namespace",
                    group.name
                );
                let reason = Diagnostic::unread(Code::Clusters, cause).at(&namespace.at);
                let content = Fingerprint::of(("selected", &group.name, &namespace.name));
                found.push((reason.help(DECLARE), content));
            }
        }
    }
    found
}

/// What loose files grant in a folder such as `clusters/prod`, and before only in another.
fn promotions(old_ledger: &mut Ledger, [old, new]: [Part; 2]) -> Vec<Unread> {
    let mut known = HashSet::default();
    for (environment, claim, _) in claims(old) {
        old_ledger.note_once(Fingerprint::of((environment, claim)));
        known.insert(claim);
    }
    let mut unread = Vec::new();
    for (environment, claim, manifest) in claims(new) {
        if known.contains(&claim) {
            let cause = message!(
                "this is new under {}, whose loose files are judged together with the others",
                environment.join("/")
            );
            let reason = Diagnostic::unread(Code::Clusters, cause).at(&manifest.header().at);
            let help = "if the folders are different clusters, say so under `clusters` in \
                        rolecast.yaml";
            let content = Fingerprint::of((environment, claim));
            unread.push(Unread::new(reason.help(help), [content]));
        }
    }
    unread
}

fn claims(part: Part) -> Vec<(Vec<String>, Fingerprint, Manifest)> {
    let mut claims = Vec::new();
    if part.cluster.name.is_some() {
        return claims;
    }
    for file in part.cluster.files() {
        let environment = deploy::environment(&tree::parent(&file.place));
        if environment.is_empty() {
            continue;
        }
        let parsed = part.site.side.loader.parse([&file.entry]);
        for manifest in parsed.into_iter().flat_map(|file| file.manifests) {
            let mut add = |claim| claims.push((environment.clone(), claim, manifest.clone()));
            match &manifest {
                Manifest::Rbac(document) if document.kind.ends_with("Binding") => {
                    if let Ok(binding) = document.read(KeyCase::Exact) {
                        for subject in &binding.subjects {
                            add(super::dropped::claim(binding, subject));
                        }
                    }
                }
                other if other.may_grant() => add(other.header().digest),
                _ => {}
            }
        }
    }
    claims
}
