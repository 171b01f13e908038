//! What the cloud providers have in common.

mod pins;
mod reach;
mod siege;
pub mod tags;
pub mod user_data;
mod wait;

use kubewright_plan::Refusal;

pub use pins::pin;
pub use reach::{KeyFiles, Reach, Station};
pub use siege::{Blockers, Siege};
pub use wait::wait;

/// What a provider's listings are for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Converge { refresh_images: bool },
    Destroy { delete_backups: bool, delete_volumes: bool },
}

impl Default for Purpose {
    fn default() -> Self {
        Self::Converge { refresh_images: false }
    }
}

pub fn refusal(message: impl Into<String>, hint: impl Into<String>) -> Refusal {
    Refusal::Provider { message: message.into(), hint: hint.into() }
}
