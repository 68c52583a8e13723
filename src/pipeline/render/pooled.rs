//! Reads a tree as one cluster and without kustomize, where that gives the same installers as
//! building would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::deploy::kustomize::{Overlay, Role};
use crate::deploy::{Cluster, Found, Survey, Top, Unit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Level};
use crate::load::Loader;
use crate::model::{Manifest, ManifestKind, ParsedFile};
use crate::tree::{self, Files};

/// The whole input as one cluster, if its nested kustomizations need no building: none of them
/// changes an installer, and they are not alternatives. One that changes only Namespaces which an
/// installer consults is built, and joins the rest.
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
    let (mut alternatives, mut to_build) = (0, Vec::new());
    let consults_namespaces = !nested.is_empty() && consults_namespaces(survey, loader);
    let has_namespace = |file: &ParsedFile| {
        file.manifests
            .iter()
            .any(|one| one.may_be(ManifestKind::Namespace))
    };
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
        let holds = |wanted: &dyn Fn(&ParsedFile) -> bool, only_if_altered: bool| {
            inputs.iter().zip(&parsed).any(|(input, file)| {
                wanted(file)
                    && (!only_if_altered || input.passage.alters || input.role == Role::Patch)
            })
        };
        if holds(&ParsedFile::has_installer, true) {
            return None;
        }
        let has_installer = holds(&ParsedFile::has_installer, false);
        if consults_namespaces && holds(&has_namespace, true) {
            to_build.push(*top);
        }
        alternatives += usize::from(has_installer && top.is_alternative());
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

    let built = to_build.iter().flat_map(|top| &top.overlay.inputs);
    let built: BTreeSet<&PathBuf> = built.map(|input| &input.entry.real).collect();
    files.retain(|file| !built.contains(&file.entry.real));

    let mut units = vec![Unit::Files(files)];
    units.extend(
        named
            .iter()
            .chain(&to_build)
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

/// Whether the labels of a Namespace can change what an installer grants.
fn consults_namespaces(survey: &Survey, loader: &Loader) -> bool {
    let files = loader.parse(survey.manifest_files().map(|file| &file.entry));
    files
        .iter()
        .flat_map(|file| &file.manifests)
        .any(|manifest| match manifest {
            Manifest::OperatorGroup(group) => group.selector().is_some(),
            other => other.may_be(ManifestKind::Che),
        })
}

/// What is lost by reading a nested kustomization's files without building it.
fn what_reading_misses(overlay: &Overlay, files: &Files) -> Vec<Diagnostic> {
    // A damaged rendered folder is about to be repaired.
    if overlay.is_rendered() {
        return Vec::new();
    }
    let is_remote = |reason: &Diagnostic| matches!(reason.code, Code::RemoteBase | Code::Lock);
    let mut misses: Vec<Diagnostic> = overlay.missing().into_iter().collect();
    for (reason, _) in overlay.left_out() {
        let level = if is_remote(&reason) {
            Level::Error
        } else {
            Level::Unread
        };
        misses.push(Diagnostic { level, ..reason });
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
