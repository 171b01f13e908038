//! What keeps a resource from being deleted: something that will go by itself, or somebody else's.

use std::time::Duration;

use kubewright_node::Failure;
use tokio::time::Instant;

/// What has just been deleted may still be listed for a moment.
const GRACE: Duration = Duration::from_secs(5);
/// For a refusal whose cause we cannot see.
const PATIENCE: Duration = Duration::from_mins(2);
const HINT: &str =
    "kubewright deletes only what is the cluster's; remove or move that, and run the command again";

/// Each described for the user.
#[derive(Debug, Default)]
pub struct Blockers {
    pub lingering: Vec<String>,
    pub foreign: Vec<String>,
}

pub struct Siege<'a> {
    id: &'a str,
    /// Since when nothing has been in the way that would go by itself.
    since: Instant,
}

impl<'a> Siege<'a> {
    pub fn new(id: &'a str) -> Self {
        Self { id, since: Instant::now() }
    }

    /// Gives what to wait for, or fails if waiting is of no use. `refusal` is the cloud's.
    pub fn weigh(&mut self, blockers: Blockers, refusal: &str) -> Result<String, Failure> {
        let Blockers { mut lingering, foreign } = blockers;
        if !foreign.is_empty() {
            let cause = format!("{} is in use by {}", self.id, foreign.join(", "));
            return if self.since.elapsed() > GRACE {
                Err(Failure::permanent(cause).with_hint(HINT))
            } else {
                Ok(cause)
            };
        }
        if let Some(first) = lingering.pop() {
            self.since = Instant::now();
            return Ok(format!("{first} to go"));
        }
        if self.since.elapsed() > PATIENCE {
            Err(Failure::permanent(refusal).with_hint(HINT))
        } else {
            Ok("it to be free".to_owned())
        }
    }
}
