//! kustomize, which runs rolecast as an exec KRM function or as a legacy exec plugin.
//!
//! Either way the output replaces the build. So the input is copied through untouched, and the
//! objects that are not in it yet are spliced in.

mod resource_list;
mod wiring;

use std::ffi::OsStr;
use std::path::Path;

use self::resource_list::ResourceList;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Failed, Location};
use crate::model::{Depth, ParsedFile, Reader};
use crate::output::stream;
use crate::pipeline::{self, Destination, Side};
use crate::rbac::Object;
use crate::settings::{self, Configuration, Layer};
use crate::tree::{self, Files};
use crate::yaml;

fn build() -> Location {
    Location::whole("<kustomize build>")
}

/// The new ResourceList, or `None` if standard input is not one.
pub(crate) fn function(
    files: &Files,
    diagnostics: &mut Diagnostics,
) -> Result<Option<String>, Failed> {
    let bytes = diagnostics.require(tree::read_stdin())?;
    let text = yaml::decode_text(&bytes);
    let parsable = resource_list::with_plain_line_breaks(&text);
    let Some(list) = diagnostics.require(ResourceList::find(&text, &parsable, &build()))? else {
        return Ok(None);
    };
    let settings = match list.config() {
        Some(config) => {
            settings::from_document(config, &Location::whole("<function config>"), diagnostics)?
        }
        None => Layer::default(),
    };
    let items = diagnostics.require(list.read_items(Reader::new(Depth::KnownKinds), &build()))?;
    let additions = additions(files, settings, items, list.has_resources(), diagnostics)?;
    diagnostics.require(list.with(&additions)).map(Some)
}

/// kustomize passes a legacy plugin its config file first. The variable alone could be inherited.
pub(crate) fn legacy_config(first_argument: &OsStr) -> Option<&Path> {
    let path = Path::new(first_argument);
    let is_config = std::env::var_os("KUSTOMIZE_PLUGIN_CONFIG_ROOT").is_some()
        && path.components().count() > 1
        && path.is_file();
    if is_config { Some(path) } else { None }
}

/// The new stream.
pub(crate) fn legacy_plugin(
    files: &Files,
    config: &Path,
    diagnostics: &mut Diagnostics,
) -> Result<String, Failed> {
    // The file is a temporary copy, so its paths are taken from the kustomization's folder.
    let config = diagnostics.require(files.require(&files.find(config)))?;
    let settings = settings::from_bytes(&config, &Location::whole("<plugin config>"), diagnostics)?;
    let bytes = diagnostics.require(tree::read_stdin())?;
    let text = yaml::decode_text(&bytes);
    let items = Reader::new(Depth::KnownKinds).text(&text, &build());
    let additions = additions(files, settings, items, !text.trim().is_empty(), diagnostics)?;
    let line_end = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    Ok([&text, line_end, &stream::more_documents(&additions)].concat())
}

fn additions(
    files: &Files,
    layer: Layer,
    items: ParsedFile,
    has_resources: bool,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Object>, Failed> {
    if !layer.clusters.is_empty() {
        let error = Diagnostic::error(
            Code::Config,
            "a kustomize build is for one cluster, so its config cannot declare `clusters`",
        );
        return Err(diagnostics.fail(error.help("give this overlay a config of its own")));
    }
    let common = diagnostics.require(layer.without_output().resolve())?;
    diagnostics.require(wiring::check_placement(files, &common, has_resources))?;
    let present = items.manifests.clone();
    wiring::check_renamed_csvs(&present, diagnostics);
    let side = Side::new(files, files, Depth::KnownKinds);
    let configuration = Configuration {
        common,
        ..Configuration::default()
    };
    let destination = Destination {
        follows_deployers: false,
        is_one_cluster: true,
        may_be_partial: false,
        build: Some(items),
    };
    let mut additions = Vec::new();
    for rendered in pipeline::render(&side, &configuration, destination, diagnostics)? {
        additions.extend(wiring::not_yet_present(rendered, &present, diagnostics));
    }
    diagnostics.check().map(|()| additions)
}
