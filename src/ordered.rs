//! Parallel work with results in a stable order.

use std::collections::BTreeMap;
use std::sync::mpsc;

use rayon::iter::{ParallelBridge, ParallelIterator};

/// Runs `work` on every item in rayon's global pool, and hands the results to `sink` in the items'
/// order, each as soon as those before it are done.
pub(crate) fn in_order<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut sink: impl FnMut(R),
) {
    let (sender, receiver) = mpsc::channel();
    let work = &work;
    rayon::in_place_scope(|scope| {
        scope.spawn(move |_| {
            // A bridge takes the items first to last, so results seldom wait for long.
            let items = items.iter().enumerate().par_bridge();
            items.for_each(|(index, item)| _ = sender.send((index, work(item))));
        });
        let (mut waiting, mut next) = (BTreeMap::new(), 0);
        for (index, result) in receiver {
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&next) {
                sink(result);
                next += 1;
            }
        }
    });
}
