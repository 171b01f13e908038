//! The pauses between looks at something that Rancher does in its own time.

use std::time::Duration;

use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(crate) struct Wait {
    since: Instant,
    limit: Duration,
    pause: Duration,
}

impl Wait {
    pub(crate) fn at_most(limit: Duration) -> Self {
        Self { since: Instant::now(), limit, pause: FIRST_PAUSE }
    }

    /// Pauses, or gives `false` when the time is up.
    pub(crate) async fn goes_on(&mut self) -> bool {
        let left = self.limit.saturating_sub(self.since.elapsed());
        if left.is_zero() {
            return false;
        }
        sleep(self.pause.min(left)).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        true
    }

    pub(crate) fn seconds(&self) -> u64 {
        self.limit.as_secs()
    }
}
