//! What the 7.27 operator decides from a v1 CheCluster.

use super::{Che, first_set, tables};
use crate::diagnostic::{Code, Diagnostic};
use crate::installers::{Expansion, Install};
use crate::rbac::{Kind, Object};

pub(crate) fn expand(che: &Che, out: &mut Expansion) {
    let (spec, at, namespace) = (
        &che.manifest.spec,
        che.manifest.at(),
        che.namespace.as_str(),
    );
    let server = &spec.server;
    if che.is_openshift && spec.auth.openshift_oauth.is_none() {
        out.diagnostics.push(
            Diagnostic::assumption(
                Code::Che,
                "OAuth is on, as it is when OpenShift has an identity provider (set \
                 `auth.openShiftoAuth`)",
            )
            .at(at),
        );
    }
    let has_oauth = spec.auth.openshift_oauth.unwrap_or(che.is_openshift);
    let configured = server
        .custom_che_properties
        .value("CHE_INFRA_KUBERNETES_NAMESPACE_DEFAULT");
    let is_local = has_oauth
        || first_set([configured, &server.workspace_namespace_default, namespace]) == namespace;

    che.add_account("che", out);
    if is_local {
        add_local_workspaces(che, out);
    } else {
        che.add_cluster_grants(out);
    }
    let extra_roles = match server.che_cluster_roles.as_str() {
        "" => Vec::new(),
        listed => listed.split(',').map(str::trim).collect(),
    };
    for role in extra_roles {
        if role.is_empty() {
            out.diagnostics.push(
                Diagnostic::error(
                    Code::Che,
                    "`server.cheClusterRoles` has an empty item, for which the API server refuses \
                     Che's binding",
                )
                .at(at)
                .help("remove the stray comma"),
            );
        } else {
            che.add_extra_role(&format!("{namespace}-che-{role}"), role, out);
        }
    }
    if !server.che_workspace_cluster_role.is_empty() {
        let role = (
            Kind::ClusterRole,
            server.che_workspace_cluster_role.as_str(),
        );
        che.add(
            che.flavor,
            [Object::binding(
                Some(namespace),
                "che-workspace-custom",
                role,
                che.subject("view"),
                &che.origin("custom workspace role"),
            )],
            out,
        );
        out.diagnostics.push(
            Diagnostic::warning(
                Code::Che,
                "Che 7.27 binds `cheWorkspaceClusterRole` to an account named `view`, which it \
                 never creates",
            )
            .at(at),
        );
    }
    if server.tls_support {
        che.add_tls_job(&spec.k8s.tls_secret_name, out);
    }
    if server.server_exposure_strategy == "single-host"
        && (che.is_openshift || spec.k8s.single_host_exposure_type == "gateway")
    {
        che.add_gateway(out);
    }
    if spec.dev_workspace.enable == Some(true) && che.is_openshift && has_oauth {
        out.diagnostics.push(
            Diagnostic::unread(
                Code::Che,
                "`devWorkspace.enable` installs more RBAC from the operator's image, which is not \
                 computed",
            )
            .at(at),
        );
    }
    let mode = if is_local {
        "Che 7.27, workspaces in its own namespace"
    } else {
        "Che 7.27, workspaces in other namespaces"
    };
    out.installs
        .push(Install::of(che.manifest.document, Some(namespace), mode));
}

fn add_local_workspaces(che: &Che, out: &mut Expansion) {
    let (scope, origin) = (
        Some(che.namespace.as_str()),
        che.origin("workspaces in its own namespace"),
    );
    che.add_account("che-workspace", out);
    for (name, rows) in [
        ("exec", tables::WORKSPACE_EXEC),
        ("view", tables::WORKSPACE_VIEW),
    ] {
        let binding = Object::binding(
            scope,
            &format!("che-workspace-{name}"),
            (Kind::Role, name),
            che.subject("che-workspace"),
            &origin,
        );
        che.add(
            che.flavor,
            [Object::role(scope, name, che.rules(rows), &origin), binding],
            out,
        );
    }
    che.add(
        che.flavor,
        [Object::binding(
            scope,
            "che",
            (Kind::ClusterRole, "edit"),
            che.subject("che"),
            &origin,
        )],
        out,
    );
}
