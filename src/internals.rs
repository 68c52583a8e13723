//! What the tests and the fuzz targets call directly. Nothing here is a stable interface.

pub use crate::catalog::range::{Range, Syntax, parse_version};
pub use crate::diagnostic::{Code, Location};
pub use crate::dump::{COMMAND as DUMP_COMMAND, ON_OPENSHIFT, WITH_OLM};
pub use crate::environment::Environment;
pub use crate::hosts::argocd::{PARAMETERS, Shape};
pub use crate::model::{Depth, Generated, Reader};
pub use crate::output::stream::yaml as stream_of;
pub use crate::rbac::Object;
pub use crate::rbac::authorizer::Authorizer;
pub use crate::rbac::baseline::Baseline;
pub use crate::rbac::subject::Subject;
pub use crate::review::Surroundings;
pub use crate::review::audit::checks::all as checks;
pub use crate::review::audit::findings;
pub use crate::review::escalation::steps::ids as steps;
pub use crate::review::permissions::gained;
pub use crate::review::query::{Answer, Question, What};
pub use crate::settings::Layer;
pub use crate::severity::Severity;
pub use crate::vendor::Reference;

pub mod yaml {
    pub use crate::yaml::{Error, Node, decode_text, split, write_document, write_flow};
}

use crate::diagnostic::Diagnostics;
use crate::pipeline::{self, Side};
use crate::settings::{Configuration, Request};
use crate::tree::Files;

/// The objects that a report judges in a file with this text.
pub fn judged_objects(manifests: &str) -> Option<Vec<Object>> {
    Some(judged_with(&[("manifests.yaml", manifests)], Layer::default())?.0)
}

/// The same for files that are one cluster, with the baseline that they are judged on.
pub fn judged_with(files: &[(&str, &str)], settings: Layer) -> Option<(Vec<Object>, Baseline)> {
    let files = Files::in_memory(files);
    let configuration = Configuration::resolve(&Request::default(), settings, &files).ok()?;
    let side = Side::new(&files, &files, Depth::Embedded);
    let judgement = pipeline::judge(&side, &configuration, &mut Diagnostics::default()).ok()?;
    let evaluation = judgement.clusters.into_iter().next()?.evaluation;
    Some((evaluation.objects, evaluation.baseline))
}
