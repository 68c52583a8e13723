//! The arguments that `can-i` and `who-can` share.

use std::path::PathBuf;

use clap::Args;

use super::Session;
use super::configuration::Configuration;
use crate::diagnostic::Failed;
use crate::rbac::Object;
use crate::review::query::{Question, What};

#[derive(Args)]
pub struct QuestionArguments {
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
    paths: Vec<PathBuf>,

    #[command(flatten)]
    configuration: Configuration,
}

impl QuestionArguments {
    /// The question, and the objects to ask it of.
    pub fn read(self, session: &mut Session) -> Result<(Question, &'static [Object]), Failed> {
        let objects = &self.configuration.judge(&self.paths, session)?.0.objects;
        let what = session.diagnostics.require(What::parse(&self.what, self.subresource.as_deref(), objects))?;
        let question =
            Question { verb: self.verb, what, namespace: self.namespace.filter(|namespace| !namespace.is_empty()) };
        question.doubt(objects).into_iter().for_each(|doubt| session.diagnostics.push(doubt));
        Ok((question, objects))
    }
}
