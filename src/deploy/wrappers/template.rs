//! An OpenShift Template, as `oc process` fills it.
//!
//! <https://github.com/openshift/library-go/tree/93ac9206a/pkg/template/templateprocessing>

use std::collections::BTreeMap;

use super::{deployment, may_grant, unread};
use crate::deploy::deployment::UNKNOWN;
use crate::deploy::follow::Step;
use crate::deploy::json::{coerced_text, items, pairs, text};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::limits;
use crate::model::openshift::OLD_RBAC_GROUP;
use crate::yaml::{Node, Value};

pub(super) fn process(step: &Step, template: &Node) -> Result<(), Diagnostic> {
    let stated = &step.settings(step.here).deploy.parameters;
    let value = |parameter: &serde_json::Value| {
        let name = text(&parameter["name"]);
        let own = stated
            .get(name)
            .cloned()
            .or(parameter.get("value").map(coerced_text));
        (name.to_owned(), own.unwrap_or(UNKNOWN.into()))
    };
    let values: BTreeMap<String, String> = items(&step.held.json["parameters"])
        .iter()
        .map(value)
        .collect();
    let (mut room, mut objects) = (limits::EXPANDED_BYTES, Vec::new());
    for written in template.items_at("objects") {
        let mut object = written.clone();
        if !object.text_at(&["metadata", "namespace"]).contains("${")
            && object.get("metadata").is_some()
        {
            object = object.with(&["metadata", "namespace"], None);
        }
        for (key, value) in pairs(&step.held.json["labels"]) {
            object = object.with_text(&["metadata", "labels", &key], &value);
        }
        object = object.map_texts(&mut |text| fill(text, &values, &mut room));
        if object.text_at(&["apiVersion"]) == "v1"
            && object
                .text_at(&["kind"])
                .trim_start_matches("Cluster")
                .starts_with("Role")
        {
            object = object.with_text(&["apiVersion"], &format!("{OLD_RBAC_GROUP}/v1"));
        }
        if written.has_text(&|text| text.contains("${")) && may_grant(step, &object) {
            step.remark(Diagnostic::assumption(
                Code::Wrapper,
                "a Template is processed with its defaults (set others under `parameters`)",
            ));
        }
        objects.push(object);
    }
    if room == 0 {
        return Err(unread(message!(
            "its parameters pass the limit of {} MiB",
            limits::EXPANDED_BYTES / limits::MIB
        )));
    }
    step.deploy(step.here, deployment(step, &objects));
    Ok(())
}

/// `${{NAME}}` alone gives JSON. A name that is not declared stays.
fn fill(written: &str, values: &BTreeMap<String, String>, room: &mut usize) -> Value<'static> {
    let mut value_of = |name: &str| {
        let value = values.get(name)?;
        *room = room.saturating_sub(value.len());
        Some(value).filter(|_| *room > 0)
    };
    if let Some(value) = written
        .strip_prefix("${{")
        .and_then(|rest| rest.strip_suffix("}}"))
        .and_then(&mut value_of)
    {
        let json = serde_json::from_str(value).unwrap_or_else(|_| value.as_str().into());
        return Node::of_json(&json, 0).detached().value;
    }
    let mut pieces = written.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece
            .split_once('}')
            .and_then(|(name, rest)| Some([value_of(name)?.as_str(), rest]))
        {
            Some(parts) => filled.extend(parts),
            None => filled.extend(["${", piece]),
        }
    }
    Value::Text(filled.into())
}
