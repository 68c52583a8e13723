//! OperatorGroups: the namespaces that they target, and their own three roles.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use k8s_openapi::api::rbac::v1::AggregationRule;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{OlmLabels, Placed, names, runtime};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::installers::{Context, Expansion};
use crate::model::csv::InstallMode;
use crate::model::olm::OperatorGroup;
use crate::model::{Valid, given_twice};
use crate::rbac::validate::is_dns_label;
use crate::rbac::{Body, Object, Origin, Rules, selector};
use crate::settings::{Facts, Release};
use crate::text::listed;
use crate::yaml::KeyCase;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Targets {
    All,
    Only(BTreeSet<String>),
}

impl Targets {
    pub(crate) fn from_setting(facts: &Facts) -> Option<Self> {
        match &facts.target_namespaces[..] {
            [] => None,
            [only] if only == "*" => Some(Self::All),
            names => Some(Self::Only(names.iter().cloned().collect())),
        }
    }

    /// The modes that a CSV in `namespace` must support.
    pub(crate) fn required_modes(&self, namespace: &str) -> &'static [InstallMode] {
        match self {
            Self::All => &[InstallMode::AllNamespaces],
            Self::Only(names) => match (names.len(), names.contains(namespace)) {
                (1, true) => &[InstallMode::OwnNamespace],
                (1, false) => &[InstallMode::SingleNamespace],
                (_, true) => &[InstallMode::MultiNamespace, InstallMode::OwnNamespace],
                (_, false) => &[InstallMode::MultiNamespace],
            },
        }
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all namespaces"),
            Self::Only(names) => f.write_str(&listed(names, 5)),
        }
    }
}

pub(crate) struct Group<'a> {
    pub manifest: Valid<'a, OperatorGroup>,
    /// `None` only in a report, where the group then serves any install that has no other.
    pub namespace: Option<&'a str>,
}

pub(crate) fn read<'a>(context: &Context<'a>, out: &mut Expansion) -> Vec<Group<'a>> {
    let facts = context.facts;
    let manifests = context.judge_all(&context.inventory.operator_groups, out);
    let group = |manifest: Valid<'a, OperatorGroup>| {
        manifest.warn_of_unknown_keys("OLM", &mut out.diagnostics);
        let namespace = facts.namespace_for(&manifest.document.namespace);
        if namespace.is_none() {
            let refusal = Diagnostic::error(
                Code::OperatorGroup,
                message!("the OperatorGroup {} has no namespace", manifest.label()),
            )
            .at(manifest.at())
            .help("set its `metadata.namespace`, or pass --install-namespace");
            out.diagnostics.push(context.mode.guess(
                refusal,
                message!(
                    "the OperatorGroup {} is in the operator's namespace",
                    manifest.label()
                ),
            ));
        }
        Group {
            manifest,
            namespace,
        }
    };
    manifests.into_iter().map(group).collect()
}

