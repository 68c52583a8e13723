//! Which of the two operators runs, and the environment that its Subscription gives it.

use std::collections::BTreeMap;

use crate::diagnostic::{Code, Diagnostic, Location, message, words};
use crate::dump::Dump;
use crate::fingerprint::Fingerprint;
use crate::installers::{Context, Expansion};
use crate::model::csv::name_stem;
use crate::model::olm::Subscription;
use crate::yaml::KeyCase;

/// The name and the namespace of the instance that OpenShift GitOps makes by itself.
pub(crate) const DEFAULT_INSTANCE: &str = "openshift-gitops";

const CLUSTER_CONFIG: &str = "ARGOCD_CLUSTER_CONFIG_NAMESPACES";
const NO_DEFAULT_INSTANCE: &str = "DISABLE_DEFAULT_ARGOCD_INSTANCE";
pub(super) const CONTROLLER_ROLE: &str = "CONTROLLER_CLUSTER_ROLE";
pub(super) const SERVER_ROLE: &str = "SERVER_CLUSTER_ROLE";
const VARIABLES: [&str; 4] = [
    CLUSTER_CONFIG,
    NO_DEFAULT_INSTANCE,
    CONTROLLER_ROLE,
    SERVER_ROLE,
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Flavor {
    Community,
    OpenShiftGitops,
}

impl Flavor {
    fn of_package(name: &str) -> Option<Self> {
        match name {
            "argocd-operator" => Some(Self::Community),
            "openshift-gitops-operator" | "gitops-operator" => Some(Self::OpenShiftGitops),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Community => "the Argo CD operator",
            Self::OpenShiftGitops => "OpenShift GitOps",
        }
    }
}

pub(crate) struct Operator<'a> {
    pub(super) flavor: Flavor,
    /// What installs it, unless it is only assumed to run.
    pub(super) at: Option<&'a Location>,
    environment: BTreeMap<&'static str, &'a str>,
    /// Some variable that matters is taken from another object.
    has_unknown_values: bool,
}

impl<'a> Operator<'a> {
    pub(super) fn assumed(flavor: Flavor) -> Self {
        Self {
            flavor,
            at: None,
            environment: BTreeMap::new(),
            has_unknown_values: false,
        }
    }

    fn installed(package: &str, at: &'a Location) -> Option<Self> {
        Some(Self {
            at: Some(at),
            ..Self::assumed(Flavor::of_package(package)?)
        })
    }

    pub(crate) fn subscribed(subscription: &'a Subscription, at: &'a Location) -> Option<Self> {
        Some(Self::installed(&subscription.spec.package, at)?.configured(&subscription.spec.config))
    }

    /// The one that runs already.
    pub(super) fn of_dump(dump: &'a Dump) -> Option<Self> {
        let mut configs = dump.configs.iter();
        configs.find_map(|(package, config)| {
            Some(Self::assumed(Flavor::of_package(package)?).configured(config))
        })
    }

    fn configured(self, config: &'a serde_json::Value) -> Self {
        let mut operator = self;
        operator.has_unknown_values = config["envFrom"].get(0).is_some();
        for variable in config["env"].as_array().into_iter().flatten() {
            let Some(name) = VARIABLES.into_iter().find(|name| variable["name"] == *name) else {
                continue;
            };
            let value = variable["value"].as_str().unwrap_or_default();
            operator.has_unknown_values |= !variable["valueFrom"].is_null()
                || value.contains("$(")
                || value.contains("${")
                || !(variable["value"].is_string() || variable["value"].is_null());
            operator.environment.insert(name, value);
        }
        operator
    }

    /// Each that the input installs. Its bundle need not be at hand.
    pub(super) fn all(context: &Context<'a>, out: &mut Expansion) -> Vec<Self> {
        let (inventory, mut all) = (context.inventory, Vec::new());
        for document in &inventory.subscriptions {
            if let Ok(one) = document.read(KeyCase::Exact)
                && !context.facts.skips(&one.spec.package)
            {
                all.extend(Self::subscribed(one.value, one.at()));
            }
        }
        for document in &inventory.extensions {
            if let Ok(one) = document.read(KeyCase::Exact)
                && !context.facts.skips(&one.spec.source.catalog.package_name)
            {
                all.extend(Self::installed(
                    &one.spec.source.catalog.package_name,
                    one.at(),
                ));
            }
        }
        for selection in context.selections {
            let csv = &selection.bundle.csv;
            let direct = Self::installed(name_stem(&csv.name), &csv.at);
            if let Some(direct) =
                direct.filter(|one| all.iter().all(|other| other.flavor != one.flavor))
            {
                all.push(direct);
            }
        }
        for operator in all.iter().filter(|operator| operator.has_unknown_values) {
            let cause = message!(
                "{} takes settings from elsewhere, which may widen its instances' roles",
                words(operator.flavor.name())
            );
            let help = "give each variable as text, under `value` in `spec.config.env`";
            out.diagnostics.push(
                Diagnostic::unread(Code::ArgoCd, cause)
                    .at_each(operator.at)
                    .help(help),
            );
        }
        all
    }

    pub(super) fn variable(&self, name: &str) -> Option<&'a str> {
        self.environment
            .get(name)
            .copied()
            .filter(|value| !value.is_empty())
    }

    /// The namespaces that its Subscription gives cluster-wide roles to the instances of.
    pub(super) fn stated_cluster_config(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let list = self.variable(CLUSTER_CONFIG).unwrap_or_default();
        list.split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
    }

    /// A `*` counts only in the first place.
    pub(super) fn is_cluster_config(&self, namespace: &str) -> bool {
        match self.environment.get(CLUSTER_CONFIG) {
            None => self.flavor == Flavor::OpenShiftGitops && namespace == DEFAULT_INSTANCE,
            Some(list) => {
                let mut names = list.split(',').map(str::trim).enumerate();
                names.any(|(position, name)| name == namespace || (position, name) == (0, "*"))
            }
        }
    }

    /// Of all that decides the roles of its instances.
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of((self.flavor, &self.environment))
    }

    /// Whether an instance in `namespace` may have more than OpenShift GitOps gives by default.
    pub(crate) fn widens(&self, namespace: &str) -> bool {
        self.flavor == Flavor::Community
            || (self.is_cluster_config(namespace) && namespace != DEFAULT_INSTANCE)
            || self
                .variable(CONTROLLER_ROLE)
                .or(self.variable(SERVER_ROLE))
                .is_some()
    }

    pub(super) fn makes_default_instance(&self) -> bool {
        let is_off = self
            .variable(NO_DEFAULT_INSTANCE)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"));
        self.flavor == Flavor::OpenShiftGitops && !is_off
    }
}
