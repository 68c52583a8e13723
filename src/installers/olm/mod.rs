//! Operator Lifecycle Manager v0, as of v0.46 (operator-framework/operator-lifecycle-manager,
//! 992bb09).

mod copies;
mod groups;
mod names;
mod owned;
mod placement;
mod plan;
mod runtime;
mod scoped;
mod shipped;
pub(crate) mod v1;

use std::sync::OnceLock;

use self::placement::Placed;
use super::{Context, Expansion};
use crate::diagnostic::{Code, Diagnostic};
use crate::rbac::authorizer::Authorizer;
use crate::rbac::{Labels, Object, labels};
use crate::settings::{Facts, Release};

pub(crate) fn expand(context: &Context, out: &mut Expansion) {
    let groups = groups::read(context, out);
    let operators = placement::place(context, &groups, out);
    let olm_labels = OlmLabels::new(context.facts);
    if !olm_labels.is_used && !operators.is_empty() {
        out.diagnostics.push(Diagnostic::note(
            Code::Olm,
            "OLM up to 0.26 makes its roles under other names, beside these; its labels are \
             dropped so that it does not delete them",
        ));
    }
    let claims = owned::Claims::find(context, &operators, &out.assumed_namespaces, olm_labels);
    let (written, built) = (scoped::written_rbac(context, &operators), OnceLock::new());
    let policy = || built.get_or_init(|| Authorizer::new(&written, context.baseline));
    out.in_parallel(&operators, |operator, out| {
        let plan = plan::roles(operator, olm_labels);
        let shipped = shipped::objects(operator, context.mode.coverage, olm_labels, out);
        let created: Vec<&Object> = plan.iter().flatten().chain(&shipped).collect();
        out.diagnostics
            .extend(scoped::check(context, operator, &created, policy));
        copies::copy_to_targets(
            context,
            operator,
            &created,
            claims.of(operator),
            olm_labels,
            out,
        );
        out.add(plan::accounts(operator, &shipped, olm_labels));
        out.add(plan.into_iter().flatten().chain(shipped));
        let api_roles = 3 * operator.csv.owned_apis().count();
        if context.wants_all() && out.objects.has_room(api_roles, 0, operator.csv.at()) {
            out.add(runtime::objects(operator, olm_labels));
        }
    });
    if context.wants_all() {
        groups::roles(&groups, &operators, context.facts, olm_labels, out);
    }
}

/// OLM's own labels. They go on together or not at all: owner labels alone make OLM restart,
/// and up to v0.26 make it delete an object whose CSV is not there yet.
#[derive(Clone, Copy)]
struct OlmLabels {
    is_used: bool,
}

impl OlmLabels {
    fn new(facts: &Facts) -> Self {
        Self {
            is_used: facts
                .olm_version
                .is_none_or(|release| release >= Release(0, 27, 0)),
        }
    }

    fn labels<'a>(self, more: impl IntoIterator<Item = (&'a str, &'a str)>) -> Labels {
        if self.is_used {
            labels(more.into_iter().chain([("olm.managed", "true")]))
        } else {
            Labels::default()
        }
    }

    fn managed(self, object: Object) -> Object {
        object.labelled(&self.labels([]))
    }

    fn owned_by(self, kind: &str, name: &str, namespace: &str) -> Labels {
        self.labels([
            ("olm.owner", name),
            ("olm.owner.kind", kind),
            ("olm.owner.namespace", namespace),
        ])
    }

    fn owned_by_csv(self, operator: &Placed) -> Labels {
        self.owned_by(
            "ClusterServiceVersion",
            operator.name(),
            &operator.namespace,
        )
    }
}
