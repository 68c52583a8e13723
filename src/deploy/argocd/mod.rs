//! Argo CD's Applications and ApplicationSets.
//!
//! <https://github.com/argoproj/argo-cd/tree/37ee0097cf/reposerver/repository>

mod application;
mod functions;
mod generators;
mod helm;
mod set;
mod source;
mod template;

pub(super) use application::application;
pub(super) use set::application_set;
