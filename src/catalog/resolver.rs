//! What choosing a bundle has in common between OLM v0 and v1.

use std::collections::BTreeSet;

use super::Bundle;
use super::package::{Entry, Package};
use super::shelf::Shelf;
use super::source::{Listing, Source};
use crate::diagnostic::Message;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Location, message, values};
use crate::input::{Files, Manifest, Reader};
use crate::manifests::olm::CatalogObject;
use crate::settings::{Choice, Purpose, Settings};

pub fn stale_pin(csv: &str) -> Diagnostic {
    Diagnostic::warning(
        Code::Choice,
        message!(
            "the pinned bundle {} is outside the channel or version that is asked for, so OLM would not install it",
            csv
        ),
    )
    .help("check --pin")
}

pub struct Resolver<'a> {
    pub files: &'a Files,
    pub reader: Reader<'a>,
    pub settings: &'a Settings,
    pub purpose: Purpose,
    pub shelves: Vec<Shelf<'a>>,
    pub catalog_objects: Vec<Manifest<'a, CatalogObject>>,
}

impl<'a> Resolver<'a> {
    /// The shelves given this name, with those that have none.
    pub fn source(&'a self, name: &'a str) -> Source<'a> {
        let shelves = self.shelves.iter().filter(|shelf| shelf.source.as_ref().is_none_or(|source| source == name));
        Source { name, shelves: shelves.collect(), files: self.files, settings: self.settings }
    }

    /// By priority, then by name.
    pub fn named_sources(&'a self) -> Vec<Source<'a>> {
        let names = self.shelves.iter().filter_map(|shelf| shelf.source.as_deref());
        let ranked: BTreeSet<(i128, &str)> = names.map(|name| (-self.priority(name), name)).collect();
        ranked.into_iter().map(|(_, name)| self.source(name)).collect()
    }

    pub fn catalog_object(&self, name: &str) -> Option<&CatalogObject> {
        self.catalog_objects.iter().find(|catalog| catalog.name() == name).map(|catalog| catalog.value)
    }

    pub fn priority(&self, source: &str) -> i128 {
        self.catalog_object(source).map_or(0, |catalog| catalog.spec.priority.into())
    }

    pub fn is_skipped(&self, package: &str, at: &Location, diagnostics: &mut Diagnostics) -> bool {
        let skipped = self.settings.skips(package);
        if skipped {
            diagnostics.push(
                Diagnostic::incomplete(
                    Code::SkippedPackage,
                    message!("the package {} is left out by --skip-package", package),
                )
                .at(at),
            );
        }
        skipped
    }

    pub fn unknown_package(&self, package: &str, source: &str) -> Diagnostic {
        let is_named = |shelf: &Shelf| shelf.source.is_some();
        let for_source = if source.is_empty() || !self.shelves.iter().any(is_named) {
            Message::default()
        } else {
            message!(" for the source {}", source)
        };
        Diagnostic::error(
            Code::MissingPackage,
            message!("no bundle or catalog at hand{} has the package {}", for_source, package),
        )
        .help(
            "add its catalog and bundle with --catalog (`oc image extract INDEX --path /configs/PACKAGE/:DIR` \
             fetches the catalog), or leave it out with --skip-package",
        )
    }

    /// Without channels, a choice is certain only if there is no other. `fitting` has the likeliest first.
    pub fn only_fit<'e>(
        &self,
        package: &Package,
        fitting: &[&'e Entry],
        at: &Location,
        diagnostics: &mut Diagnostics,
    ) -> Option<&'e Entry> {
        let likeliest = *fitting.first()?;
        if fitting.len() > 1 {
            let refusal = Diagnostic::error(
                Code::Choice,
                message!(
                    "several bundles of {} fit, and their annotations do not say which one the catalog offers: {}",
                    package.name,
                    values(fitting.iter().map(|entry| &entry.name))
                ),
            )
            .at(at)
            .help("add the package's file-based catalog with --catalog, or choose with --pin PACKAGE=CSV");
            diagnostics.push(
                self.purpose.guess(refusal, message!("{} is the bundle that the catalog offers", likeliest.name)),
            );
        } else if Choice::of(&self.settings.pin, &package.name).is_none() {
            diagnostics.push(
                Diagnostic::assumption(
                    Code::Choice,
                    message!("{}, the only fitting bundle at hand, is the one that the catalog offers", likeliest.name),
                )
                .at(at),
            );
        }
        Some(likeliest)
    }

    pub fn fetch(
        &self,
        listing: &Listing,
        entry: &Entry,
        reader: &Reader,
        why: &Message,
        at: &Location,
        diagnostics: &mut Diagnostics,
    ) -> Option<Bundle> {
        diagnostics.push(
            Diagnostic::note(Code::Choice, message!("chose {} for the package {}: {}", entry.name, entry.package, why))
                .at(at),
        );
        if entry.is_deprecated {
            diagnostics.push(
                Diagnostic::warning(Code::Choice, message!("the catalog marks {} as deprecated", entry.name)).at(at),
            );
        }
        let bundle = listing.fetch(entry, reader, diagnostics);
        diagnostics.ok(bundle.map_err(|error| error.at(at)))
    }
}
