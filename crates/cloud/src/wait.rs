//! Waiting for a cloud, which can only be polled.

use std::time::Duration;

use kubewright_engine::ChangeContext;
use kubewright_node::Failure;
use tokio::time::Instant;

const FIRST_POLL: Duration = Duration::from_millis(250);
const LAST_POLL: Duration = Duration::from_secs(5);

/// Polls until `look` has nothing more to wait for. Otherwise it says what that is.
pub async fn wait(
    context: ChangeContext<'_>,
    limit: Duration,
    mut look: impl AsyncFnMut() -> Result<Option<String>, Failure>,
) -> Result<(), Failure> {
    let (since, mut pause, mut told) = (Instant::now(), FIRST_POLL, String::new());
    while let Some(awaited) = look().await? {
        if since.elapsed() > limit {
            let seconds = limit.as_secs();
            return Err(Failure::permanent(format!("waited {seconds} s in vain for {awaited}")));
        }
        if awaited != told {
            (context.progress)(&format!("waiting for {awaited}"));
            told = awaited;
        }
        let slept = context.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        slept.ok_or_else(|| Failure::outcome_unknown("interrupted"))?;
        pause = LAST_POLL.min(pause * 2);
    }
    Ok(())
}
