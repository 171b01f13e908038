//! Address ranges, ports, sources of traffic, host names and URLs.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net};

use super::names::is_dns_name;
use super::{Invalid, PoolName};
use crate::suggest;

pub(super) fn parse_range(text: &str) -> Result<Ipv4Net, Invalid> {
    let (message, hint) = match (text.parse(), text.parse()) {
        (Ok(IpNet::V4(range)), _) if range == range.trunc() => return Ok(range),
        (Ok(IpNet::V4(range)), _) => (
            "has host bits set",
            format!("write `{}`, the range that holds this address", range.trunc()),
        ),
        (Ok(IpNet::V6(_)), _) | (_, Ok(IpAddr::V6(_))) => {
            ("is IPv6, which is not supported", "use an IPv4 range such as `10.0.0.0/16`".into())
        }
        (_, Ok(IpAddr::V4(_))) => (
            "is an address, not a range",
            format!("add a prefix length; `{text}/32` is this address alone"),
        ),
        _ => ("is not an address range", "write an IPv4 range such as `10.0.0.0/16`".into()),
    };
    Err(Invalid::new(format!("`{text}` {message}"), hint))
}

pub(super) fn parse_ipv4(text: &str) -> Result<Ipv4Addr, Invalid> {
    text.parse().map_err(|_| {
        Invalid::new(format!("`{text}` is not an IPv4 address"), "write one such as `10.0.0.10`")
    })
}

fn is_host(text: &str) -> bool {
    // Without this, a mistyped address such as 10.0.0.256 would pass as a DNS name.
    let numeric = text.bytes().all(|b| b.is_ascii_digit() || b == b'.');
    text.parse::<IpAddr>().is_ok() || (!numeric && is_dns_name(&text.to_ascii_lowercase()))
}

pub(super) fn check_host(text: &str) -> Result<(), Invalid> {
    // An alias in ~/.ssh/config may hold underscores.
    is_host(&text.replace('_', "-")).then_some(()).ok_or_else(|| {
        Invalid::new(
            format!("`{text}` is not a host name or an IP address"),
            "write the host alone, such as `192.0.2.10`; `user` and `port` are keys of their own",
        )
    })
}

pub(super) fn check_certificate_name(text: &str) -> Result<(), Invalid> {
    let name = text.replace("{address}", "192.0.2.1");
    let valid = match name.strip_prefix("*.") {
        Some(domain) => is_host(domain) && domain.parse::<IpAddr>().is_err(),
        None => is_host(&name),
    };
    // kubeadm refuses upper case in a certificate's DNS names.
    (valid && name == name.to_ascii_lowercase()).then_some(()).ok_or_else(|| {
        Invalid::new(
            format!("`{text}` is not a DNS name, a wildcard or an IP address"),
            "write it in lower case with no scheme or port, such as `k8s.example.com`, \
             `*.example.com` or `{address}.example.com`",
        )
    })
}

pub(super) fn check_endpoint(text: &str) -> Result<(), Invalid> {
    let valid = match text.rsplit_once(':') {
        Some((host, port)) => is_host(host) && parse_port(port).is_some(),
        None => is_host(text),
    };
    valid.then_some(()).ok_or_else(|| {
        Invalid::new(
            format!("`{text}` is not a host with an optional port"),
            "write it with no scheme or path, such as `lb.example.com:6443`",
        )
    })
}

/// The message leaves the URL out, since it may hold a password.
pub(super) fn check_url(text: &str, schemes: &[&str]) -> Result<(), Invalid> {
    let rest = schemes.iter().find_map(|scheme| text.strip_prefix(scheme));
    if rest.is_some_and(|rest| !rest.is_empty() && !rest.contains(char::is_whitespace)) {
        return Ok(());
    }
    Err(Invalid::new(
        "this is not a URL of a kind that is supported here",
        format!("start it with {}, and use no spaces", suggest::either(schemes)),
    ))
}

pub(super) fn check_http_url(text: &str) -> Result<(), Invalid> {
    check_url(text, &["https://", "http://"])?;
    url::Url::parse(text).map(drop).map_err(|cause| {
        Invalid::new(
            format!("this is not a URL: {cause}"),
            "check its host and port; in a password, write `/`, `?` and `#` as `%2F`, `%3F` and `%23`",
        )
    })
}

fn parse_port(text: &str) -> Option<u16> {
    text.trim().parse().ok().filter(|port| *port > 0)
}

/// One port, or the ports from `first` to `last`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortRange {
    pub first: u16,
    pub last: u16,
}

impl FromStr for PortRange {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (parse_port(first), parse_port(last)) {
            (Some(first), Some(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(Invalid::new(
                format!("`{text}` is not a port or a range of ports"),
                "write a port from 1 to 65535, or two with the lower first, such as `7000-7010`",
            )),
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last {
            write!(f, "{}", self.first)
        } else {
            write!(f, "{}-{}", self.first, self.last)
        }
    }
}

/// One end of a flow of traffic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Range(Ipv4Net),
    Nodes,
    ControlPlane,
    Bastion,
    Pool(PoolName),
}

impl FromStr for Source {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Some(pool) = text.strip_prefix("pool:") {
            return pool.trim_start().parse().map(Self::Pool);
        }
        match text {
            "nodes" => Ok(Self::Nodes),
            "control-plane" => Ok(Self::ControlPlane),
            "bastion" => Ok(Self::Bastion),
            _ if text.contains(['.', ':', '/']) => parse_range(text).map(Self::Range),
            _ => {
                let forms = ["nodes", "control-plane", "bastion", "pool:NAME", "198.51.100.0/24"];
                Err(suggest::unknown_choice(text, &forms))
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) => range.fmt(f),
            Self::Nodes => f.write_str("nodes"),
            Self::ControlPlane => f.write_str("control-plane"),
            Self::Bastion => f.write_str("bastion"),
            Self::Pool(pool) => write!(f, "pool:{pool}"),
        }
    }
}

serde_as_text!(PortRange, Source);
