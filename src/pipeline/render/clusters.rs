//! Which clusters to render, and the folder for each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::pooled::stray_installers;
use crate::deploy::kustomize::{Overlay, Role};
use crate::deploy::{Cluster, Grouping, Top};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Level, message, values};
use crate::load::{Inventory, Loader, Overlays};
use crate::model::{Generated, ParsedFile};
use crate::pipeline::site::{Site, check_selection};
use crate::settings::{Configuration, is_plain_name};
use crate::{tree, yaml};

fn written_clusters(site: &Site) -> Vec<Cluster> {
    let Configuration {
        common, selected, ..
    } = site.configuration;
    site.clusters(&Grouping {
        pools_named: !common.output.is_per_cluster() && selected.is_empty(),
        ..Grouping::default()
    })
}

/// `None` if following adds nothing, or if `--cluster` names a top that is then no cluster.
pub(super) fn followed_clusters(site: &Site) -> Option<Vec<Cluster>> {
    let (written, selected) = (written_clusters(site), &site.configuration.selected);
    let means_top = check_selection(selected, written.iter()).is_ok();
    let clusters = site.plan(written).clusters;
    let lock_lacks = |cluster: &Cluster| {
        let mut gaps = cluster.trails().flat_map(|trail| &trail.gaps);
        gaps.any(|gap| gap.reason.code == Code::Lock)
    };
    let has_deployments = clusters
        .iter()
        .any(|cluster| cluster.deployments().next().is_some() || lock_lacks(cluster));
    let is_usable =
        has_deployments && (check_selection(selected, clusters.iter()).is_ok() || !means_top);
    site.is_from_roots
        .set(site.is_from_roots.get() && is_usable);
    is_usable.then_some(clusters)
}

