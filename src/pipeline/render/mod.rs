//! What `render` writes. Here a fault is an error, and so is anything unread that may be an
//! installer.

mod clusters;
mod pooled;

use std::path::PathBuf;

use clusters::followed_clusters;

use self::clusters::{check_output, clusters_to_render, folders, orphaned_folders};
use self::pooled::pooled;
use super::state::ClusterState;
use crate::deploy::Scope;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Level};
use crate::evaluate::Neighbours;
use crate::installers::Install;
use crate::load::Overlays;
use crate::mode::Mode;
use crate::model::{Generated, ParsedFile};
use crate::pipeline::site::{Side, Site};
use crate::rbac::Object;
use crate::settings::Configuration;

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
    /// It is known to be one cluster, so nothing under the PATHs is an alternative to anything
    /// else.
    pub is_one_cluster: bool,
    /// See [`Scope::may_be_partial`].
    pub may_be_partial: bool,
    /// The objects of the kustomize build that rolecast runs in.
    pub build: Option<ParsedFile>,
    /// Not in a host, which is itself run by a deployer.
    pub follows_deployers: bool,
}

/// One result for each cluster. There is exactly one unless each has a folder.
pub(crate) fn render(
    side: &Side,
    configuration: &Configuration,
    destination: Destination,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Rendered>, Failed> {
    let is_by_cluster =
        !configuration.selected.is_empty() || configuration.common.output.is_per_cluster();
    if !destination.follows_deployers || is_by_cluster {
        return render_once(side, configuration, destination, diagnostics);
    }
    // Otherwise the input is what was asked for, unless it has no installer as it is written.
    let mut first = Diagnostics::default();
    let as_written = Destination {
        follows_deployers: false,
        build: None,
        ..destination
    };
    let result = render_once(side, configuration, as_written, &mut first);
    let is_empty = first.iter().any(|found| {
        matches!(found.code, Code::NoInstaller | Code::Template) && found.level == Level::Error
    });
    if is_empty {
        let mut second = Diagnostics::default();
        let followed = render_once(side, configuration, destination, &mut second);
        if followed.is_ok() || first.iter().any(|found| found.code == Code::NoInstaller) {
            diagnostics.extend(second);
            return followed;
        }
    }
    diagnostics.extend(first);
    result
}

fn render_once(
    side: &Side,
    configuration: &Configuration,
    destination: Destination,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Rendered>, Failed> {
    let scope = Scope {
        allows_leaving: true,
        may_be_partial: destination.may_be_partial,
        ..Scope::default()
    };
    let site = diagnostics.require(Site::new(side, configuration, scope))?;
    let is_by_cluster =
        !configuration.selected.is_empty() || configuration.common.output.is_per_cluster();
    let followed = if destination.follows_deployers {
        followed_clusters(&site)
    } else {
        None
    };
    let pooled = match site.discovery() {
        Some(survey) if !is_by_cluster && followed.is_none() => pooled(
            survey,
            &side.loader,
            destination.is_one_cluster,
            diagnostics,
        ),
        _ => None,
    };
    let is_pooled = pooled.is_some();
    let clusters = match pooled {
        Some(cluster) => vec![cluster],
        None => clusters_to_render(&site, followed, diagnostics)?,
    };
    let folders = diagnostics.require(folders(&site, &clusters))?;
    diagnostics.extend(orphaned_folders(&site, &folders));

    for (cluster, folder) in clusters.iter().zip(&folders) {
        diagnostics.extend(
            folder
                .iter()
                .flat_map(|folder| check_output(&site, cluster, folder)),
        );
    }
    diagnostics.check()?;
    side.loader.prepare(&clusters);

    let (mut rendered, mut build) = (Vec::new(), destination.build);
    for (cluster, folder) in clusters.iter().zip(folders) {
        let mut inventory = diagnostics.require(site.inventory(cluster, Overlays::Built))?;
        inventory.add_files(&side.loader.files, build.take().into_iter().collect());
        let (settings, alone) = (site.settings(cluster), Neighbours::default());
        let neighbours = if is_pooled {
            &alone
        } else {
            site.neighbours(cluster)
        };
        let evaluation = site.evaluate_among(
            neighbours,
            cluster,
            &inventory,
            &ClusterState::stated(&settings.facts),
            Mode::render(settings.output.all),
            &[],
        );
        let unread = evaluation
            .ledger
            .unread()
            .iter()
            .map(|unread| unread.reason.clone());
        diagnostics.extend(unread.filter(|reason| reason.level != Level::Note));
        for found in evaluation.diagnostics {
            let level = if found.level == Level::Fault {
                Level::Error
            } else {
                found.level
            };
            diagnostics.push(Diagnostic { level, ..found });
        }
        // If there is no error and packages are skipped, each was left out on purpose.
        let is_on_purpose = inventory.names_packages() && !settings.facts.skip_package.is_empty();
        if evaluation.objects.is_empty() && evaluation.installs.is_empty() && !is_on_purpose {
            let was_rendered = folder
                .as_ref()
                .is_some_and(|folder| !side.loader.files.find(folder).is_missing());
            if was_rendered && diagnostics.check().is_ok() {
                return Err(diagnostics.fail(no_installer()));
            }
            continue;
        }
        let header = Generated {
            all: settings.output.all,
        };
        rendered.push(Rendered {
            folder,
            header,
            objects: evaluation.objects,
            installs: evaluation.installs,
        });
    }
    diagnostics.check()?;
    if rendered.is_empty() {
        Err(diagnostics.fail(no_installer()))
    } else {
        Ok(rendered)
    }
}

fn no_installer() -> Diagnostic {
    let cause = "found no installer with RBAC to render, and empty output would make a GitOps \
                 controller prune everything";
    Diagnostic::error(Code::NoInstaller, cause).help(
        "name a path with a ClusterServiceVersion, Subscription, ClusterExtension, KOTS \
         Application, Kubermatic object or CheCluster; if the last one is gone on purpose, delete \
         the rendered folder too",
    )
}
