//! What the tests and the fuzz targets call directly. Nothing here is a stable interface.

pub use crate::catalog::range::{Range, Syntax, parse_version};
pub use crate::diagnostic::{Code, Location};
pub use crate::hosts::argocd::{PARAMETERS, Shape};
pub use crate::model::{Depth, Generated, Reader};
pub use crate::output::stream::yaml as stream_of;
pub use crate::rbac::Object;
pub use crate::rbac::authorizer::{Authorizer, Subject};
pub use crate::rbac::baseline::KUBERNETES;
pub use crate::review::audit::checks::all as checks;
pub use crate::review::audit::findings;
pub use crate::review::permissions::gained;
pub use crate::review::query::{Answer, Question, What};
pub use crate::settings::Layer;
pub use crate::severity::Severity;

pub mod yaml {
    pub use crate::yaml::{Error, Node, decode_text, split, write_document, write_flow};
}

use crate::diagnostic::Diagnostics;
use crate::pipeline::{self, Side};
use crate::settings::Configuration;
use crate::tree::Files;

/// The objects that a report judges in a file with this text.
pub fn judged_objects(manifests: &str) -> Option<Vec<Object>> {
    let files = Files::in_memory(&[("manifests.yaml", manifests)]);
    let mut configuration = Configuration::default();
    configuration.common.input.paths.push(".".into());
    let side = Side::new(&files, &files, Depth::Embedded, &KUBERNETES);
    let judgement = pipeline::judge(&side, &configuration, &mut Diagnostics::default()).ok()?;
    Some(
        judgement
            .clusters
            .into_iter()
            .flat_map(|judged| judged.evaluation.objects)
            .collect(),
    )
}
