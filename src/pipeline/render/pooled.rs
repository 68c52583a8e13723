//! Reads a tree as one cluster and without kustomize, where that gives the same installers as
//! building would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::deploy::kustomize::{Overlay, Role};
use crate::deploy::{Cluster, Found, Survey, Top, Unit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Level, message};
use crate::load::Loader;
use crate::tree::{self, Files};

/// The whole input as one cluster, if its nested kustomizations need no building: none of them
/// changes an installer, and they are not alternatives.
pub(super) fn pooled(
    survey: &Survey,
    loader: &Loader,
    is_one_cluster: bool,
    diagnostics: &mut Diagnostics,
) -> Option<Cluster> {
    let (named, nested): (Vec<&Top>, Vec<&Top>) = survey
        .tops
        .iter()
        .chain(&survey.components)
        .partition(|top| top.is_named);
    let mut alternatives = 0;
    for top in &nested {
        let inputs: Vec<_> = top
            .overlay
            .inputs
            .iter()
            .filter(|input| {
                input.entry.is_file() && matches!(input.role, Role::Resource | Role::Patch)
            })
            .collect();
        let parsed = loader.parse_found(
            inputs
                .iter()
                .map(|input| survey.found(input.entry.clone(), false))
                .collect::<Vec<_>>()
                .iter(),
        );
        let installers: Vec<_> = inputs
            .iter()
            .zip(parsed)
            .filter(|(_, file)| file.has_installer())
            .map(|(input, _)| input)
            .collect();
        if installers
            .iter()
            .any(|input| input.passage.alters || input.role == Role::Patch)
        {
            return None;
        }
        alternatives += usize::from(!installers.is_empty() && top.is_alternative());
    }
    if alternatives > 1 && !is_one_cluster {
        return None;
    }

    let rendered: BTreeSet<&Path> = named
        .iter()
        .filter(|top| top.overlay.is_rendered())
        .map(|top| &*top.overlay.place)
        .collect();
    let mut files: Vec<Found> = survey
        .named_files
        .iter()
        .chain(survey.manifest_files())
        .cloned()
        .collect();
    let walked: BTreeSet<PathBuf> = files.iter().map(|file| file.entry.real.clone()).collect();
    for top in &nested {
        let resources = top
            .overlay
            .resources()
            .filter(|input| input.entry.is_file() && !walked.contains(&input.entry.real));
        files.extend(resources.map(|input| survey.found(input.entry.clone(), true)));
        diagnostics.extend(what_reading_misses(&top.overlay, &survey.files));
    }
    // A file beside a kustomization that does not list it is a patch, or is not deployed.
    let is_beside = |file: &Found| {
        survey.is_kustomization(&tree::parent(&file.place))
            && !rendered.contains(&*tree::parent(&file.place))
    };
    diagnostics.extend(stray_installers(survey, loader, is_beside));

    let mut units = vec![Unit::Files(files)];
    units.extend(
        named
            .iter()
            .filter(|top| !top.overlay.is_rendered())
            .map(|top| Unit::Kustomization(top.overlay.clone())),
    );
    units.extend(
        survey
            .blocked
            .iter()
            .map(|(entry, obstacle)| Unit::Blocked(entry.clone(), obstacle.clone())),
    );
    if survey.has_stdin {
        units.push(Unit::Stdin);
    }
    Some(Cluster {
        units,
        ..Cluster::default()
    })
}

/// What is lost by reading a nested kustomization's files without building it.
fn what_reading_misses(overlay: &Overlay, files: &Files) -> Vec<Diagnostic> {
    let mut misses: Vec<Diagnostic> = overlay
        .left_out()
        .into_iter()
        .map(|(reason, _)| Diagnostic {
            level: Level::Unread,
            ..reason
        })
        .collect();
    for input in overlay.resources().filter(|input| input.entry.is_missing()) {
        let cause = message!(
            "this kustomization includes {}, which is missing",
            input.entry.path.to_string_lossy()
        );
        misses.push(Diagnostic::unread(Code::BuildFailed, cause).at(&overlay.at));
    }
    if let Some(problem) = overlay.problem.clone() {
        let own_files = overlay
            .inputs
            .iter()
            .filter(|input| input.role == Role::Kustomization);
        let is_template = own_files
            .filter_map(|input| files.read(&input.entry).ok())
            .any(|bytes| bytes.windows(2).any(|pair| pair == b"{{"));
        misses.push(match problem.code {
            Code::Syntax if is_template => Diagnostic::unread(
                Code::Template,
                "this kustomization is a template, and was passed over",
            )
            .at_each(&problem.places),
            Code::Syntax => problem.help(
                "correct it, since it may change the installers; or pass --raw to read the files \
                 as they are",
            ),
            Code::RemoteBase => Diagnostic {
                level: Level::Unread,
                ..problem
            },
            _ => problem,
        });
    }
    misses
}

/// An error if a file that is `relevant` holds an installer, and no kustomization includes it.
pub(super) fn stray_installers(
    survey: &Survey,
    loader: &Loader,
    relevant: impl Fn(&Found) -> bool,
) -> Option<Diagnostic> {
    let included = survey.included();
    let strays: Vec<&Found> = survey
        .manifest_files()
        .filter(|file| relevant(file) && !included.contains(&*file.entry.real))
        .collect();
    let parsed = loader.parse_found(strays.iter().copied());
    let installers = parsed
        .iter()
        .flat_map(|file| &file.manifests)
        .filter(|manifest| manifest.is_installer());
    let cause =
        "the kustomization above this installer does not include it, so it may not be deployed";
    let error = Diagnostic::error(Code::NotDeployed, cause)
        .at_each(installers.map(|manifest| &manifest.header().at));
    let help =
        "list it there, leave it out with --exclude, or pass --raw to read the files as they are";
    if error.places.is_empty() {
        None
    } else {
        Some(error.help(help))
    }
}
