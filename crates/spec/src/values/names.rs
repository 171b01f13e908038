//! Names of clusters, pools and hosts.

use super::Invalid;

/// Load balancer names hold 32 characters, and ours add a suffix to the cluster's name.
pub const MAX_NAME_LENGTH: usize = 24;

checked_string!(
    /// A cluster's name, in a form that every cloud accepts inside the names of its resources.
    ClusterName,
    |text| check_short_name("cluster", text)
);

checked_string!(
    /// The name of a pool of workers.
    PoolName,
    check_pool_name
);

checked_string!(
    /// The name of an existing machine, which becomes the name of its Kubernetes node.
    HostName,
    check_host_name
);

fn check_pool_name(text: &str) -> Result<(), Invalid> {
    if text == "control-plane" {
        return Err(Invalid::new(
            "the pool name `control-plane` is reserved",
            "set control planes under the top-level key `controlPlane`, or rename the pool",
        ));
    }
    check_short_name("pool", text)
}

fn check_short_name(kind: &str, text: &str) -> Result<(), Invalid> {
    if text.len() <= MAX_NAME_LENGTH && text.starts_with(char::is_alphabetic) && is_dns_label(text)
    {
        return Ok(());
    }
    let mut fixed = dashed(text);
    if !fixed.starts_with(char::is_alphabetic) {
        fixed = format!("{kind}-{fixed}");
    }
    fixed.truncate(MAX_NAME_LENGTH);
    Err(Invalid::new(
        format!("`{text}` is not a {kind} name that every cloud accepts"),
        format!(
            "try `{}`: use at most {MAX_NAME_LENGTH} lower-case letters, digits and dashes, \
             with a letter first and no dash last",
            fixed.trim_end_matches('-')
        ),
    ))
}

fn check_host_name(text: &str) -> Result<(), Invalid> {
    // The name is also the value of the node's `kubernetes.io/hostname` label.
    if text.len() <= 63 && is_dns_name(text) {
        return Ok(());
    }
    Err(Invalid::new(
        format!("`{text}` is not a name that Kubernetes accepts for a node"),
        "use at most 63 lower-case letters, digits, dashes and dots, such as `node-a`",
    ))
}

fn dashed(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && !text.starts_with('-')
        && !text.ends_with('-')
        && text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
}

pub(super) fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}
