//! The Argo CD operator (argoproj-labs/argocd-operator, cf5d1c0236) and OpenShift GitOps, which is
//! built on it (redhat-developer/gitops-operator, 5a448d94d1).
//!
//! Only reports have these roles. The operator keeps them up itself, and Argo CD needs them before
//! it can apply anything.

mod instance;
mod operator;
mod tables;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use self::instance::{Instance, LONGEST_NAME, Reach};
use self::operator::Flavor;
use super::{Context, Expansion, Install};
use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::mode::Coverage;
use crate::model::Valid;
use crate::model::argocd::{ArgoCd, Component, MANAGED_BY, Spec, Sso};
use crate::rbac::{Object, Origin, service_account};
use crate::yaml::KeyCase;

pub(crate) use operator::{DEFAULT_INSTANCE, Operator};

/// As far as it decides roles.
static DEFAULT_SPEC: LazyLock<Spec> = LazyLock::new(|| Spec {
    application_set: Some(Component::default()),
    sso: Sso {
        provider: "dex".into(),
    },
    ..Spec::default()
});

/// A Namespace with the label.
struct Managed<'a> {
    name: &'a str,
    by: &'a str,
    at: &'a Location,
}

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    if context.mode.coverage != Coverage::Everything {
        return;
    }
    let written = context.judge_all(&context.inventory.argocd, out);
    let managed = managed_namespaces(context);
    let mut operators = Operator::all(context, out);
    let manages_default = managed.iter().any(|one| one.by == DEFAULT_INSTANCE);
    if operators.is_empty() && (manages_default || !written.is_empty()) {
        let running = context.dump.and_then(Operator::of_dump);
        operators.push(running.unwrap_or_else(|| assumed_operator(context, out)));
    }
    let mut served = BTreeSet::new();
    for operator in &operators {
        let instances = instances(context, operator, &written, out);
        for instance in &instances {
            out.add(instance.own_roles());
        }
        if operator.at.is_some() {
            note_absent_instances(operator, &instances, out);
        }
        let homes: BTreeSet<String> = instances.iter().map(|one| one.namespace.clone()).collect();
        // It is not in the input, but what the input labels for it is.
        let elsewhere = managed
            .first()
            .filter(|_| !homes.contains(DEFAULT_INSTANCE) && operator.makes_default_instance());
        let elsewhere = elsewhere.map(|any| default_instance(context, operator, any.at));
        for instance in instances.iter().chain(&elsewhere) {
            for one in managed
                .iter()
                .filter(|one| one.by == instance.namespace && one.name != one.by)
            {
                let reach = if homes.contains(one.name) {
                    Reach::OtherInstances
                } else {
                    Reach::Managed
                };
                out.add(instance.managed_roles(one.name, reach, one.at));
            }
            served.insert(instance.namespace.clone());
        }
    }
    for one in managed.iter().filter(|one| !served.contains(one.by)) {
        let cause = message!(
            "this Namespace gives roles to the Argo CD in {}, which is not in the input",
            one.by
        );
        let help = "add that `ArgoCD` object to the same cluster's input";
        out.diagnostics.push(
            Diagnostic::unread(Code::ArgoCd, cause)
                .at(one.at)
                .help(help),
        );
    }
}

fn managed_namespaces<'a>(context: &Context<'a>) -> Vec<Managed<'a>> {
    let valid = context
        .inventory
        .namespaces
        .iter()
        .filter_map(|one| one.read(KeyCase::Exact).ok());
    let all = valid.map(|one| Managed {
        name: one.name(),
        by: one.value.metadata.labels.value(MANAGED_BY),
        at: one.at(),
    });
    all.filter(|one| !one.by.is_empty()).collect()
}

fn assumed_operator(context: &Context, out: &mut Expansion) -> Operator<'static> {
    let flavor = if context.baseline.is_openshift() {
        Flavor::OpenShiftGitops
    } else {
        Flavor::Community
    };
    let assumed = message!(
        "{} runs with its default settings (add its Subscription to the input)",
        words(flavor.name())
    );
    out.diagnostics
        .push(Diagnostic::assumption(Code::ArgoCd, assumed));
    Operator::assumed(flavor)
}

/// Those that the input causes.
fn instances<'a>(
    context: &Context,
    operator: &'a Operator,
    written: &[Valid<'a, ArgoCd>],
    out: &mut Expansion,
) -> Vec<Instance<'a>> {
    let mut instances = Vec::new();
    for manifest in written {
        if manifest.name().len() > LONGEST_NAME {
            let cause = message!(
                "past {} characters in this name, the operator gives its accounts other names",
                LONGEST_NAME
            );
            out.diagnostics.push(
                Diagnostic::unread(Code::ArgoCd, cause)
                    .at(manifest.at())
                    .help("shorten it"),
            );
        }
        let instance = Instance {
            name: manifest.name(),
            namespace: context.namespace_of(manifest.document, out),
            spec: &manifest.value.spec,
            ..default_instance(context, operator, manifest.at())
        };
        let reach = if instance.is_cluster_wide() {
            "cluster-scoped"
        } else {
            "namespace-scoped"
        };
        let mode = format!("{reach}, under {}", operator.flavor.name());
        out.installs.push(Install::of(
            manifest.document,
            Some(&instance.namespace),
            mode,
        ));
        instances.push(instance);
    }
    let Some(at) = operator
        .at
        .filter(|_| operator.flavor == Flavor::OpenShiftGitops)
    else {
        return instances;
    };
    let is_taken_over = instances
        .iter()
        .any(|one| one.name == DEFAULT_INSTANCE && one.namespace == DEFAULT_INSTANCE);
    if operator.makes_default_instance() && !is_taken_over {
        instances.push(default_instance(context, operator, at));
    }
    let (name, origin) = (
        "gitops-service-cluster",
        Origin::new(at, "OpenShift GitOps, for its console service"),
    );
    let backend = Object::role(None, name, tables::rules(tables::BACKEND), &origin);
    out.add(backend.bound_to(vec![service_account(Some(DEFAULT_INSTANCE), name)]));
    instances
}

fn default_instance<'a>(
    context: &Context,
    operator: &'a Operator,
    at: &'a Location,
) -> Instance<'a> {
    Instance {
        name: DEFAULT_INSTANCE,
        namespace: DEFAULT_INSTANCE.into(),
        spec: &DEFAULT_SPEC,
        at,
        operator,
        is_on_openshift: context.baseline.is_openshift(),
    }
}

/// An instance that is made elsewhere gets its cluster-wide roles by this Subscription.
fn note_absent_instances(operator: &Operator, instances: &[Instance], out: &mut Expansion) {
    for namespace in operator.stated_cluster_config() {
        if instances
            .iter()
            .all(|instance| instance.namespace != namespace)
        {
            let cause = message!(
                "ARGOCD_CLUSTER_CONFIG_NAMESPACES gives cluster-wide roles to any Argo CD in {}, and the input has none there",
                namespace
            );
            let help = "add that `ArgoCD` object to the same cluster's input, or name only the namespaces that have one";
            out.diagnostics.push(
                Diagnostic::unread(Code::ArgoCd, cause)
                    .at_each(operator.at)
                    .help(help),
            );
        }
    }
}
