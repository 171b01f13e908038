//! What a machine learns of itself as it boots.

use std::io::Read as _;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use kubewright_cloud::crews::seat_of;
use kubewright_node::NodeName;
use kubewright_plan::Seat;
use serde_json::Value;

const GZIP: &[u8] = &[0x1f, 0x8b];

/// Absent for a bastion.
pub(super) fn node_named(name: &str) -> Option<(NodeName, Seat)> {
    seat_of(name).map(|seat| (NodeName::new(name), seat))
}

/// As OpenSSH writes it. The user data is in Base64, and may be gzipped.
pub(super) fn first_host_key(user_data: &str) -> String {
    let user_data = BASE64_STANDARD.decode(user_data).expect("user data is Base64");
    let (mut plain, mut text) = (user_data.as_slice(), String::new());
    let read = if user_data.starts_with(GZIP) {
        GzDecoder::new(plain).read_to_string(&mut text)
    } else {
        plain.read_to_string(&mut text)
    };
    read.expect("user data is text");
    // Our part is the last, and is one line of JSON.
    let ours = text.lines().rev().find_map(|line| serde_json::from_str::<Value>(line).ok());
    let key = ours.as_ref().and_then(|ours| ours["ssh_keys"]["ed25519_public"].as_str());
    key.expect("user data has a host key").to_owned()
}
