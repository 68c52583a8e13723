//! Replicated KOTS: what `kots install` creates (replicatedhq/kots, v1.46.0 and v1.131.4).

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, Expansion, Install};
use crate::diagnostic::{Code, Diagnostic, Message, message, words};
use crate::model::Valid;
use crate::model::kots::{API_VERSION, Application};
use crate::rbac::validate::is_dns_label;
use crate::rbac::{Object, Origin, Rule, labels, service_account};
use crate::settings::{Facts, Release};
use crate::yaml::KeyCase;

/// The release that brought `--use-minimal-rbac`.
const MINIMAL_SWITCH_SINCE: Release = Release(1, 68, 0);

struct Generation {
    since: Release,
    /// Each account, and whether `additionalNamespaces` applies to it.
    accounts: &'static [(&'static str, bool)],
}

/// Newest first.
const GENERATIONS: [Generation; 2] = [
    Generation {
        since: Release(1, 50, 0),
        accounts: &[("kotsadm", true)],
    },
    Generation {
        since: Release(1, 25, 0),
        accounts: &[("kotsadm", false), ("kotsadm-operator", true)],
    },
];

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    let facts = context.facts;
    let mut installs: BTreeMap<String, Valid<Application>> = BTreeMap::new();
    for application in context.judge_all(&context.inventory.kots, out) {
        if application.document.api_version != API_VERSION {
            out.diagnostics.push(
                Diagnostic::warning(
                    Code::Kots,
                    message!(
                        "KOTS passes over an Application that is not `{}`",
                        words(API_VERSION)
                    ),
                )
                .at(application.at()),
            );
            continue;
        }
        let first = *installs
            .entry(context.namespace_of(application.document, out))
            .or_insert(application);
        if first.spec.rbac_fields() != application.spec.rbac_fields() {
            out.diagnostics.push(
                Diagnostic::error(
                    Code::Kots,
                    "two KOTS Applications share a namespace, and ask for different access",
                )
                .at(first.at())
                .at(application.at())
                .help("give each its `metadata.namespace`, or name one release at a time"),
            );
        }
    }
    if installs.is_empty() {
        return;
    }
    let Some(generation) = out.diagnostics.ok(generation(facts)) else {
        return;
    };
    let own_labels = labels([("kots.io/kotsadm", "true"), ("kots.io/backup", "velero")]);
    let grant = |scope: Option<&str>, account: &str, subjects, origin: &Origin| {
        let role = Object::role(
            scope,
            &format!("{account}-role"),
            [Rule::new("*", "*", "*")],
            origin,
        );
        let binding = Object::binding(
            scope,
            &format!("{account}-rolebinding"),
            (role.id.kind, &role.id.name),
            subjects,
            origin,
        );
        [role, binding].map(|object| object.labelled(&own_labels))
    };

    // Cluster-scoped names do not include the namespace, so all installs share one binding.
    // https://github.com/replicatedhq/kots/blob/v1.131.4/pkg/kotsadm/kotsadm.go
    let mut cluster_wide: BTreeMap<&str, (Origin, Vec<_>)> = BTreeMap::new();
    for (namespace, application) in &installs {
        warn_of_mistakes(*application, facts, out);
        let mut is_cluster_wide = false;
        for &(account, takes_additional) in generation.accounts {
            let subject = service_account(Some(namespace), account);
            let origin =
                |scope: &str| Origin::new(application.at(), format!("KOTS install {scope}"));
            out.add(
                [Object::account(namespace, account, &origin("account")).labelled(&own_labels)],
            );
            match out
                .diagnostics
                .ok(targets(*application, namespace, takes_additional, facts))
            {
                Some(Some(targets))
                    if !out.objects.has_room(2 * targets.len(), 0, application.at()) => {}
                Some(Some(targets)) => {
                    let origin = origin("with minimal RBAC");
                    out.add(targets.into_iter().flat_map(|target| {
                        grant(Some(target), account, vec![subject.clone()], &origin)
                    }));
                }
                Some(None) => {
                    is_cluster_wide = true;
                    cluster_wide
                        .entry(account)
                        .or_insert((origin("at cluster scope"), Vec::new()))
                        .1
                        .push(subject);
                }
                None => {}
            }
        }
        if is_cluster_wide {
            out.diagnostics.push(cluster_wide_warning(*application));
        }
        out.installs.push(Install::of(
            application.document,
            Some(namespace),
            if is_cluster_wide {
                "KOTS, cluster scope"
            } else {
                "KOTS, minimal RBAC"
            },
        ));
    }
    for (account, (origin, subjects)) in cluster_wide {
        let [role, binding] = grant(None, account, subjects, &origin);
        out.add([role]);
        if context.wants_all() || facts.kots_all_installs {
            out.add([binding]);
        } else {
            let cause = "the ClusterRoleBinding that KOTS installs share is left out: applying it would drop every install that is not in the input";
            let help =
                "if the input holds every KOTS install of the cluster, pass --kots-all-installs";
            out.diagnostics
                .push(Diagnostic::note(Code::Kots, cause).help(help));
        }
    }
}

