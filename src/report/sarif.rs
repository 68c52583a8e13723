//! Findings as SARIF 2.1.0, for code scanning.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Preface;
use super::clusters::Clusters;
use super::preface::with_places;
use crate::diagnostic::Location;
use crate::review::audit::Finding;
use crate::review::audit::checks::{self, Check};
use crate::severity::Severity;
use crate::text::printable;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

pub(crate) fn log(preface: &Preface, findings: &[(Clusters, &Finding)]) -> String {
    let notifications = preface.sections().flat_map(|(title, entries)| {
        entries
            .iter()
            .map(move |entry| json!({"level": "note", "message": message(&format!("{title}: {}", with_places(entry)))}))
    });
    let unread = preface.unread.iter().map(|entry| {
        json!({
            "level": if entry.is_open() { "warning" } else { "note" },
            "message": message(&format!("Unread{}: {}", Clusters(vec![entry.cluster.as_deref()]).suffix(), entry.reason)),
            "locations": [location(&entry.at)],
            "descriptor": {"id": entry.code.name()},
        })
    });
    let notifications = notifications.chain(unread);
    super::json::pretty(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "rolecast", "version": env!("CARGO_PKG_VERSION"), "rules": checks::all().map(rule).collect::<Value>()}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications.collect::<Value>()}],
            "results": findings.iter().map(result).collect::<Value>(),
        }],
    }))
}

fn rule(check: &Check) -> Value {
    let score = ["2.0", "5.0", "8.0", "9.5"][check.cluster_wide.unwrap_or(Severity::Low) as usize];
    json!({
        "id": check.id,
        "shortDescription": {"text": format!("A subject {}", check.title)},
        "fullDescription": {"text": check.why},
        "help": {"text": check.fix},
        "properties": {"tags": ["security"], "security-severity": score},
    })
}

fn result((clusters, finding): &(Clusters, &Finding)) -> Value {
    let lead = &finding.lead;
    let on = clusters
        .label()
        .map(|names| format!("In {names}, "))
        .unwrap_or_default();
    let level = ["note", "warning", "error", "error"][lead.severity as usize];
    json!({
        "ruleId": lead.check.id,
        "level": level,
        "message": message(&format!("{on}{}: {}. Fix: {}.", finding.message(), lead.check.why, lead.check.fix)),
        "locations": [location(&lead.at())],
        "partialFingerprints": {"subject/v1": format!("{} {}", lead.underlying.unwrap_or(lead.check).id, lead.subject)},
        "properties": {"severity": lead.severity, "clusters": clusters.0},
    })
}

/// In a SARIF message, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = printable(text)
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn location(at: &Location) -> Value {
    let at = at.cited();
    let path = at.source.name.replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&path, NOT_IN_PATH));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": at.line.max(1)}}})
}
