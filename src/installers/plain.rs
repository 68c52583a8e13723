//! RBAC that stands in the input as it is. Reports judge it; `render` never repeats it.

use super::{Context, Expansion};
use crate::diagnostic::{Code, Diagnostic};
use crate::mode::{Breadth, Coverage};
use crate::rbac::{Class, Kind, Origin};
use crate::yaml::KeyCase;

/// Stands for the namespace that a deployer fills in. It is no valid name, so it equals no other.
const UNSTATED: &str = "(unstated)";

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    if context.mode.coverage != Coverage::Everything {
        return;
    }
    let assumed = if context.mode.breadth == Breadth::Widest {
        "default"
    } else {
        UNSTATED
    };
    for document in &context.inventory.rbac {
        let Some(manifest) = out.diagnostics.ok(document.read(KeyCase::Exact)) else {
            continue;
        };
        manifest.warn_of_unknown_keys("the API server", &mut out.diagnostics);
        let namespace = context.facts.namespace_for(&document.namespace);
        if namespace.is_none() && Kind::from_name(&document.kind).is_some_and(Kind::is_namespaced) {
            let assumption =
                "RBAC without a namespace goes into `default` (set it with --install-namespace)";
            out.diagnostics
                .push(Diagnostic::assumption(Code::Namespace, assumption).at(&document.at));
        }
        let origin = Origin::new(&document.at, "written in the input").of_class(Class::Plain);
        out.add([manifest.to_object(&document.kind, namespace.unwrap_or(assumed), origin)]);
        out.judged.push(document.digest);
    }
}
