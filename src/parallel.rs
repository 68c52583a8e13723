//! The one place that starts worker threads. Results never depend on how many there are.

use std::cmp::Ordering;

pub(crate) use rayon::join;
use rayon::prelude::*;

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
