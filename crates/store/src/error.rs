use std::path::PathBuf;

use crate::{FORMAT, Holder, KEY_VARIABLE};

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
    #[error("the state in {0} changed while this command ran")]
    Conflict(String),
    #[error("the state is locked by {}", .0.as_ref().map_or("another command".to_owned(), Holder::to_string))]
    Locked(Option<Holder>),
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
                format!("set {KEY_VARIABLE} to the secret key of {}", recipients.join(" or "))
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
            Self::Conflict(_) => {
                "do not edit or move the state during a command; run the command again".to_owned()
            }
            Self::Locked(_) => {
                "wait for that command or stop it; the lock ends with its process".to_owned()
            }
            Self::Io(_) => return None,
        })
    }
}
