//! The arguments that `can-i` and `who-can` share.

use std::path::PathBuf;

use clap::Args;

use super::Session;
use super::options::Options;
use crate::diagnostic::Failed;
use crate::pipeline::Judgement;
use crate::rbac::{Object, Rule};
use crate::review::query::{Question, What};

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
    pub options: Options,
}

impl QuestionArguments {
    /// The input's rules tell which resources there are, beyond Kubernetes' own.
    pub(crate) fn question(
        &self,
        judgement: &Judgement,
        session: &mut Session,
    ) -> Result<Question, Failed> {
        let objects = judgement
            .clusters
            .iter()
            .flat_map(|judged| &judged.evaluation.objects);
        let rules: Vec<&Rule> = objects
            .chain(session.baseline.objects())
            .flat_map(Object::rules)
            .map(|rule| &**rule)
            .collect();
        let what = session.diagnostics.require(What::parse(
            &self.what,
            self.subresource.as_deref(),
            &rules,
        ))?;
        let namespace = self
            .namespace
            .clone()
            .filter(|namespace| !namespace.is_empty());
        let question = Question {
            verb: self.verb.clone(),
            what,
            namespace,
        };
        session.diagnostics.extend(question.caveat(&rules));
        Ok(question)
    }
}
