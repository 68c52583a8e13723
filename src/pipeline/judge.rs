//! Everything in the input, cluster by cluster, as a report judges it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::rendered::Computed;
use super::site::{Side, Site};
use super::state::{ClusterState, StateRemarks};
use super::unread::{self, UnreadEntry};
use crate::deploy::{Cluster, Grouping, Scope};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, message, values};
use crate::evaluate::Evaluation;
use crate::load::Overlays;
use crate::mode::Mode;
use crate::rbac::baseline::Baseline;
use crate::settings::{Configuration, Settings};
use crate::tree;

pub(crate) struct Judged {
    pub name: Option<String>,
    pub settings: Settings,
    pub evaluation: Evaluation,
    pub cluster: Cluster,
    pub is_declared: bool,
    /// Its RBAC and OLM objects, if the reader keeps them.
    pub written: Vec<Arc<serde_json::Value>>,
}

pub(crate) struct Judgement {
    pub clusters: Vec<Judged>,
    pub unread: Vec<UnreadEntry>,
    /// See [`Plan::guessed_urls`](crate::deploy::Plan::guessed_urls).
    pub guessed_urls: BTreeSet<String>,
}

impl Judgement {
    /// The one that knows the most, for what must be said once of all clusters.
    pub(crate) fn widest_baseline(&self) -> Baseline {
        let all = self
            .clusters
            .iter()
            .map(|judged| &judged.evaluation.baseline);
        let widest = all.max_by_key(|baseline| (baseline.is_openshift(), baseline.is_dump()));
        widest.cloned().unwrap_or_default()
    }
}

pub(crate) fn judge(
    side: &Side,
    configuration: &Configuration,
    diagnostics: &mut Diagnostics,
) -> Result<Judgement, Failed> {
    let scope = Scope {
        looks_under_overlays: true,
        includes_output: true,
        ..Scope::default()
    };
    let site = diagnostics.require(Site::new(side, configuration, scope))?;
    let plan = site.plan(site.clusters(&site.grouping()));
    let clusters = diagnostics.require(site.selected(plan.clusters))?;
    let judgement = judge_clusters(&site, clusters, diagnostics)?;
    Ok(Judgement {
        guessed_urls: plan.guessed_urls,
        ..judgement
    })
}

/// For a question that has one answer. It comes first in the result, and the rest only add to what
/// is unread.
pub(crate) fn judge_one(
    side: &Side,
    configuration: &Configuration,
    diagnostics: &mut Diagnostics,
) -> Result<Judgement, Failed> {
    let site = diagnostics.require(Site::new(side, configuration, Scope::default()))?;
    let clusters = site.clusters(&Grouping {
        pools_named: true,
        ..Grouping::default()
    });
    let clusters = site.plan(clusters).clusters;
    let (mut candidates, mut rest) = (Vec::new(), Vec::new());
    let is_chosen = |cluster: &Cluster| {
        !configuration.selected.is_empty()
            || cluster
                .name
                .as_ref()
                .is_some_and(|name| configuration.declared.contains_key(name))
    };
    for cluster in diagnostics.require(site.selected(clusters))? {
        if !cluster.is_rendered
            && (is_chosen(&cluster) || diagnostics.require(grants_as_written(&site, &cluster))?)
        {
            candidates.push(cluster);
        } else {
            rest.push(cluster);
        }
    }
    if candidates.len() > 1 {
        let names = candidates
            .iter()
            .map(|cluster| cluster.name.as_deref().unwrap_or("(loose files)"));
        let error = Diagnostic::error(
            Code::Clusters,
            message!("the input holds several clusters: {}", values(names)),
        );
        return Err(
            diagnostics.fail(error.help("choose one with --cluster, or name its folders as PATH"))
        );
    }
    // Rendered folders are all that there is, or else they repeat the one cluster.
    let chosen = candidates
        .first()
        .or(rest.iter().find(|cluster| cluster.is_rendered))
        .map(|cluster| cluster.name.clone());
    candidates.extend(rest);
    let mut judgement = judge_clusters(&site, candidates, diagnostics)?;
    judgement
        .clusters
        .sort_by_key(|judged| Some(&judged.name) != chosen.as_ref());
    Ok(judgement)
}

