//! A cluster whose inputs are the same on both sides is not built.

use super::{Run, references};
use crate::deploy::Cluster;
use crate::diagnostic::{Code, Diagnostic};
use crate::fingerprint::Fingerprint;
use crate::load::Overlays;
use crate::mode::Mode;
use crate::pipeline::site::Site;
use crate::pipeline::state::ClusterState;

impl Run<'_> {
    /// Of all that a cluster's RBAC is computed from, apart from its settings and catalogs.
    pub(super) fn content(&self, site: &Site, cluster: &Cluster) -> Fingerprint {
        let offer = &site.neighbours(cluster).offer;
        let loader = &site.side.loader;
        let files = loader.parse(cluster.files().map(|file| &file.entry));
        let written = files
            .iter()
            .flat_map(|file| &file.manifests)
            .map(|manifest| manifest.header().digest);
        let offered = offer
            .bundles
            .iter()
            .map(|bundle| bundle.fingerprint(&loader.files));
        let catalogs = offer
            .catalog_files
            .iter()
            .map(|file| loader.files.fingerprint(file));
        Fingerprint::of_all(
            cluster
                .overlays()
                .map(|overlay| overlay.fingerprint())
                .chain(
                    cluster
                        .deployments()
                        .map(|deployment| deployment.fingerprint()),
                )
                .chain(written)
                .chain(offered)
                .chain(catalogs),
        )
    }

    /// Whether building it can be spared.
    pub(super) fn is_unchanged(&self, old: &Cluster, new: &Cluster) -> bool {
        let (before, after) = (self.old.settings(old), self.new.settings(new));
        // Telling whether a catalog changed would mean reading all of it.
        let has_same_catalogs = before.input.catalogs == after.input.catalogs
            && (self.are_paths || after.input.catalogs.is_empty());
        let has_only_overlays = |site: &Site, cluster: &Cluster| {
            let files = site
                .side
                .loader
                .parse(cluster.files().map(|file| &file.entry));
            // The loose files of a root are compared by their content, like the rest.
            !cluster.has_stdin()
                && files.iter().all(|file| {
                    (file.manifests.is_empty() || cluster.deployments().next().is_some())
                        && !file.holds_catalog
                        && !file.has_installer()
                })
        };
        new.recipes().any(|recipe| recipe.needs_building())
            && before.facts == after.facts
            && has_same_catalogs
            && *self.has_same_packages.get_or_init(|| {
                self.old.lock.fingerprint_of_packages() == self.new.lock.fingerprint_of_packages()
            })
            && has_only_overlays(self.old, old)
            && has_only_overlays(self.new, new)
            && self.content(self.old, old) == self.content(self.new, new)
    }

    pub(super) fn list_unread_as_written(
        &mut self,
        old: &Cluster,
        new: &Cluster,
    ) -> Result<(), Diagnostic> {
        let evaluate = |site: &Site, cluster| {
            let inventory = site.inventory(cluster, Overlays::AsWritten)?;
            let state =
                ClusterState::for_report(self.old.side, self.new.settings(new), &[&inventory])?;
            let mut evaluation = site.evaluate(cluster, &inventory, &state, Mode::REPORT, &[]);
            evaluation.close_ledger();
            // Anything else that is wrong with an object may be put right by a patch.
            evaluation.ledger.retain(|unread| {
                unread.is_from_loading
                    || matches!(
                        unread.reason.code,
                        Code::MissingPackage | Code::MissingBundle | Code::SkippedPackage
                    )
            });
            references::add(&mut evaluation.ledger, &inventory, site);
            Ok::<_, Diagnostic>(evaluation)
        };
        let (before, after) = (evaluate(self.old, old)?, evaluate(self.new, new)?);
        self.list_unread(old, new, &before, &after);
        Ok(())
    }
}
