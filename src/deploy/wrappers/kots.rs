//! A chart of a KOTS release.
//!
//! <https://docs.replicated.com/reference/custom-resource-helmchart-v2>

use serde_json::Value;

use super::unread;
use crate::deploy::deployment::{Applier, Options, UNKNOWN};
use crate::deploy::follow::Step;
use crate::deploy::helm::{Capabilities, Release, Values};
use crate::deploy::json::{coerced_text, items, text};
use crate::deploy::{Deployment, Recipe};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::tree;
use crate::yaml::{self, Node};

/// KOTS fills these in from the customer's answers and licence.
fn is_template(text: &str) -> bool {
    text.contains("repl{{") || text.contains("{{repl")
}

fn without_templates(value: &Value) -> Value {
    let known = |text: &str| {
        yaml::Value::Text(
            if is_template(text) { UNKNOWN } else { text }
                .to_owned()
                .into(),
        )
    };
    Node::of_json(value, 0)
        .map_texts(&mut |text| known(text))
        .to_json()
}

pub(super) fn helm_chart(step: &Step) -> Result<(), Diagnostic> {
    let (spec, checkout) = (
        without_templates(step.held.spec()),
        &step.repository.work_tree,
    );
    if coerced_text(&spec["exclude"]) == "true" {
        return Ok(());
    }
    let (name, version) = (
        text(&spec["chart"]["name"]),
        coerced_text(&spec["chart"]["chartVersion"]),
    );
    let own_file = step.held.at.cited();
    let folder = tree::parent(checkout.files.path_named(&own_file.source.name));
    // A release holds the archive. Before it is packed, the chart is somewhere near.
    let mut chart = Some(
        checkout
            .files
            .find(&folder.join(format!("{name}-{version}.tgz"))),
    )
    .filter(|archive| archive.is_file())
    .map(|archive| checkout.chart(&archive))
    .transpose()?;
    for above in folder
        .ancestors()
        .take(3)
        .map(|above| checkout.files.find(above))
        .filter(|above| above.real.starts_with(&checkout.root.real))
    {
        if chart.is_none() {
            let mut files = checkout.files_under(&above);
            files.retain(|(_, file)| file.path.ends_with("Chart.yaml"));
            files.sort_by_key(|(path, _)| path.matches('/').count());
            chart = files
                .iter()
                .filter_map(|(_, file)| checkout.chart(&checkout.files.parent_of(file)).ok())
                .find(|chart| chart.name == name);
        }
    }
    let Some(chart) = chart else {
        return Err(Diagnostic {
            code: Code::Chart,
            ..unread(message!("its chart {} is not in the repository", name))
        });
    };
    let release_name = [&spec["releaseName"], &spec["chart"]["releaseName"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or(name);
    let settings = step.settings(step.here);
    let namespace = spec["namespace"]
        .as_str()
        .or(settings.facts.install_namespace.as_deref())
        .unwrap_or_default();
    let mut release = Release::new(chart, release_name, namespace, Capabilities::of(settings));
    let optional = items(&spec["optionalValues"])
        .iter()
        .filter(|one| coerced_text(&one["when"]) == "true")
        .map(|one| &one["values"]);
    release.values.extend(
        [&spec["values"]]
            .into_iter()
            .chain(optional)
            .filter(|values| values.is_object())
            .map(|values| Values::Text(values.to_string())),
    );
    if spec.to_string().contains(UNKNOWN) {
        let cause = unread(
            "some of its values depend on what the customer enters, so the chart may grant more",
        );
        step.gap(
            step.here,
            Diagnostic {
                code: Code::Template,
                ..cause
            },
            (step.held.key, release.fingerprint()),
        );
    }
    let options = Options {
        namespace: namespace.into(),
        applier: Applier::Helm { runs_tests: false },
        ..Options::default()
    };
    step.deploy(
        step.here,
        Deployment::new(
            vec![Recipe::Release(release.into())],
            options,
            Some(step.link()),
        ),
    );
    Ok(())
}
