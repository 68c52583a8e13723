//! kustomize, which runs rolecast as an exec KRM function or as a legacy exec plugin.
//!
//! Either way the output replaces the build. So the input is copied through untouched, and the
//! objects that are not in it yet are spliced in.

mod resource_list;
mod wiring;

use std::ffi::OsStr;
use std::path::Path;

use self::resource_list::ResourceList;
use crate::diagnostic::{Diagnostics, Failed, Location};
use crate::input::{self, File, Files};
use crate::output::stream;
use crate::pipeline::{self, Loaded};
use crate::rbac::Object;
use crate::settings::{self, Settings};
use crate::yaml;

fn build() -> Location {
    Location::whole("<kustomize build>")
}

/// The new ResourceList, or `None` if standard input is not one.
pub fn function(files: &Files, diagnostics: &mut Diagnostics) -> Result<Option<String>, Failed> {
    let bytes = diagnostics.require(input::read_stdin())?;
    let text = yaml::decode_text(&bytes);
    let parsable = resource_list::with_plain_line_breaks(&text);
    let Some(list) = diagnostics.require(ResourceList::find(&text, &parsable, &build()))? else { return Ok(None) };
    let settings = match list.config() {
        Some(config) => settings::from_document(config, &Location::whole("<function config>"), diagnostics)?,
        None => Settings::default(),
    };
    let items = diagnostics.require(list.read_items(&pipeline::reader(), &build()))?;
    let additions = additions(files, settings, items, list.has_resources(), diagnostics)?;
    diagnostics.require(list.with(&additions)).map(Some)
}

/// kustomize passes a legacy plugin its config file first. The variable alone could be inherited.
pub fn legacy_config(first_argument: &OsStr) -> Option<&Path> {
    let path = Path::new(first_argument);
    (std::env::var_os("KUSTOMIZE_PLUGIN_CONFIG_ROOT").is_some() && path.components().count() > 1 && path.is_file())
        .then_some(path)
}

/// The new stream.
pub fn legacy_plugin(files: &Files, config: &Path, diagnostics: &mut Diagnostics) -> Result<String, Failed> {
    // The file is a temporary copy, so its paths are taken from the kustomization's folder.
    let settings =
        settings::from_file(Path::new("<plugin config>"), &diagnostics.require(files.read(config))?, diagnostics)?;
    let bytes = diagnostics.require(input::read_stdin())?;
    let text = yaml::decode_text(&bytes);
    let items = File { is_named: true, ..pipeline::reader().text(&text, &build()) };
    let additions = additions(files, settings, items, !text.trim().is_empty(), diagnostics)?;
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    Ok([&text, line_end, &stream::more_documents(&additions)].concat())
}

fn additions(
    files: &Files,
    mut settings: Settings,
    items: File,
    has_resources: bool,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Object>, Failed> {
    settings.out = None;
    diagnostics.require(wiring::check_placement(files, &settings, has_resources))?;
    let present = items.documents.clone();
    wiring::check_renamed_csvs(&present, diagnostics);
    let mut loaded = Loaded::new(files, settings, diagnostics)?;
    loaded.read.push(items);
    let additions = wiring::not_yet_present(loaded.render(diagnostics)?, &present, diagnostics);
    diagnostics.check().map(|()| additions)
}
