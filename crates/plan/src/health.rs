//! The verdict of `status`.

use std::net::Ipv4Addr;

use jiff::{SignedDuration, Timestamp};
use kubewright_node::etcd::{EtcdId, quorum};
use kubewright_node::{BackupEntry, BackupLog, Certificate, Fact, NodeName, Phase, Role};
use kubewright_spec::{NetworkPlugin, Spec};
use serde::Serialize;

use crate::{Formation, Infrastructure, Inventory, Record, Refusal, Seat, no_network_policy};

/// The agent renews earlier than this, so a warning means that it could not.
const LEAF_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);
/// It takes a new cluster to get a new CA.
const AUTHORITY_WARNING: SignedDuration = SignedDuration::from_hours(365 * 24);
/// How long a backup may take before it is overdue.
const BACKUP_GRACE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub name: String,
    pub healthy: bool,
    pub api: Option<String>,
    pub nodes: Vec<NodeHealth>,
    pub etcd: Option<EtcdHealth>,
    pub first_certificate_expiry: Option<Certificate>,
    pub newest_backup: Option<BackupEntry>,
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
    let roster = inventory.roster(spec);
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
        (Formation::Restoring(_), _) => problems.push("a restore has not finished".into()),
        (Formation::Destroying, _) => problems.push("the cluster is half destroyed".into()),
        (_, Fact::Absent) => problems.push("no control plane answers".into()),
        (_, Fact::Unknown(cause)) => problems.push(format!("the API does not answer: {cause}")),
        (_, Fact::Present((_, survey))) => {
            problems.extend((!survey.dns_ready).then(|| "no CoreDNS pod is ready".into()));
        }
    }
    problems.extend(etcd.as_ref().and_then(|etcd| etcd_problem(etcd, inventory)));

    let mut warnings = Vec::new();
    if matches!(spec.network.plugin, NetworkPlugin::Vxlan | NetworkPlugin::CloudRoutes)
        && inventory.survey().is_some_and(|survey| survey.has_network_policies)
    {
        warnings.push(format!("the cluster has a NetworkPolicy, but {}", no_network_policy(spec)));
    }
    let certificates = certificates(inventory);
    for authority in [false, true] {
        let (limit, remedy) = if authority {
            (AUTHORITY_WARNING, "a CA is not renewed, so move to a new cluster before then")
        } else {
            (LEAF_WARNING, "run `kubewright certs renew`")
        };
        match certificates.iter().find(|(_, found)| found.authority == authority) {
            Some((node, Certificate { name, expires, .. })) if *expires <= now => {
                problems.push(format!("certificate {name} on {node} has expired; {remedy}"));
            }
            Some((node, Certificate { name, expires, .. }))
                if now.duration_until(*expires) < limit =>
            {
                warnings
                    .push(format!("certificate {name} on {node} expires at {expires}; {remedy}"));
            }
            _ => {}
        }
    }
    let backups = inventory.survey().map(|survey| &survey.backups);
    warnings.extend(backups.into_iter().flat_map(|log| backup_warnings(spec, log, now)));

    Health {
        name: record.name.clone(),
        healthy: problems.is_empty(),
        api: inventory.infrastructure.api().map(|api| api.url()),
        nodes,
        etcd,
        first_certificate_expiry: certificates.first().map(|(_, first)| (*first).clone()),
        newest_backup: backups.and_then(|log| log.newest.clone()),
        problems,
        warnings,
    }
}

/// Those of all control planes that answer, the first to expire first.
pub fn certificates<I>(inventory: &Inventory<I>) -> Vec<(&NodeName, &Certificate)> {
    let mut all = Vec::new();
    for (node, report) in &inventory.reports {
        let listed = report
            .present()
            .and_then(|report| report.control_plane.as_ref()?.certificates.present());
        all.extend(listed.into_iter().flatten().map(|certificate| (node, certificate)));
    }
    all.sort_by_key(|(_, certificate)| certificate.expires);
    all
}

fn backup_warnings(spec: &Spec, log: &BackupLog, now: Timestamp) -> Vec<String> {
    let Some(backup) = &spec.backup else { return Vec::new() };
    let every = SignedDuration::try_from(backup.every.to_std()).unwrap_or(SignedDuration::MAX);
    let limit = every.saturating_add(every.min(BACKUP_GRACE));
    let overdue = match &log.newest {
        None => Some("no backup has been taken yet".to_owned()),
        Some(BackupEntry { name, created, .. }) => (now.duration_since(*created) > limit)
            .then(|| format!("a backup is overdue; the newest is {name}")),
    };
    let failed = log.failure.iter().map(|failure| format!("the last backup failed {failure}"));
    overdue.into_iter().chain(failed).collect()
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
    if report.has_lost_etcd_data() {
        return Some("its etcd data is lost".into());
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
        Some(Some(live)) if live.awaits_cloud_controller() => {
            Some("the cloud's controller has not initialised it".into())
        }
        Some(Some(live)) => (!live.ready).then(|| "it is NotReady".into()),
    }
}

fn etcd_problem<I: Infrastructure>(etcd: &EtcdHealth, inventory: &Inventory<I>) -> Option<String> {
    match inventory.etcd_alarm() {
        Some(alarm) => Some(Refusal::EtcdAlarm(alarm.clone()).to_string()),
        None => (!etcd.quorum).then(|| "etcd has no quorum".to_owned()),
    }
}

fn etcd_health<I: Infrastructure>(record: &Record, inventory: &Inventory<I>) -> Option<EtcdHealth> {
    let Formation::Formed { etcd, members } = &record.formation else { return None };
    let members = inventory.membership(etcd).map_or(members.len(), |seen| seen.voters.len());
    let healthy_members = inventory.healthy_voters(etcd).len();
    Some(EtcdHealth {
        id: etcd.clone(),
        members,
        healthy_members,
        quorum: healthy_members >= quorum(members),
    })
}
