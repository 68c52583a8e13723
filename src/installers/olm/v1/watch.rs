//! Which namespace a ClusterExtension watches.

use super::Generation;
use crate::catalog::Bundle;
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::installers::olm::placement::read_csv;
use crate::installers::{Context, Expansion};
use crate::mode::Breadth;
use crate::model::Valid;
use crate::model::csv::InstallMode;
use crate::model::olm::ClusterExtension;
use crate::rbac::validate::is_dns_label;
use crate::settings::Release;
use crate::yaml::KeyCase;

const WATCH_ANNOTATION: &str = "olm.operatorframework.io/watch-namespace";

/// The feature is behind a gate that is on by default only in v1.8. Without it the standard CRD has
/// no `spec.config`, so the API server drops the field and OLM installs for all namespaces.
///
/// <https://github.com/operator-framework/operator-controller/blob/df2c201/internal/operator-controller/features/features.go>
pub(super) fn honours_watch(
    context: &Context,
    manifest: Valid<ClusterExtension>,
    bundle: &Bundle,
    out: &mut Expansion,
) -> bool {
    let facts = context.facts;
    if let Some(stated) = facts.olm_v1_watch_namespaces {
        return stated;
    }
    // Such a bundle is refused unless the feature is on.
    let needs_it =
        !read_csv(bundle, KeyCase::Exact).is_ok_and(|csv| csv.supports(InstallMode::AllNamespaces));
    if needs_it || matches!(facts.olm_v1_version, Some(Release(1, 8, _))) {
        return true;
    }
    let is_honoured = context.mode.breadth == Breadth::Narrowest;
    let assumed = if is_honoured {
        "OLM v1 honours `watchNamespace`; without its feature gate it also promotes these roles to cluster scope"
    } else {
        "OLM v1 drops `watchNamespace` and installs for all namespaces, as it does unless a feature gate is on (say so with --olm-v1-watch-namespaces)"
    };
    out.diagnostics
        .push(Diagnostic::assumption(Code::OlmV1, assumed).at(manifest.at()));
    is_honoured
}

pub(super) fn watch_namespace<'a>(
    manifest: Valid<'a, ClusterExtension>,
    generation: &Generation,
    out: &mut Expansion,
) -> Result<Option<&'a str>, Diagnostic> {
    let config = &manifest.value.spec.config.inline;
    if let Some(unknown) = config
        .keys()
        .find(|key| !matches!(key.as_str(), "watchNamespace" | "deploymentConfig"))
    {
        return Err(Diagnostic::error(
            Code::OlmV1,
            message!("OLM v1 refuses the key {} in `spec.config.inline`", unknown),
        )
        .help("the keys are watchNamespace and deploymentConfig"));
    }
    let configured = config
        .get("watchNamespace")
        .filter(|value| !value.is_null())
        .map(|value| value.as_str().unwrap_or_default());
    if configured.is_some() && !generation.reads_watch_config {
        return Err(
            Diagnostic::error(Code::OlmV1, "OLM v1 has `watchNamespace` only from v1.5.1")
                .help("correct --olm-v1-version, or remove it"),
        );
    }
    let annotated = manifest
        .value
        .metadata
        .annotations
        .get(WATCH_ANNOTATION)
        .map(|watched| &**watched);
    if annotated.is_some() && !generation.reads_watch_annotation {
        out.diagnostics.push(
            Diagnostic::warning(
                Code::OlmV1,
                message!(
                    "only OLM v1.2 to v1.5 read the annotation `{}`",
                    words(WATCH_ANNOTATION)
                ),
            )
            .at(manifest.at())
            .help("set --olm-v1-version, or use `spec.config.inline.watchNamespace`"),
        );
    }
    match if generation.reads_watch_annotation {
        configured.or(annotated)
    } else {
        configured
    } {
        Some(watched) if !is_dns_label(watched) => Err(Diagnostic::error(
            Code::OlmV1,
            "the watch namespace is not a valid namespace",
        )
        .help("name one namespace, or remove it to watch all")),
        watched => Ok(watched),
    }
}
