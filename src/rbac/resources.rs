//! The resources that a platform serves, and the few that exist only in rules, such as `users`.
//!
//! Each line of a table has the name, the group, the scope, the aliases and any subresources.

use std::sync::LazyLock;

pub(crate) struct Resource {
    pub name: &'static str,
    pub group: &'static str,
    pub namespaced: bool,
    /// The singular and the short names.
    pub aliases: Vec<&'static str>,
    /// Beyond [`SUBRESOURCES`]. They are plausible names of other objects.
    pub subresources: Vec<&'static str>,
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

/// What `kubectl api-resources` lists for 1.34, in its order of preference: the core group first.
pub(crate) static KUBERNETES: LazyLock<Vec<Resource>> =
    LazyLock::new(|| read(include_str!("defaults/kubernetes-resources.txt")));

/// What OpenShift 4.21 adds.
pub(crate) static OPENSHIFT: LazyLock<Vec<Resource>> =
    LazyLock::new(|| read(include_str!("defaults/openshift-resources.txt")));

fn read(table: &'static str) -> Vec<Resource> {
    let resource = |line: &'static str| {
        let mut columns = line.split_whitespace();
        Some(Resource {
            name: columns.next()?,
            group: columns.next()?.trim_start_matches('-'),
            namespaced: columns.next()? == "namespaced",
            aliases: columns.next()?.split(',').collect(),
            subresources: columns.flat_map(|list| list.split(',')).collect(),
        })
    };
    table.lines().filter_map(resource).collect()
}

/// Kubernetes' first. OpenShift's are loaded only if the search gets that far.
pub(crate) fn all() -> impl Iterator<Item = &'static Resource> {
    [&KUBERNETES, &OPENSHIFT]
        .into_iter()
        .flat_map(|table| table.iter())
}

/// `resource` may have a subresource.
pub(crate) fn find(group: &str, resource: &str) -> Option<&'static Resource> {
    let name = resource.split('/').next()?;
    all().find(|known| known.name == name && known.group == group)
}

/// Whether only OpenShift serves this API group.
pub(crate) fn is_openshifts_group(group: &str) -> bool {
    group.ends_with(".openshift.io") && OPENSHIFT.iter().any(|known| known.group == group)
}

/// Whether a real request of this kind never has a namespace, so that no RoleBinding can allow it.
pub(crate) fn is_cluster_scoped(verb: &str, group: &str, resource: &str) -> bool {
    // A request for a Namespace or a Project counts as being in it. `bind` is checked in the
    // binding's namespace, and `use` in the pod's.
    let is_namespace = resource.starts_with("namespaces") || resource == "projects";
    let counts_as_namespaced = (is_namespace && !matches!(verb, "create" | "list" | "watch"))
        || (matches!(verb, "bind" | "*") && resource == "clusterroles")
        || (matches!(verb, "use" | "*") && resource == super::constraints::RESOURCE);
    // Only a name of OpenShift's is worth loading its table for.
    let table = if group.ends_with(".openshift.io") {
        &OPENSHIFT
    } else {
        &KUBERNETES
    };
    let name = resource.split('/').next().unwrap_or(resource);
    !counts_as_namespaced
        && table
            .iter()
            .any(|known| known.name == name && known.group == group && !known.namespaced)
}
