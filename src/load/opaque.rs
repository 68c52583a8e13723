//! Enters charts, Jsonnet and the like in the ledger, unless they plainly cannot grant access.

use super::{Ledger, Unread};
use crate::deploy::{Opaque, OpaqueKind};
use crate::diagnostic::{Code, Diagnostic};
use crate::fingerprint::Fingerprint;
use crate::tree::{self, Entry, Files};
use crate::{model, yaml};

pub(crate) fn enter(unit: &Opaque, files: &Files, ledger: &mut Ledger) {
    // What cannot be read may say anything.
    let any_input = |says: &dyn Fn(&str) -> bool| {
        unit.inputs.iter().any(|input| {
            files
                .read(input)
                .map_or(true, |bytes| says(&yaml::decode_text(&bytes)))
        })
    };
    let pipe_it_in = "render it, and pipe that in; or review it by hand, and `accept` its path";
    let (code, cause, help) = match unit.kind {
        OpaqueKind::Template if !any_input(&model::names_granting_kind) => return,
        OpaqueKind::Component { is_whole: true } if !any_input(&may_change_grant) => return,
        OpaqueKind::DeployerSettings
            if unit.file.path.ends_with("fleet.yaml") && holds_objects(&unit.file, files) =>
        {
            return;
        }
        OpaqueKind::Template => (
            Code::Template,
            "this is a template, and is not rendered",
            pipe_it_in,
        ),
        OpaqueKind::Component { .. } => (
            Code::NotDeployed,
            "no kustomization includes this Component, which may change RBAC",
            "include it, delete it, or `accept` its path",
        ),
        OpaqueKind::Chart => (
            Code::Chart,
            "this Helm chart is not rendered",
            "install helm; if nothing here deploys the chart, state it under `charts` in rolecast.yaml",
        ),
        OpaqueKind::Jsonnet => (Code::Template, "Jsonnet is not evaluated", pipe_it_in),
        OpaqueKind::DeployerSettings => (
            Code::Deployer,
            "this changes how its folder is deployed, and is not followed",
            pipe_it_in,
        ),
    };
    let mut inputs: Vec<&Entry> = unit.inputs.iter().collect();
    if unit.kind == OpaqueKind::Chart && any_input(&|text| text.contains(".Files")) {
        let reads_docs = any_input(&|text| text.contains(".md") || text.contains("Glob"));
        let attached = unit
            .attachments
            .iter()
            .filter(|file| reads_docs || !file.path.ends_with("README.md"));
        inputs.extend(unit.beside.iter().chain(attached));
    } else if unit.kind == OpaqueKind::DeployerSettings {
        let settings = files.read(&unit.file).unwrap_or_default();
        let settings = yaml::decode_text(&settings);
        let is_named = |file: &&Entry| {
            settings.contains(&*file.path.file_name().unwrap_or_default().to_string_lossy())
        };
        inputs.extend(unit.attachments.iter().filter(is_named));
    } else {
        inputs.extend(
            unit.beside
                .iter()
                .filter(|file| !holds_objects(file, files)),
        );
    }
    // Only in a chart does a file's name matter.
    let folder = files.absolute(&tree::parent(&unit.file.path));
    let name = |input: &Entry| {
        (unit.kind == OpaqueKind::Chart)
            .then(|| tree::relative(&files.absolute(&input.path), &folder))
    };
    let content = Fingerprint::of_all(
        inputs
            .into_iter()
            .map(|input| Fingerprint::of((name(input), files.fingerprint(input)))),
    );
    ledger.note(content);
    ledger.add(Unread::new(
        Diagnostic::unread(code, cause)
            .at(&files.location(&unit.file.path))
            .help(help),
        [content],
    ));
}

/// A patch need not name the kind of its target.
fn may_change_grant(text: &str) -> bool {
    let fields = [
        "roleRef",
        "subjects",
        "/rules",
        "aggregat",
        "ermissions",
        "argetNamespaces",
        "channel",
        "startingCSV",
        "namespace:",
    ];
    model::names_granting_kind(text) || fields.iter().any(|field| text.contains(field))
}

/// As opposed to values or settings.
fn holds_objects(file: &Entry, files: &Files) -> bool {
    let bytes = files.read(file).unwrap_or_default();
    let text = yaml::decode_text(&bytes);
    let mut documents = yaml::split(&text)
        .into_iter()
        .filter_map(|chunk| chunk.parse().ok());
    documents.any(|root| root.get("apiVersion").is_some() && root.get("kind").is_some())
}
