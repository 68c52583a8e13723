//! RBAC, Groups and SCCs that stand in the input as they are. Reports judge them; `render` never
//! repeats them.

use std::sync::Arc;

use super::{Context, Expansion};
use crate::diagnostic::{Code, Diagnostic};
use crate::mode::{Breadth, Coverage};
use crate::model::rbac::RoleOrBinding;
use crate::model::{Document, Header, Valid};
use crate::rbac::{Class, Kind, Object, Origin};
use crate::settings::Platform;
use crate::yaml::KeyCase;

/// Stands for the namespace that a deployer fills in. It is no valid name, so it equals no other.
const UNSTATED: &str = "(unstated)";

pub(super) const STEP: &str = "written in the input";

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    if context.mode.coverage != Coverage::Everything {
        return;
    }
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
        out.add([object(context, manifest)]);
        out.judged.push(document.digest);
    }
    let inventory = context.inventory;
    add_each(&inventory.groups, out, |group| {
        Some(group.to_object(group.name(), group.at()))
    });
    add_each(&inventory.constraints, out, |scc| {
        Some(scc.written(scc.name(), scc.at()))
    });
    // The label does nothing elsewhere, but only a stated platform rules OpenShift out.
    let may_be_openshift = context
        .platform()
        .is_none_or(|one| one == Platform::Openshift);
    let valid = inventory
        .namespaces
        .iter()
        .filter(|one| one.read(KeyCase::Exact).is_ok());
    add_each(valid, out, |namespace| {
        namespace
            .unconfined(namespace.at())
            .filter(|_| may_be_openshift)
    });
}

fn add_each<'a, T: 'a>(
    documents: impl IntoIterator<Item = &'a Arc<Document<T>>>,
    out: &mut Expansion,
    object: impl Fn(Valid<T>) -> Option<Object>,
) {
    for document in documents {
        if let Some(manifest) = out.diagnostics.ok(document.read(KeyCase::Exact)) {
            out.add(object(manifest));
            out.judged.push(document.digest);
        }
    }
}

/// For an installer that consults them.
pub(super) fn objects(context: &Context) -> Vec<Object> {
    let valid = context
        .inventory
        .rbac
        .iter()
        .filter_map(|document| document.read(KeyCase::Exact).ok());
    valid.map(|manifest| object(context, manifest)).collect()
}

impl<'a> Context<'a> {
    /// Of an object that stands in the input as it is.
    pub(crate) fn namespace_of_plain(&self, document: &'a Header) -> &'a str {
        let assumed = match self.mode.breadth {
            Breadth::Widest => "default",
            Breadth::Narrowest => UNSTATED,
        };
        self.facts
            .namespace_for(&document.namespace)
            .unwrap_or(assumed)
    }
}

fn object(context: &Context, manifest: Valid<RoleOrBinding>) -> Object {
    let document = manifest.document;
    let origin = Origin::new(&document.at, STEP).of_class(Class::Plain);
    manifest.to_object(&document.kind, context.namespace_of_plain(document), origin)
}
