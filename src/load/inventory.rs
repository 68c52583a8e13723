//! One cluster's manifests, by kind.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Ledger, Unread};
use crate::catalog::{self, Extracted, Offer};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Level};
use crate::model::argocd::ArgoCd;
use crate::model::che::CheCluster;
use crate::model::core::{Namespace, Secret};
use crate::model::crd::Crd;
use crate::model::kubermatic::KkpObject;
use crate::model::olm::{CatalogObject, ClusterExtension, OperatorGroup, Subscription};
use crate::model::openshift::Group;
use crate::model::rbac::{RoleOrBinding, ServiceAccount};
use crate::model::registries::Registries;
use crate::model::workload::Workload;
use crate::model::{
    Document, Generated, Header, Manifest, ManifestKind, ParsedFile, Unmodelled, Unparsed, kots,
};
use crate::rbac::constraints::Scc;
use crate::tree::Files;

type Bucket<T> = Vec<Arc<Document<T>>>;

#[derive(Clone, Default)]
pub(crate) struct Inventory {
    /// Bundles, lone CSVs and catalog files.
    pub offer: Offer,
    pub subscriptions: Bucket<Subscription>,
    pub operator_groups: Bucket<OperatorGroup>,
    pub extensions: Bucket<ClusterExtension>,
    pub catalog_objects: Bucket<CatalogObject>,
    pub registries: Bucket<Registries>,
    pub kots: Bucket<kots::Application>,
    pub kubermatic: Bucket<KkpObject>,
    pub che: Bucket<CheCluster>,
    pub argocd: Bucket<ArgoCd>,
    pub groups: Bucket<Group>,
    pub constraints: Bucket<Scc>,
    pub rbac: Bucket<RoleOrBinding>,
    pub namespaces: Bucket<Namespace>,
    pub secrets: Bucket<Secret>,
    pub accounts: Bucket<ServiceAccount>,
    pub workloads: Vec<(Arc<Header>, Arc<Workload>)>,
    pub crds: Vec<Arc<Crd>>,
    pub config_maps: Vec<Arc<Header>>,
    /// Objects of no interest, in API groups that only OpenShift serves.
    pub of_openshift: Vec<Arc<Header>>,
    /// Those that take values from elsewhere.
    pub deployers: Vec<Arc<Unmodelled>>,
    /// The header of a file that was named, if it has rolecast's.
    pub header: Option<Generated>,
    pub is_like_json_output: bool,
    /// See [`Header::written`].
    pub written: Vec<Arc<serde_json::Value>>,
    pub ledger: Ledger,
    pub diagnostics: Diagnostics,
}

impl Inventory {
    pub(crate) fn add_files(&mut self, files: &Files, mut parsed: Vec<ParsedFile>) {
        let Extracted { bundles, taken } =
            catalog::extract_bundles(files, &mut parsed, &mut self.diagnostics);
        for manifest in &taken {
            self.ledger.enter(manifest, true);
        }
        self.offer.bundles.extend(bundles);
        for file in parsed {
            if file.is_named {
                self.header = self.header.or(file.generated);
                self.is_like_json_output |= file.is_like_json_output;
            }
            if file.holds_catalog {
                self.offer.catalog_files.extend(file.entry);
            }
            if !file.passed_over.is_empty() {
                let note = "passed over what does not parse and names no kind that matters";
                self.diagnostics
                    .push(Diagnostic::note(Code::Syntax, note).at_each(&file.passed_over));
            }
            for manifest in file.manifests {
                self.add(manifest);
            }
        }
    }

