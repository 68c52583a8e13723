//! The ways of wiring rolecast into a build that would give wrong RBAC, as far as they can be seen
//! from inside.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::deploy::kustomize::{Edits, Kustomization};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, message, words};
use crate::lock::Lock;
use crate::model::csv::name_stem;
use crate::model::{Header, Manifest};
use crate::pipeline::Rendered;
use crate::rbac::{Identity, Kind, Labels, Object, Origin};
use crate::settings::Settings;
use crate::tree::Files;
use crate::yaml::KeyCase;

const PREVIOUS_NAMES: &str = "internal.config.kubernetes.io/previousNames";
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
const PLACE_IT: &str =
    "list rolecast under `transformers:` of the outermost kustomization, and nowhere else";

/// The working directory is the folder of the kustomization that lists rolecast.
pub(crate) fn check_placement(
    files: &Files,
    settings: &Settings,
    has_resources: bool,
) -> Result<(), Diagnostic> {
    let refuse =
        |cause: &'static str| Err(Diagnostic::error(Code::PluginWiring, cause).help(PLACE_IT));
    if !has_resources && settings.input.paths.is_empty() {
        return refuse(
            "kustomize passed no resources: under `generators:`, rolecast cannot see the build",
        );
    }
    let here = files.find(Path::new("."));
    let own = Kustomization::files_in(files, &here).first().map(|file| {
        Kustomization::load(
            files,
            &here,
            file,
            &Edits::default(),
            &Lock::new(files, &[]),
        )
    });
    match own.transpose()? {
        Some(own) if own.is_component => {
            refuse("in a Component, rolecast runs before the overlay's namespace and patches")
        }
        Some(own) if !has_resources && own.has_key("generators") && own.relocates() => refuse(
            "under `generators:`, this kustomization's namespace or name affixes would move and \
             rename the roles",
        ),
        _ => Ok(()),
    }
}

pub(crate) fn check_renamed_csvs(present: &[Manifest], diagnostics: &mut Diagnostics) {
    for manifest in present {
        if let Manifest::Csv(document) = manifest
            && let Ok(csv) = document.read(KeyCase::Exact)
            && csv.annotation(LOCAL_CONFIG) == "true"
            && former_names(&csv.metadata.annotations, document)
                .next()
                .is_some()
        {
            let cause = "the overlay renames this CSV, which is not deployed; OLM hashes its real \
                         name into every role's";
            diagnostics.push(
                Diagnostic::error(Code::PluginWiring, cause)
                    .at(&document.at)
                    .help(
                        "remove `namePrefix` and `nameSuffix`, or name the bundle in the config's \
                         `inputs` or `catalog`",
                    ),
            );
        }
    }
}

/// The computed objects that the build lacks. Two objects with one identity would fail it.
pub(crate) fn not_yet_present(
    computed: Rendered,
    present: &[Manifest],
    diagnostics: &mut Diagnostics,
) -> Vec<Object> {
    let (mut existing, mut renamed) = (BTreeMap::new(), BTreeMap::new());
    for manifest in present {
        let document = manifest.header();
        if let Some((object, annotations)) = as_object(manifest) {
            renamed.extend(
                former_names(annotations, document)
                    .map(|name| ((object.id.kind, name), &document.at)),
            );
            existing.insert(object.id.clone(), object);
        }
    }

    let mut additions = Vec::new();
    for object in computed.objects {
        match existing.remove(&object.id) {
            Some(own)
                if is_olm_output(&own)
                    && (own.body != object.body
                        || own.labels.get("olm.owner.namespace")
                            != object.labels.get("olm.owner.namespace")) =>
            {
                diagnostics.push(stale(&own));
            }
            Some(own) if own.body != object.body && own.id.kind != Kind::ServiceAccount => {
                diagnostics.push(
                    Diagnostic::warning(
                        Code::PluginWiring,
                        message!(
                            "the build already has {}, which is kept, though the installer's \
                             differs",
                            own.id
                        ),
                    )
                    .at(&own.origin.at),
                )
            }
            Some(_) => {}
            None => additions.push(object),
        }
    }
    let csvs: BTreeSet<&str> = computed
        .installs
        .iter()
        .filter_map(|install| install.csv.as_deref().map(name_stem))
        .collect();
    let leftovers = existing.values().filter(|own| {
        is_olm_output(own)
            && own
                .labels
                .get("olm.owner")
                .is_some_and(|owner| csvs.contains(name_stem(owner)))
    });
    diagnostics.extend(leftovers.map(stale));

    // At the very end kustomize repairs references to renamed objects, in the added bindings too.
    for binding in &additions {
        let role = binding.bound_role();
        let accounts = binding
            .subjects()
            .iter()
            .filter(|subject| subject.kind == "ServiceAccount")
            .map(|subject| (Kind::ServiceAccount, subject.name.as_str()));
        for (kind, name) in accounts.chain(
            role.iter()
                .map(|Identity { kind, name, .. }| (*kind, name.as_str())),
        ) {
            if let Some(at) = renamed.get(&(kind, name)) {
                let cause = message!(
                    "the overlay renames the {} {}, and kustomize would point the installer's \
                     bindings at the new name",
                    words(kind.name()),
                    name
                );
                diagnostics.push(
                    Diagnostic::error(Code::PluginWiring, cause)
                        .at(at)
                        .help("do not rename it, or move it to another kustomization"),
                );
            }
        }
    }
    additions
}

fn as_object(manifest: &Manifest) -> Option<(Object, &Labels)> {
    let document = manifest.header();
    let origin = Origin::new(&document.at, "");
    let namespace = if document.namespace.is_empty() {
        "default"
    } else {
        &document.namespace
    };
    match manifest {
        Manifest::Rbac(rbac) => {
            let rbac = rbac.read(KeyCase::Exact).ok()?.value;
            Some((
                rbac.to_object(&document.kind, namespace, origin),
                &rbac.metadata.annotations,
            ))
        }
        Manifest::Account(account) => {
            let account = account.read(KeyCase::Exact).ok()?.value;
            Some((
                account.to_object(namespace, origin),
                &account.metadata.annotations,
            ))
        }
        _ => None,
    }
}

fn former_names<'a>(
    annotations: &'a Labels,
    document: &'a Header,
) -> impl Iterator<Item = &'a str> {
    annotations
        .get(PREVIOUS_NAMES)
        .into_iter()
        .flat_map(|names| names.split(','))
        .filter(|name| *name != document.name)
}

fn is_olm_output(object: &Object) -> bool {
    object.labels.contains_key("olm.permissions.hash")
}

fn stale(object: &Object) -> Diagnostic {
    Diagnostic::error(
        Code::PluginWiring,
        "the build holds OLM roles that were rendered before this overlay changed them or their \
         operator",
    )
    .at(&object.origin.at)
    .help(PLACE_IT)
}
