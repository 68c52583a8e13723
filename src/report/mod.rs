//! Answers as text. One file a command, over the pieces that they share.

pub(crate) mod audit;
mod clusters;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod fleet;
mod json;
mod markdown;
pub(crate) mod mermaid;
mod preface;
pub(crate) mod query;
pub(crate) mod sarif;
mod table;
pub(crate) mod terminal;

pub(crate) use preface::{Preface, note_unknown_roles};

fn scope_text(scope: Option<&str>) -> String {
    scope.map_or("cluster-wide".into(), |namespace| format!("in {namespace}"))
}
