//! Kubernetes' own resources: what `kubectl api-resources` lists for 1.34, and the few that
//! exist only in rules, such as `users`.

use std::sync::LazyLock;

pub(crate) struct Resource {
    pub name: &'static str,
    pub group: &'static str,
    pub namespaced: bool,
    /// The singular and the short names.
    pub aliases: Vec<&'static str>,
}

/// Subresources that Kubernetes serves. After a slash, any other word is an object's name.
pub(crate) const SUBRESOURCES: [&str; 15] = [
    "approval",
    "attach",
    "binding",
    "ephemeralcontainers",
    "eviction",
    "exec",
    "finalize",
    "finalizers",
    "log",
    "portforward",
    "proxy",
    "resize",
    "scale",
    "status",
    "token",
];

/// In kubectl's order of preference, the core group first.
pub(crate) fn all() -> &'static [Resource] {
    static ALL: LazyLock<Vec<Resource>> = LazyLock::new(|| {
        let resource = |line: &'static str| {
            let [name, group, scope, aliases] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let group = if group == "-" { "" } else { group };
            Some(Resource {
                name,
                group,
                namespaced: scope == "namespaced",
                aliases: aliases.split(',').collect(),
            })
        };
        include_str!("resources.txt")
            .lines()
            .filter_map(resource)
            .collect()
    });
    &ALL
}

/// Whether a resource, or its subresource, lives in a namespace. `None` if it is not Kubernetes'
/// own.
pub(crate) fn is_namespaced(group: &str, resource: &str) -> Option<bool> {
    let name = resource.split('/').next()?;
    all()
        .iter()
        .find(|known| known.name == name && known.group == group)
        .map(|known| known.namespaced)
}
