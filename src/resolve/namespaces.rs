//! Which namespace OLM v0 installs into.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::catalog::Bundle;
use crate::model::Document;
use crate::model::olm::OperatorGroup;
use crate::settings::Facts;

#[derive(Clone, Copy)]
pub(crate) struct Namespaces<'a> {
    facts: &'a Facts,
    of_only_group: &'a str,
}

impl<'a> Namespaces<'a> {
    pub(crate) fn new(
        operator_groups: &'a [Arc<Document<OperatorGroup>>],
        facts: &'a Facts,
    ) -> Self {
        let groups: BTreeSet<(&str, &str)> = operator_groups
            .iter()
            .map(|group| (&*group.namespace, &*group.name))
            .collect();
        let of_only_group = match groups.first() {
            Some((namespace, _)) if groups.len() == 1 => namespace,
            _ => "",
        };
        Self {
            facts,
            of_only_group,
        }
    }

    /// For a Subscription with this namespace, or for a bundle that is installed directly.
    /// OLM ignores a CSV's own namespace, so that counts only for a lone one, which is applied as
    /// it is.
    pub(crate) fn of<'b>(
        &self,
        of_subscription: &'b str,
        direct: Option<&'b Bundle>,
    ) -> Option<&'b str>
    where
        'a: 'b,
    {
        let lone = direct.filter(|bundle| {
            bundle.layout.is_lone() && !bundle.csv.namespace.eq_ignore_ascii_case("placeholder")
        });
        let in_order = [
            Some(of_subscription),
            self.facts.install_namespace.as_deref(),
            lone.map(|bundle| &*bundle.csv.namespace),
            self.facts.destination_namespace.as_deref(),
            Some(self.of_only_group),
        ];
        in_order
            .into_iter()
            .flatten()
            .find(|namespace| !namespace.is_empty())
    }
}
