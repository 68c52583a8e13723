//! Where each operator installs, and which namespaces it targets.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::{Group, Targets};
use crate::catalog::Bundle;
use crate::diagnostic::{Code, Diagnostic, Level, message, values, words};
use crate::installers::{Context, Expansion, Install};
use crate::mode::Breadth;
use crate::model::csv::{Csv, name_stem};
use crate::model::olm::OperatorGroup;
use crate::model::{Valid, given_twice};
use crate::resolve::{Namespaces, Route, Selection};
use crate::yaml::KeyCase;

/// OLM's own installs put an all-namespaces OperatorGroup into these.
const GLOBAL_NAMESPACES: [&str; 2] = ["openshift-operators", "operators"];

const ASSUMED_GROUP: &str = "the assumed OperatorGroup";

pub(crate) struct Placed<'a> {
    pub bundle: &'a Bundle,
    pub csv: Valid<'a, Csv>,
    pub namespace: String,
    /// The namespace's only one, if the input has it.
    pub group: Option<Valid<'a, OperatorGroup>>,
    pub targets: Targets,
    /// What set the targets, to follow "by".
    pub targeted_by: String,
    /// It is the version that OLM goes on to from the startingCSV.
    pub is_upgrade: bool,
}

impl Placed<'_> {
    pub(crate) fn name(&self) -> &str {
        &self.csv.value.metadata.name
    }
}

pub(crate) fn place<'a>(
    context: &Context<'a>,
    groups: &[Group<'a>],
    out: &mut Expansion,
) -> Vec<Placed<'a>> {
    let mut groups_by_namespace: BTreeMap<Option<&str>, Vec<&Group<'a>>> = BTreeMap::new();
    for group in groups {
        groups_by_namespace
            .entry(group.namespace)
            .or_default()
            .push(group);
    }
    let namespaces = Namespaces::new(&context.inventory.operator_groups, context.facts);
    let mut placed = Vec::new();
    let mut by_operator: BTreeMap<(String, &str), Vec<&Bundle>> = BTreeMap::new();
    for selection in context
        .selections
        .iter()
        .filter(|selection| !matches!(selection.route, Route::Extension { .. }))
    {
        let bundle = &selection.bundle;
        let Some(csv) = out.diagnostics.ok(read_csv(bundle, KeyCase::Folded)) else {
            continue;
        };
        let namespace = namespace(context, selection, csv, &namespaces, out);
        let is_upgrade = matches!(
            selection.route,
            Route::Subscription {
                is_upgrade: true,
                ..
            }
        );
        // A lone CSV has no package, so versions are also matched by the names of their CSVs.
        let mut is_repeat = false;
        for operator in BTreeSet::from([bundle.operator(), name_stem(csv.name())]) {
            let others = by_operator
                .entry((namespace.clone(), operator))
                .or_default();
            is_repeat |= others
                .iter()
                .any(|other| other.csv.digest == bundle.csv.digest);
            if !is_upgrade {
                out.diagnostics.extend(
                    others
                        .iter()
                        .find_map(|other| clash(other, bundle, &namespace)),
                );
                others.push(bundle);
            }
        }
        let own_groups = groups_by_namespace
            .get(&Some(&namespace))
            .or(groups_by_namespace.get(&None));
        let group = own_groups.and_then(|groups| Some(groups.first()?.manifest));
        let targets = targets(
            context,
            own_groups.map_or(&[], Vec::as_slice),
            csv,
            &namespace,
            out,
        );
        let Some((targets, targeted_by)) = out.diagnostics.ok(targets) else {
            continue;
        };
        warn_of_mistakes(bundle, csv, out);
        let mut install = Install {
            csv: Some(csv.name().into()),
            ..Install::of(csv.document, Some(&namespace), format!("targets {targets}"))
        };
        out.judged.push(csv.document.digest);
        if let Route::Subscription {
            name, subscription, ..
        } = &selection.route
        {
            out.judged.push(subscription.document.digest);
            install = Install {
                kind: "Subscription".into(),
                name: name.clone(),
                at: subscription.at().clone(),
                ..install
            };
        }
        if !is_repeat {
            out.installs.push(install);
        }
        placed.push(Placed {
            bundle,
            csv,
            namespace,
            group,
            targets,
            targeted_by,
            is_upgrade,
        });
    }
    note_assumed_groups(&placed, out);
    placed
}

