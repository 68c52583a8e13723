//! How OLM takes an operator's namespaced roles to its targets: by copying them into each,
//! or for all namespaces by promoting them to cluster scope.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::Targets;
use super::owned::Claimed;
use super::{OlmLabels, Placed};
use crate::diagnostic::{Code, Diagnostic};
use crate::installers::{Context, Expansion};
use crate::mode::Coverage;
use crate::rbac::access::{Access, Axis};
use crate::rbac::baseline::Baseline;
use crate::rbac::index::{Budget, RuleIndex, SubresourceWildcards, TooIntricate};
use crate::rbac::{Class, Identity, Kind, Object, Origin, Rule, Rules};
use crate::yaml::Located;

/// An operator that works everywhere must be able to see where that is.
pub(crate) fn with_namespaces_rule(rules: &[Located<Rule>]) -> Rules {
    rules
        .iter()
        .cloned()
        .chain([Rule::new("", "namespaces", "get list watch").into()])
        .collect()
}

/// `created` is what the InstallPlan creates.
pub(super) fn copy_to_targets(
    context: &Context,
    operator: &Placed,
    created: &[&Object],
    claimed: &[Claimed],
    olm_labels: OlmLabels,
    out: &mut Expansion,
) {
    // The plan's own come first: a role and a binding for each entry of `permissions`.
    let planned = 2 * operator.csv.strategy().permissions.len();
    let mut originals: Vec<&Object> = created.iter().copied().take(planned).collect();
    let baseline = context.baseline;
    let stays_home = matches!(&operator.targets, Targets::Only(names) if names.iter().all(|name| *name == operator.namespace));
    if originals.is_empty() || stays_home {
        return;
    }
    match is_covered(operator, created.iter().copied(), baseline) {
        Ok(false) => {}
        Ok(true) => return,
        Err(TooIntricate) => {
            let cause = "this CSV's `permissions` and `clusterPermissions` overlap in more ways \
                         than the limit for comparing rules allows";
            return out.diagnostics.push(
                Diagnostic::error(Code::Limit, cause)
                    .at(operator.csv.at())
                    .help("use fewer or simpler rules"),
            );
        }
    }
    // A report counts the copy all the same: the reference could be added on the cluster.
    let needs_reference =
        operator.targets != Targets::All && context.mode.coverage != Coverage::Everything;
    let mut taken: BTreeSet<&Identity> = originals.iter().map(|object| &object.id).collect();
    for one in claimed {
        if (one.is_referenced || !needs_reference) && taken.insert(&one.object.id) {
            originals.push(&one.object);
        }
    }
    let by = &operator.targeted_by;
    let Targets::Only(targets) = &operator.targets else {
        for (position, original) in originals.into_iter().enumerate() {
            let promoted = promoted(original, by);
            // OLM leaves alone what has the name already, so a binding may come to mean that role.
            let exists = || {
                baseline.get(&promoted.id).is_some()
                    || created.iter().any(|other| other.id == promoted.id)
            };
            if position < planned || !exists() {
                out.add([promoted]);
            }
        }
        return;
    };
    let originals = || originals.iter().copied();
    let bytes: usize = originals().map(Object::size).sum();
    if !out.objects.has_room(
        originals().count() * targets.len(),
        bytes.saturating_mul(targets.len()),
        operator.csv.at(),
    ) {
        return;
    }
    for original in originals() {
        let origin = Origin::new(
            &original.origin.at,
            format!("{}, copied to a target by {by}", original.origin.step),
        );
        for target in targets
            .iter()
            .filter(|target| **target != operator.namespace)
        {
            let id = Identity::new(original.id.kind, target, &original.id.name);
            let labels = olm_labels.labels([
                ("olm.owner.namespace", target.as_str()),
                ("olm.copiedFrom", &operator.namespace),
            ]);
            out.add([Object {
                id,
                origin: origin.clone(),
                ..original.clone()
            }
            .labelled(&labels)]);
        }
    }
}

/// The labels stay those of the original, its hash among them.
fn promoted(original: &Object, by: &str) -> Object {
    let step = format!(
        "{}, promoted to cluster scope by {by}",
        original.origin.step
    );
    let origin = Origin::new(&original.origin.at, step).of_class(Class::Promoted);
    let name = &original.id.name;
    let promoted = match original.bound_role() {
        Some(role) => Object::binding(
            None,
            name,
            (Kind::ClusterRole, &role.name),
            original.subjects().to_vec(),
            &origin,
        ),
        None => Object::role_sharing(None, name, with_namespaces_rule(original.rules()), &origin),
    };
    promoted.labelled(&original.labels)
}

/// OLM copies and promotes nothing if each account already has all of its `permissions`
/// cluster-wide.
///
/// Its test is not the API server's: `*/log` is plain text to it, a rule without names is asked
/// as the name "", and only bindings that name the account count, not those to its groups.
fn is_covered<'a>(
    operator: &Placed,
    objects: impl Iterator<Item = &'a Object> + Clone,
    baseline: &'a Baseline,
) -> Result<bool, TooIntricate> {
    let roles: BTreeMap<&Identity, &Object> =
        objects.clone().map(|object| (&object.id, object)).collect();
    let mut held: BTreeMap<&str, Vec<&Rule>> = BTreeMap::new();
    for binding in objects.filter(|object| object.id.kind == Kind::ClusterRoleBinding) {
        let role = binding
            .bound_role()
            .and_then(|id| roles.get(&id).copied().or_else(|| baseline.get(&id)));
        let is_own = |kind: &str, namespace: Option<&str>| {
            kind == "ServiceAccount" && namespace == Some(&operator.namespace)
        };
        for account in binding
            .subjects()
            .iter()
            .filter(|subject| is_own(&subject.kind, subject.namespace.as_deref()))
        {
            held.entry(&account.name).or_default().extend(
                role.iter()
                    .flat_map(|role| role.rules())
                    .map(|rule| &**rule),
            );
        }
    }
    let (mut indexes, mut budget) = (BTreeMap::new(), Budget::default());
    for entry in &operator.csv.strategy().permissions {
        let account = entry.service_account_name.as_str();
        let rules = || held.get(account).into_iter().flatten().copied();
        let index = indexes
            .entry(account)
            .or_insert_with(|| RuleIndex::new(rules(), SubresourceWildcards::Literal));
        for access in entry
            .rules
            .iter()
            .flat_map(|rules| rules.iter())
            .flat_map(|rule| Access::of(rule, false))
        {
            let asked = if access.values(Axis::Name).is_empty() {
                access.with(Axis::Name, &[""])
            } else {
                access
            };
            if !index.uncovered(asked, &mut budget)?.is_empty() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
