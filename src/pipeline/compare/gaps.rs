//! Changes that show no gain within one cluster's input, and may still be one.
//!
//! Each becomes unread in NEW. OLD's ledger gets the same fingerprints for all that it had, read or
//! not, so that only an addition counts as a change.

use std::collections::BTreeSet;

use foldhash::HashSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::dropped;
use crate::deploy::Cluster;
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::evaluate::Evaluation;
use crate::fingerprint::Fingerprint;
use crate::load::{Inventory, Unread};
use crate::model::rbac::RoleOrBinding;
use crate::model::{ParsedFile, Valid};
use crate::pipeline::site::Site;
use crate::rbac::{Identity, Kind, Object, selector};

/// Past this many combinations a rule counts as one thing, so narrowing it is a change too.
const MOST_COMBINATIONS: usize = 1000;

/// `inventory` is NEW's, and `places` are OLD's and NEW's.
pub(crate) fn add(
    old: &mut Evaluation,
    new: &mut Evaluation,
    inventory: &Inventory,
    places: [(&Site, &Cluster); 2],
) {
    let site = places[1].0;
    let everything = || new.objects.iter().chain(site.side.baseline.objects());
    let selectors: Vec<&LabelSelector> = everything().flat_map(Object::selectors).collect();
    let mut unread = unknown_roles(&new.objects, site);
    if !unread.is_empty() {
        for content in old.objects.iter().flat_map(bound) {
            old.ledger.note_once(content);
        }
    }
    let of_roles = [
        unknown_aggregates(&new.objects, &selectors),
        used_elsewhere(&new.objects, &selectors, site),
    ]
    .concat();
    if !of_roles.is_empty() {
        for role in old
            .objects
            .iter()
            .filter(|object| !object.rules().is_empty())
        {
            let keys = aggregate_labels(role)
                .map(Fingerprint::of)
                .chain([Fingerprint::of(&role.id)]);
            for content in keys.flat_map(|key| permissions(key, role)) {
                old.ledger.note_once(content);
            }
        }
    }
    unread.extend(of_roles);
    unread.extend(catalogs_and_groups(inventory, new, site));
    dropped::note(&mut old.ledger, places[0]);
    unread.extend(dropped::find(&new.objects, places[1]));
    for one in unread {
        new.ledger.add(one.if_changed());
    }
}

/// One for each subject of a binding.
fn bound(binding: &Object) -> impl Iterator<Item = Fingerprint> {
    binding.subjects().iter().map(|subject| {
        Fingerprint::of((
            binding.bound_role(),
            binding.scope(),
            &subject.kind,
            &subject.namespace,
            &subject.name,
        ))
    })
}

/// One for each thing that `role` allows, under `key`.
fn permissions(key: Fingerprint, role: &Object) -> Vec<Fingerprint> {
    let mut all = Vec::new();
    for rule in role.rules() {
        let lists = rule.lists().map(|(_, values)| values);
        if lists.iter().fold(1_usize, |product, values| {
            product.saturating_mul(values.len().max(1))
        }) > MOST_COMBINATIONS
        {
            all.push(Fingerprint::of((key, &**rule)));
            continue;
        }
        let mut combinations = vec![key];
        for (position, values) in lists
            .iter()
            .enumerate()
            .filter(|(_, values)| !values.is_empty())
        {
            let extended = combinations.iter().flat_map(|start| {
                values
                    .iter()
                    .map(move |value| Fingerprint::of((start, position, value)))
            });
            combinations = extended.collect();
        }
        all.extend(combinations);
    }
    all
}

fn unknown_roles(objects: &[Object], site: &Site) -> Vec<Unread> {
    let known: HashSet<&Identity> = objects.iter().map(|object| &object.id).collect();
    let mut unread = Vec::new();
    for binding in objects
        .iter()
        .filter(|object| !object.subjects().is_empty())
    {
        if let Some(role) = binding
            .bound_role()
            .filter(|role| !known.contains(role) && !site.side.baseline.has(role))
        {
            let cause = message!(
                "this binds {}, whose rules are neither in the input nor Kubernetes' own",
                role
            );
            let reason = Diagnostic::unread(Code::UnknownRole, cause).at(&binding.origin.at);
            unread.push(Unread::new(
                reason.help("add the role to the input, or look it up on the cluster"),
                bound(binding),
            ));
        }
    }
    unread
}

/// OLM's own are for an OperatorGroup's roles, and always come with one for `admin`, `edit` or
/// `view`.
fn aggregate_labels(role: &Object) -> impl Iterator<Item = &str> {
    let keys = role
        .labels
        .iter()
        .filter(|(_, value)| &***value != "false")
        .map(|(key, _)| &**key);
    keys.filter(|key| {
        role.id.kind == Kind::ClusterRole
            && key.contains("aggregate-to")
            && !key.starts_with("olm.opgroup.permissions/")
    })
}

