//! What the RBAC means. Everything here asks the one authorizer, and touches no file.
//!
//! `permissions`, `audit` and `query` work out answers; `report` turns them into text.

pub mod audit;
pub mod permissions;
pub mod query;
pub mod report;
