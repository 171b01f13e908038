use std::io;
use std::path::PathBuf;

use kubewright_node::{Cpu, Failure, with_causes};
use kubewright_spec::versions::SUPPORTED_MINORS;
use oci_client::errors::{OciDistributionError as RegistryError, OciErrorCode};
use reqwest::StatusCode;

use crate::BundleFault;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot download {url}")]
    Download { url: String, source: reqwest::Error },
    #[error("{url} has the wrong SHA-256: expected {expected}, got {actual}")]
    Checksum { url: String, expected: String, actual: String },
    #[error("{url} has changed: the state pins its SHA-256 as {pinned}, but it is {actual}")]
    Pin { url: String, pinned: String, actual: String },
    #[error("`{0}` is not a SHA-256 checksum of 64 hexadecimal digits")]
    MalformedChecksum(String),
    #[error("{url} is a web page, not a checksum file")]
    WebPage { url: String },
    #[error("{url} holds no SHA-256 of {file}")]
    MissingChecksum { url: String, file: String },
    #[error("Kubernetes {0} is not supported")]
    UnsupportedVersion(String),
    /// The value is left out, since it may hold a password.
    #[error("`artifacts.mirrors.{key}` {problem}")]
    Mirror { key: &'static str, problem: &'static str },
    #[error("cannot pull {image}")]
    Pull { image: String, source: Box<RegistryError> },
    #[error("{image} has no build for linux/{cpu}")]
    MissingPlatform { image: String, cpu: Cpu },
    #[error("{} {fault}", path.display())]
    Bundle { path: PathBuf, fault: BundleFault },
    #[error("cannot write the bundle {}", path.display())]
    WriteBundle { path: PathBuf, source: io::Error },
    #[error("cannot unpack {}", package.display())]
    Unpack { package: PathBuf, source: Box<rattler_package_streaming::ExtractError> },
    #[error("none of the packages holds bin/{0}")]
    MissingBinary(String),
    /// The message names the path.
    #[error(transparent)]
    Io(#[from] io::Error),
}

const NETWORK_HINT: &str = "check the network, HTTPS_PROXY and the system's root certificates, \
                            then run the command again; finished downloads are kept";

impl Error {
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Download { source, .. } if source.status() == Some(StatusCode::NOT_FOUND) => {
                "check that `kubernetes.version` is a published release, and that a mirror holds \
                 each file and its checksum file as MIRROR/HOST/PATH of the official address"
            }
            Self::Download { .. } => NETWORK_HINT,
            Self::Checksum { .. } => {
                "the file was discarded; a proxy or mirror may have changed it on the way"
            }
            Self::Pin { .. } => {
                "a published file never changes, so find out why the mirror or a proxy now serves \
                 another one"
            }
            Self::WebPage { .. } | Self::MissingChecksum { .. } => {
                "a proxy or a login page may have answered; a mirror must serve upstream's \
                 checksum files as they are"
            }
            Self::UnsupportedVersion(_) => {
                let (oldest, newest) = SUPPORTED_MINORS.into_inner();
                return Some(format!("use a release of 1.{oldest} to 1.{newest}"));
            }
            Self::Mirror { .. } => "write it like https://mirror.example.com:8443/kubernetes",
            Self::Pull { source, .. } => match **source {
                RegistryError::RequestError(_) => NETWORK_HINT,
                RegistryError::UnauthorizedError { .. } => {
                    "a bundle is pulled with no login, so the registry must allow that"
                }
                RegistryError::RegistryError { .. } => {
                    "check that `kubernetes.version` is a published release, and that a mirror \
                     holds each image under upstream's name and tag"
                }
                _ => return None,
            },
            Self::MissingPlatform { .. } => {
                "copy all platforms to the mirror, as `skopeo copy --all` does"
            }
            Self::Bundle { fault, .. } => fault.hint(),
            Self::Io(error) if error.kind() == io::ErrorKind::StorageFull => {
                "free some space on the disk that holds the cache"
            }
            Self::MalformedChecksum(_)
            | Self::WriteBundle { .. }
            | Self::Unpack { .. }
            | Self::MissingBinary(_)
            | Self::Io(_) => return None,
        };
        Some(hint.to_owned())
    }

    pub(crate) fn download(url: &str) -> impl Fn(reqwest::Error) -> Self {
        move |source| Self::Download { url: url.to_owned(), source: source.without_url() }
    }

    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Download { source, .. } => request_may_work_again(source),
            Self::Pull { source, .. } => match &**source {
                RegistryError::RequestError(source) => request_may_work_again(source),
                RegistryError::ServerError { code, .. } => {
                    StatusCode::from_u16(*code).is_ok_and(status_may_pass)
                }
                RegistryError::RegistryError { envelope, .. } => {
                    envelope.errors.iter().any(|error| error.code == OciErrorCode::Toomanyrequests)
                }
                _ => false,
            },
            _ => false,
        }
    }
}

/// Whatever may work again has been tried again already.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { hint: error.hint(), ..Self::permanent(with_causes(&error)) }
    }
}

fn request_may_work_again(error: &reqwest::Error) -> bool {
    error.status().map_or(!error.is_builder() && !error.is_redirect(), status_may_pass)
}

fn status_may_pass(status: StatusCode) -> bool {
    matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
        || status.is_server_error()
}
