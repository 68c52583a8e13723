//! Kubernetes RBAC itself, and what OpenShift adds to it: the objects, what the API server accepts, and what it allows.
//!
//! Nothing here knows about installers, files or output formats.

pub(crate) mod access;
mod aggregation;
pub(crate) mod authorizer;
pub(crate) mod baseline;
pub(crate) mod constraints;
pub(crate) mod defaults;
pub(crate) mod grant;
mod identity;
pub(crate) mod index;
mod labels;
mod object;
pub(crate) mod resources;
mod rule;
pub(crate) mod selector;
pub(crate) mod set;
pub(crate) mod subject;
pub(crate) mod validate;

pub(crate) use aggregation::drop_gathered_rules;
pub(crate) use identity::{Identity, Kind};
pub(crate) use labels::{Labels, labels};
pub use object::Object;
pub(crate) use object::{
    API_GROUP, AccountFields, Body, Class, Origin, Rules, named_subject, service_account,
};
pub(crate) use rule::Rule;
