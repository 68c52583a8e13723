//! The arguments that `can-i` and `who-can` share.

use std::path::PathBuf;

use clap::Args;

use super::options::ReportOptions;
use super::{Session, until_exit};
use crate::diagnostic::Failed;
use crate::evaluate::Evaluation;
use crate::pipeline::Judgement;
use crate::rbac::authorizer::Authorizer;
use crate::rbac::{Object, Rule};
use crate::report;
use crate::review::query::Question;
use crate::review::vocabulary::Vocabulary;

#[derive(Args)]
pub(crate) struct QuestionArguments {
    /// Such as get, list, create or '*'
    verb: String,

    /// resource[.group][/name], resource/subresource, or a /url
    what: String,

    /// The namespace to ask about
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,

    /// Such as log or status
    #[arg(long)]
    subresource: Option<String>,

    /// A folder, overlay or file to read, or - for standard input [default: .]
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    #[command(flatten)]
    pub options: ReportOptions,
}

impl QuestionArguments {
    /// The input's rules tell which resources there are, beyond Kubernetes' own.
    pub(crate) fn question(
        &self,
        judgement: &Judgement,
        session: &mut Session,
    ) -> Result<Question, Failed> {
        let widest = judgement.widest_baseline();
        let objects = judgement
            .clusters
            .iter()
            .flat_map(|judged| &judged.evaluation.objects);
        let rules: Vec<&Rule> = objects
            .chain(widest.objects())
            .flat_map(Object::rules)
            .map(|rule| &**rule)
            .collect();
        let vocabulary = Vocabulary {
            rules,
            is_openshift: widest.is_openshift(),
        };
        let what = vocabulary.parse(&self.verb, &self.what, self.subresource.as_deref());
        let what = session.diagnostics.require(what)?;
        let namespace = self
            .namespace
            .clone()
            .filter(|namespace| !namespace.is_empty());
        let question = Question {
            verb: self.verb.clone(),
            what,
            namespace,
        };
        session.diagnostics.extend(question.caveat(&vocabulary));
        Ok(question)
    }
}

/// The policy to put `question` to. On OpenShift, its namespace has what every namespace gets.
pub(super) fn policy<'a>(
    evaluation: &'a Evaluation,
    question: &Question,
    session: &mut Session,
) -> Result<Authorizer<'a>, Failed> {
    let mut baseline = evaluation.baseline.clone();
    baseline.add_namespaces(question.namespace.as_deref());
    let policy = Authorizer::new(&evaluation.objects, until_exit(baseline));
    let policy = session.diagnostics.require(policy)?;
    report::note_unknown_roles(&policy, &mut session.diagnostics);
    Ok(policy)
}