fn generation(facts: &Facts) -> Result<&'static Generation, Diagnostic> {
    let is_at_least = |since| facts.kots_version.is_none_or(|release| release >= since);
    if facts.kots_minimal_rbac && !is_at_least(MINIMAL_SWITCH_SINCE) {
        return Err(Diagnostic::error(
            Code::Config,
            message!(
                "KOTS has --use-minimal-rbac only from {}",
                words(MINIMAL_SWITCH_SINCE)
            ),
        )
        .help("remove --kots-minimal-rbac, or correct --kots-version"));
    }
    GENERATIONS
        .iter()
        .find(|generation| is_at_least(generation.since))
        .ok_or_else(|| {
            Diagnostic::error(
                Code::Config,
                "rolecast does not know the RBAC of KOTS before 1.25.0",
            )
            .help("correct --kots-version")
        })
}

/// The namespaces in which an account gets its role, or `None` for cluster scope.
fn targets<'a>(
    application: Valid<'a, Application>,
    namespace: &'a str,
    takes_additional: bool,
    facts: &Facts,
) -> Result<Option<BTreeSet<&'a str>>, Diagnostic> {
    let spec = &application.value.spec;
    let additional = if takes_additional {
        &spec.additional_namespaces[..]
    } else {
        &[]
    };
    // The switch is tested before "*", so with it "*" is taken as a namespace's name.
    let is_switched = facts.kots_minimal_rbac && spec.support_minimal;
    if !is_switched && (!spec.require_minimal || additional.iter().any(|name| name == "*")) {
        return Ok(None);
    }
    if let Some(invalid) = additional.iter().find(|name| !is_dns_label(name)) {
        let help = match invalid.as_str() {
            "*" => {
                "with --kots-minimal-rbac KOTS takes it literally and fails; list the namespaces \
                 instead"
            }
            template if template.contains("{{") => {
                "KOTS creates RBAC before it renders templates; write the name out"
            }
            _ => "correct it",
        };
        return Err(Diagnostic::error(
            Code::Kots,
            message!(
                "`additionalNamespaces` holds {}, which is not a valid namespace",
                invalid
            ),
        )
        .at(application.at())
        .help(help));
    }
    Ok(Some(
        additional
            .iter()
            .map(String::as_str)
            .chain([namespace])
            .collect(),
    ))
}

fn cluster_wide_warning(application: Valid<Application>) -> Diagnostic {
    let (cause, help) = match application.spec.rbac_fields() {
        (true, ..) => (
            "'*' in `additionalNamespaces` cancels `requireMinimalRBACPrivileges`: ",
            "list the namespaces instead",
        ),
        (_, true, _) => (
            "",
            "this application supports less: install with --use-minimal-rbac, and pass \
             --kots-minimal-rbac",
        ),
        _ => (
            "",
            "`requireMinimalRBACPrivileges: true` confines it to its namespaces",
        ),
    };
    Diagnostic::warning(
        Code::Kots,
        message!("{}KOTS gets every permission, cluster-wide", words(cause)),
    )
    .at(application.at())
    .help(help)
}

fn warn_of_mistakes(application: Valid<Application>, facts: &Facts, out: &mut Expansion) {
    let spec = &application.spec;
    let mut warn = |message: Message, help: &'static str| {
        out.diagnostics.push(
            Diagnostic::warning(Code::Kots, message)
                .at(application.at())
                .help(help),
        )
    };
    if !application
        .document
        .read(KeyCase::Folded)
        .is_ok_and(|meant| meant.spec.rbac_fields() == spec.rbac_fields())
    {
        warn(
            "KOTS ignores a key here that is in the wrong letter case".into(),
            "the keys are requireMinimalRBACPrivileges, supportMinimalRBACPrivileges and \
             additionalNamespaces",
        );
    }
    if facts.kots_minimal_rbac && !spec.support_minimal {
        warn(
            "--kots-minimal-rbac has no effect on this Application".into(),
            "it needs `supportMinimalRBACPrivileges: true`",
        );
    }
    let Some(release) = facts.kots_version else {
        return;
    };
    let is_too_old = spec
        .min_kots_version
        .parse()
        .is_ok_and(|oldest: Release| release < oldest);
    if is_too_old
        || spec
            .target_kots_version
            .parse()
            .is_ok_and(|newest: Release| release > newest)
    {
        warn(
            message!(
                "KOTS {} is outside this Application's `minKotsVersion` and `targetKotsVersion`",
                words(release)
            ),
            "check --kots-version",
        );
    }
}
