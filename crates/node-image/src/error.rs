use std::io;

use crate::{Tool, recipe};

use kubewright_node::{Failure, with_causes};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Docker cannot {action}")]
    Docker { action: &'static str, source: bollard::errors::Error },
    #[error("nodes made from packages need Docker on amd64, and this one runs on {0}")]
    UnsupportedCpu(String),
    #[error(
        "cannot pull {} ({pull_failure}), and making Debian here needs {}",
        recipe::DEBIAN_IMAGE,
        tools.iter().map(Tool::to_string).collect::<Vec<_>>().join(" and ")
    )]
    MissingTools { tools: Vec<Tool>, pull_failure: String },
    #[error("mmdebstrap cannot make the base system:\n{log}")]
    Mmdebstrap { log: String },
    #[error("cannot {purpose} in a build container (exit status {status}):\n{log}")]
    Script { purpose: &'static str, status: i64, log: String },
    #[error("Debian has etcd {found}, but this version of kubewright expects {expected}")]
    EtcdVersion { expected: &'static str, found: String },
    #[error(transparent)]
    Artifacts(#[from] kubewright_artifacts::Error),
    /// The message names the path.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Docker { .. } => {
                Some("check that Docker is running and that its disk has 3 GB free".to_owned())
            }
            Self::MissingTools { tools, .. } => {
                let packages: Vec<_> = tools.iter().map(|tool| tool.debian_package()).collect();
                Some(format!(
                    "run `sudo apt-get install {}`, or let Docker reach its registry",
                    packages.join(" ")
                ))
            }
            Self::Mmdebstrap { .. } => Some(
                "mmdebstrap needs a Debian mirror, a debian-archive-keyring that knows Debian 13, \
                 and either root or the package uidmap with a range in /etc/subuid"
                    .to_owned(),
            ),
            Self::EtcdVersion { .. } => Some(format!(
                "upgrade kubewright; if Debian's etcd is the older one, run `docker image rm {}` \
                 to have the base system made again",
                recipe::base_tag()
            )),
            Self::Artifacts(error) => error.hint(),
            Self::Io(error) if error.kind() == io::ErrorKind::StorageFull => {
                Some("a build needs 2 GB free on the disk that holds the cache".to_owned())
            }
            Self::UnsupportedCpu(_) | Self::Script { .. } | Self::Io(_) => None,
        }
    }

    pub(crate) fn docker(action: &'static str) -> impl Fn(bollard::errors::Error) -> Self {
        move |source| Self::Docker { action, source }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { hint: error.hint(), ..Self::permanent(with_causes(&error)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_tools_are_named_with_the_command_that_installs_them() {
        let tools = vec![Tool::Mmdebstrap, Tool::DebianKeyring];
        let error = Error::MissingTools { tools, pull_failure: "no route".to_owned() };
        assert_eq!(
            error.to_string(),
            "cannot pull debian:13 (no route), and making Debian here needs mmdebstrap and \
             debian-archive-keyring"
        );
        let hint = error.hint().unwrap();
        assert!(hint.contains("apt-get install mmdebstrap debian-archive-keyring"), "{hint}");
    }
}
