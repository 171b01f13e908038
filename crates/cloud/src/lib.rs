//! What the cloud providers have in common.

pub mod baking;
pub mod checks;
pub mod crews;
mod deletions;
mod environment;
pub mod fields;
pub mod first_contact;
pub mod fronts;
mod names;
pub mod openings;
pub mod pins;
mod reach;
pub mod rules;
mod siege;
pub mod sketch;
mod stages;
pub mod tags;
pub mod user_data;
mod wait;
pub mod web;

use kubewright_node::{Failure, FailureKind};
use kubewright_plan::Refusal;

pub use deletions::delete_after;
pub use environment::Environment;
pub use names::{Mark, Names, OWNER_KEY};
pub use reach::{KeyFiles, Reach, Station};
pub use siege::{Blockers, Siege};
pub use stages::Stages;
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

/// After a part of a step has been done, only a new listing tells what is left.
pub fn unfinished(failure: Failure) -> Failure {
    match failure.kind {
        FailureKind::Transient => Failure { kind: FailureKind::OutcomeUnknown, ..failure },
        _ => failure,
    }
}
