//! The checks that a user may overrule.

use std::fmt;
use std::str::FromStr;

use kubewright_node::NodeName;

pub(crate) const SYSTEM: &str = "system";
pub(crate) const ARCHITECTURE: &str = "architecture";
pub(crate) const MEMORY: &str = "memory";
pub(crate) const DISK: &str = "disk";
pub(crate) const SWAP: &str = "swap";
pub(crate) const CLOCK: &str = "clock";
pub(crate) const NAME: &str = "name";
pub(crate) const MACHINE_ID: &str = "machine-id";
pub(crate) const PORTS: &str = "ports";
pub(crate) const FILES: &str = "files";
pub(crate) const RUNTIME: &str = "runtime";
pub(crate) const HOST_KEY: &str = "host-key";
pub(crate) const CHANGED_HOST_KEY: &str = "changed-host-key";
pub(crate) const UNREACHABLE: &str = "unreachable";

const FOR_ANY_HOST: [&str; 12] = [
    SYSTEM,
    ARCHITECTURE,
    MEMORY,
    DISK,
    SWAP,
    CLOCK,
    NAME,
    MACHINE_ID,
    PORTS,
    FILES,
    RUNTIME,
    HOST_KEY,
];
/// Each is the user's word about one machine, so it cannot stand in a script for all of them.
const FOR_ONE_HOST: [&str; 2] = [CHANGED_HOST_KEY, UNREACHABLE];

/// `CHECK`, or `CHECK:HOST`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Waiver {
    check: &'static str,
    host: Option<String>,
}

impl Waiver {
    pub(crate) fn of(check: &'static str, host: &NodeName) -> Self {
        Self { check, host: Some(host.to_string()) }
    }
}

impl FromStr for Waiver {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, host) =
            text.split_once(':').map_or((text, None), |(name, host)| (name, Some(host)));
        let mut checks = FOR_ANY_HOST.into_iter().chain(FOR_ONE_HOST);
        let Some(check) = checks.find(|check| *check == name) else {
            let (any, one) = (FOR_ANY_HOST.join(", "), FOR_ONE_HOST.join(", "));
            return Err(format!("the checks are {any}, {one}"));
        };
        if host.map_or(FOR_ONE_HOST.contains(&check), str::is_empty) {
            return Err(format!("name the host, as in `{check}:cp-a`"));
        }
        Ok(Self { check, host: host.map(str::to_owned) })
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.check)?;
        self.host.iter().try_for_each(|host| write!(f, ":{host}"))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Waivers(pub Vec<Waiver>);

impl Waivers {
    pub(crate) fn cover(&self, check: &str, host: &NodeName) -> bool {
        self.0.iter().any(|waiver| {
            waiver.check == check && waiver.host.as_ref().is_none_or(|name| name == host.as_str())
        })
    }
}