    fn add(&mut self, manifest: Manifest) {
        if !matches!(
            manifest,
            Manifest::RbacLookalike(_) | Manifest::Unmodelled(_) | Manifest::Foreign(_)
        ) {
            self.written.extend(manifest.header().written.clone());
        }
        match &manifest {
            Manifest::Subscription(document) => self.subscriptions.push(document.clone()),
            Manifest::OperatorGroup(document) => self.operator_groups.push(document.clone()),
            Manifest::ClusterExtension(document) => self.extensions.push(document.clone()),
            Manifest::Catalog(document) => self.catalog_objects.push(document.clone()),
            Manifest::Registries(document) => {
                self.of_openshift.push(Arc::new(Header::clone(document)));
                return self.registries.push(document.clone());
            }
            Manifest::Kots(document) => self.kots.push(document.clone()),
            Manifest::Kubermatic(document) => self.kubermatic.push(document.clone()),
            Manifest::Che(document) => self.che.push(document.clone()),
            Manifest::ArgoCd(document) => self.argocd.push(document.clone()),
            Manifest::Group(document) => self.groups.push(document.clone()),
            Manifest::Scc(document) => self.constraints.push(document.clone()),
            Manifest::Rbac(document) => self.rbac.push(document.clone()),
            Manifest::Namespace(document) => self.namespaces.push(document.clone()),
            Manifest::Secret(document) => self.secrets.push(document.clone()),
            Manifest::Foreign(header) if header.kind == "ConfigMap" => {
                return self.config_maps.push(header.clone());
            }
            Manifest::Foreign(header) => return self.of_openshift.push(header.clone()),
            Manifest::Unmodelled(unmodelled) => return self.add_unmodelled(unmodelled),
            Manifest::Unparsed(unparsed) => return self.add_unparsed(unparsed),
            Manifest::Account(document) => return self.accounts.push(document.clone()),
            Manifest::Workload(header, one) => {
                return self.workloads.push((header.clone(), one.clone()));
            }
            Manifest::Crd(_, crd) => return self.crds.push(crd.clone()),
            Manifest::RbacLookalike(_) => return,
            // Extraction has taken each one. Should it miss one, the ledger shows that.
            Manifest::Csv(_) => {}
        }
        self.ledger.enter(&manifest, false);
    }

    fn add_unmodelled(&mut self, unmodelled: &Arc<Unmodelled>) {
        for &piece in &unmodelled.pieces {
            self.ledger.note(piece);
        }
        let unread = Unread::new(unmodelled.reason.clone(), unmodelled.pieces.iter().copied());
        self.ledger.add(match unmodelled.reason.code {
            _ if unmodelled.is_source => unread.if_changed().only_in_reports(),
            // These may well hold installers.
            Code::Deployer | Code::Wrapper => unread,
            _ => unread.only_in_reports(),
        });
        if !unmodelled.references.is_empty() {
            self.deployers.push(unmodelled.clone());
        }
    }

    fn add_unparsed(&mut self, unparsed: &Unparsed) {
        let may_be = |kind| unparsed.may_be.contains(&kind);
        self.ledger.note(unparsed.header.digest);
        if unparsed.may_be.iter().any(|kind| kind.may_grant()) {
            let may_install = unparsed.may_be.iter().any(|kind| kind.is_installer());
            let level = if may_install {
                Level::Error
            } else {
                Level::Note
            };
            self.ledger.add(Unread::new(
                Diagnostic {
                    level,
                    ..unparsed.error.clone()
                },
                [unparsed.header.digest],
            ));
            if may_install {
                return;
            }
        }
        // These matter only if an installer consults them, and it is for that one to fail.
        if may_be(ManifestKind::Namespace) {
            self.namespaces.push(Document::unparsed(unparsed));
        }
        if may_be(ManifestKind::Secret) {
            self.secrets.push(Document::unparsed(unparsed));
        }
        if may_be(ManifestKind::Catalog) {
            self.catalog_objects.push(Document::unparsed(unparsed));
        }
    }

    /// Whether it names packages, in which case it may be on purpose that nothing is installed.
    pub(crate) fn names_packages(&self) -> bool {
        !(self.offer.bundles.is_empty()
            && self.subscriptions.is_empty()
            && self.extensions.is_empty())
    }

    /// Whether it grants anything without an installer, or with one that only reports have.
    pub(crate) fn has_plain_grants(&self) -> bool {
        !(self.rbac.is_empty()
            && self.groups.is_empty()
            && self.constraints.is_empty()
            && self.argocd.is_empty())
    }

    pub(crate) fn has_installer(&self) -> bool {
        self.installs_beyond(&BTreeSet::new())
    }

    /// Whether it has an installer, apart from bundles of these packages.
    pub(crate) fn installs_beyond(&self, packages: &BTreeSet<String>) -> bool {
        let counts = [
            self.subscriptions.len(),
            self.extensions.len(),
            self.operator_groups.len(),
            self.kots.len(),
            self.kubermatic.len(),
            self.che.len(),
        ];
        counts.iter().any(|&count| count > 0)
            || self
                .offer
                .bundles
                .iter()
                .any(|bundle| !packages.contains(bundle.operator()))
    }
}
