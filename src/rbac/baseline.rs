//! The objects that a cluster has before the input is applied to it: its platform's defaults, or
//! those of a dump.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::constraints::{self, SccClass};
use super::{Body, Class, Identity, Object, defaults};

/// The servers put back what is missing from a default, unless this is `"false"` on it.
pub(crate) const AUTOUPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

/// The default one is Kubernetes'.
#[derive(Clone, Default)]
pub struct Baseline {
    is_openshift: bool,
    /// Sorted. It takes the place of the defaults.
    dump: Option<Arc<[Object]>>,
    /// What counts although neither of those has it.
    added: Vec<Object>,
    /// What does not count, of those that the defaults or the dump have.
    dropped: BTreeSet<Identity>,
    /// What the input has taken the place of.
    replaced: BTreeSet<Identity>,
}

/// The objects among `sorted` that have this identity.
pub(crate) fn with_identity<'a>(sorted: &'a [Object], id: &Identity) -> &'a [Object] {
    let rest = &sorted[sorted.partition_point(|object| object.id < *id)..];
    &rest[..rest.partition_point(|object| object.id == *id)]
}

impl Baseline {
    pub fn of_platform(is_openshift: bool) -> Self {
        Self {
            is_openshift,
            ..Self::default()
        }
    }

    /// `objects` are sorted.
    pub(crate) fn of_dump(objects: Arc<[Object]>, is_openshift: bool) -> Self {
        Self {
            dump: Some(objects),
            ..Self::of_platform(is_openshift)
        }
    }

    pub fn is_openshift(&self) -> bool {
        self.is_openshift
    }

    pub fn is_dump(&self) -> bool {
        self.dump.is_some()
    }

    /// Follows "neither in the input nor".
    pub(crate) fn description(&self) -> &'static str {
        match (self.is_dump(), self.is_openshift) {
            (true, _) => "in the cluster dump",
            (false, true) => "OpenShift's own",
            (false, false) => "Kubernetes' own",
        }
    }

    fn defaults(&self) -> &'static [Object] {
        if self.is_openshift {
            &defaults::OPENSHIFT
        } else {
            &defaults::KUBERNETES
        }
    }

    /// The platform's own version of an object, whatever a dump or the input has made of it.
    pub(crate) fn default_for(&self, id: &Identity) -> Option<&'static Object> {
        if !self.is_openshift && !defaults::may_be_kubernetes_own(id) {
            return None;
        }
        with_identity(self.defaults(), id).first()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> + Clone {
        let own = self
            .dump
            .as_deref()
            .unwrap_or_else(|| self.defaults())
            .iter();
        own.filter(|object| !self.dropped.contains(&object.id))
            .chain(&self.added)
            .filter(|object| !self.replaced.contains(&object.id))
    }

    pub fn get(&self, id: &Identity) -> Option<&Object> {
        let own = match &self.dump {
            _ if self.replaced.contains(id) => return None,
            _ if self.dropped.contains(id) => None,
            Some(dump) => with_identity(dump, id).first(),
            None => self.default_for(id),
        };
        own.or_else(|| with_identity(&self.added, id).first())
    }

    /// The objects of this identity in `input`, which is sorted, or else its own.
    pub(crate) fn find<'a>(&'a self, input: &'a [Object], id: &Identity) -> &'a [Object] {
        match (with_identity(input, id), self.get(id)) {
            ([], Some(own)) => std::slice::from_ref(own),
            (given, _) => given,
        }
    }

    /// The gravest version of the SCC of this name, with `input` applied. Operators that run
    /// anywhere name OpenShift's, so those are known on any platform.
    pub(crate) fn scc<'a>(
        &'a self,
        input: &'a [Object],
        name: &str,
    ) -> Option<(SccClass, &'a Object)> {
        let id = constraints::identity(name);
        let mut versions: Vec<&Object> = self
            .get(&id)
            .into_iter()
            .chain(with_identity(input, &id))
            .collect();
        if versions.is_empty() {
            versions.extend(defaults::CONSTRAINTS.iter().filter(|one| one.id == id));
        }
        let rated = versions
            .into_iter()
            .filter_map(|scc| Some((scc.scc_class()?, scc)));
        rated.max_by_key(|(class, _)| *class)
    }

    /// Whether `object` would be applied over a default, which the platform would then restore.
    pub(crate) fn is_overwritten_by(&self, object: &Object) -> bool {
        matches!(object.body, Body::Role { .. } | Body::Binding { .. })
            && self.default_for(&object.id).is_some()
            && self.get(&object.id).is_some()
    }

    /// Whether it has something that the input took the place of in `other`.
    pub(crate) fn restores_from(&self, other: &Self) -> bool {
        !other.replaced.is_subset(&self.replaced)
    }

    pub(crate) fn drop_all(&mut self, ids: impl IntoIterator<Item = Identity>) {
        self.dropped.extend(ids);
    }

    pub(crate) fn add(&mut self, objects: impl IntoIterator<Item = Object>) {
        self.added.extend(objects);
        self.added.sort_by(|a, b| a.id.cmp(&b.id));
        self.added.dedup_by(|next, kept| next.id == kept.id);
    }

    /// Adds what OpenShift makes in each of these namespaces. A dump says that for itself.
    pub fn add_namespaces<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        if self.is_openshift && !self.is_dump() {
            self.add(names.into_iter().flat_map(defaults::of_namespace));
        }
    }

    /// Leaves out what `input` takes the place of. Where it does not, both count.
    pub(crate) fn apply(&mut self, input: &[Object]) {
        let replacing = input.iter().filter(|object| self.gives_way_to(object));
        let ids: Vec<Identity> = replacing.map(|object| object.id.clone()).collect();
        self.replaced.extend(ids);
    }

    /// One for each side of a comparison, given each side's input and own baseline.
    ///
    /// A dump loses what either side makes. Otherwise a removal would show no loss, and a gain that
    /// is already applied would be hidden. Where that is a default, the platform's stands in.
    pub(crate) fn for_sides(&self, sides: [(&[Object], &Self); 2]) -> [Self; 2] {
        let mut shared = self.clone();
        let made = || {
            sides
                .iter()
                .flat_map(|(input, _)| *input)
                .map(|object| &object.id)
        };
        let namespaces = made().filter(|id| defaults::is_in_every_namespace(id));
        shared.add_namespaces(namespaces.map(|id| id.namespace.as_str()));
        if self.is_dump() {
            shared.drop_all(
                made()
                    .chain(sides.iter().flat_map(|(_, own)| &own.dropped))
                    .cloned(),
            );
            shared.add(made().filter_map(|id| self.default_for(id)).cloned());
        }
        sides.map(|(input, _)| {
            let mut own = shared.clone();
            own.apply(input);
            own
        })
    }

    fn gives_way_to(&self, object: &Object) -> bool {
        let id = &object.id;
        // Asked first, so that `render` loads no defaults for an installer's objects.
        let is_plain = object.origin.class == Class::Plain;
        if is_plain && self.is_openshift && defaults::is_in_every_namespace(id) {
            return true;
        }
        let takes_over = match &object.body {
            Body::Constraints(constraints) => constraints.is_whole,
            _ if is_plain && object.annotations.value(AUTOUPDATE) == "false" => true,
            _ => self.is_dump() && self.default_for(id).is_none(),
        };
        takes_over && self.get(id).is_some()
    }
}
