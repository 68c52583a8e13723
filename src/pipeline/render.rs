//! What `render` writes. Here a fault is an error, and so is anything unread that may be an installer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::site::{Side, Site};
use crate::deploy::kustomize::{Overlay, Role};
use crate::deploy::{Cluster, Found, Grouping, Scope, Survey, Top, Unit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Level, message, values};
use crate::evaluate::Neighbours;
use crate::installers::Install;
use crate::load::{Builds, Inventory, Loader, Overlays};
use crate::mode::Mode;
use crate::model::{Generated, ParsedFile};
use crate::rbac::Object;
use crate::settings::Configuration;
use crate::tree::{self, Files};

pub(crate) struct Rendered {
    pub folder: Option<PathBuf>,
    pub header: Generated,
    /// Sorted by identity.
    pub objects: Vec<Object>,
    pub installs: Vec<Install>,
}

/// Where the result goes.
#[derive(Default)]
pub(crate) struct Destination {
    /// It is known to be one cluster, so nothing under the PATHs is an alternative to anything else.
    pub is_one_cluster: bool,
    /// The objects of the kustomize build that rolecast runs in.
    pub build: Option<ParsedFile>,
}

/// One result for each cluster. There is exactly one unless each has a folder.
pub(crate) fn render(
    side: &Side,
    configuration: &Configuration,
    destination: Destination,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Rendered>, Failed> {
    let site = diagnostics.require(Site::new(side, configuration, Scope::default()))?;
    let is_by_cluster = !configuration.selected.is_empty() || configuration.common.output.is_per_cluster();
    let pooled = match site.discovery() {
        Some(survey) if !is_by_cluster => pooled(survey, &side.loader, destination.is_one_cluster, diagnostics),
        _ => None,
    };
    let is_pooled = pooled.is_some();
    let clusters = match pooled {
        Some(cluster) => vec![cluster],
        None => clusters_to_render(&site, diagnostics)?,
    };
    let folders = diagnostics.require(folders(&site, &clusters))?;
    let mut builds = Builds::default();
    for (cluster, folder) in clusters.iter().zip(&folders) {
        diagnostics.extend(folder.iter().flat_map(|folder| check_output(&site, cluster, folder)));
    }
    diagnostics.check()?;
    builds.add(clusters.iter().flat_map(Cluster::overlays), side.loader.reader);

    let (mut rendered, mut build) = (Vec::new(), destination.build);
    for (cluster, folder) in clusters.iter().zip(folders) {
        let mut inventory = diagnostics.require(site.inventory(cluster, Overlays::Built(&builds)))?;
        inventory.add_files(&side.loader.files, build.take().into_iter().collect());
        let (settings, alone) = (site.settings(cluster), Neighbours::default());
        let neighbours = if is_pooled { &alone } else { site.neighbours(cluster) };
        let evaluation = site.evaluate_among(neighbours, cluster, &inventory, Mode::render(settings.output.all), &[]);
        let unread = evaluation.ledger.unread().iter().map(|unread| unread.reason.clone());
        diagnostics.extend(unread.filter(|reason| reason.level != Level::Note));
        for found in evaluation.diagnostics {
            let level = if found.level == Level::Fault { Level::Error } else { found.level };
            diagnostics.push(Diagnostic { level, ..found });
        }
        // If there is no error and packages are skipped, each was left out on purpose.
        let is_on_purpose = inventory.names_packages() && !settings.facts.skip_package.is_empty();
        if evaluation.objects.is_empty() && evaluation.installs.is_empty() && !is_on_purpose {
            let was_rendered = folder.as_ref().is_some_and(|folder| !side.loader.files.find(folder).is_missing());
            if was_rendered && diagnostics.check().is_ok() {
                return Err(diagnostics.fail(no_installer()));
            }
            continue;
        }
        let header = Generated { all: settings.output.all };
        rendered.push(Rendered { folder, header, objects: evaluation.objects, installs: evaluation.installs });
    }
    diagnostics.check()?;
    if rendered.is_empty() { Err(diagnostics.fail(no_installer())) } else { Ok(rendered) }
}

fn no_installer() -> Diagnostic {
    let cause =
        "found no installer with RBAC to render, and empty output would make a GitOps controller prune everything";
    Diagnostic::error(Code::NoInstaller, cause).help(
        "name a path with a ClusterServiceVersion, Subscription, ClusterExtension, KOTS Application, \
         Kubermatic object or CheCluster; if the last one is gone on purpose, delete the rendered folder too",
    )
}

/// The whole input as one cluster, if its nested kustomizations need no building: none of them
/// changes an installer, and they are not alternatives.
fn pooled(survey: &Survey, loader: &Loader, is_one_cluster: bool, diagnostics: &mut Diagnostics) -> Option<Cluster> {
    let (named, nested): (Vec<&Top>, Vec<&Top>) =
        survey.tops.iter().chain(&survey.components).partition(|top| top.is_named);
    let mut alternatives = 0;
    for top in &nested {
        let inputs: Vec<_> = top
            .overlay
            .inputs
            .iter()
            .filter(|input| input.entry.is_file() && matches!(input.role, Role::Resource | Role::Patch))
            .collect();
        let parsed = loader.parse_found(
            inputs.iter().map(|input| survey.found(input.entry.clone(), false)).collect::<Vec<_>>().iter(),
        );
        let installers: Vec<_> =
            inputs.iter().zip(parsed).filter(|(_, file)| file.has_installer()).map(|(input, _)| input).collect();
        if installers.iter().any(|input| input.passage.alters || input.role == Role::Patch) {
            return None;
        }
        alternatives += usize::from(!installers.is_empty() && top.is_alternative());
    }
    if alternatives > 1 && !is_one_cluster {
        return None;
    }

    let rendered: BTreeSet<&Path> =
        named.iter().filter(|top| top.overlay.is_rendered()).map(|top| &*top.overlay.place).collect();
    let mut files: Vec<Found> = survey.named_files.iter().chain(survey.manifest_files()).cloned().collect();
    let walked: BTreeSet<PathBuf> = files.iter().map(|file| file.entry.real.clone()).collect();
    for top in &nested {
        let resources =
            top.overlay.resources().filter(|input| input.entry.is_file() && !walked.contains(&input.entry.real));
        files.extend(resources.map(|input| survey.found(input.entry.clone(), true)));
        diagnostics.extend(what_reading_misses(&top.overlay, &survey.files));
    }
    // A file beside a kustomization that does not list it is a patch, or is not deployed.
    let is_beside = |file: &Found| {
        survey.is_kustomization(&tree::parent(&file.place)) && !rendered.contains(&*tree::parent(&file.place))
    };
    diagnostics.extend(stray_installers(survey, loader, is_beside));

    let mut units = vec![Unit::Files(files)];
    units.extend(
        named.iter().filter(|top| !top.overlay.is_rendered()).map(|top| Unit::Kustomization(top.overlay.clone())),
    );
    units.extend(survey.blocked.iter().map(|(entry, obstacle)| Unit::Blocked(entry.clone(), obstacle.clone())));
    if survey.has_stdin {
        units.push(Unit::Stdin);
    }
    Some(Cluster { units, ..Cluster::default() })
}

/// What is lost by reading a nested kustomization's files without building it.
fn what_reading_misses(overlay: &Overlay, files: &Files) -> Vec<Diagnostic> {
    let mut misses: Vec<Diagnostic> =
        overlay.left_out().into_iter().map(|(reason, _)| Diagnostic { level: Level::Unread, ..reason }).collect();
    for input in overlay.resources().filter(|input| input.entry.is_missing()) {
        let cause = message!("this kustomization includes {}, which is missing", input.entry.path.to_string_lossy());
        misses.push(Diagnostic::unread(Code::BuildFailed, cause).at(&overlay.at));
    }
    if let Some(problem) = overlay.problem.clone() {
        let own_files = overlay.inputs.iter().filter(|input| input.role == Role::Kustomization);
        let is_template = own_files
            .filter_map(|input| files.read(&input.entry).ok())
            .any(|bytes| bytes.windows(2).any(|pair| pair == b"{{"));
        misses.push(match problem.code {
            Code::Syntax if is_template => {
                Diagnostic::unread(Code::Template, "this kustomization is a template, and was passed over")
                    .at_each(&problem.places)
            }
            Code::Syntax => problem
                .help("correct it, since it may change the installers; or pass --raw to read the files as they are"),
            Code::RemoteBase => Diagnostic { level: Level::Unread, ..problem },
            _ => problem,
        });
    }
    misses
}

/// An error if a file that is `relevant` holds an installer, and no kustomization includes it.
fn stray_installers(survey: &Survey, loader: &Loader, relevant: impl Fn(&Found) -> bool) -> Option<Diagnostic> {
    let included = survey.included();
    let strays: Vec<&Found> =
        survey.manifest_files().filter(|file| relevant(file) && !included.contains(&*file.entry.real)).collect();
    let parsed = loader.parse_found(strays.iter().copied());
    let installers = parsed.iter().flat_map(|file| &file.manifests).filter(|manifest| manifest.is_installer());
    let cause = "the kustomization above this installer does not include it, so it may not be deployed";
    let error = Diagnostic::error(Code::NotDeployed, cause).at_each(installers.map(|manifest| &manifest.header().at));
    let help = "list it there, leave it out with --exclude, or pass --raw to read the files as they are";
    if error.places.is_empty() { None } else { Some(error.help(help)) }
}

/// The clusters that are declared or selected, or else those that have an installer.
fn clusters_to_render(site: &Site, diagnostics: &mut Diagnostics) -> Result<Vec<Cluster>, Failed> {
    let all = site.clusters(&Grouping {
        pools_named: !site.configuration.common.output.is_per_cluster() && site.configuration.selected.is_empty(),
        ..Grouping::default()
    });
    let mut clusters = diagnostics.require(site.selected(all))?;
    clusters.retain(|cluster| !cluster.is_rendered);
    let (Some(survey), []) = (site.discovery(), &site.configuration.selected[..]) else { return Ok(clusters) };
    diagnostics.extend(stray_installers(survey, &site.side.loader, |file| survey.is_kustomized(file)));
    let mut wanted = Vec::new();
    for cluster in clusters {
        let inventory: Inventory = diagnostics.require(site.inventory(&cluster, Overlays::AsWritten))?;
        let output = &site.configuration.common.output;
        let folder = cluster.name.as_ref().and_then(|name| output.folder_for(name));
        let was_rendered =
            output.is_per_cluster() && folder.is_some_and(|folder| survey.files.find(&folder).is_folder());
        if was_rendered
            || inventory.installs_beyond(&site.neighbours(&cluster).requested)
            || has_patched_installer(&cluster, &site.side.loader)
        {
            wanted.push(cluster);
        } else {
            let unread = inventory.ledger.unread().iter().map(|unread| unread.reason.clone());
            // A part that is left out of another cluster is no reason to stop.
            let is_of_overlay = |reason: &Diagnostic| matches!(reason.code, Code::RemoteBase | Code::Chart);
            for reason in unread.filter(|reason| reason.level != Level::Note) {
                diagnostics.push(if is_of_overlay(&reason) {
                    Diagnostic { level: Level::Unread, ..reason }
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
    loader.parse(patches.map(|input| &input.entry)).iter().any(ParsedFile::has_installer)
}

/// Each cluster's output folder. Several clusters need one each.
fn folders(site: &Site, clusters: &[Cluster]) -> Result<Vec<Option<PathBuf>>, Diagnostic> {
    let mut folders = Vec::new();
    for cluster in clusters {
        let output = &site.settings(cluster).output;
        if cluster.name.is_none() && output.is_per_cluster() {
            let cause = "some installers are in no named cluster, so `{cluster}` stands for nothing";
            return Err(Diagnostic::error(Code::Clusters, cause)
                .help("declare the clusters in rolecast.yaml, or choose with --cluster"));
        }
        folders.push(output.folder_for(cluster.name.as_deref().unwrap_or_default()));
    }
    let distinct: BTreeSet<PathBuf> =
        folders.iter().flatten().map(|folder| site.side.loader.files.absolute(folder)).collect();
    if clusters.len() > 1 && distinct.len() < clusters.len() {
        let names = clusters.iter().map(|cluster| cluster.name.as_deref().unwrap_or("(loose files)"));
        let cause = message!("the input holds installers for several clusters: {}", values(names));
        let places = clusters.iter().flat_map(Cluster::overlays).map(|overlay| &overlay.at);
        return Err(Diagnostic::error(Code::Clusters, cause).at_each(places).help(
            "choose one with --cluster, name as PATH the overlays and bundles that you mean, put `{cluster}` in --out, \
             or pass --raw to read the files as they are",
        ));
    }
    Ok(folders)
}

/// The output must not become input, nor take any over.
fn check_output(site: &Site, cluster: &Cluster, folder: &Path) -> Vec<Diagnostic> {
    let (loader, mut errors) = (&site.side.loader, Vec::new());
    let real = loader.files.find(folder).real;
    let is_built = |overlay: &Overlay| cluster.overlays().any(|own| std::ptr::eq(&**own, overlay));
    for Top { overlay, .. } in site.surveys.iter().flat_map(|(_, survey)| &survey.tops) {
        let mut included = overlay.inputs.iter().filter(|input| input.entry.real.starts_with(&real));
        if !overlay.folder.real.starts_with(&real) && included.any(|input| input.passage.relocates || is_built(overlay))
        {
            let cause = "this kustomization includes the output folder, and would move or feed back its roles";
            let help = "deploy the output folder by itself, as its own Application or Flux Kustomization";
            errors.push(Diagnostic::error(Code::OutputFolder, cause).at(&overlay.at).help(help));
        }
    }
    let mut paths = site.settings(cluster).input.paths.iter().map(|path| loader.files.find(path));
    let inside = cluster.files().filter(|file| file.entry.real.starts_with(&real));
    if paths.any(|path| !path.is_missing() && path.real.starts_with(&real))
        || cluster.overlays().any(|overlay| overlay.folder.real.starts_with(&real))
        || loader.parse(inside.map(|file| &file.entry)).iter().any(ParsedFile::has_installer)
    {
        let cause = "the output folder holds input, which its kustomization.yaml would stop from being deployed";
        errors.push(
            Diagnostic::error(Code::OutputFolder, cause)
                .at(&loader.files.location(folder))
                .help("give --out a folder of its own"),
        );
    }
    errors
}
