//! Each installer as a pure function from an inventory and facts to RBAC objects.

pub(crate) mod argocd;
mod che;
mod kots;
mod kubermatic;
mod olm;
mod plain;

use std::sync::Arc;

use serde::Serialize;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message};
use crate::dump::Dump;
use crate::fingerprint::Fingerprint;
use crate::load::Inventory;
use crate::mode::{Coverage, Mode};
use crate::model::{self, Document, Header, Valid};
use crate::parallel;
use crate::rbac::Object;
use crate::rbac::baseline::Baseline;
use crate::rbac::set::Collector;
use crate::resolve::Selection;
use crate::settings::{Facts, Platform};

const INSTALLERS: [fn(&Context, &mut Expansion); 7] = [
    olm::expand,
    olm::v1::expand,
    kots::expand,
    kubermatic::expand,
    che::expand,
    argocd::expand,
    plain::expand,
];

pub(crate) fn expand(context: &Context) -> Expansion {
    let mut expansion = Expansion::default();
    for installer in INSTALLERS {
        installer(context, &mut expansion);
    }
    expansion
}

pub(crate) struct Context<'a> {
    pub inventory: &'a Inventory,
    pub selections: &'a [Selection<'a>],
    pub facts: &'a Facts,
    pub mode: Mode,
    pub baseline: &'a Baseline,
    pub dump: Option<&'a Dump>,
    /// The installs on the other side of a comparison. Where a namespace must be assumed on both
    /// sides, it is theirs, so that the assumption does not show up as a change.
    pub counterparts: &'a [Install],
}

#[derive(Default)]
pub(crate) struct Expansion {
    pub objects: Collector,
    pub installs: Vec<Install>,
    pub diagnostics: Diagnostics,
    /// The digests of the documents that are accounted for in the result. Any other stays unread.
    pub judged: Vec<Fingerprint>,
    pub assumed_namespaces: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Install {
    pub kind: String,
    pub name: String,
    /// `None` for a cluster-scoped object that installs into no one namespace.
    pub namespace: Option<String>,
    /// The chosen CSV's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub csv: Option<String>,
    /// How it is installed, in a few words.
    pub mode: String,
    #[serde(skip)]
    pub at: Location,
}

impl Install {
    fn of(document: &Header, namespace: Option<&str>, mode: impl Into<String>) -> Self {
        Self {
            kind: document.kind.clone(),
            name: document.name.clone(),
            namespace: namespace.map(Into::into),
            csv: None,
            mode: mode.into(),
            at: document.at.clone(),
        }
    }
}

impl Expansion {
    fn add(&mut self, objects: impl IntoIterator<Item = Object>) {
        self.objects.add(objects);
    }

    /// Expands independent items on all cores.
    fn in_parallel<T: Sync>(&mut self, items: &[T], expand: impl Fn(&T, &mut Expansion) + Sync) {
        let parts = parallel::map_batches(items, 16, |batch| {
            let mut part = Expansion {
                objects: self.objects.sibling(),
                ..Expansion::default()
            };
            for item in batch {
                expand(item, &mut part);
            }
            part
        });
        let mut collectors = Vec::new();
        for part in parts {
            collectors.push(part.objects);
            self.installs.extend(part.installs);
            self.judged.extend(part.judged);
            self.assumed_namespaces.extend(part.assumed_namespaces);
            self.diagnostics.extend(part.diagnostics);
        }
        self.objects.absorb(collectors);
    }
}

impl<'a> Context<'a> {
    /// Each of a namespaced kind once, for an installer that takes them all into account.
    fn judge_all<T>(
        &self,
        documents: &'a [Arc<Document<T>>],
        out: &mut Expansion,
    ) -> Vec<Valid<'a, T>> {
        let facts = self.facts;
        let valid = model::distinct(
            documents,
            |header| facts.namespace_for(&header.namespace),
            &mut out.diagnostics,
        );
        out.judged
            .extend(valid.iter().map(|one| one.document.digest));
        valid
    }

    /// As it is stated, or else as the baseline has it.
    fn platform(&self) -> Option<Platform> {
        let inferred = self.baseline.is_openshift().then_some(Platform::Openshift);
        self.facts.platform.or(inferred)
    }

    /// Whether to compute the objects that are not safe to apply beside the running installer.
    fn wants_all(&self) -> bool {
        self.mode.coverage >= Coverage::Installed
    }

    /// The namespace of `document`: its own, or else the default.
    fn namespace_of(&self, document: &Header, out: &mut Expansion) -> String {
        match self.facts.namespace_for(&document.namespace) {
            Some(namespace) => namespace.into(),
            None => {
                let is_counterpart = |install: &Install| {
                    install.kind == document.kind && install.name == document.name
                };
                self.guess_namespace(
                    &document.name,
                    &document.name,
                    is_counterpart,
                    &document.at,
                    out,
                )
            }
        }
    }

    /// For when nothing says where `name` installs: an error for `render`, an assumption for a
    /// report.
    fn guess_namespace(
        &self,
        name: &str,
        suggestion: &str,
        is_counterpart: impl Fn(&Install) -> bool,
        at: &Location,
        out: &mut Expansion,
    ) -> String {
        let counterpart = self
            .counterparts
            .iter()
            .filter(|install| is_counterpart(install))
            .find_map(|install| install.namespace.clone());
        let namespace = counterpart.unwrap_or_else(|| as_namespace(suggestion));
        let refusal = Diagnostic::error(
            Code::Namespace,
            message!("nothing says which namespace {} installs into", name),
        )
        .at(at)
        .help(message!(
            "name it, for example with --install-namespace {}",
            namespace
        ));
        out.diagnostics.push(self.mode.guess(
            refusal,
            message!(
                "{} installs into the namespace {} (set it with --install-namespace)",
                name,
                namespace
            ),
        ));
        out.assumed_namespaces.push(namespace.clone());
        namespace
    }
}

/// The nearest thing to `name` that is a valid namespace.
fn as_namespace(name: &str) -> String {
    let allowed = name.chars().take(63).map(|c| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            '-'
        }
    });
    match allowed.collect::<String>().trim_matches('-') {
        "" => "default".into(),
        valid => valid.into(),
    }
}
