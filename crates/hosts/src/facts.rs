//! What a machine says of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use kubewright_node::{CLAIM_PATH, Claim, Cpu, HostKind};

use crate::preflight::{LEFTOVERS, SIGNS_OF_A_CLUSTER};

const PROBE: &str = include_str!("../scripts/probe.sh");

#[derive(Debug, Clone)]
pub(crate) struct Facts {
    values: BTreeMap<String, BTreeSet<String>>,
    pub(crate) claim: Option<Claim>,
    /// By how many seconds its clock is at least ahead of ours.
    pub(crate) clock_lead: i64,
}

pub(crate) fn probe_command() -> Vec<&'static str> {
    let script = ["sh", "-c", PROBE, "probe", CLAIM_PATH];
    [&script[..], &SIGNS_OF_A_CLUSTER, &LEFTOVERS].concat()
}

impl Facts {
    /// `asked` spans the seconds, by our clock, in which the probe ran.
    pub(crate) fn parse(output: &str, asked: &RangeInclusive<i64>) -> Result<Self, String> {
        let mut facts = Self { values: BTreeMap::new(), claim: None, clock_lead: 0 };
        for (key, value) in output.lines().filter_map(|line| line.split_once(' ')) {
            facts.values.entry(key.to_owned()).or_default().insert(value.to_owned());
        }
        if !facts.has("end") {
            return Err("its answer is cut short".to_owned());
        }
        let claim = facts.all("claim").next().map(serde_json::from_str).transpose();
        facts.claim = claim.map_err(|error| format!("{CLAIM_PATH} cannot be read: {error}"))?;
        let clock = facts.number("clock");
        facts.clock_lead = clock - clock.max(*asked.start()).min(*asked.end());
        Ok(facts)
    }

    pub(crate) fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.values.get(key).into_iter().flatten().map(String::as_str)
    }

    pub(crate) fn text(&self, key: &str) -> &str {
        self.all(key).next().unwrap_or_default()
    }

    pub(crate) fn number(&self, key: &str) -> i64 {
        self.text(key).parse().unwrap_or_default()
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    pub(crate) fn cpu(&self) -> Option<Cpu> {
        match self.text("cpu") {
            "x86_64" => Some(Cpu::Amd64),
            "aarch64" | "arm64" => Some(Cpu::Arm64),
            _ => None,
        }
    }

    pub(crate) fn glibc(&self) -> Option<(u32, u32)> {
        let mut numbers = self.text("libc").strip_prefix("glibc ")?.split('.');
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }

    pub(crate) fn kind(&self) -> HostKind {
        if self.has("container") { HostKind::Container } else { HostKind::Machine }
    }

    pub(crate) fn addresses(&self) -> Vec<Ipv4Addr> {
        let addresses = self.all("address").filter_map(|address| address.parse::<Ipv4Addr>().ok());
        addresses.filter(|address| !address.is_loopback() && !address.is_link_local()).collect()
    }

    /// Takes `tcp` or `udp`.
    pub(crate) fn listens(&self, protocol: &str, port: u16) -> bool {
        self.all(protocol).any(|found| u16::from_str_radix(found, 16) == Ok(port))
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::process::Command;

    use super::*;

    #[test]
    fn the_probe_reads_this_machine() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (now, folder) = (|| jiff::Timestamp::now().as_second(), env!("CARGO_MANIFEST_DIR"));
        let before = now();
        let output = Command::new("sh")
            .args(["-c", PROBE, "probe", "/no/claim", folder, "/no/file"])
            .output();
        let facts =
            Facts::parse(&String::from_utf8_lossy(&output.unwrap().stdout), &(before..=now()))
                .unwrap();
        assert!(facts.listens("tcp", listener.local_addr().unwrap().port()));
        assert!(facts.all("address").any(|address| address == "127.0.0.1"));
        assert!(facts.all("process").any(|name| name == "sh"));
        assert!(facts.number("memory") > 0 && facts.number("disk") > 0);
        assert!(facts.cpu().is_some() && facts.glibc() >= Some((2, 17)));
        assert_eq!(facts.all("file").collect::<Vec<_>>(), [folder]);
        assert_eq!((facts.claim, facts.clock_lead), (None, 0));
    }

    #[test]
    fn half_an_answer_or_a_damaged_claim_is_never_taken_for_a_free_machine() {
        assert!(Facts::parse("cpu x86_64\n", &(0..=0)).unwrap_err().contains("cut short"));
        assert!(
            Facts::parse("claim \nend yes\n", &(0..=0)).unwrap_err().contains("cannot be read")
        );
    }
}
