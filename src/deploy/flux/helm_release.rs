//! A Flux HelmRelease.
//!
//! <https://github.com/fluxcd/helm-controller/tree/0f61a86/internal>

use serde_json::Value;

use super::source::{self, namespace_of};
use super::variables::{absent, kind_of};
use crate::deploy::apply::is_unknown;
use crate::deploy::deployment::{Applier, Options};
use crate::deploy::follow::{Held, Kind, Step, unread};
use crate::deploy::helm::{Capabilities, Parameter, Release, Values};
use crate::deploy::json::{coerced_text, document, items, pairs, text};
use crate::deploy::{Deployment, Recipe};
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::fingerprint::short_hash;
use crate::lock::Key;

/// Helm's limit.
const LONGEST_NAME: usize = 53;

/// Keys that change nothing in what is applied.
const OPERATIONAL: [&str; 9] = [
    "dependsOn",
    "driftDetection",
    "install",
    "interval",
    "maxHistory",
    "rollback",
    "timeout",
    "uninstall",
    "upgrade",
];

pub(in crate::deploy) fn helm_release(step: &Step) -> Result<(), Diagnostic> {
    let (spec, target) = (step.held.spec(), super::target(step));
    let namespace = spec["targetNamespace"]
        .as_str()
        .unwrap_or(&step.held.namespace);
    // Before the chart, so that an unread release changes with its values.
    let values = values(step);
    match release(step, namespace, values) {
        Ok(None) => {}
        Ok(Some(release)) => {
            let options = Options {
                namespace: namespace.into(),
                applier: Applier::Helm {
                    runs_tests: spec["test"]["enable"] == true,
                },
                labels: pairs(&spec["commonMetadata"]["labels"]),
                annotations: pairs(&spec["commonMetadata"]["annotations"]),
                variables: None,
            };
            step.deploy(
                &target,
                Deployment::new(
                    vec![Recipe::Release(release.into())],
                    options,
                    Some(step.link()),
                ),
            );
        }
        Err(reason) => {
            let telling: Vec<_> = spec
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| !OPERATIONAL.contains(&key.as_str()))
                .collect();
            let chart = chart(step)
                .ok()
                .flatten()
                .map(|release| release.fingerprint());
            step.gap(
                &target,
                reason,
                (telling, &step.held.name, namespace, chart),
            );
        }
    }
    Ok(())
}

fn name(held: &Held) -> String {
    let name = match (
        held.spec()["releaseName"].as_str(),
        held.spec()["targetNamespace"].as_str(),
    ) {
        (Some(name), _) => name.into(),
        (None, Some(namespace)) => format!("{namespace}-{}", held.name),
        (None, None) => held.name.clone(),
    };
    match name.get(..40) {
        Some(start) if name.len() > LONGEST_NAME => {
            let hash = short_hash(&name, 6);
            format!("{start}-{hash}")
        }
        _ => name,
    }
}

fn release(
    step: &Step,
    namespace: &str,
    values: Result<Given, Diagnostic>,
) -> Result<Option<Release>, Diagnostic> {
    let Some(mut release) = chart(step)? else {
        return Ok(None);
    };
    let (spec, given) = (step.held.spec(), values?);
    if is_unknown(&spec.to_string())
        || is_unknown(&step.held.name)
        || given
            .layers
            .iter()
            .chain(&given.parameters)
            .any(|text| is_unknown(text))
    {
        let cause = unread("it has values that are encrypted, or not in the repository");
        return Err(Diagnostic {
            code: Code::Template,
            ..cause
        });
    }
    if !namespace.is_empty() {
        release.namespace = namespace.into();
    }
    release
        .values
        .extend(given.layers.into_iter().map(Values::Text));
    release
        .parameters
        .extend(given.parameters.into_iter().map(Parameter::Typed));
    release.has_secret_values = given.has_secrets;
    release.skips_crds =
        spec["install"]["crds"] == "Skip" && matches!(text(&spec["upgrade"]["crds"]), "" | "Skip");
    let patches = items(&spec["postRenderers"])
        .iter()
        .map(|renderer| &renderer["kustomize"]["patches"]);
    release.post_renderers.extend(
        patches
            .filter(|patches| !items(patches).is_empty())
            .cloned(),
    );
    let older = ["patchesStrategicMerge", "patchesJson6902"];
    if items(&spec["postRenderers"]).iter().any(|renderer| {
        older
            .iter()
            .any(|key| !renderer["kustomize"][key].is_null())
    }) {
        return Err(
            unread("it has post-renderers in a form that Flux has removed")
                .help("write them as `patches`"),
        );
    }
    Ok(Some(release))
}

