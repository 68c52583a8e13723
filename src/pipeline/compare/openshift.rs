//! Changes to Groups, SCCs and Argo CD whose effect lies beyond one cluster's input.

use std::cell::LazyCell;

use foldhash::HashSet;

use super::contents::against_old;
use super::elsewhere::{DECLARE, Part};
use super::outside::Outside;
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::evaluate::Evaluation;
use crate::fingerprint::Fingerprint;
use crate::installers::argocd::Operator;
use crate::load::Unread;
use crate::model::olm::Subscription;
use crate::model::{Document, Manifest};
use crate::pipeline::state::is_openshifts_default;
use crate::rbac::baseline::with_identity;
use crate::rbac::{Class, Kind, Object};
use crate::text::word_starts;
use crate::yaml::KeyCase;

const BY_HAND: &str = "review the change by hand, or compare with a --cluster-dump";

/// What is unread in NEW. OLD's ledger is told what it had already.
pub(super) fn find(before: &mut Evaluation, after: &Evaluation, parts: [Part; 2]) -> Vec<Unread> {
    let outside = LazyCell::new(|| Outside::new(parts[1]));
    let mut unread = Vec::new();
    let is_stated = parts[1]
        .site
        .settings(parts[1].cluster)
        .facts
        .platform
        .is_some();
    let may_be_openshift =
        !is_stated && !after.baseline.is_dump() && !after.baseline.is_openshift();
    for object in &after.objects {
        if object.id.kind == Kind::Group && has_new_member(object, before) {
            let reason = further_use_of_group(object, after, parts[1], &outside);
            unread.extend(reason.map(|reason| Unread::new(reason, [Fingerprint::unique()])));
        } else if is_graver(object, before) && may_have_other_users(object, after, &outside) {
            let cause = message!(
                "{} allows more, and may have users that are not judged with it",
                object.id
            );
            let reason = Diagnostic::unread(Code::Clusters, cause).at(&object.origin.at);
            unread.push(Unread::new(reason.help(BY_HAND), [Fingerprint::unique()]));
        } else if may_be_openshift && changes_default(object, before, after) {
            let cause = message!(
                "on OpenShift, {} is a default role that the platform binds",
                object.id
            );
            let reason = Diagnostic::unread(Code::Platform, cause).at(&object.origin.at);
            unread.push(Unread::new(
                reason.help("set `platform`"),
                [Fingerprint::unique()],
            ));
        }
    }

    unread.extend(against_old(
        argocd(parts[1]),
        || argocd(parts[0]),
        &mut before.ledger,
    ));
    unread
}

fn has_new_member(group: &Object, before: &Evaluation) -> bool {
    let earlier = with_identity(&before.objects, &group.id)
        .iter()
        .flat_map(Object::members);
    let earlier: HashSet<&String> = earlier.map(|user| &user.1).collect();
    group
        .members()
        .iter()
        .any(|user| !earlier.contains(&user.1))
}

fn is_bound(group: &Object, after: &Evaluation) -> bool {
    let mut subjects = after
        .objects
        .iter()
        .chain(after.baseline.objects())
        .flat_map(Object::subjects);
    subjects.any(|subject| subject.kind == "Group" && subject.name == group.id.name)
}

