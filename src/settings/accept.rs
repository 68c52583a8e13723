//! What has been looked at and may stay: a finding of the audit, or something unread.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::values;
use crate::diagnostic::{Code, Diagnostic};
use crate::severity::Severity;

/// The `scope` that covers every namespace too.
pub(crate) const CLUSTER_WIDE: &str = "cluster-wide";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename = "StrictAcceptance", default)]
pub struct Acceptance {
    /// The check.
    pub id: String,
    /// As reports print it, such as `ServiceAccount ns/name`.
    pub subject: String,
    /// The widest that the finding may be: namespaces, or [`CLUSTER_WIDE`].
    #[serde(deserialize_with = "values::comma_separated")]
    pub scope: Option<Vec<String>>,
    /// The gravest that it may be.
    pub severity: Option<Severity>,
    /// An unread file, or a folder of them.
    pub path: Option<PathBuf>,
    /// A package whose bundle is not at hand.
    pub package: Option<String>,
    pub reason: String,
}

impl Acceptance {
    pub fn is_for_finding(&self) -> bool {
        self.path.is_none() && self.package.is_none()
    }

    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        let is_given = |text: &str| !text.trim().is_empty();
        let names_one_thing = if self.is_for_finding() {
            is_given(&self.id) && is_given(&self.subject)
        } else {
            let has_ceiling = self.scope.is_some() || self.severity.is_some();
            self.path.is_some() != self.package.is_some()
                && self.id.is_empty()
                && self.subject.is_empty()
                && !has_ceiling
        };
        if names_one_thing && is_given(&self.reason) {
            return Ok(());
        }
        let cause = "each entry of `accept` needs a `reason`, and either an `id` and a `subject`, \
                     a `path`, or a `package`";
        Err(Diagnostic::error(Code::Config, cause)
            .help("copy the entry that the audit offers, and say why it may stay"))
    }
}
