//! What today's operator decides from a v2 CheCluster, or from a v1 one that it converts.

use super::{Che, first_set, tables};
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::installers::{Expansion, Install};
use crate::model::che::DevEnvironments;
use crate::rbac::{Kind, Labels, Object, Rule, labels, named_subject, service_account};
use crate::yaml::KeyCase;

/// Where OLM puts cluster-wide operators on OpenShift.
const OPERATORS_NAMESPACE: &str = "openshift-operators";
const PART_OF: (&str, &str) = ("app.kubernetes.io/part-of", "che.eclipse.org");

pub(crate) fn expand(che: &Che, out: &mut Expansion) {
    let (spec, at) = (&che.manifest.spec, che.manifest.at());
    let converted = DevEnvironments::default();
    let (extra_roles, tls_secret, has_metrics, environments): (Vec<&str>, _, _, _) = if che.is_v1 {
        let tls_secret = first_set([&*spec.server.che_host_tls_secret, &spec.k8s.tls_secret_name]);
        (
            spec.server.che_cluster_roles.split(',').collect(),
            tls_secret,
            spec.metrics.enable.unwrap_or(false),
            &converted,
        )
    } else {
        let roles = spec
            .components
            .che_server
            .cluster_roles
            .iter()
            .map(String::as_str)
            .collect();
        (
            roles,
            &*spec.networking.tls_secret_name,
            spec.components.metrics.enable.unwrap_or(true),
            &spec.dev_environments,
        )
    };

    che.add_account("che", out);
    che.add_account("che-dashboard", out);
    che.add_gateway(out);
    che.add_cluster_grants(out);
    che.add_tls_job(tls_secret, out);
    for role in extra_roles
        .into_iter()
        .filter(|role| !role.trim().is_empty())
    {
        if role != role.trim() {
            let cause = message!(
                "the extra role {} has spaces around it, so Che deletes its binding on every \
                 pass; it is left out",
                role
            );
            out.diagnostics.push(
                Diagnostic::warning(Code::Che, cause)
                    .at(at)
                    .help("remove the spaces"),
            );
            continue;
        }
        // The binding is named after the role. Kubernetes' own are refused later; a distribution
        // adds more.
        if role.starts_with("system:") {
            let cause = message!(
                "Che names its binding {}, and would overwrite any built-in binding of that name",
                role
            );
            out.diagnostics.push(
                Diagnostic::fault(Code::Che, cause)
                    .at(at)
                    .help("list a ClusterRole of your own instead"),
            );
        }
        che.add_extra_role(role, role, out);
    }
    if che.is_openshift {
        add_capabilities(che, environments, out);
    }
    if che
        .context
        .facts
        .che_service_monitors
        .unwrap_or(che.is_openshift)
    {
        add_metrics(che, has_metrics, out);
    }
    let platform = if che.is_openshift {
        "OpenShift"
    } else {
        "Kubernetes"
    };
    out.installs.push(Install::of(
        che.manifest.document,
        Some(&che.namespace),
        format!("Che on {platform}"),
    ));
}

fn add_capabilities(che: &Che, environments: &DevEnvironments, out: &mut Expansion) {
    let capabilities = [
        (
            "build",
            environments
                .disable_container_build_capabilities
                .unwrap_or(false),
            &environments.container_build_configuration,
        ),
        (
            "run",
            environments
                .disable_container_run_capabilities
                .unwrap_or(true),
            &environments.container_run_configuration,
        ),
    ];
    for (capability, _, configuration) in capabilities
        .into_iter()
        .filter(|(_, is_disabled, _)| !is_disabled)
    {
        let (name, origin) = (
            format!("container-{capability}"),
            che.origin(&format!("container {capability} capability")),
        );
        let rule = |verbs| {
            [
                Rule::new("security.openshift.io", "securitycontextconstraints", verbs)
                    .named(first_set([&*configuration.constraint, &name])),
            ]
        };
        let controller_namespace = che
            .context
            .facts
            .che_devworkspace_namespace
            .as_deref()
            .unwrap_or_else(|| {
                let assumed = message!(
                    "the DevWorkspace Operator is in `{}` (set it with \
                     --che-devworkspace-namespace)",
                    words(OPERATORS_NAMESPACE)
                );
                out.diagnostics
                    .push(Diagnostic::assumption(Code::Che, assumed).at(che.manifest.at()));
                OPERATORS_NAMESPACE
            });
        let controller = service_account(
            Some(controller_namespace),
            "devworkspace-controller-serviceaccount",
        );
        che.add(
            che.flavor,
            Object::role(
                None,
                &format!("dev-workspace-{name}"),
                rule("get update use"),
                &origin,
            )
            .bound_to(vec![controller]),
            out,
        );

        let user_role = format!("{}-user-{name}", che.flavor);
        che.add(
            che.flavor,
            [Object::role(None, &user_role, rule("use"), &origin)],
            out,
        );
        for document in &che.context.inventory.namespaces {
            let Some(namespace) = out.diagnostics.ok(document.read(KeyCase::Exact)) else {
                continue;
            };
            let user = namespace
                .metadata
                .annotations
                .get("che.eclipse.org/username")
                .filter(|user| !user.is_empty());
            if let Some(user) = user
                && is_user_namespace(&namespace.metadata.labels)
            {
                let subjects = vec![named_subject("User", user)];
                out.add([Object::binding(
                    Some(&document.name),
                    &user_role,
                    (Kind::ClusterRole, &user_role),
                    subjects,
                    &origin,
                )
                .labelled(&labels([PART_OF]))]);
            }
        }
    }
}

fn is_user_namespace(labels: &Labels) -> bool {
    let label = |key: &str| labels.value(key);
    (label(PART_OF.0) == PART_OF.1
        && label("app.kubernetes.io/component") == "workspaces-namespace")
        || !label("che.eclipse.org/workspace-namespace-owner-uid").is_empty()
}

fn add_metrics(che: &Che, includes_server: bool, out: &mut Expansion) {
    let usual = if che.is_openshift {
        OPERATORS_NAMESPACE
    } else {
        &che.namespace
    };
    let operator_namespace = che
        .context
        .facts
        .che_operator_namespace
        .as_deref()
        .unwrap_or_else(|| {
            out.diagnostics.push(
                Diagnostic::assumption(
                    Code::Che,
                    message!(
                        "the Che operator is in {} (set it with --che-operator-namespace)",
                        usual
                    ),
                )
                .at(che.manifest.at()),
            );
            usual
        });
    let server = if includes_server {
        Some((che.flavor, che.namespace.as_str()))
    } else {
        None
    };
    for (owner, namespace) in server
        .into_iter()
        .chain([("devworkspace", operator_namespace)])
    {
        let role = Object::role(
            Some(namespace),
            &format!("{owner}-prometheus"),
            che.rules(tables::METRICS),
            &che.origin("metrics"),
        );
        che.add(
            "metrics",
            role.bound_to(vec![service_account(
                Some("openshift-monitoring"),
                "prometheus-k8s",
            )]),
            out,
        );
    }
}
