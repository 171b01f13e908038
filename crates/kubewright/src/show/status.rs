//! A cluster's health, for people and as JSON.

use kubewright_node::Certificate;
use kubewright_plan::{EtcdHealth, Health, NodeHealth, Summary};
use serde::Serialize;

use super::{plan, table};
use crate::error::printable;

#[derive(Serialize)]
pub(crate) struct StatusReport {
    #[serde(flatten)]
    pub(crate) health: Health,
    /// What `apply` would change. Absent when no plan can be made.
    pub(crate) drift: Option<Vec<Summary>>,
}

impl StatusReport {
    pub(crate) fn text(&self) -> String {
        let Health { name, healthy, nodes, problems, .. } = &self.health;
        let header = ["NODE", "ROLE", "POOL", "READY", "VERSION", "ADDRESS"].map(str::to_owned);
        let mut parts = vec![
            format!("The cluster {name} is {}.\n", if *healthy { "healthy" } else { "unhealthy" }),
            table(std::iter::once(header).chain(nodes.iter().map(node_row))),
            table(self.facts().into_iter().map(|(label, fact)| [label.to_owned(), fact])),
        ];
        if !problems.is_empty() {
            let lines = problems.iter().map(|problem| format!("  {}\n", printable(problem)));
            parts.push(std::iter::once("Problems:\n".to_owned()).chain(lines).collect());
        }
        if let Some(drift) = self.drift.as_ref().filter(|drift| !drift.is_empty()) {
            let changes = plan::changes(&drift.iter().collect::<Vec<_>>());
            parts.push(format!("`kubewright apply` would:\n{changes}"));
        }
        parts.join("\n")
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        facts.extend(self.health.api.clone().map(|api| ("API", api)));
        if let Some(EtcdHealth { members, healthy_members, .. }) = self.health.etcd {
            facts.push(("etcd", format!("{healthy_members} of {members} members healthy")));
        }
        if let Some(Certificate { name, expires, .. }) = &self.health.first_certificate_expiry {
            let day = expires.strftime("%F");
            facts.push(("Certificates", format!("the first to expire is {name}, on {day}")));
        }
        facts.extend(
            self.health.newest_backup.iter().map(|newest| ("Newest backup", newest.name.clone())),
        );
        let drift = match &self.drift {
            None => "unknown".to_owned(),
            Some(drift) if drift.is_empty() => "none".to_owned(),
            Some(drift) => super::count(drift.len(), "change"),
        };
        facts.push(("Drift", drift));
        facts
    }
}

fn node_row(node: &NodeHealth) -> [String; 6] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    [
        node.name.to_string(),
        node.role.to_string(),
        or_dash(node.pool.clone()),
        if node.ready { "yes" } else { "no" }.to_owned(),
        or_dash(node.version.clone()),
        or_dash(node.address.map(|address| address.to_string())),
    ]
}
