//! Tests through the real binary. Those that need other programs or the reference material are
//! ignored by default; `.ci/run` runs them.

#![allow(
    unreachable_pub,
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used
)]

mod across_tops;
mod api_server;
mod argocd;
mod audit;
mod builders;
mod catalogs;
mod ci_output;
mod cluster;
mod clusters;
mod conformance;
mod deployers;
mod docs;
mod dumps;
mod escalation;
mod folder;
mod fuzz;
mod gate;
mod git;
mod gitops;
mod input;
mod installers;
mod kustomize;
mod mock_server;
mod olm;
mod olm_limits;
mod openshift;
mod packaging;
mod policies;
mod pre_commit;
mod properties;
mod pull_request;
mod real_argocd;
mod real_escalation;
mod real_openshift;
mod real_registry;
mod reports;
mod repositories;
mod review;
mod sample;
mod sandbox;
mod snapshots;
mod support;
mod vendor;
mod vendor_client;
mod vendor_remote;
mod wrappers;
mod yaml;
