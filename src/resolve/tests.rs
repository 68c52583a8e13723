//! Resolution over an index that is written out here. The rules are those of `docs/catalogs.md`.

use std::collections::BTreeMap;

use super::*;
use crate::catalog::{Api, Basis, BundleInfo, Channel, ChannelEntry, Package, Requirement};
use crate::diagnostic::{Code, Level, Location};
use crate::model::{self, Depth, Manifest, Reader};

/// Each bundle is `(version, what it replaces)`, in the channel `stable`.
fn package(name: &str, bundles: &[(&str, &str)]) -> Package {
    let at = Location::whole("catalog");
    let csv = |version: &str| {
        if version.is_empty() {
            String::new()
        } else {
            format!("{name}.v{version}")
        }
    };
    let entry = |(version, replaces): &(&str, &str)| ChannelEntry {
        name: csv(version),
        replaces: csv(replaces),
        ..ChannelEntry::default()
    };
    let info = |(version, _): &(&str, &str)| {
        (
            csv(version),
            BundleInfo {
                version: version.parse().ok(),
                ..BundleInfo::new(name, &csv(version), &at)
            },
        )
    };
    Package {
        name: name.into(),
        basis: Basis::Catalog,
        default_channel: "stable".into(),
        channels: BTreeMap::from([(
            "stable".into(),
            Channel {
                entries: bundles.iter().map(entry).collect(),
                head: None,
            },
        )]),
        bundles: bundles.iter().map(info).collect(),
        is_in_input: false,
        broken: Vec::new(),
        at,
    }
}

fn edited(mut package: Package, edit: impl Fn(&mut BundleInfo)) -> Package {
    for bundle in package.bundles.values_mut() {
        edit(bundle);
    }
    package
}

fn api() -> Api {
    Api {
        group: "example.com".into(),
        version: "v1".into(),
        kind: "Widget".into(),
    }
}

fn manifests(text: &str) -> Vec<Manifest> {
    Reader::new(Depth::KnownKinds)
        .text(text, &Location::whole("input"))
        .manifests
}

struct Outcome {
    chosen: Vec<String>,
    errors: Vec<Code>,
    /// What was lacking, in the order that it was asked for.
    lacked: Vec<String>,
}

fn supply(lack: Lack, catalog: &[Package], index: &mut Index) -> String {
    match lack {
        Lack::Package(query) => {
            let found = catalog
                .iter()
                .find(|package| package.name == query.name)
                .cloned();
            index.packages.insert(query.clone(), Ok(found));
            format!("package {}", query.name)
        }
        Lack::Providers(query) => {
            let provides = |package: &&Package| {
                package
                    .bundles
                    .values()
                    .any(|bundle| query.api.iter().all(|api| bundle.provides.contains(api)))
            };
            let names = catalog
                .iter()
                .filter(provides)
                .map(|package| package.name.clone())
                .collect();
            index.providers.insert(query.clone(), Ok(names));
            format!("providers of {:?}", query.api.map(|api| api.kind))
        }
        Lack::Bundle(query, _) => {
            let text = format!(
                "{{apiVersion: v1, kind: ClusterServiceVersion, metadata: {{name: {}}}}}",
                query.csv
            );
            let Manifest::Csv(csv) = manifests(&text).remove(0) else {
                panic!("{text}")
            };
            index
                .bundles
                .insert(query.clone(), (Some(Bundle::lone(csv)), Vec::new()));
            format!("bundle {}", query.csv)
        }
    }
}

/// Each of `specs` is that of a Subscription in one namespace, or of a ClusterExtension if it has
/// `packageName`.
fn run(specs: &[&str], catalog: &[Package], mode: Mode) -> Outcome {
    let (mut subscriptions, mut extensions) = (Vec::new(), Vec::new());
    for (position, spec) in specs.iter().enumerate() {
        let (header, spec) = if spec.contains("packageName") {
            (
                "apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension",
                format!("source: {{catalog: {{{spec}}}}}"),
            )
        } else {
            (
                "apiVersion: operators.coreos.com/v1alpha1, kind: Subscription",
                spec.to_string(),
            )
        };
        match manifests(&format!(
            "{{{header}, metadata: {{name: s{position}, namespace: a}}, spec: {{{spec}}}}}"
        ))
        .remove(0)
        {
            Manifest::Subscription(document) => subscriptions.push(document),
            Manifest::ClusterExtension(document) => extensions.push(document),
            _ => panic!("{spec}"),
        }
    }
    let facts = Facts::default();
    let request = Request {
        dump: None,
        subscriptions: model::distinct(&subscriptions, |_| None, &mut Diagnostics::default()),
        extensions: model::distinct(&extensions, |_| None, &mut Diagnostics::default()),
        catalog_objects: Vec::new(),
        registries: Vec::new(),
        has_lock: false,
        namespaces: Namespaces::new(&[], &facts),
        facts: &facts,
        mode,
    };
    let (mut index, mut lacked) = (Index::default(), Vec::new());
    loop {
        match resolve(&request, &index) {
            Err(lacks) => lacked.extend(
                lacks
                    .into_iter()
                    .map(|lack| supply(lack, catalog, &mut index)),
            ),
            Ok(Resolution {
                selections,
                diagnostics,
            }) => {
                let chosen = selections
                    .iter()
                    .map(|selection| selection.bundle.csv.name.clone())
                    .collect();
                let errors = diagnostics
                    .iter()
                    .filter(|found| found.level == Level::Error)
                    .map(|found| found.code)
                    .collect();
                return Outcome {
                    chosen,
                    errors,
                    lacked,
                };
            }
        }
    }
}