fn unknown_aggregates(objects: &[Object], selectors: &[&LabelSelector]) -> Vec<Unread> {
    let mut known = HashSet::default();
    for selector in selectors {
        known.extend(
            selector
                .match_labels
                .iter()
                .flatten()
                .map(|(key, _)| key.as_str()),
        );
        known.extend(
            selector
                .match_expressions
                .iter()
                .flatten()
                .map(|expression| expression.key.as_str()),
        );
    }
    let mut unread = Vec::new();
    for role in objects {
        for label in aggregate_labels(role).filter(|label| !known.contains(label)) {
            let cause = message!(
                "{} has the label {}, and the role that gathers those is not in the input",
                role.id,
                label
            );
            let reason = Diagnostic::unread(Code::UnknownAggregate, cause).at(&role.origin.at);
            let reason = reason.help(
                "add that role and its bindings to the input, or look them up on the cluster",
            );
            unread.push(Unread::new(
                reason,
                permissions(Fingerprint::of(label), role),
            ));
        }
    }
    unread
}

/// Tops that are judged apart may well be applied to one cluster. So a role that nothing here uses
/// matters if anything in the repository refers to it.
fn used_elsewhere(objects: &[Object], selectors: &[&LabelSelector], site: &Site) -> Vec<Unread> {
    let Some(survey) = site.discovery().filter(|survey| survey.has_nested_tops()) else {
        return Vec::new();
    };
    let bound_here: HashSet<Identity> = objects.iter().filter_map(Object::bound_role).collect();
    let is_selected = |role: &Object, selectors: &[&LabelSelector]| {
        role.id.kind == Kind::ClusterRole
            && selectors
                .iter()
                .any(|selector| selector::matches(selector, &role.labels))
    };
    let unused: Vec<&Object> = objects
        .iter()
        .filter(|role| {
            !role.rules().is_empty()
                && !bound_here.contains(&role.id)
                && !is_selected(role, selectors)
        })
        .collect();
    if unused.is_empty() {
        return Vec::new();
    }
    let files = site
        .side
        .loader
        .parse(survey.manifest_files().map(|file| &file.entry));
    let written: Vec<Valid<RoleOrBinding>> = files
        .iter()
        .flat_map(ParsedFile::roles_and_bindings)
        .collect();
    let named: HashSet<(&str, &str)> = written
        .iter()
        .map(|one| (&*one.value.role_ref.kind, &*one.value.role_ref.name))
        .collect();
    let gathering = written.iter().filter_map(|one| {
        one.value
            .aggregation_rule
            .as_ref()?
            .cluster_role_selectors
            .as_ref()
    });
    let gathering: Vec<&LabelSelector> = gathering.flatten().collect();
    let used = unused.into_iter().filter(|role| {
        named.contains(&(role.id.kind.name(), &role.id.name)) || is_selected(role, &gathering)
    });
    let unread = used.map(|role| {
        let cause = message!(
            "{} is bound only outside the kustomization that holds it",
            role.id
        );
        let reason = Diagnostic::unread(Code::Clusters, cause).at(&role.origin.at);
        let reason =
            reason.help("if both are for one cluster, say so under `clusters` in rolecast.yaml");
        Unread::new(reason, permissions(Fingerprint::of(&role.id), role))
    });
    unread.collect()
}

fn catalogs_and_groups(inventory: &Inventory, evaluation: &Evaluation, site: &Site) -> Vec<Unread> {
    let mut unread = Vec::new();
    for catalog in inventory
        .catalog_objects
        .iter()
        .filter(|catalog| !catalog.is_unparsed())
    {
        let cause = message!(
            "this {} decides which bundles are installed, and its image is not read",
            words(&catalog.kind)
        );
        let reason = Diagnostic::unread(Code::Catalog, cause).at(&catalog.at);
        unread.push(Unread::new(
            reason.help("extract both versions of the catalog, and compare with each"),
            [catalog.digest],
        ));
    }
    if site
        .discovery()
        .is_none_or(|survey| !survey.has_nested_tops())
    {
        return unread;
    }
    let subscribed = inventory
        .subscriptions
        .iter()
        .map(|subscription| subscription.namespace.as_str());
    let in_use: BTreeSet<&str> = evaluation
        .installs
        .iter()
        .filter_map(|install| install.namespace.as_deref())
        .chain(subscribed)
        .collect();
    for group in inventory
        .operator_groups
        .iter()
        .filter(|group| !in_use.contains(group.namespace.as_str()))
    {
        let cause =
            "this OperatorGroup sets the reach of operators that are not in the same kustomization";
        let reason = Diagnostic::unread(Code::Clusters, cause).at(&group.at);
        unread.push(Unread::new(
            reason.help("if both are for one cluster, say so under `clusters` in rolecast.yaml"),
            [group.digest],
        ));
    }
    unread
}
