use std::path::PathBuf;

use crate::state::FORMAT;
use crate::{Holder, KEY_VARIABLE};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the state in {place} has format {found}, and this kubewright reads formats up to {FORMAT}"
    )]
    NewerFormat { place: String, found: u64 },
    #[error("the state in {place} is damaged: {cause}")]
    Damaged { place: String, cause: String },
    #[error("the state in {place} is that of the cluster {found}")]
    OtherCluster { place: String, found: String },
    #[error("the age key from {key} cannot decrypt the state in {place}")]
    WrongKey { place: String, key: String, recipients: Vec<String> },
    #[error("there is no age key: {KEY_VARIABLE} is not set and {} does not exist", .0.display())]
    NoKey(PathBuf),
    #[error("cannot use the age key from {key}: {cause}")]
    BadKey { key: String, cause: String },
    #[error("there is an age key already, from {0}")]
    KeyExists(String),
    #[error("cannot encrypt the state to `state.recipients`: {0}")]
    BadRecipient(String),
    #[error("the state in {0} changed while this command ran")]
    Conflict(String),
    #[error("the state is locked by {}", .0.as_ref().map_or("another command".to_owned(), Holder::to_string))]
    Locked(Option<Holder>),
    #[error("this command does not hold the lock on the state in {place}: {cause}")]
    LockLost { place: String, cause: String },
    /// The settings are unusable, or a request failed.
    #[error("cannot {action} {place}: {cause}")]
    Bucket { action: &'static str, place: String, cause: String, hint: &'static str },
    #[error("{place} cannot hold a lock: the store {fault}")]
    UnfitStore { place: String, fault: &'static str },
    /// The message names the path.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NewerFormat { .. } => "upgrade kubewright; nothing was changed".to_owned(),
            Self::Damaged { .. } => "put back a copy of the state; nothing was changed".to_owned(),
            Self::OtherCluster { .. } => {
                "a cluster cannot be renamed; put its name and its folder back".to_owned()
            }
            Self::WrongKey { recipients, .. } => {
                format!(
                    "set {KEY_VARIABLE} to the secret key of {}, or have its owner add your public \
                     key to `state.recipients` and apply",
                    recipients.join(" or ")
                )
            }
            Self::NoKey(_) => format!(
                "set {KEY_VARIABLE} to the key that the cluster was created with; for a new cluster, run \
                 `kubewright key generate`"
            ),
            Self::BadKey { .. } => {
                "an age key is a line that starts with AGE-SECRET-KEY-".to_owned()
            }
            Self::KeyExists(_) => {
                "clusters may depend on it, so it is kept; `kubewright key show` shows it"
                    .to_owned()
            }
            Self::BadRecipient(_) => "`kubewright key show` prints a user's public key".to_owned(),
            Self::Conflict(_) => {
                "do not edit or move the state during a command; run the command again".to_owned()
            }
            Self::Locked(_) => {
                "wait for that command or stop it; the lock ends with its process".to_owned()
            }
            Self::LockLost { .. } => "run the command again; it resumes from here".to_owned(),
            Self::Bucket { hint, .. } => (*hint).to_owned(),
            Self::UnfitStore { .. } => {
                "two commands could run at once; use a store that honours conditional writes, with \
                 no proxy that drops their headers"
                    .to_owned()
            }
            Self::Io(_) => return None,
        })
    }
}