/// With the chart's own value files. `None` if the settings exclude it.
fn chart(step: &Step) -> Result<Option<Release>, Diagnostic> {
    let (held, reference) = (step.held, &step.held.spec()["chartRef"]);
    let object = match text(&reference["kind"]) {
        "HelmChart" => step.find(
            Kind::HelmChart,
            namespace_of(reference, held),
            text(&reference["name"]),
        )?,
        _ => None,
    };
    let (chart, referrer) = object
        .as_deref()
        .map_or((&held.spec()["chart"]["spec"], held), |object| {
            (object.spec(), object)
        });
    let (source, path) = (
        if chart.is_null() {
            reference
        } else {
            &chart["sourceRef"]
        },
        text(&chart["chart"]),
    );
    let (checkout, entry) = if matches!(text(&source["kind"]), "HelmRepository" | "OCIRepository") {
        let checkout = step.remote_chart(remote_key(step, chart, source, referrer)?)?;
        (checkout.clone(), Some(checkout.root.clone()))
    } else {
        let checkout = source::checkout(step, source, referrer, path)?;
        let archive = checkout.find(path);
        let entry = if archive.is_file() {
            Some(archive)
        } else {
            step.reach(&checkout, path)?
        };
        (checkout, entry)
    };
    let Some(entry) = entry else {
        return Ok(None);
    };
    let mut release = Release::new(
        checkout.chart(&entry)?,
        &name(held),
        "",
        Capabilities::of(step.settings(&super::target(step))),
    );
    for file in items(&chart["valuesFiles"])
        .iter()
        .map(|path| checkout.find(text(path)))
    {
        release.drops_defaults = true;
        if !file.is_missing() || chart["ignoreMissingValuesFiles"] != true {
            release
                .values
                .push(Values::File(checkout.files.clone().into(), file));
        }
    }
    Ok(Some(release))
}

/// `reference` is to a HelmRepository, or to an OCIRepository, which is one chart.
fn remote_key(
    step: &Step,
    chart: &Value,
    reference: &Value,
    referrer: &Held,
) -> Result<Key, Diagnostic> {
    let name = text(&reference["name"]);
    let kind = if reference["kind"] == "HelmRepository" {
        Kind::HelmRepository
    } else {
        Kind::OciRepository
    };
    let Some(source) = step.find(kind, namespace_of(reference, referrer), name)? else {
        let cause = message!(
            "its chart is in the {} {}, which is not in the repository",
            words(kind.name()),
            name
        );
        return Err(Diagnostic {
            code: Code::Chart,
            ..unread(cause).help("commit it")
        });
    };
    let (url, wanted) = (
        text(&source.spec()["url"]).trim_end_matches('/'),
        &source.spec()["ref"],
    );
    if kind == Kind::HelmRepository {
        return Ok(Key::chart(
            url,
            text(&chart["chart"]),
            &coerced_text(&chart["version"]),
        ));
    }
    if !wanted["semverFilter"].is_null() {
        return Err(Diagnostic {
            code: Code::Chart,
            ..unread("its chart is chosen by `semverFilter`, which is not evaluated")
        });
    }
    // In order of precedence.
    let version = ["digest", "semver", "tag"]
        .iter()
        .find_map(|key| wanted.get(key));
    let (repository, name) = url.rsplit_once('/').unwrap_or_default();
    Ok(Key::chart(
        repository,
        name,
        &version.map_or("latest".into(), coerced_text),
    ))
}

#[derive(Default)]
struct Given {
    /// Weakest first.
    layers: Vec<String>,
    parameters: Vec<String>,
    has_secrets: bool,
}

fn values(step: &Step) -> Result<Given, Diagnostic> {
    let (spec, mut given) = (step.held.spec(), Given::default());

    let references = items(&spec["valuesFrom"]);
    let found: Vec<_> = references
        .iter()
        .map(|one| step.find(kind_of(one), &step.held.namespace, text(&one["name"])))
        .collect();
    // Each with the number of layers before it.
    let mut paths = Vec::new();
    for (reference, found) in references.iter().zip(found) {
        let (kind, name) = (kind_of(reference), text(&reference["name"]));
        let value = found?.and_then(|source| {
            source
                .data()
                .remove(reference["valuesKey"].as_str().unwrap_or("values.yaml"))
        });
        given.has_secrets |= kind == Kind::Secret && value.is_some();
        match (value, reference["targetPath"].as_str()) {
            (Some(value), None) => given.layers.push(value),
            (Some(value), Some(path)) => {
                given.parameters.push(format!("{path}={value}"));
                paths.push((path, given.layers.len()));
            }
            (None, _) if reference["optional"] == true => step.remark(absent(kind, name)),
            (None, _) => {
                return Err(unread(message!(
                    "its values from the {} {} are not in the repository",
                    words(kind.name()),
                    name
                )));
            }
        }
    }
    given.layers.extend(
        spec.get("values")
            .filter(|values| values.is_object())
            .map(Value::to_string),
    );
    for (path, before) in paths {
        let pointer = format!(
            "/{}",
            path.split('[').next().unwrap_or_default().replace('.', "/")
        );
        if given.layers[before..].iter().any(|later| {
            document(later, &step.held.at).is_ok_and(|later| later.pointer(&pointer).is_some())
        }) {
            let cause = message!(
                "it sets {} both by `targetPath` and in later values, and Flux's versions differ on which wins",
                path
            );
            return Err(unread(cause).help("set it in one place"));
        }
    }
    Ok(given)
}
