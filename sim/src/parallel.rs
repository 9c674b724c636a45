//! Independent runs, on every core.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

/// `work` of each item, in the items' order. `progress` is told the share that is done.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync, mut progress: impl FnMut(f64)) -> Vec<R> {
    let (next, (sender, finished)) = (AtomicUsize::new(0), mpsc::channel());
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        for sender in vec![sender; std::thread::available_parallelism().map_or(1, usize::from)] {
            let (next, work) = (&next, &work);
            scope.spawn(move || {
                let mut claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                    .take_while(|&index| index < items.len());
                claims.try_for_each(|index| sender.send((index, work(&items[index]))).ok())
            });
        }
        (1..)
            .zip(finished)
            .inspect(|&(count, _)| progress(f64::from(count) / items.len() as f64))
            .map(|(_, result)| result)
            .collect()
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
