//! Enters in the ledger what no deployer reaches, unless it plainly cannot grant access.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Ledger, Loader, Unread};
use crate::deploy::Unreached;
use crate::deploy::kustomize::Role;
use crate::diagnostic::{Code, Diagnostic, Location};
use crate::fingerprint::Fingerprint;
use crate::model::{Manifest, ParsedFile};
use crate::tree;

/// Returns the bundles and catalogs among it, which are there to be picked from.
pub(super) fn enter(
    unreached: &Unreached,
    loader: &Loader,
    ledger: &mut Ledger,
) -> Vec<ParsedFile> {
    let Unreached { all, tops, used } = unreached;
    let parsed = loader.parse_found(all.iter());
    let has_csv = |file: &ParsedFile| {
        file.manifests
            .iter()
            .any(|manifest| matches!(manifest, Manifest::Csv(_)))
    };
    let bundles: BTreeSet<_> = all
        .iter()
        .zip(&parsed)
        .filter(|(_, file)| has_csv(file))
        .map(|(found, _)| tree::parent(&found.place))
        .collect();

    // Not the digests themselves, which the ledger also counts for what this cluster deploys.
    let mut contents: BTreeMap<&Path, Vec<Fingerprint>> = BTreeMap::new();
    for (found, file) in all.iter().zip(&parsed) {
        let granting = file
            .manifests
            .iter()
            .filter(|manifest| manifest.may_grant());
        contents.insert(
            &found.entry.real,
            granting
                .map(|manifest| Fingerprint::of(("file", manifest.header().digest)))
                .collect(),
        );
    }
    let granting: BTreeSet<&Path> = contents
        .iter()
        .filter(|(_, own)| !own.is_empty())
        .map(|(real, _)| *real)
        .collect();
    let inputs = || tops.iter().flat_map(|top| &top.inputs);
    let shaping: BTreeMap<&Path, _> = inputs()
        .filter(|input| !matches!(input.role, Role::Resource | Role::Data))
        .map(|input| (&*input.entry.real, &input.entry))
        .collect();
    for (real, entry) in shaping {
        contents
            .entry(real)
            .or_default()
            .push(Fingerprint::of(("shapes", loader.files.fingerprint(entry))));
    }
    for content in contents.values().flatten() {
        ledger.note(*content);
    }

    for top in tops {
        let reals = || top.inputs.iter().map(|input| input.entry.real.as_path());
        let own: Vec<Fingerprint> = reals()
            .filter(|real| !used.contains(*real))
            .filter_map(|real| contents.get(real))
            .flatten()
            .copied()
            .collect();
        if !own.is_empty()
            && (reals().any(|real| granting.contains(real))
                || !top.left_out().is_empty()
                || top.problem.is_some())
        {
            ledger.add(not_deployed(&top.at, own));
        }
    }
    let included: BTreeSet<&Path> = inputs().map(|input| input.entry.real.as_path()).collect();
    let mut offered = Vec::new();
    for (found, file) in all.iter().zip(parsed).filter(|(found, _)| {
        !used.contains(&found.entry.real) && !included.contains(&*found.entry.real)
    }) {
        if file.holds_catalog || bundles.contains(&tree::parent(&found.place)) {
            offered.push(file);
        } else if let Some(first) = file.manifests.iter().find(|manifest| manifest.may_grant()) {
            ledger.add(not_deployed(
                &first.header().at,
                contents[&*found.entry.real].clone(),
            ));
        }
    }
    offered
}

fn not_deployed(at: &Location, contents: Vec<Fingerprint>) -> Unread {
    let reason = Diagnostic::unread(
        Code::NotDeployed,
        "this may grant access, and nothing in the repository deploys it",
    );
    let help = "if it is applied some other way, list it under `clusters` in rolecast.yaml; if not, `accept` its path";
    Unread::new(reason.at(at).help(help), contents).only_in_reports()
}
