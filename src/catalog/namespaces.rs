//! Which namespace OLM v0 installs into.

use std::collections::BTreeSet;

use super::{Bundle, Layout};
use crate::input::Documents;
use crate::settings::Settings;

pub struct Namespaces<'a> {
    settings: &'a Settings,
    of_only_group: &'a str,
}

impl<'a> Namespaces<'a> {
    pub fn new(documents: &'a Documents, settings: &'a Settings) -> Self {
        let groups = documents.0.iter().filter(|document| document.kind == "OperatorGroup");
        let groups: BTreeSet<(&str, &str)> = groups.map(|group| (&*group.namespace, &*group.name)).collect();
        Self { settings, of_only_group: groups.first().filter(|_| groups.len() == 1).map_or("", |group| group.0) }
    }

    /// For a Subscription with this namespace, or for a bundle that is installed directly.
    /// OLM ignores a CSV's own namespace, so that counts only for a lone one, which is applied as it is.
    pub fn of<'b>(&self, of_subscription: &'b str, direct: Option<&'b Bundle>) -> Option<&'b str>
    where
        'a: 'b,
    {
        let lone = direct.filter(|bundle| {
            bundle.layout == Layout::Lone && !bundle.csv.namespace.eq_ignore_ascii_case("placeholder")
        });
        let in_order = [
            Some(of_subscription),
            self.settings.install_namespace.as_deref(),
            lone.map(|bundle| &*bundle.csv.namespace),
            Some(self.of_only_group),
            self.settings.destination_namespace.as_deref(),
        ];
        in_order.into_iter().flatten().find(|namespace| !namespace.is_empty())
    }
}
