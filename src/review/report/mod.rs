//! Reports as text. One file a command, over the pieces that they share.

pub mod audit;
pub mod diff;
pub mod explain;
mod json;
mod markdown;
mod mermaid;
pub mod query;
mod sarif;
mod table;
pub mod terminal;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Level, message};
use crate::rbac::authorizer::Authorizer;
use crate::text::listed;

/// What a report assumed, and what it had to leave out. Every report leads with it.
#[derive(Default)]
pub struct Preface {
    assumptions: Vec<Diagnostic>,
    incomplete: Vec<Diagnostic>,
}

impl Preface {
    /// Takes its entries out of `diagnostics`, so that they are said once.
    pub fn take(diagnostics: &mut Diagnostics) -> Self {
        let mut take = |level| diagnostics.take(|found| found.level == level).merged();
        Self { assumptions: take(Level::Assumption), incomplete: take(Level::Incomplete) }
    }

    fn sections(&self) -> impl Iterator<Item = (&'static str, &[Diagnostic])> {
        [("Assumed", &self.assumptions[..]), ("Left out", &self.incomplete)]
            .into_iter()
            .filter(|(_, entries)| !entries.is_empty())
    }
}

/// Says which roles are bound and unknown, since no report can show what they grant.
pub fn note_unknown_roles(policy: &Authorizer, diagnostics: &mut Diagnostics) {
    for binding in policy.dangling.iter().filter(|binding| !binding.subjects().is_empty()) {
        if let Some(role) = binding.bound_role() {
            diagnostics.push(
                Diagnostic::incomplete(
                    Code::UnknownRole,
                    message!("{} is bound, but is neither in the input nor one of Kubernetes' own", role),
                )
                .at(&binding.origin.at),
            );
        }
    }
}

fn scope_text(scope: Option<&str>) -> String {
    scope.map_or("cluster-wide".into(), |namespace| format!("in {namespace}"))
}

fn with_places(entry: &Diagnostic) -> String {
    if entry.places.is_empty() {
        entry.message.to_string()
    } else {
        format!("{} ({})", entry.message, listed(&entry.places, 3))
    }
}
