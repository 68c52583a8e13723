//! How OLM takes an operator's namespaced roles to its targets: by copying them into each,
//! or for all namespaces by promoting them to cluster scope.

use std::collections::BTreeMap;

use super::groups::Targets;
use super::{OlmLabels, Placed};
use crate::diagnostic::{Code, Diagnostic};
use crate::installers::Expansion;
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

pub(crate) fn copy_to_targets(
    operator: &Placed,
    plan: &[[Object; 2]],
    shipped: &[Object],
    baseline: &Baseline,
    olm_labels: OlmLabels,
    out: &mut Expansion,
) {
    let namespaced: Vec<&[Object; 2]> = plan
        .iter()
        .filter(|[role, _]| role.id.kind == Kind::Role)
        .collect();
    let stays_home = matches!(&operator.targets, Targets::Only(names) if names.iter().all(|name| *name == operator.namespace));
    if namespaced.is_empty() || stays_home {
        return;
    }
    match is_covered(operator, plan.iter().flatten().chain(shipped), baseline) {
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
    let by = &operator.targeted_by;
    let Targets::Only(targets) = &operator.targets else {
        for [role, binding] in namespaced {
            let step = format!("{}, promoted to cluster scope by {by}", role.origin.step);
            let origin = Origin::new(&role.origin.at, step).of_class(Class::Promoted);
            let promoted = Object::role_sharing(
                None,
                &role.id.name,
                with_namespaces_rule(role.rules()),
                &origin,
            );
            // The hash labels stay those of the originals.
            let [promoted, bound] = promoted.bound_to(binding.subjects().to_vec());
            out.add([
                promoted.labelled(&role.labels),
                bound.labelled(&binding.labels),
            ]);
        }
        return;
    };
    let originals = || namespaced.iter().copied().flatten();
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
        let role = binding.bound_role().and_then(|id| {
            roles
                .get(&id)
                .copied()
                .or_else(|| baseline.objects().iter().find(|role| role.id == id))
        });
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
