//! Who can reach what, for people and as JSON.

use std::net::Ipv4Addr;

use kubewright_exposure::{
    Cell, Finding, Machine, Map, Role, Trace, View, findings, is_placeholder,
};
use kubewright_spec::ClusterName;
use serde::Serialize;

use super::table;
use crate::error::printable;

#[derive(Serialize)]
pub(crate) struct ExposureReport<'a> {
    name: &'a ClusterName,
    view: View,
    reach: Vec<Cell>,
    findings: Vec<Finding>,
    caveats: &'a [String],
    machines: Vec<Addresses<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Addresses<'a> {
    name: &'a str,
    role: Role,
    address: Option<Ipv4Addr>,
    public_address: Option<Ipv4Addr>,
}

impl<'a> ExposureReport<'a> {
    pub(crate) fn of(name: &'a ClusterName, view: View, map: &'a Map) -> Self {
        let real = |address: Option<Ipv4Addr>| {
            address.filter(|own| view == View::Live && !is_placeholder(*own))
        };
        let addresses = |Machine { name, role, interface, .. }: &'a Machine| Addresses {
            name,
            role: *role,
            address: real(Some(interface.address)),
            public_address: real(interface.public_address),
        };
        Self {
            name,
            view,
            reach: kubewright_exposure::table(map),
            findings: findings(map),
            caveats: &map.caveats,
            machines: map.machines.iter().map(addresses).collect(),
        }
    }

    pub(crate) fn text(&self) -> String {
        let tense = if self.view == View::Live { "is now" } else { "is planned" };
        let mut rows = vec![["FROM", "TO", "PORTS"].map(str::to_owned)];
        for row in self.reach.chunk_by(|a, b| a.from == b.from) {
            let (start, from) = (rows.len(), row[0].from.to_string());
            let open = row.iter().filter(|cell| !cell.reach.is_empty());
            rows.extend(
                open.map(|cell| {
                    [String::new(), cell.to.to_string(), cell.reach.words().join("; ")]
                }),
            );
            match rows.get_mut(start) {
                Some(first) => first[0] = from,
                None => rows.push([from, "nothing".to_owned(), String::new()]),
            }
        }
        let findings = self
            .findings
            .iter()
            .map(|own| (if own.is_grave { "Danger" } else { "Warning" }, own.to_string()));
        let notes = findings.chain(self.caveats.iter().map(|own| ("Note", own.clone())));
        let notes: Vec<_> =
            notes.map(|(label, text)| format!("{label}: {}.\n", printable(&text))).collect();
        let parts = [
            format!("Who can reach the cluster {}, as it {tense}:\n", self.name),
            table(rows),
            notes.concat(),
        ];
        parts.join("\n").trim_end().to_owned() + "\n"
    }
}

pub(crate) fn trace_text(question: &str, trace: &Trace) -> String {
    let verdict = if trace.reachable { "open" } else { "blocked" };
    let steps: Vec<_> = trace.steps.iter().map(|step| format!("  {}\n", printable(step))).collect();
    format!("From {} is {verdict}:\n{}", printable(question), steps.concat())
}
