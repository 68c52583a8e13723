//! A team's own rules, which `audit` judges.

use serde::{Deserialize, Serialize};

use super::values;
use crate::diagnostic::{Code, Diagnostic, Location, message};
use crate::rbac::validate::is_dns_label;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename = "StrictExpectation", default)]
pub struct Expectation {
    pub id: String,
    /// `VERBS RESOURCE`, or `become cluster-admin`.
    pub deny: Option<String>,
    /// The subjects that may all the same. A `*` stands for any text.
    #[serde(deserialize_with = "values::one_or_many")]
    pub except: Option<Vec<String>>,
    pub allow: Option<String>,
    #[serde(rename = "as")]
    pub subject: Option<String>,
    /// Without it, the rule is about cluster-wide access.
    #[serde(rename = "in")]
    pub namespace: Option<String>,
    #[serde(skip)]
    pub at: Option<Location>,
}

/// Wherever each is written.
impl PartialEq for Expectation {
    fn eq(&self, other: &Self) -> bool {
        serde_json::to_value(self).ok() == serde_json::to_value(other).ok()
    }
}

impl Expectation {
    /// The verbs and the resource.
    pub(crate) fn question(&self) -> Option<(String, &str)> {
        let (verbs, what) = self
            .deny
            .as_ref()
            .or(self.allow.as_ref())?
            .trim()
            .rsplit_once(' ')?;
        Some((verbs.replace(' ', ""), what))
    }

    fn check(&self) -> Result<(), Diagnostic> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let fits = match (&self.deny, &self.allow) {
            (Some(_), None) => self.subject.is_none(),
            (None, Some(_)) => self.subject.is_some() && self.except.is_none(),
            _ => false,
        };
        let is_in_one_namespace = self.namespace.as_deref().is_none_or(is_dns_label);
        if fits
            && is_in_one_namespace
            && self.question().is_some()
            && !self.id.is_empty()
            && self.id.chars().all(is_plain)
        {
            return Ok(());
        }
        let help = "give it an `id` of letters, digits and dashes; and either `deny: VERBS RESOURCE` with any \
                    `except`, or `allow: VERBS RESOURCE` with `as`. `in` takes one namespace";
        Err(Diagnostic::error(
            Code::Config,
            message!("the rule {} under `expect` is not valid", self.id),
        )
        .help(help))
    }
}

pub(super) fn check_all(rules: &[Expectation]) -> Result<(), Diagnostic> {
    let mut ids = std::collections::BTreeSet::new();
    if let Some(repeat) = rules.iter().find(|rule| !ids.insert(&rule.id)) {
        let cause = message!("two rules under `expect` have the id {}", repeat.id);
        return Err(Diagnostic::error(Code::Config, cause).help("rename one"));
    }
    rules.iter().try_for_each(Expectation::check)
}