impl Group<'_> {
    pub(crate) fn targets(
        &self,
        context: &Context,
        out: &mut Expansion,
    ) -> Result<Targets, Diagnostic> {
        let (spec, at) = (&self.manifest.spec, self.manifest.at());
        if let Some(invalid) = spec
            .target_namespaces
            .iter()
            .find(|name| !is_dns_label(name))
        {
            return Err(Diagnostic::error(
                Code::OperatorGroup,
                message!("the target {} is not a valid namespace", invalid),
            )
            .at(at)
            .help("correct it; for all namespaces, remove `targetNamespaces`"));
        }
        if !spec.target_namespaces.is_empty() {
            return Ok(Targets::Only(
                spec.target_namespaces.iter().cloned().collect(),
            ));
        }
        if selector::is_empty(&spec.selector) {
            return Ok(Targets::All);
        }
        if !selector::is_valid(&spec.selector) {
            return Err(Diagnostic::error(
                Code::OperatorGroup,
                "this OperatorGroup's selector is not valid",
            )
            .at(at)
            .help("check its operators and values"));
        }
        let mut verdicts = BTreeMap::new();
        for document in &context.inventory.namespaces {
            let labels = document.read(KeyCase::Exact)?.labels();
            let matches = selector::matches(&spec.selector, &labels);
            if let Some((_, earlier)) = verdicts
                .insert(&document.name, (matches, document))
                .filter(|(earlier, _)| *earlier != matches)
            {
                return Err(given_twice(earlier, document));
            }
        }
        let selected: BTreeSet<String> = verdicts
            .into_iter()
            .filter(|(_, (matches, _))| *matches)
            .map(|(name, _)| name.clone())
            .collect();
        if selected.is_empty() {
            return Targets::from_setting(context.facts).ok_or_else(|| {
                Diagnostic::error(
                    Code::OperatorGroup,
                    "no Namespace in the input matches this OperatorGroup's selector",
                )
                .at(at)
                .help(
                    "add the Namespace manifests with their labels, or name them with \
                     --target-namespaces",
                )
            });
        }
        out.diagnostics.push(
            Diagnostic::assumption(
                Code::OperatorGroup,
                "the selector matches no namespaces beyond those in the input",
            )
            .at(at),
        );
        Ok(Targets::Only(selected))
    }
}

/// The `admin`, `edit` and `view` roles of each group, which gather those of its operators' APIs.
pub(crate) fn roles(
    groups: &[Group],
    operators: &[Placed],
    facts: &Facts,
    olm_labels: OlmLabels,
    out: &mut Expansion,
) {
    let mut apis_by_namespace: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for operator in operators {
        let apis = operator
            .csv
            .owned_apis()
            .map(|(api, is_crd)| runtime::api_key(api, is_crd));
        apis_by_namespace
            .entry(&operator.namespace)
            .or_default()
            .extend(apis);
    }
    for Group {
        manifest,
        namespace,
    } in groups
    {
        let (Some(namespace), group) = (namespace, manifest.name()) else {
            continue;
        };
        if group.is_empty() || group.len() > 63 {
            let cause = "OLM labels a group's roles with the group's name, so they cannot be \
                         computed unless it has 1 to 63 characters";
            out.diagnostics
                .push(Diagnostic::unread(Code::OperatorGroup, cause).at(manifest.at()));
            continue;
        }
        let listed = if manifest.spec.static_provided_apis {
            manifest.metadata.annotations.value("olm.providedAPIs")
        } else {
            ""
        };
        let listed = listed
            .split(',')
            .map(str::trim)
            .filter(|api| !api.is_empty());
        let apis: Vec<&str> = apis_by_namespace
            .get(namespace)
            .into_iter()
            .flatten()
            .map(String::as_str)
            .chain(listed)
            .collect();
        let origin = Origin::new(manifest.at(), format!("OperatorGroup {group}"));
        for level in ["admin", "edit", "view"] {
            let name = if facts
                .olm_version
                .is_some_and(|release| release < Release(0, 26, 0))
            {
                format!("{group}-{level}")
            } else {
                format!(
                    "olm.og.{group}.{level}-{}",
                    names::hash(&format!("{namespace}/{group}/{level}"), names::V0_RADIX)
                )
            };
            let keys: BTreeSet<String> = apis
                .iter()
                .map(|api| names::aggregation_label(api, level))
                .collect();
            let selector = |key: &String| LabelSelector {
                match_labels: Some([(key.clone(), "true".into())].into()),
                match_expressions: None,
            };
            let aggregation = (!keys.is_empty()).then(|| AggregationRule {
                cluster_role_selectors: Some(keys.iter().map(selector).collect()),
            });
            let role = Object::role_sharing(None, &name, Rules::default(), &origin);
            let role = Object {
                body: Body::Role {
                    rules: Rules::default(),
                    aggregation,
                },
                ..role
            };
            out.add([role.labelled(&olm_labels.owned_by("OperatorGroup", group, namespace))]);
        }
    }
}
