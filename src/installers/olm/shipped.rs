//! RBAC files that a bundle ships beside its CSV.

use std::collections::BTreeMap;

use super::{OlmLabels, Placed};
use crate::catalog::Layout;
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::installers::Expansion;
use crate::mode::Coverage;
use crate::model::{Header, Manifest};
use crate::rbac::{Object, Origin};
use crate::yaml::KeyCase;

pub(crate) fn objects(
    operator: &Placed,
    coverage: Coverage,
    olm_labels: OlmLabels,
    out: &mut Expansion,
) -> Vec<Object> {
    let mut manifests: Vec<&Manifest> = operator.bundle.shipped.iter().collect();
    // From an image the first of two files wins; from a catalog, the last.
    if matches!(operator.bundle.layout, Layout::Inline) {
        manifests.reverse();
    }
    for (kind, at) in &operator.bundle.uninstallable {
        let cause = message!(
            "OLM cannot install a {} from a bundle, so its InstallPlan fails at this object",
            kind
        );
        let help =
            "have the bundle corrected; applied from Git, its roles would exist all the same";
        out.diagnostics
            .push(Diagnostic::warning(Code::Bundle, cause).at(at).help(help));
    }
    let (mut kept, mut doubtful) = (BTreeMap::new(), Vec::new());
    for manifest in manifests {
        let document = manifest.header();
        if !manifest.may_be_rbac() {
            if let Some(object) = stray(manifest, operator, out)
                && coverage == Coverage::Everything
            {
                out.judged.push(document.digest);
                doubtful.push(object);
            }
            continue;
        }
        if !document.leads_file && manifest.parse_error().is_none() {
            let cause = "OLM reads only the first document of a bundle's file, so it never \
                         creates this object";
            let help = "give it a file of its own; even a comment or a blank line before `---` \
                        counts as a document";
            out.diagnostics.push(
                Diagnostic::incomplete(Code::Bundle, cause)
                    .at(&document.at)
                    .help(help),
            );
            continue;
        }
        let Some(mut object) = read(
            manifest,
            KeyCase::Folded,
            operator.name(),
            &operator.namespace,
            out,
        ) else {
            continue;
        };
        object.origin.is_upgrade = operator.is_upgrade;
        warn_of_surprises(document, &object, operator, out);
        let (first, _) = kept
            .entry(object.id.clone())
            .or_insert((document, olm_labels.managed(object)));
        if first.digest == document.digest {
            out.judged.push(document.digest);
        } else {
            let cause = message!(
                "the bundle ships {} {} twice, and OLM ignores this one",
                words(&document.kind),
                document.name
            );
            out.diagnostics.push(
                Diagnostic::warning(Code::Bundle, cause)
                    .at(&document.at)
                    .help("rename or remove one"),
            );
        }
    }
    kept.into_values()
        .map(|(_, object)| object)
        .chain(doubtful)
        .collect()
}

fn warn_of_surprises(document: &Header, object: &Object, operator: &Placed, out: &mut Expansion) {
    let is_moved = object
        .scope()
        .is_some_and(|scope| !document.namespace.is_empty() && document.namespace != scope);
    if is_moved && operator.bundle.metadata.package.is_empty() {
        let cause = message!(
            "beside a CSV in `manifests/`, this counts as shipped, and is moved out of {}",
            document.namespace
        );
        let help = "if the folder is not a bundle, give it another name";
        out.diagnostics.push(
            Diagnostic::warning(Code::Bundle, cause)
                .at(&document.at)
                .help(help),
        );
    }
    if document.api_version.is_empty() {
        let cause = "this has no `apiVersion`; OLM goes by its kind, and creates it all the same";
        out.diagnostics
            .push(Diagnostic::warning(Code::Bundle, cause).at(&document.at));
    }
}

/// Warns of an object that does not belong. OLM goes by kind alone, so one of another API group
/// that would work as RBAC is returned, for a report to count.
fn stray(manifest: &Manifest, operator: &Placed, out: &mut Expansion) -> Option<Object> {
    let document = manifest.header();
    if manifest.is_installer() {
        let cause = message!(
            "a bundle cannot ship a {}, so this one is ignored",
            words(&document.kind)
        );
        out.diagnostics.push(
            Diagnostic::warning(Code::Bundle, cause)
                .at(&document.at)
                .help("move it out of `manifests/`"),
        );
    }
    let Manifest::RbacLookalike(lookalike) = manifest else {
        return None;
    };
    let object = lookalike.read(KeyCase::Folded).ok()?.to_object(
        &document.kind,
        &operator.namespace,
        origin(document, operator.name()),
    );
    if object.rules().is_empty() && object.subjects().is_empty() && object.aggregation().is_none() {
        return None;
    }
    out.diagnostics.push(
        Diagnostic::warning(
            Code::Bundle,
            message!(
                "OLM may create this {} of {} as RBAC; reports count it, and `render` does not",
                words(&document.kind),
                document.api_version
            ),
        )
        .at(&document.at)
        .help("correct its `apiVersion`"),
    );
    Some(object)
}

fn origin(document: &Header, csv: &str) -> Origin {
    Origin::new(&document.at, format!("shipped in the bundle of {csv}"))
}

/// A shipped object as either OLM creates it: moved into `namespace`, with its subjects as written.
pub(crate) fn read(
    manifest: &Manifest,
    case: KeyCase,
    csv: &str,
    namespace: &str,
    out: &mut Expansion,
) -> Option<Object> {
    let document = manifest.header();
    let origin = origin(document, csv);
    let manifest = match manifest {
        Manifest::Account(account) => {
            return Some(
                out.diagnostics
                    .ok(account.read(case))?
                    .to_object(namespace, origin),
            );
        }
        Manifest::Rbac(rbac) => out.diagnostics.ok(rbac.read(case))?,
        other => {
            out.diagnostics.extend(other.parse_error().cloned());
            return None;
        }
    };
    manifest.warn_of_unknown_keys("OLM", &mut out.diagnostics);
    let object = manifest.to_object(&document.kind, namespace, origin);
    let accounts = object
        .subjects()
        .iter()
        .filter(|subject| subject.kind == "ServiceAccount");
    // Accounts of the platform, such as its Prometheus, are bound on purpose.
    let is_leftover = |written: &&str| {
        *written != namespace
            && !matches!(
                *written,
                "openshift-monitoring" | "openshift-user-workload-monitoring" | "kube-system"
            )
    };
    for leftover in accounts
        .filter_map(|account| account.namespace.as_deref())
        .filter(is_leftover)
    {
        out.diagnostics.push(
            Diagnostic::warning(
                Code::Bundle,
                message!(
                    "OLM does not rewrite subjects, so this binds an account in {}, not in {}",
                    leftover,
                    namespace
                ),
            )
            .at(&document.at)
            .help(
                "whoever controls that namespace gets this access; install there, or have the \
                 bundle corrected",
            ),
        );
    }
    Some(object)
}