fn note_assumed_groups(placed: &[Placed], out: &mut Expansion) {
    let assumed = placed
        .iter()
        .filter(|operator| operator.targeted_by == ASSUMED_GROUP);
    let (wide, own): (Vec<_>, Vec<_>) =
        assumed.partition(|operator| operator.targets == Targets::All);
    for (operators, scope) in [
        (wide, "all namespaces"),
        (own, "the operator's own namespace"),
    ] {
        if operators.is_empty() {
            continue;
        }
        let names: BTreeSet<&str> = operators.iter().map(|one| name_stem(one.name())).collect();
        let assumed = message!(
            "the OperatorGroup of {}, which is not in the input, targets {} (set it with --target-namespaces)",
            values(names),
            words(scope)
        );
        let places = operators.iter().map(|operator| operator.csv.at());
        out.diagnostics
            .push(Diagnostic::assumption(Code::OperatorGroup, assumed).at_each(places));
    }
}

pub(crate) fn read_csv(bundle: &Bundle, case: KeyCase) -> Result<Valid<'_, Csv>, Diagnostic> {
    let csv = bundle.csv.read(case)?;
    if csv.metadata.name.is_empty() {
        return Err(Diagnostic::error(
            Code::InvalidObject,
            "this ClusterServiceVersion has no `metadata.name`",
        )
        .at(csv.at())
        .help("give it one"));
    }
    if csv.spec.install.strategy.as_deref() != Some("deployment") {
        return Err(Diagnostic::error(
            Code::InvalidObject,
            "OLM installs only a CSV whose `spec.install.strategy` is `deployment`",
        )
        .at(&csv.at().on(csv.spec.install.line()))
        .help("if this is operator-sdk's base or a patch, use the generated bundle"));
    }
    Ok(csv)
}

fn namespace(
    context: &Context,
    selection: &Selection,
    csv: Valid<Csv>,
    namespaces: &Namespaces,
    out: &mut Expansion,
) -> String {
    let bundle = &selection.bundle;
    let (stated, at) = match &selection.route {
        Route::Subscription { subscription, .. } => (
            namespaces.of(&subscription.document.namespace, None),
            subscription.at(),
        ),
        _ => (namespaces.of("", Some(bundle)), csv.at()),
    };
    if let Some(namespace) = stated {
        return namespace.into();
    }
    let suggested = Some(csv.annotation("operatorframework.io/suggested-namespace"))
        .filter(|namespace| !namespace.is_empty());
    let is_counterpart = |install: &Install| {
        install
            .csv
            .as_deref()
            .is_some_and(|other| name_stem(other) == name_stem(csv.name()))
    };
    context.guess_namespace(
        bundle.operator(),
        suggested.unwrap_or(bundle.operator()),
        is_counterpart,
        at,
        out,
    )
}

/// Why `first` and `second`, which share a package or the stem of their CSV's name, cannot share a
/// namespace.
fn clash(first: &Bundle, second: &Bundle, namespace: &str) -> Option<Diagnostic> {
    let (one, other) = (&first.csv, &second.csv);
    let packages = [&first.metadata.package, &second.metadata.package];
    if one.name == other.name {
        return (one.digest != other.digest).then(|| Diagnostic {
            level: Level::Fault,
            ..given_twice(one, other)
        });
    }
    (packages[0] == packages[1] || packages.iter().any(|package| package.is_empty())).then(|| {
        Diagnostic::fault(
            Code::Duplicate,
            message!(
                "several versions of {} would install into the namespace {}",
                name_stem(&one.name),
                namespace
            ),
        )
        .at(&one.at)
        .at(&other.at)
        .help("name one version as PATH, choose with --pin, or add a Subscription that picks one")
    })
}