fn line() -> Package {
    package(
        "app",
        &[("1.0.0", ""), ("3.0.0", "1.0.0"), ("2.0.0", "3.0.0")],
    )
}

#[test]
fn a_subscription_gets_the_head_of_its_channel_and_an_extension_the_highest_version() {
    assert_eq!(
        run(&["name: app"], &[line()], Mode::render(false)).chosen,
        ["app.v2.0.0"]
    );
    assert_eq!(
        run(&["packageName: app"], &[line()], Mode::render(false)).chosen,
        ["app.v3.0.0"]
    );
    assert_eq!(
        run(
            &["packageName: app, version: '<3'"],
            &[line()],
            Mode::render(false)
        )
        .chosen,
        ["app.v2.0.0"]
    );
}

#[test]
fn under_automatic_approval_a_report_counts_the_head_beside_the_starting_csv() {
    let starting = "name: app, startingCSV: app.v1.0.0";
    assert_eq!(
        run(&[starting], &[line()], Mode::REPORT).chosen,
        ["app.v1.0.0", "app.v2.0.0"]
    );
    assert_eq!(
        run(&[starting], &[line()], Mode::render(false)).chosen,
        ["app.v1.0.0"]
    );
    let manual = format!("{starting}, installPlanApproval: Manual");
    assert_eq!(
        run(&[&manual], &[line()], Mode::REPORT).chosen,
        ["app.v1.0.0"]
    );
}

#[test]
fn manual_approval_without_a_version_is_refused_or_assumed() {
    let manual = "name: app, installPlanApproval: Manual";
    assert_eq!(
        run(&[manual], &[line()], Mode::render(false)).errors,
        [Code::Approval]
    );
    assert_eq!(run(&[manual], &[line()], Mode::REPORT).errors, []);
}

#[test]
fn one_missing_package_does_not_stop_the_others() {
    let outcome = run(&["name: absent", "name: app"], &[line()], Mode::REPORT);
    assert_eq!(
        (outcome.chosen, outcome.errors),
        (vec!["app.v2.0.0".into()], vec![Code::MissingPackage])
    );
}

#[test]
fn resolution_lists_what_it_lacks_and_nothing_that_it_will_not_need() {
    let by_name = Requirement::Package {
        name: "store".into(),
        range: "<2.0.0".into(),
    };
    let app = edited(line(), |bundle| {
        bundle.requires = vec![Requirement::Api(api()), by_name.clone()]
    });
    let store = edited(
        package("store", &[("1.0.0", ""), ("2.0.0", "1.0.0")]),
        |bundle| bundle.provides = vec![api()],
    );
    let outcome = run(&["name: app"], &[app, store], Mode::REPORT);
    assert_eq!(outcome.chosen, ["app.v2.0.0", "store.v1.0.0"]);
    // The package that is named provides the API, so no catalog is searched for that.
    assert_eq!(
        outcome.lacked,
        [
            "package app",
            "package store",
            "bundle app.v2.0.0",
            "bundle store.v1.0.0"
        ]
    );
}

#[test]
fn an_api_is_met_by_a_subscription_beside_it_or_else_by_the_first_provider() {
    let app = edited(line(), |bundle| {
        bundle.requires = vec![Requirement::Api(api())]
    });
    let provider = |name| {
        edited(package(name, &[("1.0.0", "")]), |bundle| {
            bundle.provides = vec![api()]
        })
    };
    let catalog = [app, provider("zeta"), provider("beta")];
    assert_eq!(
        run(&["name: app"], &catalog, Mode::REPORT).chosen,
        ["app.v2.0.0", "beta.v1.0.0"]
    );
    assert_eq!(
        run(&["name: app", "name: zeta"], &catalog, Mode::REPORT).chosen,
        ["app.v2.0.0", "zeta.v1.0.0"]
    );
    assert_eq!(
        run(&["name: app"], &catalog[..1], Mode::REPORT).errors,
        [Code::Dependency]
    );
    assert_eq!(
        run(&["packageName: app"], &catalog, Mode::REPORT).errors,
        [Code::OlmV1]
    );
}
