//! The summary that heads a long report, and the filters that lead from it to the detail.

use std::collections::BTreeSet;

use clap::Args;
use foldhash::HashMap;

use crate::diagnostic::{Code, Diagnostic};
use crate::environment::Environment;
use crate::evaluate::Evaluation;
use crate::pipeline::{Comparison, Judgement, Reading};
use crate::rbac::subject::Subject;
use crate::report::summary::Summary;
use crate::review::audit::Finding;
use crate::review::summary::{self, Standings};
use crate::review::{InCluster, Surroundings};
use crate::text::matches_pattern;

/// A report about more subjects than this is long.
const MOST_SUBJECTS: usize = 8;

/// It changes what is shown, and never the exit status.
#[derive(Args)]
pub(super) struct Filter {
    /// Show only the subjects whose name has this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    subject: Vec<String>,
    /// Show only this operator's accounts; may be repeated
    #[arg(long, value_name = "NAME")]
    operator: Vec<String>,
}

impl Filter {
    pub(super) fn is_on(&self) -> bool {
        !(self.subject.is_empty() && self.operator.is_empty())
    }

    pub(super) fn shows(&self, subject: Subject, environment: &Environment) -> bool {
        let has_text = |text: &String| {
            matches_pattern(&format!("*{text}*"), &subject.to_string())
                || Subject::user(text) == subject
        };
        let operator = environment
            .operator_of(subject)
            .map(|operator| &operator.name);
        (self.subject.is_empty() || self.subject.iter().any(has_text))
            && (self.operator.is_empty()
                || operator
                    .is_some_and(|own| self.operator.iter().any(|name| matches_pattern(name, own))))
    }

    pub(super) fn hides_everything() -> Diagnostic {
        Diagnostic::warning(Code::Usage, "the filters hide everything")
            .help("`rolecast explain --summary` lists the names")
    }
}

pub(super) type Evaluations<'a> = Vec<InCluster<'a, &'a Evaluation>>;

pub(super) fn of_judgement(judgement: &Judgement) -> Evaluations<'_> {
    let all = judgement.clusters.iter();
    all.map(|one| InCluster {
        cluster: one.name.as_deref(),
        item: &one.evaluation,
    })
    .collect()
}

/// NEW's.
pub(super) fn of_comparison(comparison: &Comparison) -> Evaluations<'_> {
    let first = comparison
        .clusters
        .iter()
        .filter(|one| one.reading == Reading::First);
    first
        .map(|one| InCluster {
            cluster: one.name.as_deref(),
            item: &one.new,
        })
        .collect()
}

pub(super) fn is_long(subjects: &BTreeSet<Subject>) -> bool {
    subjects.len() > MOST_SUBJECTS
}

pub(super) fn summary<'a>(
    evaluations: &Evaluations<'a>,
    findings: &[InCluster<'a, Finding<'a>>],
    standings: &HashMap<Option<&'a str>, Standings<'a>>,
    subjects: &BTreeSet<Subject>,
) -> Result<Summary<'a>, Diagnostic> {
    let of_cluster = |&InCluster { cluster, item }: &InCluster<'a, &'a Evaluation>| {
        let policy = item.policy()?;
        let surroundings = Surroundings {
            policy: &policy,
            environment: &item.environment,
        };
        let none = Standings::default();
        let standings = standings.get(&cluster).unwrap_or(&none);
        let own: Vec<&Finding> = findings
            .iter()
            .filter(|found| found.cluster == cluster)
            .map(|found| &found.item)
            .collect();
        Ok(InCluster {
            cluster,
            item: summary::lines(surroundings, standings, &own, |one| subjects.contains(&one)),
        })
    };
    let clusters = crate::parallel::map(evaluations, of_cluster)
        .into_iter()
        .collect::<Result<_, Diagnostic>>()?;
    Ok(Summary {
        clusters,
        is_whole: false,
    })
}
