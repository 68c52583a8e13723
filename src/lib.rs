//! Computes offline the RBAC that Kubernetes installers create at run time, and says what it means.
//!
//! Data flows one way, and `docs/architecture.md` has the map:
//!
//! ```text
//! tree -> deploy -> load -> resolve -> installers -> rbac -> output
//!                   catalog -^                           \-> review -> report
//! ```
//!
//! The command is the stable interface. This library changes freely.

mod cache;
mod catalog;
mod cli;
mod deploy;
mod diagnostic;
mod dump;
mod environment;
mod evaluate;
mod fingerprint;
mod hosts;
mod installers;
#[doc(hidden)]
pub mod internals;
mod limits;
mod load;
mod lock;
mod mode;
mod model;
mod output;
mod parallel;
mod pipeline;
mod rbac;
mod report;
mod resolve;
mod review;
mod settings;
mod severity;
mod text;
mod tree;
mod vendor;
mod yaml;

pub use cli::main;