fn grants_as_written(site: &Site, cluster: &Cluster) -> Result<bool, Diagnostic> {
    let inventory = site.inventory(cluster, Overlays::to_see_into(cluster))?;
    Ok(inventory.has_plain_grants()
        || inventory.installs_beyond(&site.neighbours(cluster).requested))
}

/// A PATH that holds only harmless manifests is input all the same, unless it is the default one.
fn has_only_dump(site: &Site, cluster: &Cluster, evaluation: &Evaluation) -> bool {
    let paths = &site.settings(cluster).input.paths;
    let is_default = paths
        .iter()
        .all(|path| tree::normalized(path).as_os_str().is_empty());
    let has_files = cluster.files().next().is_some()
        || cluster.recipes().next().is_some()
        || cluster.has_stdin();
    evaluation.objects.is_empty()
        && evaluation.installs.is_empty()
        && evaluation.ledger.unread().is_empty()
        && (is_default || !has_files)
}

fn judge_clusters(
    site: &Site,
    clusters: Vec<Cluster>,
    diagnostics: &mut Diagnostics,
) -> Result<Judgement, Failed> {
    let loader = &site.side.loader;
    loader.prepare(&clusters);
    let (mut judged, mut rendered) = (Vec::new(), Vec::new());
    let mut states = StateRemarks::default();
    for cluster in &clusters {
        let inventory = diagnostics.require(site.inventory(cluster, Overlays::Built))?;
        let settings = site.settings(cluster);
        let state =
            diagnostics.require(ClusterState::for_report(site.side, settings, &[&inventory]))?;
        states.add(&cluster.name, &state);
        let mut evaluation = site.evaluate(cluster, &inventory, &state, Mode::REPORT, &[]);
        evaluation.close_ledger();
        let is_alone = clusters.len() == 1 || site.discovery().is_none();
        if let Some(dump) = &state.dump
            && is_alone
            && has_only_dump(site, cluster, &evaluation)
        {
            let remark;
            (evaluation.objects, evaluation.baseline, remark) =
                dump.as_input(state.baseline.is_openshift());
            diagnostics.push(remark);
        }
        let one = Judged {
            name: cluster.name.clone(),
            settings: settings.clone(),
            evaluation,
            cluster: cluster.clone(),
            is_declared: cluster
                .name
                .as_ref()
                .is_some_and(|name| site.configuration.declared.contains_key(name)),
            written: inventory.written,
        };
        if cluster.is_rendered {
            rendered.push((cluster, one));
        } else {
            judged.push(one);
        }
    }
    diagnostics.extend(states.into_diagnostics());
    let computed = Computed::new(
        site,
        judged
            .iter()
            .map(|one| (&one.name, &one.settings, &one.evaluation)),
        rendered.len(),
    );
    for (cluster, folder) in rendered {
        match computed.explains(cluster, &folder.evaluation) {
            Some(note) => diagnostics.push(note),
            None => judged.push(folder),
        }
    }

    let mut unread = Vec::new();
    for Judged {
        name,
        settings,
        evaluation,
        ..
    } in &mut judged
    {
        diagnostics.extend(std::mem::take(&mut evaluation.diagnostics));
        let listed = evaluation
            .ledger
            .unread()
            .iter()
            .filter(|unread| !unread.only_if_changed);
        unread
            .extend(listed.map(|one| UnreadEntry::new(one, name, &settings.accept, &loader.files)));
    }
    unread::tidy(&mut unread);
    let is_empty =
        |one: &Judged| one.evaluation.objects.is_empty() && one.evaluation.installs.is_empty();
    let has_dump = judged.iter().any(|one| one.evaluation.baseline.is_dump());
    if unread.is_empty() && !has_dump && judged.iter().all(is_empty) {
        diagnostics.push(
            Diagnostic::warning(
                Code::NoInstaller,
                "the input holds no installer and no RBAC",
            )
            .help("check the path"),
        );
    }
    // The cluster without a name is always looked for, but need not be there.
    if judged.len() > 1 {
        judged.retain(|one| one.name.is_some() || !is_empty(one));
    }
    diagnostics.check().map(|()| Judgement {
        clusters: judged,
        unread,
        guessed_urls: BTreeSet::new(),
    })
}
