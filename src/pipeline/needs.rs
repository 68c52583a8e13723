//! All that the input asks of the lock, for `vendor` to fetch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::site::{Side, Site};
use super::state::ClusterState;
use crate::deploy::Scope;
use crate::diagnostic::{Code, Diagnostic, Level, Location};
use crate::evaluate::{self, Inputs};
use crate::load::Overlays;
use crate::lock::Want;
use crate::mode::Mode;
use crate::model::Document;
use crate::model::registries::Registries;
use crate::settings::Configuration;
use crate::yaml::KeyCase;

#[derive(Default)]
pub(crate) struct Needs {
    pub wants: BTreeSet<Want>,
    /// Why some packages do not resolve.
    pub problems: Vec<Diagnostic>,
    /// Parts of the input that cannot be read or built, and so may need more.
    pub unknown: Vec<Location>,
    /// Of every cluster.
    pub registries: Vec<Arc<Document<Registries>>>,
}

/// While a chart or a repository `is_pending`, nothing more is built, since it may change any build.
pub(crate) fn needs(
    side: &Side,
    configuration: &Configuration,
    is_pending: &dyn Fn(&Want) -> bool,
) -> Result<Needs, Diagnostic> {
    let site = Site::new(
        side,
        configuration,
        Scope {
            looks_under_overlays: true,
            ..Scope::default()
        },
    )?;
    let clusters = site.selected(site.plan(site.clusters(&site.grouping())).clusters)?;
    let remote = clusters.iter().flat_map(|cluster| cluster.wants());
    let mut needs = Needs {
        wants: remote.map(Want::Entry).collect(),
        ..Needs::default()
    };
    if needs.wants.iter().any(is_pending) {
        return Ok(needs);
    }

    side.loader.prepare(&clusters);
    let inventories = clusters
        .iter()
        .map(|cluster| site.inventory(cluster, Overlays::Built));
    let inventories = inventories.collect::<Result<Vec<_>, _>>()?;
    let catalogs = inventories
        .iter()
        .flat_map(|inventory| &inventory.catalog_objects);
    let images: Vec<(String, String)> = catalogs
        .filter_map(|one| one.read(KeyCase::Exact).ok())
        .filter(|one| !one.image().is_empty() && one.folder().is_empty())
        .map(|one| (one.name().into(), one.image().into()))
        .collect();
    let mut registries = BTreeMap::new();
    for (cluster, inventory) in clusters.iter().zip(&inventories) {
        registries.extend(
            inventory
                .registries
                .iter()
                .map(|one| (one.at.cited(), one.clone())),
        );
        for reason in inventory
            .ledger
            .unread()
            .iter()
            .map(|unread| &unread.reason)
        {
            let is_damage = matches!(
                reason.code,
                Code::BuildFailed
                    | Code::Chart
                    | Code::Syntax
                    | Code::CannotRead
                    | Code::Submodule
                    | Code::LfsPointer
                    | Code::Git
            );
            if is_damage && reason.level != Level::Note {
                needs.unknown.extend(reason.places.first().cloned());
            }
        }
        // A report counts more bundles than `render` does, but a dump may have it choose others.
        let settings = site.settings(cluster);
        let of_report = ClusterState::for_report(side, settings, &[inventory])?;
        for (state, mode) in [
            (of_report, Mode::REPORT),
            (ClusterState::stated(&settings.facts), Mode::render(true)),
        ] {
            let inputs = Inputs {
                images_elsewhere: &images,
                ..site.inputs(cluster, &state, mode)
            };
            let (wants, mut diagnostics) = evaluate::wants(inventory, inputs);
            needs.wants.extend(wants);
            needs.problems.extend(
                diagnostics.take(|found| found.level == Level::Error && mode == Mode::REPORT),
            );
        }
    }
    needs.registries = registries.into_values().collect();
    Ok(needs)
}
