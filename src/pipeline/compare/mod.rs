//! Two sides, cluster by cluster.
//!
//! A comparison may take several *readings* of the same change, and what is gained under any of
//! them counts. The first is under the configs as they stand. A further one is under OLD's config
//! alone, so that a new config cannot hide anything; and one takes the narrowest assumptions, so
//! that a generous assumption about OLD cannot. If only NEW proves the platform, one does without
//! OpenShift's defaults.

mod contents;
mod dropped;
mod elsewhere;
mod gaps;
mod openshift;
mod outside;
mod references;
mod renames;
mod unchanged;

pub(crate) use renames::Rename;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use self::elsewhere::Part;
use super::state::{ClusterState, StateRemarks};
use crate::deploy::{self, Cluster, Grouping, Pairing, Recipe, Scope};
use crate::diagnostic::{
    Code, Diagnostic, Diagnostics, Failed, Level, Message, message, values, words,
};
use crate::evaluate::Evaluation;
use crate::load::{Inventory, Overlays, Unread};
use crate::mode::{Breadth, Mode};
use crate::parallel;
use crate::pipeline::rendered::Computed;
use crate::pipeline::site::{self, Side, Site};
use crate::pipeline::unread::{self, UnreadEntry};
use crate::rbac::Object;
use crate::rbac::baseline::Baseline;
use crate::settings::{Acceptance, Configuration, Expectation, Settings};
use crate::text::counted;

pub(crate) struct Sides<'a> {
    pub old: &'a Side,
    pub new: &'a Side,
    /// They are two PATHs of one tree, as opposed to one PATH in two revisions.
    pub are_paths: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    First,
    OtherAssumptions,
    UnderOldConfig,
}

/// One cluster under one reading.
pub(crate) struct Compared {
    pub name: Option<String>,
    pub reading: Reading,
    /// NEW's.
    pub settings: Settings,
    /// From OLD's config: a change cannot accept itself.
    pub accept: Vec<Acceptance>,
    /// Those of both configs: a change cannot drop a rule that it breaks.
    pub expect: Vec<Expectation>,
    pub renames: Vec<Rename>,
    /// OLD's, as those would leave them. `None` if there are none.
    pub renamed_objects: Option<Vec<Object>>,
    pub old: Evaluation,
    pub new: Evaluation,
}

#[derive(Default)]
pub(crate) struct Comparison {
    /// Those of the first reading come first.
    pub clusters: Vec<Compared>,
    pub unread: Vec<UnreadEntry>,
}

/// `configurations` are of OLD and NEW, for the first reading and then for any further one.
pub(crate) fn compare(
    sides: &Sides,
    configurations: &[[Configuration; 2]],
    diagnostics: &mut Diagnostics,
) -> Result<Comparison, Failed> {
    let mut comparison = Comparison::default();
    let mut further = Vec::new();
    for (position, [old, new]) in configurations.iter().enumerate() {
        let reading = if position == 0 {
            Reading::First
        } else {
            Reading::UnderOldConfig
        };
        let scope = Scope {
            looks_under_overlays: true,
            includes_output: true,
            allows_missing: !sides.are_paths,
            is_relative_to_path: sides.are_paths,
            ..Scope::default()
        };
        let mut old = diagnostics.require(Site::new(sides.old, old, scope))?;
        let mut new = diagnostics.require(Site::new(sides.new, new, scope))?;
        let pairs = pairs(&mut old, &mut new);
        let selected = &new.configuration.selected;
        if reading == Reading::First {
            diagnostics.require(site::check_selection(
                selected,
                pairs.iter().flat_map(|(old, new)| [old, new]),
            ))?;
        }
        let pairs: Vec<_> = pairs
            .into_iter()
            .filter(|(old, new)| {
                site::is_selected(selected, old) || site::is_selected(selected, new)
            })
            .collect();
        let mut run = Run {
            old: &old,
            new: &new,
            are_paths: sides.are_paths,
            reading,
            compared: Vec::new(),
            unread: Vec::new(),
            remarks: Diagnostics::default(),
            states: StateRemarks::default(),
            has_same_packages: OnceCell::new(),
        };
        diagnostics.require(run.compare_all(&pairs))?;
        run.remarks.extend(run.states.into_diagnostics());
        if reading != Reading::First {
            run.remarks = run
                .remarks
                .take(|found| found.level == Level::Error && found.code == Code::Limit);
            run.unread.retain(|entry| entry.changed == Some(true));
        }
        diagnostics.extend(run.remarks);
        comparison.unread.extend(run.unread);
        for compared in run.compared {
            if compared.reading == Reading::First {
                &mut comparison.clusters
            } else {
                &mut further
            }
            .push(compared);
        }
    }
    comparison.clusters.extend(further);
    unread::tidy(&mut comparison.unread);
    diagnostics.check().map(|()| comparison)
}

