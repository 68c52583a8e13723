//! The bindings that the Enterprise Edition makes for a GroupProjectBinding. Reports count them.
//!
//! <https://github.com/kubermatic/kubermatic/blob/2974df5/pkg/ee/group-project-binding/controller/reconciler.go>

use foldhash::HashMap;

use super::group_subject;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::installers::{Context, Expansion, plain};
use crate::mode::Coverage;
use crate::model::Valid;
use crate::model::kubermatic::KkpObject;
use crate::rbac::{Identity, Object, Origin};

/// `label` is the one by which a role says whom it is for. The roles must be in `out` already.
pub(super) fn bind(
    context: &Context,
    objects: &[Valid<KkpObject>],
    label: &str,
    out: &mut Expansion,
) {
    let of_kind = |kind| {
        objects
            .iter()
            .filter(move |object| object.document.kind == kind)
    };
    let bindings: Vec<_> = of_kind("GroupProjectBinding")
        .filter(|binding| binding.metadata.deletion_timestamp.is_none())
        .collect();
    if bindings.is_empty() {
        return;
    }
    if context.mode.coverage != Coverage::Everything {
        let cause = "the bindings that KKP's Enterprise Edition makes for this group are not written; reports count them";
        let note = Diagnostic::note(Code::Kubermatic, cause);
        return out
            .diagnostics
            .push(note.at_each(bindings.iter().map(|binding| binding.at())));
    }
    let (written, mut roles) = (
        plain::objects(context),
        HashMap::<String, Vec<Identity>>::default(),
    );
    for role in out
        .objects
        .iter()
        .chain(&written)
        .filter(|object| !object.rules().is_empty())
    {
        if let Some(audience) = role.labels.get(label) {
            roles
                .entry(audience.to_string())
                .or_default()
                .push(role.id.clone());
        }
    }
    for binding in bindings {
        let (name, spec) = (binding.name(), &binding.spec);
        if of_kind("Project").all(|project| project.name() != spec.project_id) {
            let cause = message!(
                "this gives a group the roles of the project {}, which is not in the input",
                spec.project_id
            );
            let unread = Diagnostic::unread(Code::Kubermatic, cause).at(binding.at());
            out.diagnostics
                .push(unread.help("add the Project and its Clusters"));
        }
        let origin = Origin::new(
            binding.at(),
            format!("Kubermatic's GroupProjectBinding {name}"),
        );
        let group = format!("{}-{}", spec.group, spec.project_id);
        let audiences = [
            format!("{}-{}", spec.role, spec.project_id),
            spec.role.clone(),
        ];
        for role in audiences
            .iter()
            .filter_map(|audience| roles.get(audience))
            .flatten()
        {
            let scope = role.kind.is_namespaced().then_some(role.namespace.as_str());
            let name = format!("{}:{name}", role.name);
            out.add([Object::binding(
                scope,
                &name,
                (role.kind, &role.name),
                group_subject(&group),
                &origin,
            )]);
        }
    }
}
