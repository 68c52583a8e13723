//! The side to err on where the input does not say.
//!
//! `render` never grants more than the installer would, and a report never shows less. That takes
//! three separate choices, which a comparison also combines in other ways.

use crate::diagnostic::{Diagnostic, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mode {
    pub unknowns: Unknowns,
    pub breadth: Breadth,
    pub coverage: Coverage,
}

/// What to do without a fact that changes names, such as the install namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unknowns {
    Refuse,
    Assume,
}

/// Which reading to take where the input allows several, as without an OperatorGroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Breadth {
    Narrowest,
    Widest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    /// What is safe to apply beside the running installer.
    SafeToApply,
    /// All that the installers create.
    Installed,
    /// That, and the RBAC that stands in the input.
    Everything,
}

impl Mode {
    pub(crate) const REPORT: Self = Self {
        unknowns: Unknowns::Assume,
        breadth: Breadth::Widest,
        coverage: Coverage::Everything,
    };

    pub(crate) fn render(all: bool) -> Self {
        let coverage = if all {
            Coverage::Installed
        } else {
            Coverage::SafeToApply
        };
        Self {
            unknowns: Unknowns::Refuse,
            breadth: Breadth::Narrowest,
            coverage,
        }
    }

    /// Either the `refusal` to guess, or a statement of what was `assumed`.
    pub(crate) fn guess(self, refusal: Diagnostic, assumed: Message) -> Diagnostic {
        match self.unknowns {
            Unknowns::Refuse => refusal,
            Unknowns::Assume => {
                Diagnostic::assumption(refusal.code, assumed).at_each(&refusal.places)
            }
        }
    }
}