/// Both sides are cut into clusters in the same way, so that the cut itself does not show as a
/// change.
fn pairs(old: &mut Site, new: &mut Site) -> Vec<(Cluster, Cluster)> {
    let mut grouping = old.grouping();
    if let ([(None, before)], [(None, after)]) = (&mut old.surveys[..], &mut new.surveys[..]) {
        grouping.by_overlay_name = Some(before.pools_by_overlay_name());
        before.adopt_included_alternatives_of(after);
        before.adopt_tops_of(after);
        after.adopt_tops_of(before);
    }
    let before = old.clusters(&grouping);
    let loose: BTreeSet<_> = before
        .iter()
        .filter(|cluster| cluster.name.is_none())
        .flat_map(Cluster::files)
        .map(|file| file.place.clone())
        .collect();
    let after = new.clusters(&Grouping { loose, ..grouping });
    // NEW first, since a build that both share cites the files of the first.
    let after = new.plan(after).clusters;
    let before = old.plan(before).clusters;
    let by = match new.discovery() {
        None => Pairing::Name,
        Some(_) if old.is_from_roots.get() && new.is_from_roots.get() => Pairing::NameOrRoots,
        Some(_) => Pairing::Layout,
    };
    deploy::pair(before, after, by)
}

/// One pair of configurations.
struct Run<'a> {
    old: &'a Site<'a>,
    new: &'a Site<'a>,
    are_paths: bool,
    reading: Reading,
    compared: Vec<Compared>,
    unread: Vec<UnreadEntry>,
    remarks: Diagnostics,
    states: StateRemarks,
    /// In the two locks.
    has_same_packages: OnceCell<bool>,
}

