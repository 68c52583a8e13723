//! Kubernetes RBAC itself: the objects, what the API server accepts, and what it allows.
//!
//! Nothing here knows about installers, files or output formats.

pub mod access;
mod aggregation;
pub mod authorizer;
pub mod baseline;
pub mod index;
mod labels;
mod object;
pub mod resources;
mod rule;
pub mod selector;
pub mod set;
pub mod validate;

pub use labels::{Labels, labels};
pub use object::{
    API_GROUP, AccountFields, Body, Class, Identity, Kind, Object, Origin, Rules, named_subject, service_account,
};
pub use rule::Rule;
