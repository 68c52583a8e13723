//! The one place that starts worker threads. Results never depend on how many there are.

use std::cmp::Ordering;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

pub(crate) use rayon::join;

/// Maps `items` in order, on all cores.
pub(crate) fn map<'a, T: Sync, U: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> U + Sync + Send,
) -> Vec<U> {
    map_in_runs(items, usize::MAX, work)
}

/// For items that are too cheap to hand out one by one.
pub(crate) fn map_batches<'a, T: Sync, U: Send>(
    items: &'a [T],
    size: usize,
    work: impl Fn(&'a [T]) -> U + Sync + Send,
) -> Vec<U> {
    map(&items.chunks(size).collect::<Vec<_>>(), |batch| work(batch))
}

pub(crate) fn sort_by<T: Send>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync) {
    if items.len() < 1024 {
        items.sort_unstable_by(compare)
    } else {
        items.par_sort_unstable_by(compare)
    }
}

/// For items that take long, and unequally so: each is handed out by itself.
pub(crate) fn map_slow<'a, T: Sync, U: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> U + Sync + Send,
) -> Vec<U> {
    map_in_runs(items, 1, work)
}

/// A thread takes at most `longest` items at a time. Starting the pool costs more than one item does.
fn map_in_runs<'a, T: Sync, U: Send>(
    items: &'a [T],
    longest: usize,
    work: impl Fn(&'a T) -> U + Sync + Send,
) -> Vec<U> {
    if items.len() < 2 {
        items.iter().map(work).collect()
    } else {
        items.par_iter().with_max_len(longest).map(work).collect()
    }
}

/// For work that waits on a server: four at a time, however many cores there are. These threads
/// take on no other work while they wait, so they may hold a lock.
pub(crate) fn map_waiting<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let take = || {
            let position = next.fetch_add(1, Relaxed);
            Some((position, work(items.get(position)?)))
        };
        std::iter::from_fn(take).collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..items.len().min(4))
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok())
            .collect();
        let mut results = worker();
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    });
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