impl Run<'_> {
    fn compare_all(&mut self, pairs: &[(Cluster, Cluster)]) -> Result<(), Diagnostic> {
        let recipes: Vec<_> = pairs
            .iter()
            .flat_map(|(old, new)| old.recipes().chain(new.recipes()))
            .filter(Recipe::needs_building)
            .collect();
        parallel::map(&recipes, Recipe::fingerprint);
        let (rendered, sources): (Vec<_>, Vec<_>) =
            pairs.iter().partition(|(_, new)| new.is_rendered);
        // To tell that a changed rendered folder is right, all must be computed.
        let needs_all = rendered
            .iter()
            .any(|(old, new)| self.content(self.old, old) != self.content(self.new, new));
        let (unchanged, changed): (Vec<_>, Vec<_>) = sources
            .into_iter()
            .partition(|(old, new)| !needs_all && self.is_unchanged(old, new));
        let (after, before) = (
            changed.iter().flat_map(|(_, new)| new.recipes()),
            changed.iter().flat_map(|(old, _)| old.recipes()),
        );
        self.new.side.loader.builds.prepare(after.chain(before));

        for (old, new) in &unchanged {
            self.list_unread_as_written(old, new)?;
        }
        if !unchanged.is_empty() {
            let names = unchanged.iter().filter_map(|(_, new)| new.name.as_ref());
            let count = words(counted(unchanged.len(), "cluster"));
            let note = match names.clone().next() {
                Some(_) => {
                    message!(
                        "the inputs of {} did not change, so nothing was built there: {}",
                        count,
                        values(names)
                    )
                }
                None => "the overlay's inputs did not change, so it was not built".into(),
            };
            self.remarks
                .push(Diagnostic::assumption(Code::Clusters, note));
        }
        for (old, new) in changed {
            self.compare_one(old, new, None)?;
        }
        let first = self
            .compared
            .iter()
            .filter(|compared| compared.reading != Reading::OtherAssumptions);
        let computed = Computed::new(
            self.new,
            first.map(|one| (&one.name, &one.settings, &one.new)),
            rendered.len(),
        );
        for (old, new) in rendered {
            self.compare_one(old, new, Some(&computed))?;
        }
        Ok(())
    }

    fn compare_one(
        &mut self,
        old: &Cluster,
        new: &Cluster,

        computed: Option<&Computed>,
    ) -> Result<(), Diagnostic> {
        let inventories = [
            self.old.inventory(old, Overlays::Built)?,
            self.new.inventory(new, Overlays::Built)?,
        ];
        let modes = [
            self.mode(&inventories[0], &inventories[1]),
            self.mode(&inventories[1], &inventories[0]),
        ];
        // A dump is taken from OLD, so that a change cannot hide a gain by editing it.
        let state = ClusterState::for_report(
            self.old.side,
            self.new.settings(new),
            &inventories.each_ref(),
        )?;
        self.states.add(&new.name, &state);
        let evaluate = |modes: [Mode; 2]| {
            let stated = ClusterState::stated(&self.new.settings(new).facts);
            let [of_old, of_new] = modes.map(|mode| {
                if mode.coverage == Mode::REPORT.coverage {
                    &state
                } else {
                    &stated
                }
            });
            let mut after = self
                .new
                .evaluate(new, &inventories[1], of_new, modes[1], &[]);
            let mut before = self.old.evaluate(
                old,
                &inventories[0],
                of_old,
                modes[0],
                &after.placed_by_assumption,
            );
            share(&state.baseline, &mut before, &mut after);
            for (evaluation, mode) in [&mut before, &mut after].into_iter().zip(modes) {
                if mode.coverage == Mode::REPORT.coverage {
                    evaluation.close_ledger();
                }
            }
            (before, after)
        };
        let (mut before, mut after) = evaluate(modes);
        if let Some(note) = computed.and_then(|computed| computed.explains(new, &after)) {
            self.remarks.push(note);
            return Ok(());
        }
        let has_other_readings = modes == [Mode::REPORT; 2]
            && (before.has_other_readings() || after.has_other_readings());
        let narrowest = has_other_readings.then(|| {
            evaluate(
                [Mode {
                    breadth: Breadth::Narrowest,
                    ..Mode::REPORT
                }; 2],
            )
        });

        let without_openshift = state.is_proved_only_by_last.then(|| {
            let [mut before, mut after] = [&before, &after].map(Evaluation::only_objects);
            share(&Baseline::default(), &mut before, &mut after);
            (before, after)
        });
        references::add(&mut before.ledger, &inventories[0], self.old);
        references::add(&mut after.ledger, &inventories[1], self.new);
        let part = |site, cluster, inventory| Part {
            site,
            cluster,
            inventory,
        };
        let parts = [
            part(self.old, old, &inventories[0]),
            part(self.new, new, &inventories[1]),
        ];
        gaps::add(&mut before, &mut after, parts, state.dump.as_deref());
        self.list_unread(old, new, &before, &after);
        // What is wrong with OLD must not stop the change that repairs it.
        let is_worth_saying = |found: &Diagnostic| {
            found.level == Level::Assumption || (self.are_paths && found.level == Level::Error)
        };
        self.remarks
            .extend(before.diagnostics.take(is_worth_saying));
        self.remarks.extend(std::mem::take(&mut after.diagnostics));

        let others = narrowest.into_iter().chain(without_openshift);
        let readings = [(self.reading, (before, after))]
            .into_iter()
            .chain(others.map(|both| (Reading::OtherAssumptions, both)));
        let mut expect = self.old.settings(old).expect.clone();
        let added = self
            .new
            .settings(new)
            .expect
            .iter()
            .filter(|rule| !self.old.settings(old).expect.contains(rule));
        expect.extend(added.cloned());
        for (reading, (before, after)) in readings {
            let renames = renames::find(&before, &after);
            let (settings, accept) = (
                self.new.settings(new).clone(),
                self.old.settings(old).accept.clone(),
            );
            self.compared.push(Compared {
                name: new.name.clone(),
                reading,
                settings,
                accept,
                expect: expect.clone(),
                renamed_objects: (!renames.is_empty())
                    .then(|| renames::apply(&renames, &before.objects)),
                renames,
                old: before,
                new: after,
            });
        }
        Ok(())
    }

    /// Opposite rolecast's own output, a side is taken as `render` would write it.
    fn mode(&self, own: &Inventory, opposite: &Inventory) -> Mode {
        if !self.are_paths || !own.has_installer() || opposite.has_installer() {
            return Mode::REPORT;
        }
        match opposite.header {
            Some(header) => Mode::render(header.all),
            // JSON has no header, so this is only a likeness, and no plain RBAC is dropped for it.
            None if opposite.is_like_json_output && own.rbac.is_empty() => {
                Mode::render(self.new.configuration.common.output.all)
            }
            None => Mode::REPORT,
        }
    }

    fn list_unread(
        &mut self,
        old: &Cluster,
        new: &Cluster,
        before: &Evaluation,
        after: &Evaluation,
    ) {
        let accept = &self.old.settings(old).accept;
        for unread in after.ledger.unread() {
            let changed = after.ledger.is_new(unread, &before.ledger);
            if changed || !unread.only_if_changed {
                // What was accepted in a kustomization did not keep the rest from being judged.
                let newly_fails = unread.is_whole_build
                    && !before.ledger.unread().iter().any(|old| old.is_whole_build);
                let accept = if newly_fails { &[] } else { &accept[..] };
                let entry =
                    UnreadEntry::new(unread, &new.name, accept, &self.new.side.loader.files);
                self.unread.push(UnreadEntry {
                    changed: Some(changed),
                    ..entry
                });
            }
        }
        // What was unread only in OLD explains why something may wrongly show as gained.
        let still_unread: BTreeSet<_> = after.ledger.unread().iter().map(gist).collect();
        for unread in before
            .ledger
            .unread()
            .iter()
            .filter(|unread| !unread.only_if_changed)
        {
            let files = &self.old.side.loader.files;
            if before.ledger.is_new(unread, &after.ledger) && !still_unread.contains(&gist(unread))
            {
                self.unread.push(UnreadEntry {
                    changed: Some(false),
                    ..UnreadEntry::new(unread, &new.name, accept, files)
                });
            }
        }
    }
}

/// Puts both sides on one baseline.
fn share(baseline: &Baseline, before: &mut Evaluation, after: &mut Evaluation) {
    let sides = [&*before, &*after].map(|side| (&side.objects[..], &side.baseline));
    [before.baseline, after.baseline] = baseline.for_sides(sides);
}

/// What stays the same when an unread thing is edited.
fn gist(unread: &Unread) -> (&Message, Option<String>) {
    let file = unread
        .reason
        .places
        .last()
        .map(|at| at.cited().source.name.rsplit(['/', ':']).take(1).collect());
    (&unread.reason.message, file)
}
