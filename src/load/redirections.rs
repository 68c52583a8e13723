//! Changes that could give a cluster another catalog than the one in the lock.
//!
//! `vendor --verify` shows that the lock is true to the images that it names, but not that a
//! cluster would pull those. So a comparison lists each of these as unread if it changed.

use std::collections::BTreeMap;

use super::{Inventory, Unread};
use crate::catalog::Locked;
use crate::diagnostic::{Code, Diagnostic, message};
use crate::fingerprint::Fingerprint;
use crate::lock::{Lock, PIN_FILE, Source, Want, repository_of};
use crate::yaml::KeyCase;

pub(crate) fn find(locked: &Locked, lock: &Lock, inventory: &Inventory) -> Vec<Unread> {
    let (wants, mut unread) = (locked.wants.borrow(), BTreeMap::new());
    for key in wants.iter().map(Want::key) {
        let Some((source, stored)) = key.source().zip(lock.get(key)) else {
            continue;
        };
        let image = locked.sources.get(&source.name);
        let doubt = if image.is_some_and(|image| image.is_only_in_lock) {
            Some(only_in_lock(source))
        } else {
            overridden(source)
        };
        if let Some((reason, content)) = doubt {
            let at = lock.files.location(&stored.folder.path.join(PIN_FILE));
            unread
                .entry(content)
                .or_insert(Unread::new(reason.at(&at), [content]));
        }
    }
    for object in inventory.registries.iter().filter(|_| !wants.is_empty()) {
        let read = object.read(KeyCase::Exact);
        // A mirror by digest can serve nothing else.
        if read.is_ok_and(|one| !one.spec.image_tag_mirrors.is_empty()) {
            let cause = "a mirror by tag may serve another catalog or bundle than the lock has";
            let reason = Diagnostic::unread(Code::CatalogImage, cause)
                .at(&object.at)
                .help("check with `rolecast vendor --update`");
            unread.insert(object.digest, Unread::new(reason, [object.digest]));
        }
    }
    unread.into_values().collect()
}

fn only_in_lock(source: &Source) -> (Diagnostic, Fingerprint) {
    let cause = message!(
        "only the lock says that the catalog {} is the image {}",
        source.name,
        source.image
    );
    let reason = Diagnostic::unread(Code::CatalogImage, cause)
        .help("check that, and state it under `image` in rolecast.yaml");
    (
        reason,
        Fingerprint::of((&source.name, &source.declared, repository_of(&source.image))),
    )
}

/// Tags that move together, as those of a mirror do, are no change.
fn overridden(source: &Source) -> Option<(Diagnostic, Fingerprint)> {
    let declared = source
        .declared
        .as_ref()
        .filter(|declared| **declared != source.image)?;
    let version = |image: &str| image[repository_of(image).len()..].to_owned();
    let odd_version = Some(version(declared)).filter(|own| *own != version(&source.image));
    let cause = message!(
        "the catalog {} is {} in the input, but the setting `image` has {} read in its place",
        source.name,
        declared,
        source.image
    );
    let reason =
        Diagnostic::unread(Code::CatalogImage, cause).help("check that both hold the same");
    Some((
        reason,
        Fingerprint::of((&source.name, repository_of(declared), odd_version)),
    ))
}
