//! Changes that show no gain within one cluster's input, and may still be one.
//!
//! Each becomes unread in NEW. OLD's ledger gets the same fingerprints for all that it had, read or
//! not, so that only an addition counts as a change.

use std::collections::BTreeSet;

use foldhash::HashSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::contents::{against_old, permissions};
use super::dropped;
use super::elsewhere::{self, Part};
use crate::catalog::Bundle;
use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::evaluate::Evaluation;
use crate::fingerprint::Fingerprint;
use crate::installers::Install;
use crate::load::{Inventory, Unread};
use crate::parallel;
use crate::pipeline::site::Site;
use crate::rbac::{Identity, Kind, Object};
use crate::yaml::KeyCase;

/// `parts` are OLD's and NEW's.
pub(super) fn add(old: &mut Evaluation, new: &mut Evaluation, parts: [Part; 2]) {
    let site = parts[1].site;
    let everything = || new.objects.iter().chain(site.side.baseline.objects());
    let selectors: Vec<&LabelSelector> = everything().flat_map(Object::selectors).collect();
    let mut unread = unknown_roles(&new.objects, site);
    if !unread.is_empty() {
        for content in old.objects.iter().flat_map(bound) {
            old.ledger.note_once(content);
        }
    }
    let of_roles = unknown_aggregates(&new.objects, &selectors);
    if !of_roles.is_empty() {
        for role in old
            .objects
            .iter()
            .filter(|object| !object.rules().is_empty())
        {
            let keys = aggregate_labels(role).map(Fingerprint::of);
            for content in keys.flat_map(|key| permissions(key, role)) {
                old.ledger.note_once(content);
            }
        }
    }
    unread.extend(of_roles);
    unread.extend(catalogs(parts[1].inventory));
    unread.extend(lifted_caps(new, parts));
    unread.extend(elsewhere::find(old, new, parts));
    let in_old = || dependencies(&old.installs, parts[0]);
    unread.extend(against_old(
        dependencies(&new.installs, parts[1]),
        in_old,
        &mut old.ledger,
    ));
    let places = parts.map(|part| (part.site, part.cluster));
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

/// Reports count every role in spite of an OperatorGroup's account, so they show no gain when the
/// account goes.
fn lifted_caps(after: &Evaluation, parts: [Part; 2]) -> Vec<Unread> {
    let [old, new] = parts.map(|part| {
        let groups = part
            .inventory
            .operator_groups
            .iter()
            .filter_map(|group| group.read(KeyCase::Exact).ok());
        let caps = groups.map(|group| {
            (
                &group.document.namespace,
                &group.value.spec.service_account_name,
            )
        });
        caps.filter(|(_, account)| !account.is_empty())
            .collect::<BTreeSet<_>>()
    });
    let mut unread = Vec::new();
    for (namespace, account) in old.difference(&new) {
        let is_there = |install: &&Install| {
            install.csv.is_some()
                && (namespace.is_empty() || install.namespace.as_ref() == Some(namespace))
        };
        for install in after.installs.iter().filter(is_there) {
            let cause = message!(
                "OLM no longer installs this as the account {}, which capped its roles",
                account
            );
            let reason = Diagnostic::unread(Code::OperatorGroup, cause).at(&install.at);
            let help = "review all of its roles with `rolecast explain`";
            unread.push(Unread::new(reason.help(help), [Fingerprint::unique()]));
        }
    }
    unread
}

fn catalogs(inventory: &Inventory) -> Vec<Unread> {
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
    unread
}

/// What the bundles that nothing subscribes to depend on. It is not resolved, and has RBAC too.
fn dependencies(installs: &[Install], part: Part) -> Vec<(Diagnostic, Fingerprint)> {
    let direct: HashSet<&Location> = installs.iter().map(|one| &one.at).collect();
    let mut bundles: Vec<&Bundle> = part.inventory.offer.bundles.iter().collect();
    bundles.retain(|bundle| !bundle.metadata.package.is_empty() && direct.contains(&bundle.csv.at));
    let files = &part.site.side.loader.files;
    let of_each = parallel::map(&bundles, |bundle| {
        let mut found = Vec::new();
        for requirement in bundle.requirements(files) {
            let cause = message!(
                "this bundle depends on {}, which is not resolved",
                requirement
            );
            let reason = Diagnostic::unread(Code::Dependency, cause).at(&bundle.csv.at);
            let content = Fingerprint::of((bundle.operator(), requirement.without_versions()));
            found.push((
                reason.help("add a Subscription to it, and a --catalog"),
                content,
            ));
        }
        found
    });
    of_each.concat()
}
