//! The roles of one instance of Argo CD.
//!
//! <https://github.com/argoproj-labs/argocd-operator/blob/cf5d1c0236/controllers/argocd/role.go>

use k8s_openapi::api::rbac::v1::{AggregationRule, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::operator::{CONTROLLER_ROLE, Flavor, Operator, SERVER_ROLE};
use super::tables::{self, Table};
use crate::diagnostic::Location;
use crate::model::argocd::Spec;
use crate::rbac::{Body, Kind, Object, Origin, Rule, Rules, labels, service_account};

const CONTROLLER: &str = "argocd-application-controller";
const SERVER: &str = "argocd-server";

/// Past this, the operator shortens the names of the roles with a hash.
pub(super) const LONGEST_NAME: usize = 63 - "-argocd-notifications-controller".len();

pub(super) struct Instance<'a> {
    pub name: &'a str,
    pub namespace: String,
    pub spec: &'a Spec,
    pub at: &'a Location,
    pub operator: &'a Operator<'a>,
    pub is_on_openshift: bool,
}

/// A part of Argo CD that runs under an account of its own.
struct Component {
    /// Follows the instance's name, in those of the account and the Role.
    name: &'static str,
    in_namespace: Vec<Rule>,
    cluster_wide: Table,
    /// Whether it gets its Role in a managed namespace too.
    reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Home,
    /// The managed namespaces that hold an instance of their own.
    OtherInstances,
    Managed,
}

