use std::io;
use std::path::PathBuf;

use reqwest::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot download {url}")]
    Download { url: String, source: reqwest::Error },
    #[error("{url} has the wrong SHA-256: expected {expected}, got {actual}")]
    Checksum { url: String, expected: String, actual: String },
    #[error("`{0}` is not a SHA-256 checksum of 64 hexadecimal digits")]
    MalformedChecksum(String),
    #[error("cannot unpack {}", package.display())]
    Unpack { package: PathBuf, source: Box<rattler_package_streaming::ExtractError> },
    #[error("none of the packages holds bin/{0}")]
    MissingBinary(String),
    /// The message names the path.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Download { .. } => {
                "check the network, HTTPS_PROXY and the system's root certificates, then run the \
                 command again; finished downloads are kept"
            }
            Self::Checksum { .. } => {
                "the file was discarded; a proxy or mirror may have changed it on the way"
            }
            Self::Io(error) if error.kind() == io::ErrorKind::StorageFull => {
                "free some space on the disk that holds the cache"
            }
            Self::MalformedChecksum(_)
            | Self::Unpack { .. }
            | Self::MissingBinary(_)
            | Self::Io(_) => return None,
        };
        Some(hint.to_owned())
    }

    pub(crate) fn is_transient(&self) -> bool {
        let Self::Download { source, .. } = self else { return false };
        match source.status() {
            Some(StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => true,
            Some(status) => status.is_server_error(),
            None => !source.is_builder() && !source.is_redirect(),
        }
    }
}
