//! Charts that no deployer installs: those that the config names, and those that just lie there.

use std::path::Path;

use super::{Paths, Planner};
use crate::deploy::clusters::shortest_names;
use crate::deploy::deployment::{Applier, Options};
use crate::deploy::follow::{Trail, Workshop};
use crate::deploy::helm::{self, Capabilities, Release, Values};
use crate::deploy::{Cluster, Deployment, Gap, Opaque, OpaqueKind, Recipe, Unit};
use crate::diagnostic::{Code, Diagnostic};
use crate::fingerprint::Fingerprint;
use crate::settings::{Configuration, Settings};
use crate::tree;

fn release(
    path: &Path,
    settings: &Settings,
    namespace: Option<&str>,
    workshop: &Workshop,
) -> Result<Release, Diagnostic> {
    let checkout = &workshop.repository.work_tree;
    let chart = checkout.chart(&checkout.files.find(path))?;
    let name = if chart.name.is_empty() {
        "release".into()
    } else {
        chart.name.to_lowercase()
    };
    let namespace = namespace
        .or(settings.facts.install_namespace.as_deref())
        .unwrap_or_default();
    Ok(Release::new(
        chart,
        &name,
        namespace,
        Capabilities::of(settings),
    ))
}

fn deployment(release: Release) -> Deployment {
    let options = Options {
        namespace: release.namespace.clone(),
        applier: Applier::Helm { runs_tests: false },
        ..Options::default()
    };
    Deployment::new(vec![Recipe::Release(release.into())], options, None)
}

/// `None` for one that cannot be installed, or if there is no helm.
pub(super) fn with_defaults(
    chart: &Opaque,
    settings: &Settings,
    workshop: &Workshop,
) -> Option<Deployment> {
    let mut release = release(&tree::parent(&chart.file.path), settings, None, workshop).ok()?;
    release.unknowns = Release::UNKNOWN_VALUES;
    (!release.chart.is_library && helm::is_installed() && !settings.input.raw)
        .then(|| deployment(release))
}

pub(super) fn add_stated(
    configuration: &Configuration,
    clusters: &mut [Cluster],
    workshop: &Workshop,
) {
    let files = &workshop.repository.work_tree.files;
    for cluster in clusters.iter_mut().filter(|cluster| !cluster.is_rendered) {
        let settings = configuration.settings_of(cluster.name.as_deref());
        for stated in &settings.deploy.charts {
            cluster.units.push(
                match release(
                    &stated.path,
                    settings,
                    stated.namespace.as_deref(),
                    workshop,
                ) {
                    Ok(mut release) => {
                        release.name = stated.release_name.clone().unwrap_or(release.name);
                        release.values.extend(
                            stated
                                .value_files
                                .iter()
                                .flatten()
                                .map(|path| Values::File(files.clone().into(), files.find(path))),
                        );
                        Unit::Deployed(deployment(release).into())
                    }
                    Err(error) => Unit::Trail(
                        Trail {
                            gaps: vec![Gap::of_failed_build(error, Fingerprint::of(&stated.path))],
                            ..Trail::default()
                        }
                        .into(),
                    ),
                },
            );
        }
    }
}

/// With their defaults. Each is a cluster by itself, unless it is a PATH or declared as an input.
pub(super) fn render_the_rest(
    planner: &Planner,
    clusters: &mut Vec<Cluster>,
    workshop: &Workshop,
    are_declared: bool,
) {
    let recipes: Vec<Recipe> = clusters.iter().flat_map(Cluster::recipes).collect();
    let mut used: Paths = recipes.iter().flat_map(Recipe::real_inputs).collect();
    used.extend(workshop.repository.read_files());
    let (files, mut releases) = (&workshop.repository.files, Vec::new());
    for (position, cluster) in clusters.iter().enumerate() {
        let settings = planner.configuration.settings_of(cluster.name.as_deref());
        for unit in &cluster.units {
            if let Unit::Opaque(chart) = unit
                && chart.kind == OpaqueKind::Chart
                && !used.contains(&chart.file.real)
                && let Some(deployment) = with_defaults(chart, settings, workshop)
            {
                let is_named = settings
                    .input
                    .paths
                    .iter()
                    .any(|path| files.find(path).real == files.parent_of(&chart.file).real);
                releases.push((
                    chart.file.real.clone(),
                    (is_named || are_declared).then_some(position),
                    deployment,
                ));
            }
        }
    }
    // One that another depends on is part of that.
    for (own, _, deployment) in &releases {
        let inputs = deployment.recipes.iter().flat_map(Recipe::real_inputs);
        used.extend(inputs.filter(|real| real != own));
    }
    releases.retain(|(own, ..)| !used.contains(own));
    used.extend(releases.iter().map(|(own, ..)| own.clone()));
    for cluster in clusters.iter_mut() {
        cluster.units.retain(|unit| !matches!(unit, Unit::Opaque(one) if helm::is_installed() && one.is_followed(&used)));
    }

    let places: Vec<_> = releases
        .iter()
        .flat_map(|(.., deployment)| &deployment.recipes)
        .map(|recipe| recipe.place().to_owned())
        .collect();
    let taken = clusters
        .iter()
        .filter_map(|cluster| Some((cluster.name.clone()?, Cluster::default())))
        .collect();
    let names = shortest_names(
        &places.iter().map(|place| &**place).collect::<Vec<_>>(),
        &taken,
    );
    for (((_, position, deployment), name), place) in releases.into_iter().zip(names).zip(places) {
        let assumed = Diagnostic::assumption(
            Code::Chart,
            "a chart that nothing installs is rendered with its default values (state others under `charts`)",
        );
        let trail = Trail {
            remarks: vec![assumed],
            ..Trail::default()
        };
        let units = vec![Unit::Deployed(deployment.into()), Unit::Trail(trail.into())];
        match position {
            Some(position) => clusters[position].units.extend(units),
            None => clusters.push(Cluster {
                name: Some(name),
                units,
                places: [place].into(),
                is_rendered: false,
            }),
        }
    }
}
