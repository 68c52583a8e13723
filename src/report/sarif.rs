//! Findings as SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha224};

use super::Preface;
use super::clusters::Clusters;
use super::preface::with_places;
use crate::diagnostic::Location;
use crate::review::audit::{Check, Finding, checks};
use crate::severity::Severity;
use crate::text::printable;
use crate::tree;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

/// Both are absolute.
#[derive(Clone, Copy)]
pub(crate) struct Paths<'a> {
    pub working_directory: &'a Path,
    /// The top of the repository, which is where code scanning looks for files.
    pub root: &'a Path,
}

pub(crate) fn log(preface: &Preface, findings: &[(Clusters, &Finding)], paths: Paths) -> String {
    let notifications = preface.sections().flat_map(|(title, entries)| {
        entries
            .iter()
            .map(move |entry| json!({"level": "note", "message": message(&format!("{title}: {}", with_places(entry)))}))
    });
    let unread = preface.unread.iter().map(|entry| {
        json!({
            "level": if entry.is_open() { "warning" } else { "note" },
            "message": message(&format!("Unread{}: {}", Clusters(vec![entry.cluster.as_deref()]).suffix(), entry.reason)),
            "locations": [location(&entry.at, paths)],
            "descriptor": {"id": entry.code.name()},
        })
    });
    let notifications = notifications.chain(unread);
    super::json::pretty(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "rolecast", "version": env!("CARGO_PKG_VERSION"), "rules": rules(findings)}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications.collect::<Value>()}],
            "results": findings.iter().map(|found| result(found, paths)).collect::<Value>(),
        }],
    }))
}

/// Code scanning takes a finding's score from its rule. So a check has a further rule for each
/// severity that is not its usual one.
fn rule_id(check: &Check, severity: Severity) -> String {
    if severity == usual_severity(check) {
        check.id.into()
    } else {
        format!("{}/{}", check.id, severity.name())
    }
}

fn usual_severity(check: &Check) -> Severity {
    check
        .cluster_wide
        .or(check.namespaced)
        .unwrap_or(Severity::High)
}

fn rules(findings: &[(Clusters, &Finding)]) -> Value {
    let usual = checks::all().map(|check| (check, usual_severity(check)));
    let found = findings
        .iter()
        .map(|(_, finding)| (finding.lead.check, finding.lead.severity));
    let mut seen = BTreeSet::new();
    let mut rules = Vec::new();
    for (check, severity) in usual.chain(found) {
        let id = rule_id(check, severity);
        if seen.insert(id.clone()) {
            let score = ["2.0", "5.0", "8.0", "9.5"][severity as usize];
            rules.push(json!({
                "id": id,
                "shortDescription": {"text": format!("A subject {}", check.title)},
                "fullDescription": {"text": check.why},
                "help": {"text": check.general_fix()},
                "properties": {"tags": ["security"], "security-severity": score},
            }));
        }
    }
    rules.into()
}

fn result((clusters, finding): &(Clusters, &Finding), paths: Paths) -> Value {
    let lead = &finding.lead;
    let on = clusters
        .label()
        .map(|names| format!("In {names}, "))
        .unwrap_or_default();
    let level = ["note", "warning", "error", "error"][lead.severity as usize];
    let identity = format!(
        "{} {}",
        lead.underlying.unwrap_or(lead.check).id,
        lead.subject
    );
    // Left to itself, GitHub hashes the line, and merges the findings that share one.
    let hash = Sha224::digest(json!([lead.check.id, identity, clusters.0]).to_string());
    let hash: String = hash[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    json!({
        "ruleId": rule_id(lead.check, lead.severity),
        "level": level,
        "message": message(&format!("{on}{}: {}. Fix: {}.", finding.message(), lead.check.why, finding.fix())),
        "locations": [location(&lead.at(), paths)],
        "partialFingerprints": {"primaryLocationLineHash": format!("{hash}:1"), "subject/v1": identity},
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

fn location(at: &Location, paths: Paths) -> Value {
    let at = at.cited();
    // Standard input and flags are in no folder.
    let is_file = !at.source.name.starts_with(['<', '-']);
    let folder = if is_file {
        paths.working_directory
    } else {
        paths.root
    };
    let file = tree::normalized(&folder.join(&at.source.name));
    let file = file.strip_prefix(paths.root).unwrap_or(&file);
    let path = file
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&path, NOT_IN_PATH));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": at.line.max(1)}}})
}
