//! Short stand-ins for content, to tell whether two sides of a comparison hold the same thing.

use sha2::{Digest, Sha256};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// Equal for equal content within one run. The hash is keyed at random for each run, so that
/// nobody can prepare two contents that pass as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(content: impl Hash) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(KEY.hash_one(content))
    }

    /// The same in whatever order the parts come.
    pub fn of_all(parts: impl IntoIterator<Item = Fingerprint>) -> Self {
        let mut parts: Vec<Self> = parts.into_iter().collect();
        parts.sort_unstable();
        Self::of(parts)
    }

    /// For content that is unknown, and so must never count as unchanged.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self::of(("unique", NEXT.fetch_add(1, Ordering::Relaxed)))
    }
}

/// The first `bytes` of the SHA-256 of `text`, in hex. Unlike a fingerprint, it is the same in
/// every run.
pub(crate) fn short_hash(text: &str, bytes: usize) -> String {
    Sha256::digest(text)
        .iter()
        .take(bytes)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
