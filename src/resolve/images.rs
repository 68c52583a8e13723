//! Which catalogs a cluster has as images, and the image that each name stands for.
//!
//! A setting comes first, then the catalog's object, then the platform's defaults. Where none of
//! those tells, it is the image that the lock was made from, so a flag need be given only once.
//!
//! <https://github.com/operator-framework/operator-marketplace/tree/1b7ac84cc/defaults>

use std::collections::{BTreeMap, BTreeSet};

use super::Request;
use super::extensions::NAME_LABEL;
use crate::catalog::{ImageSource, Serves};
use crate::diagnostic::{Code, Diagnostic, message};
use crate::lock::{Source, repository_of};
use crate::model::Valid;
use crate::model::olm::CatalogObject;
use crate::settings::Release;

/// OpenShift's CatalogSources, with the name of the image and the priority.
const OPENSHIFT: [(&str, &str, i64); 4] = [
    ("redhat-operators", "redhat-operator-index", -100),
    ("certified-operators", "certified-operator-index", -200),
    ("redhat-marketplace", "redhat-marketplace-index", -300),
    ("community-operators", "community-operator-index", -400),
];
/// Each has a ClusterCatalog too, whose name has this prefix.
const V1_PREFIX: &str = "openshift-";
const WITH_CLUSTER_CATALOGS: Release = Release(4, 18, 0);
const WITHOUT_MARKETPLACE: Release = Release(4, 22, 0);
/// Upstream's CatalogSource and ClusterCatalog.
const UPSTREAM: [&str; 2] = ["operatorhubio-catalog", "operatorhubio"];
const UPSTREAM_IMAGE: &str = "quay.io/operatorhubio/catalog:latest";

fn of_openshift(source: &str) -> Option<&(&str, &str, i64)> {
    let name = source.strip_prefix(V1_PREFIX).unwrap_or(source);
    OPENSHIFT.iter().find(|(own, ..)| *own == name)
}

pub(crate) fn default_priority(source: &str) -> i64 {
    of_openshift(source).map_or(0, |(.., priority)| *priority)
}

fn default_image(source: &str, version: Option<Release>) -> Option<String> {
    if UPSTREAM.contains(&source) {
        return Some(UPSTREAM_IMAGE.into());
    }
    let ((_, image, _), Release(major, minor, _)) = (of_openshift(source)?, version?);
    Some(format!(
        "registry.redhat.io/redhat/{image}:v{major}.{minor}"
    ))
}

/// Whether it is the platform's own catalog of that name, in any release.
fn is_default(source: &Source) -> bool {
    let image = default_image(&source.name, Some(WITH_CLUSTER_CATALOGS));
    image.is_some_and(|image| repository_of(&image) == repository_of(&source.image))
}

fn default_serves(source: &str) -> Option<Serves> {
    let is_default = of_openshift(source).is_some() || UPSTREAM.contains(&source);
    let is_v1 = source.starts_with(V1_PREFIX) || source == UPSTREAM[1];
    is_default.then_some(if is_v1 { Serves::V1 } else { Serves::V0 })
}

pub(crate) struct Images<'r, 'a> {
    pub request: &'r Request<'a>,
    pub locked: BTreeSet<&'r Source>,
    /// See [`Lock::is_superseded`](crate::lock::Lock::is_superseded).
    pub prefers_locked: bool,
    /// The catalog objects of other clusters, as name and image. In a library of overlays, a
    /// CatalogSource is seldom in the same one as the Subscriptions to it.
    pub elsewhere: &'r [(String, String)],
}