fn targets(
    context: &Context,
    groups: &[&Group],
    csv: Valid<Csv>,
    namespace: &str,
    out: &mut Expansion,
) -> Result<(Targets, String), Diagnostic> {
    let supports = |targets: &Targets| {
        targets
            .required_modes(namespace)
            .iter()
            .all(|&mode| csv.supports(mode))
    };
    let unsupported = |targets: &Targets, by: &str| {
        let needed: Vec<String> = targets
            .required_modes(namespace)
            .iter()
            .map(|mode| format!("{mode:?}"))
            .collect();
        Diagnostic::error(
            Code::OperatorGroup,
            message!(
                "{} supports {}, but {} needs {}",
                csv.name(),
                words(csv.supported_modes()),
                words(by),
                words(needed.join(" and "))
            ),
        )
        .at(csv.at())
        .help(
            "choose targets that it supports: with --target-namespaces, or in the namespace's \
             OperatorGroup",
        )
    };
    let flag = Targets::from_setting(context.facts);
    match (groups, flag) {
        ([group], flag) => {
            let (targets, at) = (group.targets(context, out)?, group.manifest.at());
            if flag.is_some_and(|flag| flag != targets) {
                out.diagnostics.push(
                    Diagnostic::warning(
                        Code::OperatorGroup,
                        "--target-namespaces is ignored where the input has an OperatorGroup",
                    )
                    .at(at),
                );
            }
            if !supports(&targets) {
                return Err(unsupported(&targets, "its OperatorGroup").at(at));
            }
            Ok((targets, format!("OperatorGroup {}", group.manifest.label())))
        }
        ([_, _, ..], _) => Err(Diagnostic::error(
            Code::OperatorGroup,
            message!(
                "the namespace {} has several OperatorGroups, so OLM installs nothing there",
                namespace
            ),
        )
        .at_each(groups.iter().map(|group| group.manifest.at()))
        .help("keep one")),
        ([], Some(targets)) if supports(&targets) => Ok((targets, "--target-namespaces".into())),
        ([], Some(targets)) => Err(unsupported(&targets, "--target-namespaces")),
        ([], None) => {
            if let Some((name, targets)) =
                context.dump.and_then(|dump| dump.operator_group(namespace))
            {
                let targets = targets.map_or(Targets::All, Targets::Only);
                if !supports(&targets) {
                    return Err(unsupported(
                        &targets,
                        "the OperatorGroup in the cluster dump",
                    ));
                }
                return Ok((targets, format!("OperatorGroup {name} of the cluster dump")));
            }
            let own = Targets::Only([namespace.to_owned()].into());
            let choices = match context.mode.breadth {
                _ if GLOBAL_NAMESPACES.contains(&namespace) => vec![Targets::All],
                Breadth::Narrowest => vec![own, Targets::All],
                Breadth::Widest => vec![Targets::All, own],
            };
            let targets = choices
                .iter()
                .find(|targets| supports(targets))
                .unwrap_or(&choices[0]);
            if !supports(targets) {
                out.diagnostics.push(Diagnostic {
                    level: Level::Fault,
                    ..unsupported(targets, "the OperatorGroup assumed for its namespace")
                });
            }
            // OpenShift itself keeps this group as it is.
            if namespace == "openshift-operators" {
                return Ok((Targets::All, "OperatorGroup global-operators".into()));
            }
            Ok((targets.clone(), ASSUMED_GROUP.into()))
        }
    }
}

/// Says where the CSV will not do what its author meant.
fn warn_of_mistakes(bundle: &Bundle, csv: Valid<Csv>, out: &mut Expansion) {
    csv.warn_of_unknown_keys("OLM", &mut out.diagnostics);
    if bundle.layout.folder().is_some() && !csv.document.leads_file {
        out.diagnostics.push(
            Diagnostic::warning(
                Code::Olm,
                "OLM reads only the first document of a bundle's file, and would not find this \
                 CSV in the image",
            )
            .at(csv.at())
            .help("put it first: even a comment or a blank line before `---` counts as a document"),
        );
    }
    let strategy = csv.strategy();
    for entry in strategy
        .permissions
        .iter()
        .chain(&strategy.cluster_permissions)
        .filter(|entry| entry.rules.is_none())
    {
        out.diagnostics.push(
            Diagnostic::fault(
                Code::Olm,
                "the API server would refuse this CSV: a permission entry has no `rules`",
            )
            .at(&csv.at().on(entry.line()))
            .help("give it rules, or `rules: []`"),
        );
    }
}
