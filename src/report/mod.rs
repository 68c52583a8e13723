//! Answers as text. One file a command, over the pieces that they share.

pub mod audit;
mod clusters;
pub mod diff;
pub mod explain;
mod json;
mod markdown;
pub mod mermaid;
mod preface;
pub mod query;
mod sarif;
mod table;
pub mod terminal;

pub use preface::{Preface, note_unknown_roles};

fn scope_text(scope: Option<&str>) -> String {
    scope.map_or("cluster-wide".into(), |namespace| format!("in {namespace}"))
}
