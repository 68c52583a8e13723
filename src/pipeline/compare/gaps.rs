//! Changes that show no gain within one cluster's input, and may still be one.
//!
//! Each becomes unread in NEW. OLD's ledger gets the same fingerprints for all that it had, read or
//! not, so that only an addition counts as a change.

use std::collections::BTreeSet;

use foldhash::HashSet;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::contents::{against_old, permissions};
use super::elsewhere::{self, Part};
use super::{dropped, openshift};
use crate::catalog::Bundle;
use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::dump::Dump;
use crate::evaluate::Evaluation;
use crate::fingerprint::Fingerprint;
use crate::installers::Install;
use crate::load::{Inventory, Unread};
use crate::lock::{Lock, RUN_VENDOR, Source};
use crate::model::olm::{CatalogObject, Subscription};
use crate::model::{Document, Valid};
use crate::parallel;
use crate::rbac::baseline::with_identity;
use crate::rbac::subject::{Subject, SubjectKind};
use crate::rbac::{Identity, Kind, Object};
use crate::yaml::KeyCase;

/// `parts` are OLD's and NEW's.
pub(super) fn add(
    old: &mut Evaluation,
    new: &mut Evaluation,
    parts: [Part; 2],
    dump: Option<&Dump>,
) {
    let everything = || new.objects.iter().chain(new.baseline.objects());
    let selectors: Vec<&LabelSelector> = everything().flat_map(Object::selectors).collect();
    let mut unread = unknown_roles(new);
    if !unread.is_empty() {
        for content in old
            .objects
            .iter()
            .flat_map(|binding| bound(binding, &old.objects))
        {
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
    unread.extend(catalogs(parts[1].inventory, &parts[1].site.lock));
    unread.extend(lifted_caps(new, parts));
    unread.extend(elsewhere::find(old, new, parts));
    unread.extend(openshift::find(old, new, parts));
    unread.extend(
        dump.into_iter()
            .flat_map(|dump| awaiting_approval(dump, parts)),
    );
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

/// One for each subject of a binding, and for each member of those that are Groups in `objects`.
fn bound(binding: &Object, objects: &[Object]) -> Vec<Fingerprint> {
    let mut subjects: Vec<Subject> = binding
        .subjects()
        .iter()
        .filter_map(|one| Subject::of(one, binding))
        .collect();
    for group in subjects
        .clone()
        .iter()
        .filter(|one| one.kind == SubjectKind::Group)
    {
        let versions = with_identity(objects, &Identity::new(Kind::Group, "", group.name));
        subjects.extend(
            versions
                .iter()
                .flat_map(Object::members)
                .map(|user| Subject::user(user)),
        );
    }
    let role = binding.bound_role();
    subjects
        .iter()
        .map(|subject| Fingerprint::of((&role, binding.scope(), subject)))
        .collect()
}

fn unknown_roles(evaluation: &Evaluation) -> Vec<Unread> {
    let Evaluation {
        objects, baseline, ..
    } = evaluation;
    let mut unread = Vec::new();
    for binding in objects
        .iter()
        .filter(|object| !object.subjects().is_empty())
    {
        if let Some(role) = binding
            .bound_role()
            .filter(|role| baseline.find(objects, role).is_empty())
        {
            let cause = message!(
                "this binds {}, whose rules are neither in the input nor {}",
                role,
                words(baseline.description())
            );
            let reason = Diagnostic::unread(Code::UnknownRole, cause).at(&binding.origin.at);
            unread.push(Unread::new(
                reason.help("add the role to the input, or look it up on the cluster"),
                bound(binding, objects),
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

/// Under Manual approval both sides have what the dump says runs, whatever they ask for.
fn awaiting_approval(dump: &Dump, parts: [Part; 2]) -> Vec<Unread> {
    let [old, new] = parts.map(|part| {
        let all = part.inventory.subscriptions.iter();
        all.filter_map(|one| one.read(KeyCase::Exact).ok())
            .collect::<Vec<_>>()
    });
    let facts = &parts[1].site.settings(parts[1].cluster).facts;
    let place = |one: &Valid<Subscription>| {
        facts
            .namespace_for(&one.document.namespace)
            .map(String::from)
    };
    let asked = |one: &Valid<Subscription>| {
        Fingerprint::of((&one.spec.channel, &one.spec.starting_csv, &one.spec.source))
    };
    let mut unread = Vec::new();
    for one in &new {
        let (namespace, package) = (place(one), &one.spec.package);
        let is_manual = new
            .iter()
            .any(|other| place(other) == namespace && other.spec.is_manual());
        let is_running = dump
            .installed_csv(namespace.as_deref().unwrap_or_default(), package)
            .is_some();
        let earlier = old
            .iter()
            .find(|other| place(other) == namespace && other.spec.package == *package);
        if is_manual
            && is_running
            && facts.pinned(package).is_none()
            && earlier.is_some_and(|earlier| asked(earlier) != asked(one))
        {
            let cause = message!(
                "this asks for another version of {}, and only the one in the cluster dump is judged",
                package
            );
            let reason = Diagnostic::unread(Code::Approval, cause).at(one.at());
            unread.push(Unread::new(
                reason.help("--pin the version that will be approved"),
                [Fingerprint::unique()],
            ));
        }
    }
    unread
}

fn catalogs(inventory: &Inventory, lock: &Lock) -> Vec<Unread> {
    let mut unread = Vec::new();
    let is_vendored = |catalog: &Document<CatalogObject>| {
        let Ok(catalog) = catalog.read(KeyCase::Exact) else {
            return false;
        };
        let mut own = lock.sources();
        own.retain(|source| source.name == catalog.name());
        // One that no object stands behind is taken by Subscriptions elsewhere, whatever this says.
        let is_stale =
            |source: &&Source| source.declared.is_none() && source.image != catalog.image();
        !own.iter().any(is_stale)
            && own
                .iter()
                .any(|source| source.declared.as_ref().unwrap_or(&source.image) == catalog.image())
    };
    for catalog in inventory
        .catalog_objects
        .iter()
        .filter(|catalog| !catalog.is_unparsed() && !is_vendored(catalog))
    {
        let cause = message!(
            "this {} decides which bundles are installed, and its image is not read",
            words(&catalog.kind)
        );
        let reason = Diagnostic::unread(Code::Catalog, cause).at(&catalog.at);
        unread.push(Unread::new(reason.help(RUN_VENDOR), [catalog.digest]));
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
