//! The verdict of `status`.

use std::net::Ipv4Addr;

use jiff::{SignedDuration, Timestamp};
use kubewright_node::etcd::{EtcdId, quorum};
use kubewright_node::{Certificate, Fact, NodeName, Phase, Role};
use kubewright_spec::{NetworkPlugin, Spec};
use serde::Serialize;

use crate::{Formation, Infrastructure, Inventory, NO_NETWORK_POLICY, Record, Roster, Seat};

const EXPIRY_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub name: String,
    pub healthy: bool,
    pub api: Option<String>,
    pub nodes: Vec<NodeHealth>,
    pub etcd: Option<EtcdHealth>,
    pub first_certificate_expiry: Option<Certificate>,
    /// All that makes the cluster unhealthy, the nodes' problems included.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct NodeHealth {
    pub name: NodeName,
    pub role: Role,
    pub pool: Option<String>,
    pub ready: bool,
    pub version: Option<String>,
    pub address: Option<Ipv4Addr>,
    pub problem: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EtcdHealth {
    pub id: EtcdId,
    pub members: usize,
    pub healthy_members: usize,
    pub quorum: bool,
}

pub fn assess<I: Infrastructure>(
    spec: &Spec,
    record: &Record,
    inventory: &Inventory<I>,
    now: Timestamp,
) -> Health {
    let roster = Roster::of(spec);
    let surplus = inventory.machines.iter().filter(|(node, _)| roster.seat(node).is_none());
    let seats = roster.iter().chain(surplus.map(|(node, machine)| (node, &machine.seat)));
    let nodes: Vec<_> =
        seats.map(|(node, seat)| node_health(node, seat, record, inventory)).collect();
    let etcd = etcd_health(record, inventory);

    let mut problems = inventory.infrastructure.problems();
    problems.extend(
        nodes.iter().filter_map(|node| Some(format!("{}: {}", node.name, node.problem.as_ref()?))),
    );
    match (&record.formation, &inventory.cluster) {
        (Formation::Unformed | Formation::Founding(_), _) => {
            problems.push("the first start has not finished".into());
        }
        (Formation::Destroying, _) => problems.push("the cluster is half destroyed".into()),
        (_, Fact::Absent) => problems.push("no control plane answers".into()),
        (_, Fact::Unknown(cause)) => problems.push(format!("the API does not answer: {cause}")),
        (_, Fact::Present((_, survey))) => {
            problems.extend((!survey.dns_ready).then(|| "no CoreDNS pod is ready".into()));
        }
    }
    problems
        .extend(etcd.iter().filter(|etcd| !etcd.quorum).map(|_| "etcd has no quorum".to_owned()));

    let mut warnings = Vec::new();
    if spec.network.plugin == NetworkPlugin::Vxlan
        && inventory.survey().is_some_and(|survey| survey.has_network_policies)
    {
        warnings.push(format!("the cluster has a NetworkPolicy, but {NO_NETWORK_POLICY}"));
    }
    let control_planes =
        inventory.reports.values().filter_map(|report| report.present()?.control_plane.as_ref());
    let first_expiry =
        control_planes.filter_map(|report| report.first_expiry.present()).min_by_key(|c| c.expires);
    match first_expiry {
        Some(Certificate { name, expires }) if *expires <= now => {
            problems.push(format!("certificate {name} has expired"));
        }
        Some(Certificate { name, expires }) if now.duration_until(*expires) < EXPIRY_WARNING => {
            warnings.push(format!("certificate {name} expires at {expires}"));
        }
        _ => {}
    }

    Health {
        name: record.name.clone(),
        healthy: problems.is_empty(),
        api: inventory.infrastructure.api().map(|api| api.url()),
        nodes,
        etcd,
        first_certificate_expiry: first_expiry.cloned(),
        problems,
        warnings,
    }
}

fn node_health<I: Infrastructure>(
    node: &NodeName,
    seat: &Seat,
    record: &Record,
    inventory: &Inventory<I>,
) -> NodeHealth {
    let problem = node_problem(node, record, inventory);
    NodeHealth {
        name: node.clone(),
        role: seat.role(),
        pool: seat.pool().map(str::to_owned),
        ready: problem.is_none(),
        version: inventory
            .survey()
            .and_then(|survey| survey.nodes.get(node))
            .map(|live| live.version.clone()),
        address: inventory.machines.get(node).map(|machine| machine.address),
        problem,
    }
}

/// The machine's own word comes first: Kubernetes calls a dead node Ready for most of a minute.
fn node_problem<I: Infrastructure>(
    node: &NodeName,
    record: &Record,
    inventory: &Inventory<I>,
) -> Option<String> {
    let report = match (inventory.machines.get(node), inventory.reports.get(node)) {
        (None, _) => return Some("it has no machine".into()),
        (Some(_), None) => return Some("its machine is stopped".into()),
        (_, Some(Fact::Absent)) => return Some("it has no agent".into()),
        (_, Some(Fact::Unknown(cause))) => return Some(format!("it does not answer: {cause}")),
        (_, Some(Fact::Present(report))) => report,
    };
    let is_foreign = |etcd| report.etcd().is_some_and(|status| status.is_foreign(etcd));
    if matches!(report.phase(), Phase::Quarantined { .. })
        || matches!(&record.formation, Formation::Formed { etcd, .. } if is_foreign(etcd))
    {
        return Some("its etcd belongs to another cluster".into());
    }
    if !report.phase().is_live() {
        return Some("it has not joined".into());
    }
    if !report.down.is_empty() {
        return Some(format!("not answering: {}", report.down.join(", ")));
    }
    match inventory.survey().map(|survey| survey.nodes.get(node)) {
        None => Some("unknown while the API does not answer".into()),
        Some(None) => Some("it is not registered".into()),
        Some(Some(live)) => (!live.ready).then(|| "it is NotReady".into()),
    }
}

fn etcd_health<I: Infrastructure>(record: &Record, inventory: &Inventory<I>) -> Option<EtcdHealth> {
    let Formation::Formed { etcd, founders } = &record.formation else { return None };
    let ours = inventory.reports.values().filter_map(|report| report.present()?.etcd());
    let healthy: Vec<_> =
        ours.filter(|status| status.healthy && !status.is_foreign(etcd)).collect();
    let members = healthy.first().map_or(founders.len(), |status| status.voter_peer_urls.len());
    Some(EtcdHealth {
        id: etcd.clone(),
        members,
        healthy_members: healthy.len(),
        quorum: healthy.len() >= quorum(members),
    })
}
