//! Independent runs, on every core.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

/// Returns `work` of each item, in the items' order. `progress` is told the share that is done.
///
/// A run uses rayon too, and a thread that waits inside one steals other jobs. With `par_iter` it could steal a whole
/// further run, which would take that run's memory and hold up the first. `par_bridge` gives a thread one item at a time.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync, progress: impl Fn(f64) + Sync) -> Vec<R> {
    let done = AtomicUsize::new(0);
    let run = |(index, item)| {
        let result = work(item);
        progress((done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / items.len() as f64);
        (index, result)
    };
    let mut results: Vec<(usize, R)> = items.iter().enumerate().par_bridge().map(run).collect();
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_waits_inside_a_run_starts_no_other() {
        let (items, running) = (Vec::from_iter(0..64), AtomicUsize::new(0));
        let work = |&item: &u32| {
            let others = running.fetch_add(1, Ordering::Relaxed);
            rayon::yield_now();
            running.fetch_sub(1, Ordering::Relaxed);
            (item, others)
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert_eq!(pool.install(|| map(&items, work, drop)), Vec::from_iter(items.iter().map(|&item| (item, 0))));
    }
}
