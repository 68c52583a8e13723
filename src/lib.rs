//! Computes offline the RBAC that Kubernetes installers create at run time, and says what it means.
//!
//! Data flows one way, and `docs/architecture.md` has the map:
//!
//! ```text
//! input -> catalog -> installers -> rbac::set -> output
//!                                             \-> review
//! ```
//!
//! The command is the stable interface. This library changes freely.

pub mod catalog;
pub mod cli;
pub mod diagnostic;
pub mod hosts;
pub mod input;
pub mod installers;
pub mod limits;
pub mod manifests;
pub mod output;
mod parallel;
pub mod pipeline;
pub mod rbac;
pub mod review;
pub mod settings;
pub mod text;
pub mod yaml;
