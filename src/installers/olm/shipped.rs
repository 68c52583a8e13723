//! RBAC files that a bundle ships beside its CSV.

use std::collections::BTreeMap;

use super::{Placed, Stamp};
use crate::catalog::Layout;
use crate::catalog::bundle::is_rbac;
use crate::diagnostic::{Code, Diagnostic, message, words};
use crate::input::Document;
use crate::installers::Expansion;
use crate::manifests::rbac::{Lookalike, RoleOrBinding, ServiceAccount};
use crate::rbac::{Object, Origin};
use crate::settings::Purpose;
use crate::yaml::KeyCase;

pub fn objects(operator: &Placed, purpose: Purpose, stamp: Stamp, out: &mut Expansion) -> Vec<Object> {
    let mut documents: Vec<&Document> = operator.bundle.shipped.iter().map(AsRef::as_ref).collect();
    // From an image the first of two files wins; from a catalog, the last.
    if operator.bundle.layout == Layout::Inline {
        documents.reverse();
    }
    let (mut kept, mut doubtful) = (BTreeMap::new(), Vec::new());
    for document in documents {
        if !is_rbac(document) {
            doubtful.extend(stray(document, operator, out).filter(|_| purpose == Purpose::Report));
            continue;
        }
        if !document.leads_file && document.parse_error().is_none() {
            out.diagnostics.push(
                Diagnostic::incomplete(
                    Code::Bundle,
                    "OLM reads only the first document of a bundle's file, so it never creates this object",
                )
                .at(&document.at)
                .help("give it a file of its own; even a comment or a blank line before `---` counts as a document"),
            );
            continue;
        }
        let Some(object) = read(document, KeyCase::Folded, operator.name(), &operator.namespace, out) else { continue };
        let is_moved =
            object.scope().is_some_and(|scope| !document.namespace.is_empty() && document.namespace != scope);
        if is_moved && operator.bundle.metadata.package.is_empty() {
            let cause = message!(
                "beside a CSV in `manifests/`, this counts as shipped, and is moved out of {}",
                document.namespace
            );
            out.diagnostics.push(
                Diagnostic::warning(Code::Bundle, cause)
                    .at(&document.at)
                    .help("if the folder is not a bundle, give it another name"),
            );
        }
        if document.api_version.is_empty() {
            out.diagnostics.push(
                Diagnostic::warning(
                    Code::Bundle,
                    "this has no `apiVersion`; OLM goes by its kind, and creates it all the same",
                )
                .at(&document.at),
            );
        }
        let (first, _) = kept.entry(object.id.clone()).or_insert((document, stamp.managed(object)));
        if first.digest != document.digest {
            out.diagnostics.push(
                Diagnostic::warning(
                    Code::Bundle,
                    message!(
                        "the bundle ships {} {} twice, and OLM ignores this one",
                        words(&document.kind),
                        document.name
                    ),
                )
                .at(&document.at)
                .help("rename or remove one"),
            );
        }
    }
    kept.into_values().map(|(_, object)| object).chain(doubtful).collect()
}

/// Warns of an object that does not belong. OLM goes by kind alone, so one of another API group
/// that would work as RBAC is returned, for a report to count.
fn stray(document: &Document, operator: &Placed, out: &mut Expansion) -> Option<Object> {
    if document.drives_install {
        let cause = message!("a bundle cannot ship a {}, so this one is ignored", words(&document.kind));
        out.diagnostics
            .push(Diagnostic::warning(Code::Bundle, cause).at(&document.at).help("move it out of `manifests/`"));
    }
    let lookalike = document.read::<Lookalike>(KeyCase::Folded).ok()?;
    let object = lookalike.0.to_object(&document.kind, &operator.namespace, origin(document, operator.name()));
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

fn origin(document: &Document, csv: &str) -> Origin {
    Origin::new(&document.at, format!("shipped in the bundle of {csv}"))
}

/// A shipped object as either OLM creates it: moved into `namespace`, with its subjects as written.
pub fn read(document: &Document, case: KeyCase, csv: &str, namespace: &str, out: &mut Expansion) -> Option<Object> {
    let origin = origin(document, csv);
    if document.is::<ServiceAccount>() {
        return Some(out.diagnostics.ok(document.read::<ServiceAccount>(case))?.to_object(namespace, origin));
    }
    let manifest = out.diagnostics.ok(document.read::<RoleOrBinding>(case))?;
    manifest.warn_of_unknown_keys("OLM", &mut out.diagnostics);
    let object = manifest.to_object(&document.kind, namespace, origin);
    let accounts = object.subjects().iter().filter(|subject| subject.kind == "ServiceAccount");
    // Accounts of the platform, such as its Prometheus, are bound on purpose.
    let is_leftover = |written: &&str| {
        *written != namespace
            && !matches!(*written, "openshift-monitoring" | "openshift-user-workload-monitoring" | "kube-system")
    };
    for leftover in accounts.filter_map(|account| account.namespace.as_deref()).filter(is_leftover) {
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
            .help("whoever controls that namespace gets this access; install there, or have the bundle corrected"),
        );
    }
    Some(object)
}