fn further_use_of_group(
    group: &Object,
    after: &Evaluation,
    part: Part,
    outside: &Outside,
) -> Option<Diagnostic> {
    let name = group.id.name.as_str();
    let mut instances = part
        .inventory
        .argocd
        .iter()
        .filter_map(|one| one.read(KeyCase::Exact).ok());
    let has_left_out = part
        .cluster
        .overlays()
        .any(|overlay| !overlay.left_out().is_empty());
    // A Group is there to be bound, and only a dump shows that nothing does.
    let may_be_bound = || !after.baseline.is_dump() || has_left_out || outside.names(name);
    let (code, cause, help) = if outside.binds_group(name) {
        (
            Code::Clusters,
            "is bound outside the kustomization that holds it",
            DECLARE,
        )
    } else if instances.any(|one| word_starts(&one.spec.rbac.policy, name).next().is_some()) {
        (
            Code::ArgoCd,
            "has a role in Argo CD, which is not judged",
            "review the change by hand",
        )
    } else if !is_bound(group, after) && may_be_bound() {
        (
            Code::UnboundGroup,
            "what binds it is not in the input",
            BY_HAND,
        )
    } else {
        return None;
    };
    let cause = message!("{} has a new member, and {}", group.id, words(cause));
    Some(
        Diagnostic::unread(code, cause)
            .at(&group.origin.at)
            .help(help),
    )
}

/// A role that the input binds is its own, and a gain shows by that binding.
fn changes_default(role: &Object, before: &Evaluation, after: &Evaluation) -> bool {
    role.id.kind == Kind::ClusterRole
        && role.origin.class == Class::Plain
        && with_identity(&before.objects, &role.id)
            .iter()
            .all(|earlier| earlier.body != role.body)
        && is_openshifts_default(&role.id.name)
        && !after
            .objects
            .iter()
            .any(|one| !one.subjects().is_empty() && one.bound_role().as_ref() == Some(&role.id))
}

fn is_graver(object: &Object, before: &Evaluation) -> bool {
    object.scc_class().is_some_and(|class| {
        let earlier = before.baseline.scc(&before.objects, &object.id.name);
        class > earlier.map(|(class, _)| class).unwrap_or_default()
    })
}

/// The built-in defaults lack most of the platform's accounts, and many CSVs name an SCC.
fn may_have_other_users(scc: &Object, after: &Evaluation, outside: &Outside) -> bool {
    let is_default = !after.baseline.is_dump() && after.baseline.default_for(&scc.id).is_some();
    let lacks_package = after
        .ledger
        .unread()
        .iter()
        .any(|one| one.reason.package.is_some());
    is_default || lacks_package || outside.uses_scc(&scc.id.name) || outside.names(&scc.id.name)
}

/// The operator's Subscription and an instance, where they are in different tops.
fn argocd(part: Part) -> Vec<(Diagnostic, Fingerprint)> {
    fn operator(subscription: &Document<Subscription>) -> Option<Operator<'_>> {
        Operator::subscribed(
            subscription.read(KeyCase::Exact).ok()?.value,
            &subscription.at,
        )
    }
    let (inventory, mut found) = (part.inventory, Vec::new());
    let own: Vec<_> = inventory
        .subscriptions
        .iter()
        .filter_map(|one| Some((operator(one)?, &one.at)))
        .collect();
    if own.is_empty() && inventory.argocd.is_empty() {
        return found;
    }
    for manifest in part.site.written_anywhere() {
        match manifest {
            Manifest::ArgoCd(instance)
                if inventory.argocd.iter().all(|one| one.name != instance.name) =>
            {
                for (operator, at) in &own {
                    let cause =
                        "this sets the roles of an Argo CD that is in another kustomization";
                    let reason = Diagnostic::unread(Code::Clusters, cause)
                        .at(at)
                        .help(DECLARE);
                    found.push((reason, operator.fingerprint()));
                }
            }
            Manifest::Subscription(subscription) if own.is_empty() => {
                let Some(operator) = operator(subscription) else {
                    continue;
                };
                for instance in inventory
                    .argocd
                    .iter()
                    .filter(|one| operator.widens(&one.namespace))
                {
                    let cause =
                        "a Subscription in another kustomization may give this Argo CD wider roles";
                    let reason = Diagnostic::unread(Code::Clusters, cause)
                        .at(&instance.at)
                        .help(DECLARE);
                    found.push((
                        reason,
                        Fingerprint::of(("instance", &instance.namespace, &instance.name)),
                    ));
                }
            }
            _ => {}
        }
    }
    found
}