impl Instance<'_> {
    fn is_gitops(&self) -> bool {
        self.operator.flavor == Flavor::OpenShiftGitops
    }

    pub(super) fn is_cluster_wide(&self) -> bool {
        self.operator.is_cluster_config(&self.namespace)
    }

    fn components(&self) -> Vec<Component> {
        let spec = self.spec;
        let when = |condition: bool, table: Table| if condition { table } else { &[] };
        let (controller, controller_cluster) = if self.is_gitops() {
            (tables::GITOPS_CONTROLLER, tables::GITOPS_CONTROLLER_CLUSTER)
        } else {
            (tables::CONTROLLER, tables::CONTROLLER)
        };
        let has_dex = spec.sso.provider.eq_ignore_ascii_case("dex") || spec.dex.is_some();
        let has_sets = spec
            .application_set
            .as_ref()
            .is_some_and(|sets| sets.enabled != Some(false));
        let terminal = when(spec.web_terminal_enabled, tables::WEB_TERMINAL);
        let scc = when(self.is_on_openshift, tables::RESTRICTED_SCC);
        let has_defaults =
            !spec.default_cluster_scoped_role_disabled || spec.aggregated_cluster_roles;
        #[rustfmt::skip]
        let rows: [(bool, &str, [Table; 2], Table, Reach); 7] = [
            (spec.controller.enabled != Some(false), CONTROLLER, [controller, &[]], when(has_defaults, controller_cluster), Reach::Managed),
            (spec.server.enabled != Some(false), SERVER, [tables::SERVER, terminal], when(has_defaults, tables::SERVER_CLUSTER), Reach::Managed),
            (has_dex, "argocd-dex-server", [tables::DEX, &[]], &[], Reach::OtherInstances),
            (spec.redis.enabled != Some(false), "argocd-redis", [tables::REDIS, scc], &[], Reach::OtherInstances),
            (true, "argocd-redis-ha", [tables::REDIS_HA, scc], &[], Reach::OtherInstances),
            (has_sets, "applicationset-controller", [tables::APPLICATION_SET, &[]], when(has_sets, tables::APPLICATION_SET_CLUSTER), Reach::Home),
            (spec.notifications.enabled == Some(true), "argocd-notifications-controller", [tables::NOTIFICATIONS, &[]], when(spec.notifications.enabled == Some(true), tables::NOTIFICATIONS_CLUSTER), Reach::Home),
        ];
        // Turning the controller or the server off leaves its ClusterRole in place.
        let component =
            |(is_on, name, own, cluster_wide, reach): (bool, _, [Table; 2], _, _)| Component {
                name,
                in_namespace: own
                    .into_iter()
                    .flat_map(|table| tables::rules(when(is_on, table)))
                    .collect(),
                cluster_wide,
                reach,
            };
        rows.map(component).into()
    }

    fn account(&self, component: &str) -> Vec<Subject> {
        vec![service_account(
            Some(&self.namespace),
            &format!("{}-{component}", self.name),
        )]
    }

    fn origin(&self, at: &Location, why: &str) -> Origin {
        let operator = self.operator.flavor.name();
        Origin::new(
            at,
            format!("{operator}, for the instance {}{why}", self.name),
        )
    }

    /// In its own namespace, and cluster-wide.
    pub(super) fn own_roles(&self) -> Vec<Object> {
        let origin = self.origin(self.at, "");
        let mut objects = self.roles_in(&self.namespace, Reach::Home, &origin);
        if self.is_gitops() {
            let (home, prometheus) = (
                Some(&*self.namespace),
                service_account(Some("openshift-monitoring"), "prometheus-k8s"),
            );
            let role = format!("{}-read", self.namespace);
            let binding = format!("{}-prometheus-k8s-read-binding", self.namespace);
            objects.push(Object::binding(
                home,
                &binding,
                (Kind::Role, &role),
                vec![prometheus],
                &origin,
            ));
            objects.push(Object::role(
                home,
                &role,
                tables::rules(tables::METRICS),
                &origin,
            ));
        }
        if self.is_cluster_wide() {
            let origin = self.origin(
                self.at,
                ", whose namespace is in ARGOCD_CLUSTER_CONFIG_NAMESPACES",
            );
            objects.extend(self.cluster_roles(&origin));
        }
        objects
    }

    /// In a namespace whose label at `at` names this instance's.
    pub(super) fn managed_roles(
        &self,
        namespace: &str,
        reach: Reach,
        at: &Location,
    ) -> Vec<Object> {
        self.roles_in(
            namespace,
            reach,
            &self.origin(at, ", by the label argocd.argoproj.io/managed-by"),
        )
    }

    fn roles_in(&self, namespace: &str, reach: Reach, origin: &Origin) -> Vec<Object> {
        let mut objects = Vec::new();
        for component in self.components() {
            if component.reach < reach || component.in_namespace.is_empty() {
                continue;
            }
            let name = format!("{}-{}", self.name, component.name);
            let bind = |name: &str, role: &str| {
                Object::binding(
                    Some(namespace),
                    name,
                    (Kind::ClusterRole, role),
                    self.account(component.name),
                    origin,
                )
            };
            let custom = match component.name {
                CONTROLLER => self.operator.variable(CONTROLLER_ROLE),
                SERVER => self.operator.variable(SERVER_ROLE),
                _ => None,
            };
            if let Some(role) = custom {
                objects.push(bind(&name, role));
                continue;
            }
            // The operator keeps a copy of the rules of `admin` in the Role. A binding says the
            // same, and follows aggregation.
            if component.name == CONTROLLER && self.is_gitops() {
                objects.push(bind(&format!("{name}:copy-of-admin"), "admin"));
            }
            let role = Object::role(
                Some(namespace),
                &name,
                component.in_namespace.clone(),
                origin,
            );
            objects.extend(role.bound_to(self.account(component.name)));
        }
        objects
    }

    fn cluster_roles(&self, origin: &Origin) -> Vec<Object> {
        let mut objects = Vec::new();
        for component in self
            .components()
            .iter()
            .filter(|one| !one.cluster_wide.is_empty())
        {
            let suffix = component.name.trim_start_matches("argocd-");
            let name = format!("{}-{}-argocd-{suffix}", self.name, self.namespace);
            let mut role = Object::role(None, &name, tables::rules(component.cluster_wide), origin);
            if component.name == CONTROLLER && self.spec.aggregated_cluster_roles {
                let member = labels([
                    self.selected_by(),
                    ("argocd/aggregate-to-controller", "true"),
                ]);
                let view = Object::role(
                    None,
                    &format!("{name}-view"),
                    tables::rules(tables::CONTROLLER_VIEW),
                    origin,
                );
                let mut admin =
                    Object::role_sharing(None, &format!("{name}-admin"), Rules::default(), origin);
                admin.body = self.gathering("argocd/aggregate-to-admin");
                role.body = self.gathering("argocd/aggregate-to-controller");
                objects.extend([view.labelled(&member), admin.labelled(&member)]);
            }
            objects.extend(role.bound_to(self.account(component.name)));
        }
        objects
    }

    fn selected_by(&self) -> (&str, &str) {
        ("app.kubernetes.io/managed-by", self.name)
    }

    fn gathering(&self, label: &str) -> Body {
        let wanted =
            [self.selected_by(), (label, "true")].map(|(key, value)| (key.into(), value.into()));
        let selector = LabelSelector {
            match_labels: Some(wanted.into()),
            ..LabelSelector::default()
        };
        Body::Role {
            rules: Rules::default(),
            aggregation: Some(AggregationRule {
                cluster_role_selectors: Some(vec![selector]),
            }),
        }
    }
}