/// The clusters that are declared or selected, or else those that have an installer.
pub(super) fn clusters_to_render(
    site: &Site,
    followed: Option<Vec<Cluster>>,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Cluster>, Failed> {
    let all = followed.unwrap_or_else(|| written_clusters(site));
    let mut clusters = diagnostics.require(site.selected(all))?;
    clusters.retain(|cluster| !cluster.is_rendered);
    if !site.configuration.selected.is_empty() {
        return Ok(clusters);
    }
    if let Some(survey) = site.discovery().filter(|_| !site.is_from_roots.get()) {
        diagnostics.extend(stray_installers(survey, &site.side.loader, |file| {
            survey.is_kustomized(file)
        }));
    }
    let mut wanted = Vec::new();
    for cluster in clusters {
        if cluster
            .name
            .as_ref()
            .is_some_and(|name| site.configuration.declared.contains_key(name))
        {
            wanted.push(cluster);
            continue;
        }
        let inventory: Inventory =
            diagnostics.require(site.inventory(&cluster, Overlays::to_see_into(&cluster)))?;
        let output = &site.configuration.common.output;
        let folder = cluster
            .name
            .as_ref()
            .and_then(|name| output.folder_for(name));
        let was_rendered = output.is_per_cluster()
            && folder.is_some_and(|folder| site.side.loader.files.find(&folder).is_folder());
        if was_rendered
            || inventory.installs_beyond(&site.neighbours(&cluster).requested)
            || has_patched_installer(&cluster, &site.side.loader)
        {
            wanted.push(cluster);
        } else {
            let unread = inventory
                .ledger
                .unread()
                .iter()
                .map(|unread| unread.reason.clone());
            // A part that is left out of another cluster is no reason to stop.
            let is_of_overlay = |reason: &Diagnostic| match reason.code {
                Code::RemoteBase | Code::BuildFailed => output.is_per_cluster(),
                code => code == Code::Chart,
            };
            for reason in unread.filter(|reason| reason.level != Level::Note) {
                diagnostics.push(if is_of_overlay(&reason) {
                    Diagnostic {
                        level: Level::Unread,
                        ..reason
                    }
                } else {
                    reason
                });
            }
        }
    }
    Ok(wanted)
}

/// A patch may be for an installer that comes from a remote base.
fn has_patched_installer(cluster: &Cluster, loader: &Loader) -> bool {
    let inputs = cluster.overlays().flat_map(|overlay| &overlay.inputs);
    let patches = inputs.filter(|input| input.role == Role::Patch && input.entry.is_file());
    loader
        .parse(patches.map(|input| &input.entry))
        .iter()
        .any(ParsedFile::has_installer)
}

/// Each cluster's output folder. Several clusters need one each.
pub(super) fn folders(
    site: &Site,
    clusters: &[Cluster],
) -> Result<Vec<Option<PathBuf>>, Diagnostic> {
    let mut folders = Vec::new();
    for cluster in clusters {
        let output = &site.settings(cluster).output;
        if cluster.name.is_none() && output.is_per_cluster() {
            let cause =
                "some installers are in no named cluster, so `{cluster}` stands for nothing";
            return Err(Diagnostic::error(Code::Clusters, cause)
                .help("declare the clusters in rolecast.yaml, or choose with --cluster"));
        }
        // A deployer may give any name, such as `../x`.
        if let Some(name) = cluster.name.as_ref().filter(|name| {
            output.is_per_cluster() && cluster.trails().next().is_some() && !is_plain_name(name)
        }) {
            let cause = message!(
                "the cluster {} has a name that cannot be part of a path",
                name
            );
            return Err(Diagnostic::error(Code::Clusters, cause)
                .help("give it a name under `clusters` in rolecast.yaml, with its `server`"));
        }
        folders.push(output.folder_for(cluster.name.as_deref().unwrap_or_default()));
    }
    let distinct: BTreeSet<PathBuf> = folders
        .iter()
        .flatten()
        .map(|folder| site.side.loader.files.absolute(folder))
        .collect();
    if clusters.len() > 1 && distinct.len() < clusters.len() {
        let names = clusters
            .iter()
            .map(|cluster| cluster.name.as_deref().unwrap_or("(loose files)"));
        let cause = message!(
            "the input holds installers for several clusters: {}",
            values(names)
        );
        let places = clusters
            .iter()
            .flat_map(Cluster::overlays)
            .map(|overlay| &overlay.at);
        return Err(Diagnostic::error(Code::Clusters, cause)
            .at_each(places)
            .help(
                "choose one with --cluster, name as PATH the overlays and bundles that you mean, \
                 put `{cluster}` in --out, or pass --raw to read the files as they are",
            ));
    }
    Ok(folders)
}

/// Rendered folders that fit `out` and belong to no cluster any more, since it was removed or
/// renamed. Their roles would go on being deployed.
pub(super) fn orphaned_folders(site: &Site, folders: &[Option<PathBuf>]) -> Vec<Diagnostic> {
    let (files, output) = (&site.side.loader.files, &site.configuration.common.output);
    let (Some(common), true, []) = (
        output.common_folder(),
        output.is_per_cluster(),
        &site.configuration.selected[..],
    ) else {
        return Vec::new();
    };
    let current: BTreeSet<PathBuf> = folders
        .iter()
        .flatten()
        .map(|folder| files.absolute(folder))
        .collect();
    let mut errors = Vec::new();
    for file in files
        .walk(&files.find(&Path::new(".").join(common)), |_| true)
        .files
    {
        let folder = tree::normalized(&tree::parent(&file.path));
        let is_rendered =
            || Generated::of(&yaml::decode_text(&files.read(&file).unwrap_or_default())).is_some();
        if file.path.ends_with("kustomization.yaml")
            && output.could_be(&folder)
            && !current.contains(&files.absolute(&folder))
            && is_rendered()
        {
            let cause =
                "this rendered folder belongs to no cluster, and would go on granting access";
            let help = "delete it; or if the cluster has a new name, move it or declare the old name under `clusters` in rolecast.yaml";
            errors.push(
                Diagnostic::error(Code::OutputFolder, cause)
                    .at(&files.location(&folder))
                    .help(help),
            );
        }
    }
    errors
}

/// The output must not become input, nor take any over.
pub(super) fn check_output(site: &Site, cluster: &Cluster, folder: &Path) -> Vec<Diagnostic> {
    let (loader, mut errors) = (&site.side.loader, Vec::new());
    let real = loader.files.find(folder).real;
    let is_built = |overlay: &Overlay| cluster.overlays().any(|own| std::ptr::eq(&**own, overlay));
    for Top { overlay, .. } in site.surveys.iter().flat_map(|(_, survey)| &survey.tops) {
        let mut included = overlay
            .inputs
            .iter()
            .filter(|input| input.entry.real.starts_with(&real));
        if !overlay.folder.real.starts_with(&real)
            && included.any(|input| input.passage.relocates || is_built(overlay))
        {
            let cause = "this kustomization includes the output folder, and would move or feed \
                         back its roles";
            let help =
                "deploy the output folder by itself, as its own Application or Flux Kustomization";
            errors.push(
                Diagnostic::error(Code::OutputFolder, cause)
                    .at(&overlay.at)
                    .help(help),
            );
        }
    }
    let mut paths = site
        .settings(cluster)
        .input
        .paths
        .iter()
        .map(|path| loader.files.find(path));
    let inside = cluster
        .files()
        .filter(|file| file.entry.real.starts_with(&real));
    if paths.any(|path| !path.is_missing() && path.real.starts_with(&real))
        || cluster
            .overlays()
            .any(|overlay| overlay.folder.real.starts_with(&real))
        || loader
            .parse(inside.map(|file| &file.entry))
            .iter()
            .any(ParsedFile::has_installer)
    {
        let cause = "the output folder holds input, which its kustomization.yaml would stop from \
                     being deployed";
        errors.push(
            Diagnostic::error(Code::OutputFolder, cause)
                .at(&loader.files.location(folder))
                .help("give --out a folder of its own"),
        );
    }
    errors
}
