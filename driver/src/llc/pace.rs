//! A limit on CPU time that suits a release build of llc and a debug build alike.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// The limit is so many times what the slowest run suggests.
const FACTOR: f64 = 3.0;
/// However small the input, llc takes about this share of a batch's time to start.
const START: f64 = 0.25;

/// The largest input and the longest time among the runs that succeeded.
#[derive(Debug, Default)]
pub(super) struct Pace(Mutex<(usize, Duration)>);

impl Pace {
    pub(super) fn record(&self, bytes: usize, time: Duration) {
        let mut most = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *most = (most.0.max(bytes), most.1.max(time));
    }

    /// In seconds. `None` until a run has succeeded.
    pub(super) fn limit(&self, bytes: usize) -> Option<u64> {
        let (largest, longest) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let share = (largest > 0).then(|| START.max(bytes as f64 / largest as f64))?;
        Some((FACTOR * share * longest.as_secs_f64()) as u64 + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_follows_the_slowest_run_and_the_size() {
        let pace = Pace::default();
        assert_eq!(pace.limit(1), None);
        pace.record(1000, Duration::from_secs(4));
        pace.record(10, Duration::from_secs(1));
        assert_eq!(pace.limit(2000), Some(25));
        assert_eq!(pace.limit(10), Some(4));
    }
}