impl<'a> Images<'_, 'a> {
    pub(crate) fn sources(&self) -> BTreeMap<String, ImageSource> {
        let names = self.names().into_iter();
        names
            .map(|(name, serves)| (name.clone(), self.source(name, serves)))
            .collect()
    }

    fn version(&self) -> Option<Release> {
        let defaults = self.locked.iter().filter(|source| is_default(source));
        let tags = defaults.filter_map(|source| source.image.rsplit_once(':')?.1.parse().ok());
        self.request.facts.openshift_version.or(the_only(tags))
    }

    fn names(&self) -> BTreeMap<String, Serves> {
        let (request, mut names) = (self.request, BTreeMap::new());
        let mut add = |name: &str, serves| {
            let own = names.entry(name.to_owned()).or_insert(serves);
            *own = if *own == serves { serves } else { Serves::Both };
        };
        for spec in request.subscriptions.iter().map(|one| &one.value.spec) {
            if !spec.source.is_empty() && !request.facts.skips(&spec.package) {
                add(&spec.source, Serves::V0);
            }
        }
        for object in &request.catalog_objects {
            add(
                object.name(),
                if object.document.kind == "CatalogSource" {
                    Serves::V0
                } else {
                    Serves::V1
                },
            );
        }
        for extension in &request.extensions {
            let labels = &extension.spec.source.catalog.selector.match_labels;
            if let Some(name) = labels.as_ref().and_then(|labels| labels.get(NAME_LABEL)) {
                add(name, Serves::V1);
            }
        }
        if let Some(version) = self.version() {
            for (name, ..) in OPENSHIFT {
                let is_gone = name == "redhat-marketplace" && version >= WITHOUT_MARKETPLACE;
                if !is_gone && !request.registries.iter().any(|hub| hub.disables(name)) {
                    add(name, Serves::V0);
                }
                if !is_gone && version >= WITH_CLUSTER_CATALOGS {
                    add(&format!("{V1_PREFIX}{name}"), Serves::V1);
                }
            }
        }
        let mut stated: Vec<&String> = request.facts.images.iter().map(|one| &one.source).collect();
        if stated.is_empty() {
            let without_object = self
                .locked
                .iter()
                .filter(|source| source.declared.is_none());
            let is_of_this_cluster =
                |source: &&&Source| self.version().is_none() || !is_default(source);
            stated.extend(
                without_object
                    .filter(is_of_this_cluster)
                    .map(|source| &source.name),
            );
        }
        for name in &stated {
            names
                .entry((*name).clone())
                .or_insert(default_serves(name).unwrap_or(Serves::Both));
        }
        if !request.extensions.is_empty() && names.values().all(|serves| *serves == Serves::V0) {
            names.extend(stated.iter().map(|name| ((*name).clone(), Serves::Both)));
            // It has no image, and says so if a package is looked for in it.
            if stated.is_empty() {
                names.insert(format!("{V1_PREFIX}{}", OPENSHIFT[0].0), Serves::V1);
            }
        }
        names
    }

    /// A namesake in a namespace that no Subscription names is another catalog.
    fn objects(&self, name: &str) -> Vec<Valid<'a, CatalogObject>> {
        let specs = self.request.subscriptions.iter().map(|one| &one.value.spec);
        let namespaces: Vec<&String> = specs
            .filter(|spec| spec.source == name)
            .map(|spec| &spec.source_namespace)
            .collect();
        let is_meant = |own: &String| {
            own.is_empty()
                || namespaces.is_empty()
                || namespaces
                    .iter()
                    .any(|named| named.is_empty() || *named == own)
        };
        let mut objects = self.request.catalog_objects.clone();
        objects.retain(|one| one.name() == name && is_meant(&one.document.namespace));
        objects
    }

    fn source(&self, name: String, serves: Serves) -> ImageSource {
        let namesakes = self
            .locked
            .iter()
            .filter(|own| self.prefers_locked && own.name == name);
        if let Some(source) = the_only(namesakes) {
            return ImageSource {
                serves,
                source: Ok(Source::clone(source)),
                is_only_in_lock: false,
            };
        }
        let objects = self.objects(&name);
        let unknown = |cause, help| ImageSource {
            serves,
            source: Err(Diagnostic::error(Code::CatalogImage, cause).help(help)),
            is_only_in_lock: false,
        };
        let state_it = message!(
            "name it with --image {}, or give its files with --catalog",
            format!("{name}=REF")
        );
        let described: BTreeSet<_> = objects
            .iter()
            .map(|one| (one.image(), one.folder()))
            .collect();
        if described.len() > 1 {
            return unknown(
                message!("several catalogs with different images are named {}", name),
                "give each a name of its own".into(),
            );
        }
        let (declared, folder) = described
            .first()
            .map_or((None, ""), |(image, folder)| (Some(*image), *folder));

        let mut by_input = declared
            .filter(|image| !image.is_empty() && !image.contains('{'))
            .map(String::from);
        if declared.is_none() {
            let others = self.elsewhere.iter().filter(|(other, _)| *other == name);
            by_input = default_image(&name, self.request.facts.openshift_version)
                .filter(|_| !UPSTREAM.contains(&&*name))
                .or(the_only(others.map(|(_, image)| image.clone())));
        }
        let locked = self
            .locked
            .iter()
            .filter(|own| own.name == name && own.declared.as_deref() == declared);
        let by_lock = the_only(locked.map(|own| own.image.clone()));
        let image = match (self.request.facts.image_of(&name), declared) {
            (Some(stated), _) => Some(stated.into()),
            (None, Some(_)) => by_lock.or(by_input.clone()),
            (None, None) => by_input
                .clone()
                .or(by_lock)
                .or(default_image(&name, self.version())),
        };
        let Some(image) = image else {
            let is_of_openshift = declared.is_none() && of_openshift(&name).is_some();
            let help = match is_of_openshift {
                true => message!(
                    "give OpenShift's release, as in --openshift-version 4.20; or {}",
                    state_it
                ),
                false => state_it,
            };
            return unknown(
                message!("nothing says which image the catalog {} is", name),
                help,
            );
        };
        let is_stated =
            self.request.facts.image_of(&name).is_some() || by_input.as_ref() == Some(&image);
        let source = Source {
            name,
            image,
            folder: folder.into(),
            declared: declared.map(Into::into),
        };
        let is_only_in_lock = !is_stated && (declared.is_some() || !is_default(&source));
        ImageSource {
            serves,
            source: Ok(source),
            is_only_in_lock,
        }
    }
}

fn the_only<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut distinct: BTreeSet<T> = values.collect();
    if distinct.len() == 1 {
        distinct.pop_first()
    } else {
        None
    }
}
