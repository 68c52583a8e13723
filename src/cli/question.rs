//! The arguments that `can-i` and `who-can` share.

use std::path::PathBuf;

use clap::Args;

use super::options::ReportOptions;
use super::{Session, until_exit};
use crate::diagnostic::{Diagnostics, Failed};
use crate::evaluate::Evaluation;
use crate::model::{Depth, Reader};
use crate::pipeline::{Judgement, Side};
use crate::rbac::authorizer::Authorizer;
use crate::report;
use crate::review::query::Question;
use crate::review::vocabulary::{self, Vocabulary};
use crate::settings::Configuration;

#[derive(Args)]
pub(crate) struct QuestionArguments {
    /// Such as get or '*'; several with commas; or read or write, which stand for a few each
    #[arg(required = true)]
    verb: Option<String>,
    /// resource[.group][/name], resource/subresource, or a /url
    #[arg(required = true)]
    what: Option<String>,
    /// Folders, overlays, files, or - for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same as PATH
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// The namespace to ask about
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// Such as log or status
    #[arg(long)]
    subresource: Option<String>,
    #[command(flatten)]
    options: ReportOptions,
}

impl QuestionArguments {
    /// Without a question, its two words are PATHs too.
    pub(super) fn take_words_as_paths(&mut self) {
        self.paths.extend(
            [self.verb.take(), self.what.take()]
                .into_iter()
                .flatten()
                .map(PathBuf::from),
        );
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        self.namespace
            .as_deref()
            .filter(|namespace| !namespace.is_empty())
    }

    /// CRDs are read only if the question may name one.
    pub(super) fn judge(
        &self,
        judge: fn(&Side, &Configuration, &mut Diagnostics) -> Result<Judgement, Failed>,
        session: &mut Session,
    ) -> Result<&'static Judgement, Failed> {
        let reads_crds = self
            .what
            .as_deref()
            .is_some_and(|what| !vocabulary::is_built_in(what));
        let reader = Reader {
            reads_crds,
            ..Reader::new(Depth::Embedded)
        };
        self.options.judge_by(
            judge,
            reader,
            &[&self.files[..], &self.paths].concat(),
            session,
        )
    }

    /// The input's rules and CRDs tell which resources there are, beyond Kubernetes' own.
    pub(super) fn question(
        &self,
        judgement: &Judgement,
        session: &mut Session,
    ) -> Result<Question, Failed> {
        let (widest, all) = (
            judgement.widest_baseline(),
            judgement.clusters.iter().map(|judged| &judged.evaluation),
        );
        let vocabulary = Vocabulary::new(
            all.clone().flat_map(|one| &one.objects),
            all.map(|one| &*one.environment),
            &widest,
        );
        let [verb, what] = [&self.verb, &self.what].map(|word| word.clone().unwrap_or_default());
        let what = session.diagnostics.require(vocabulary.parse(
            &verb,
            &what,
            self.subresource.as_deref(),
        ))?;
        let question = Question {
            verb,
            what,
            namespace: self.namespace().map(Into::into),
        };
        session.diagnostics.extend(question.caveat(&vocabulary));
        Ok(question.in_own_namespace())
    }
}

/// The policy to put a question to. On OpenShift, its namespace has what every namespace gets.
pub(super) fn policy<'a>(
    evaluation: &'a Evaluation,
    namespace: Option<&str>,
    session: &mut Session,
) -> Result<Authorizer<'a>, Failed> {
    let mut baseline = evaluation.baseline.clone();
    baseline.add_namespaces(namespace);
    let policy = session
        .diagnostics
        .require(Authorizer::new(&evaluation.objects, until_exit(baseline)))?;
    report::note_unknown_roles(&policy, &mut session.diagnostics);
    Ok(policy)
}
