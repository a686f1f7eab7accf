//! A time limit that suits a release build of llc and a debug build alike.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// The limit is this much, and so many times the slowest run.
const GRACE: Duration = Duration::from_secs(3);
const FACTOR: u32 = 5;

/// The largest input and the longest time among the runs that succeeded.
#[derive(Debug, Default)]
pub(super) struct Pace(Mutex<(usize, Duration)>);

impl Pace {
    pub(super) fn record(&self, bytes: usize, time: Duration) {
        let mut most = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *most = (most.0.max(bytes), most.1.max(time));
    }

    /// `None` for an input that is much larger than any so far.
    pub(super) fn limit(&self, bytes: usize) -> Option<Duration> {
        let (largest, longest) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (largest > 0 && bytes / 3 <= largest).then(|| GRACE + FACTOR * longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_follows_the_slowest_run_and_covers_only_similar_inputs() {
        let pace = Pace::default();
        assert_eq!(pace.limit(1), None);
        pace.record(1000, Duration::from_secs(4));
        pace.record(10, Duration::from_secs(1));
        assert_eq!(pace.limit(2000), Some(Duration::from_secs(23)));
        assert_eq!(pace.limit(100_000), None);
    }
}
