//! The two sides of `diff` and `audit --base`, and the configs that each is read under.

use std::path::{Path, PathBuf};

use super::options::ReportOptions;
use super::{Session, until_exit};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed};
use crate::lock::Lock;
use crate::model::Depth;
use crate::pipeline::{self, Comparison, Side, Sides};
use crate::settings::{self, Configuration, Layer, STDIN};
use crate::tree::git::Repository;
use crate::tree::{Files, Obstacle};

/// With the keys of the config that changed.
pub(crate) type Compared = (&'static Comparison, Vec<String>);

/// Both are read under the one config of the working directory.
pub(crate) fn of_paths(
    options: &ReportOptions,
    paths: [&PathBuf; 2],
    session: &mut Session,
) -> Result<Compared, Failed> {
    let files = session.work_tree()?;
    let diagnostics = &mut session.diagnostics;
    options.resolve(&files, &paths.map(Clone::clone), diagnostics)?;
    let [old, new] = paths.map(|path| {
        Ok(options
            .resolve(&files, std::slice::from_ref(path), diagnostics)?
            .for_path(path))
    });
    let configurations = [old?, new?];
    let side = || Side::new(&files, &files, Depth::Embedded);
    let [old_lock, new_lock] = configurations.each_ref().map(|one| {
        Lock::new(&files, &one.common.input.lock_homes)
            .folder()
            .map(|folder| folder.real.clone())
    });
    // One side for both has each file read once, but it has room for only one lock.
    let sides = if old_lock == new_lock && !options.fetch.is_on() {
        let both = until_exit(side());
        Sides {
            old: both,
            new: both,
            are_paths: true,
        }
    } else {
        two_sides(
            [side(), side()],
            std::slice::from_ref(&configurations),
            true,
            options,
            &files,
            session,
        )?
    };
    Ok((
        until_exit(pipeline::compare(
            &sides,
            &[configurations],
            &mut session.diagnostics,
        )?),
        Vec::new(),
    ))
}

fn two_sides(
    [mut old, mut new]: [Side; 2],
    configurations: &[[Configuration; 2]],
    are_paths: bool,
    options: &ReportOptions,
    work_tree: &Files,
    session: &mut Session,
) -> Result<Sides<'static>, Failed> {
    old.loader.builds = new.loader.builds.clone();
    let of = |side: usize| configurations.iter().map(|both| &both[side]).collect();
    // NEW first, since a build that both share cites the files of the first.
    options.fetch.complete(
        vec![(&mut new, of(1)), (&mut old, of(0))],
        work_tree,
        session,
    )?;
    Ok(Sides {
        old: until_exit(old),
        new: until_exit(new),
        are_paths,
    })
}

/// `paths` in the work tree, against the commit at which it branched from `revision`.
pub(crate) fn of_revision(
    options: &ReportOptions,
    revision: &str,
    paths: &[PathBuf],
    session: &mut Session,
) -> Result<Compared, Failed> {
    let diagnostics = &mut session.diagnostics;
    let repository = diagnostics.require(Repository::open(&session.disk))?;
    let base = repository.merge_base(revision, diagnostics);
    let (old_files, new_files) = (diagnostics.require(base)?, repository.work_tree());

    let new_layer = settings::read(&new_files, options.config.as_deref(), diagnostics)?;
    // A config that does not parse must not stop the change that repairs it.
    let old_layer = settings::read(
        &old_files,
        options.config.as_deref(),
        &mut Diagnostics::default(),
    )
    .ok()
    .flatten();
    let changed_keys = old_layer
        .clone()
        .unwrap_or_default()
        .changed_keys(&new_layer.clone().unwrap_or_default());
    let request = options.request(paths);
    let mut configurations: Vec<[Configuration; 2]> = Vec::new();
    for layers in readings(old_layer, new_layer.unwrap_or_default(), &new_files) {
        let [old, new] = layers.map(|layer| Configuration::resolve(&request, layer, &new_files));
        let both = old.and_then(|old| Ok([old, new?]));
        match both {
            Ok(both) if !configurations.contains(&both) => configurations.push(both),
            Ok(_) => {}
            Err(error) => return Err(diagnostics.fail(error)),
        }
    }
    for [_, new] in configurations.iter().take(1) {
        options.note_unused_configs(new, &new_files, diagnostics);
        for path in new
            .all_settings()
            .flat_map(|settings| &settings.input.paths)
        {
            for path in new_files.matching(path) {
                diagnostics.require(check_path(&path, &repository, [&old_files, &new_files]))?;
            }
        }
    }
    let both = [&old_files, &new_files].map(|files| Side::new(files, &new_files, Depth::Embedded));
    let sides = two_sides(both, &configurations, false, options, &new_files, session)?;
    Ok((
        until_exit(pipeline::compare(
            &sides,
            &configurations,
            &mut session.diagnostics,
        )?),
        changed_keys,
    ))
}

/// The configs of OLD and NEW for each reading. Only OLD's is trusted to say what may be left out.
fn readings(old: Option<Layer>, mut new: Layer, new_files: &Files) -> [[Layer; 2]; 2] {
    // With one, a chart could read any file of the machine.
    new.checkouts = old.as_ref().and_then(|old| old.checkouts.clone());
    match old {
        Some(old) => {
            // A catalog that has moved can be found only by NEW's config.
            let mut carried_over = old.clone().with_releases_of(&new);
            let mut catalogs = old.catalog.iter().flatten();
            if catalogs.any(|catalog| new_files.find(&catalog.path).is_missing()) {
                carried_over.catalog.clone_from(&new.catalog);
            }
            [
                [old.clone().with_clusters_like(&new), new],
                [old, carried_over],
            ]
        }
        None => [
            [new.clone().without_acceptances(), new.clone()],
            [new.clone().only_facts(), new.only_facts()],
        ],
    }
}

fn check_path(
    path: &Path,
    repository: &Repository,
    [old, new]: [&Files; 2],
) -> Result<(), Diagnostic> {
    if path == Path::new(STDIN) {
        return Err(
            Diagnostic::error(Code::Usage, "standard input has no earlier revision")
                .help("name paths in the repository with --base"),
        );
    }
    let entry = new.find(path);
    // Otherwise both sides would be the same files, and every change would pass.
    if !repository.holds(&entry.real) {
        let error = Diagnostic::error(
            Code::Usage,
            "this is outside the repository, so it has no earlier revision",
        );
        return Err(error
            .at(&new.location(path))
            .help("run rolecast inside the repository that holds it"));
    }
    // A path that has been added or deleted since is an empty side.
    if entry.is_missing() && old.find(path).is_missing() {
        return Err(new.error(&entry, &Obstacle::Missing));
    }
    Ok(())
}
