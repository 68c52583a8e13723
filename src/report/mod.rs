//! Answers as text. One file a command, over the pieces that they share.

pub(crate) mod audit;
mod clusters;
pub(crate) mod diff;
pub(crate) mod escalation;
pub(crate) mod explain;
pub(crate) mod fleet;
mod fold;
mod json;
mod markdown;
pub(crate) mod mermaid;
mod preface;
pub(crate) mod query;
mod route;
pub(crate) mod sarif;
pub(crate) mod summary;
mod table;
pub(crate) mod terminal;

pub(crate) use preface::{Preface, note_unknown_roles};

fn scope_text(scope: Option<&str>) -> String {
    scope.map_or("cluster-wide".into(), |namespace| format!("in {namespace}"))
}
