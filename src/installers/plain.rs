//! RBAC that stands in the input as it is. Reports judge it; `render` never repeats it.

use super::{Context, Expansion, kots};
use crate::diagnostic::{Code, Diagnostic};
use crate::manifests::rbac::{Lookalike, RoleOrBinding};
use crate::rbac::{Class, Kind, Origin};
use crate::yaml::KeyCase;

pub fn expand(context: &Context, out: &mut Expansion) {
    for document in
        context.documents.of::<Lookalike>().filter(|document| document.group() == "authorization.openshift.io")
    {
        out.diagnostics.push(
            Diagnostic::incomplete(Code::Namespace, "RBAC in OpenShift's old API group is not counted")
                .at(&document.at)
                .help("write it as rbac.authorization.k8s.io/v1"),
        );
    }
    let has_release = context.documents.of::<kots::Application>().next().is_some();
    for document in context.documents.of::<RoleOrBinding>() {
        let manifest = match document.read::<RoleOrBinding>(KeyCase::Exact) {
            Ok(manifest) => manifest,
            // Only KOTS can render the files of a release, with values that are given at install time.
            Err(_) if has_release && document.is_template => {
                out.diagnostics.push(
                    Diagnostic::incomplete(Code::Namespace, "RBAC in a KOTS template is not counted").at(&document.at),
                );
                continue;
            }
            Err(error) => {
                out.diagnostics.push(error);
                continue;
            }
        };
        manifest.warn_of_unknown_keys("the API server", &mut out.diagnostics);
        let namespace = context.settings.namespace_for(&document.namespace);
        if namespace.is_none() && Kind::from_name(&document.kind).is_some_and(Kind::is_namespaced) {
            out.diagnostics.push(
                Diagnostic::assumption(
                    Code::Namespace,
                    "RBAC without a namespace goes into `default` (set it with --install-namespace)",
                )
                .at(&document.at),
            );
        }
        let origin = Origin::new(&document.at, "written in the input").of_class(Class::Plain);
        out.add([manifest.to_object(&document.kind, namespace.unwrap_or("default"), origin)]);
    }
}
