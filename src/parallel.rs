//! The one place that starts worker threads.

use rayon::prelude::*;

/// Maps `items` in order, on all cores. Starting the pool costs more than one item does.
pub fn map<'a, T: Sync, U: Send>(items: &'a [T], work: impl Fn(&'a T) -> U + Sync + Send) -> Vec<U> {
    if items.len() < 2 { items.iter().map(work).collect() } else { items.par_iter().map(work).collect() }
}
