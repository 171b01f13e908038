//! Which name servers pods get. One on the node's loopback would lead CoreDNS to itself.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::Result;

use crate::{disk, paths};

/// The second has the servers behind systemd-resolved's stub.
const CANDIDATES: [&str; 2] = ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"];

/// With no usable server, pods ask the node's own address, where its resolver may listen too.
pub(super) fn choose(node: Ipv4Addr) -> Result<()> {
    let serves_pods = |path: &&str| fs_err::read_to_string(path).is_ok_and(|text| is_usable(&text));
    let Some(chosen) = CANDIDATES.into_iter().find(serves_pods) else {
        let text = format!("nameserver {node}\n");
        return disk::write(paths::POD_RESOLV_CONF, text.as_bytes(), disk::PUBLIC);
    };
    if !fs_err::read_link(paths::POD_RESOLV_CONF).is_ok_and(|target| target == *chosen) {
        fs_err::create_dir_all(paths::CONFIGURATION)?;
        disk::remove(paths::POD_RESOLV_CONF)?;
        fs_err::os::unix::fs::symlink(chosen, paths::POD_RESOLV_CONF)?;
    }
    Ok(())
}

fn is_usable(resolv_conf: &str) -> bool {
    let server = |line: &str| {
        line.trim().strip_prefix("nameserver")?.split_whitespace().next()?.parse::<IpAddr>().ok()
    };
    let servers: Vec<_> = resolv_conf.lines().filter_map(server).collect();
    !servers.is_empty() && !servers.iter().any(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_a_loopback_server_or_none_is_of_no_use_to_pods() {
        assert!(is_usable("# nameserver 127.0.0.1\nsearch lan\nnameserver\t10.0.0.2 # ours\n"));
        for text in ["", "nameserver 127.0.0.53", "nameserver 10.0.0.2\nnameserver ::1"] {
            assert!(!is_usable(text), "{text}");
        }
    }
}
