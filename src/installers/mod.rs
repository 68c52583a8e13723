//! Each installer as a pure function from documents and settings to RBAC objects.

mod che;
mod kots;
mod kubermatic;
mod olm;
pub mod plain;

use serde::Serialize;

use crate::catalog::Selection;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message};
use crate::input::{Document, Documents, Kind};
use crate::parallel;
use crate::rbac::Object;
use crate::rbac::set::Collector;
use crate::settings::{Purpose, Settings};

pub const INSTALLERS: &[Installer] =
    &[olm::INSTALLER, olm::v1::INSTALLER, kots::INSTALLER, kubermatic::INSTALLER, che::INSTALLER];

pub struct Installer {
    /// What the reader must decode for it.
    pub kinds: &'static [Kind],
    pub expand: fn(&Context, &mut Expansion),
}

pub struct Context<'a> {
    pub documents: &'a Documents,
    pub selections: &'a [Selection],
    pub settings: &'a Settings,
    pub purpose: Purpose,
    /// The installs on the other side of a comparison. Where a namespace must be assumed, it is
    /// theirs, so that the assumption does not show up as a change.
    pub counterparts: &'a [Install],
}

#[derive(Default)]
pub struct Expansion {
    pub objects: Collector,
    pub installs: Vec<Install>,
    pub diagnostics: Diagnostics,
}

#[derive(Clone, Debug, Serialize)]
pub struct Install {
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
    fn of(document: &Document, namespace: Option<&str>, mode: impl Into<String>) -> Self {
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
    fn for_each<T: Sync>(&mut self, items: &[T], expand: impl Fn(&T, &mut Expansion) + Sync) {
        let parts = parallel::map_batches(items, 16, |batch| {
            let mut part = Expansion { objects: self.objects.sibling(), ..Expansion::default() };
            batch.iter().for_each(|item| expand(item, &mut part));
            part
        });
        let mut collectors = Vec::new();
        for part in parts {
            collectors.push(part.objects);
            self.installs.extend(part.installs);
            self.diagnostics.extend(part.diagnostics);
        }
        self.objects.absorb(collectors);
    }
}

impl Context<'_> {
    /// Whether to compute the objects that are not safe to apply beside the running installer.
    fn wants_all(&self) -> bool {
        self.settings.all || self.purpose == Purpose::Report
    }

    /// The namespace of `document`: its own, or else the default.
    fn namespace_of(&self, document: &Document, out: &mut Expansion) -> String {
        match self.settings.namespace_for(&document.namespace) {
            Some(namespace) => namespace.into(),
            None => {
                let is_counterpart = |install: &Install| install.kind == document.kind && install.name == document.name;
                self.guess_namespace(&document.name, &document.name, is_counterpart, &document.at, out)
            }
        }
    }

    /// For when nothing says where `name` installs: an error for `render`, an assumption for a report.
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
        let refusal =
            Diagnostic::error(Code::Namespace, message!("nothing says which namespace {} installs into", name))
                .at(at)
                .help(message!("name it, for example with --install-namespace {}", namespace));
        out.diagnostics.push(self.purpose.guess(
            refusal,
            message!("{} installs into the namespace {} (set it with --install-namespace)", name, namespace),
        ));
        namespace
    }
}

/// The nearest thing to `name` that is a valid namespace.
fn as_namespace(name: &str) -> String {
    let allowed = name.chars().take(63).map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' });
    match allowed.collect::<String>().trim_matches('-') {
        "" => "default".into(),
        valid => valid.into(),
    }
}
