//! Roles and RoleBindings that carry a CSV's owner labels without coming from its `permissions`.
//!
//! OLM finds what to promote or copy by those labels alone, so any bundle can write them.
//!
//! <https://github.com/operator-framework/operator-lifecycle-manager/blob/992bb09/pkg/controller/operators/olm/operatorgroup.go> (`ensureSingletonRBAC`, `ensureTenantRBAC`)

use foldhash::{HashMap, HashSet};

use super::{OlmLabels, Placed};
use crate::installers::{Context, plain};
use crate::mode::Coverage;
use crate::model::rbac::RoleOrBinding;
use crate::model::{Manifest, Valid};
use crate::rbac::{Object, Origin};
use crate::yaml::KeyCase;

pub(super) struct Claimed {
    pub object: Object,
    /// It has an ownerReference to the CSV too, without which OLM promotes it but does not copy it.
    pub is_referenced: bool,
}

pub(super) struct Claims {
    /// By the namespace and name of the CSV.
    by_owner: HashMap<(String, String), Vec<Claimed>>,
    /// Namespaces that only stand for an unknown one, which may be any that a label names.
    assumed: HashSet<String>,
}

impl Claims {
    pub(super) fn find(
        context: &Context,
        operators: &[Placed],
        assumed: &[String],
        olm_labels: OlmLabels,
    ) -> Self {
        let mut claims = Self {
            by_owner: HashMap::default(),
            assumed: assumed.iter().cloned().collect(),
        };
        for operator in operators {
            for manifest in &operator.bundle.shipped {
                if let Manifest::Rbac(document) = manifest
                    && document.leads_file
                    && let Ok(shipped) = document.read(KeyCase::Folded)
                {
                    let step = || format!("shipped in the bundle of {}", operator.name());
                    claims.add(shipped, &operator.namespace, step, olm_labels);
                }
            }
        }
        // `render` leaves these out: its own earlier output has the labels too.
        if context.mode.coverage == Coverage::Everything && !operators.is_empty() {
            for document in &context.inventory.rbac {
                if let Ok(written) = document.read(KeyCase::Exact) {
                    let namespace = context.namespace_of_plain(document);
                    claims.add(written, namespace, || plain::STEP.into(), olm_labels);
                }
            }
        }
        claims
    }

    fn add(
        &mut self,
        manifest: Valid<RoleOrBinding>,
        namespace: &str,
        step: impl Fn() -> String,
        olm_labels: OlmLabels,
    ) {
        const CSV: &str = "ClusterServiceVersion";
        let (metadata, kind) = (&manifest.metadata, manifest.document.kind.as_str());
        let owner = metadata.labels.value("olm.owner");
        if !matches!(kind, "Role" | "RoleBinding")
            || metadata.labels.value("olm.owner.kind") != CSV
            || (metadata.labels.value("olm.owner.namespace") != namespace
                && !self.assumed.contains(namespace))
        {
            return;
        }
        let origin = Origin::new(
            manifest.at(),
            format!("{} with the owner labels of {owner}", step()),
        );
        let mut references = metadata.owner_references.iter();
        let claimed = Claimed {
            object: olm_labels.managed(manifest.to_object(kind, namespace, origin)),
            is_referenced: references
                .any(|reference| reference.kind == CSV && reference.name == owner),
        };
        self.by_owner
            .entry((namespace.into(), owner.into()))
            .or_default()
            .push(claimed);
    }

    pub(super) fn of(&self, operator: &Placed) -> &[Claimed] {
        if self.by_owner.is_empty() {
            return &[];
        }
        let key = (operator.namespace.clone(), operator.name().into());
        self.by_owner.get(&key).map_or(&[], Vec::as_slice)
    }
}
