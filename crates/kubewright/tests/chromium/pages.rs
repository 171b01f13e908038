//! The pages that the browser opens.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use kubewright_exposure::{Balancer, Group, Interface, Listener, Machine, Map, Role, Rule, Subnet};
use kubewright_node::{BackupEntry, Certificate, ClusterId, NodeName};
use kubewright_plan::{EtcdHealth, Health, Impact, NodeHealth, Roster, Summary, Verb};
use kubewright_report::{Basis, Condition, Proposal, Report};

pub(crate) const HOSTILE: &str = r#""><img src=x.png onerror=alert(1)></style><script>1</script>"#;

/// Three control planes, and the rest in one pool.
fn cluster_file(nodes: usize) -> String {
    let workers = nodes - 3;
    format!(
        "\
version: 1
name: prod
provider: {{aws: {{region: eu-west-1, zones: [eu-west-1a, eu-west-1b, eu-west-1c]}}}}
kubernetes: {{version: 1.34.3}}
network: {{cidr: 10.0.0.0/16, pods: 10.64.0.0/14}}
access:
  api: {{exposure: public, port: 443, from: [198.51.100.0/24]}}
  ssh: {{via: bastion, from: [198.51.100.0/24]}}
  ingress: {{ports: [80, 443], from: [0.0.0.0/0], loadBalancer: true}}
controlPlane: {{count: 3}}
pools: {{workers: {{count: {workers}}}}}
backup: {{every: 6h}}
addons: {{traefik: true}}
"
    )
}

/// As the command writes it.
pub(crate) fn offline(folder: &Path, nodes: usize) -> String {
    fs_err::write(folder.join("cluster.yaml"), cluster_file(nodes)).expect("it can be written");
    let output = Command::new(env!("CARGO_BIN_EXE_kubewright"))
        .args(["report", "--offline", "--out", "offline.html"])
        .current_dir(folder)
        .env_clear()
        .env("HOME", folder)
        .output()
        .expect("the command starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs_err::read_to_string(folder.join("offline.html")).expect("it can be read")
}

/// A live cluster in trouble, with markup in all that a cloud or a node may name.
pub(crate) fn live(nodes: usize) -> String {
    let file = kubewright_spec::parse(cluster_file(nodes).as_bytes()).expect("it is valid");
    let (roster, made) = (Roster::of(&file.spec), Timestamp::now());
    let planned = map(&roster);
    let mut now = planned.clone();
    now.groups[0].inbound.push(Rule { id: Some(HOSTILE.into()), ..Rule::ALLOW_ALL });
    now.machines.pop();
    let restart = |node: &NodeName| {
        Summary::of_node(Verb::Restart, "node", node).with_impact(Impact::Disruptive)
    };
    let delete = Summary::new(Verb::Delete, "machine", HOSTILE).with_detail("x".repeat(300));
    let changes = roster.names().map(restart).chain([delete.with_impact(Impact::Destructive)]);
    let report = Report {
        spec: &file.spec,
        made,
        basis: Basis::Live(Box::new(condition(&roster, made))),
        roster: roster.clone(),
        machines: BTreeMap::new(),
        planned_map: Some(planned),
        live_map: Some(now),
        plan: Ok(Proposal { changes: changes.collect(), widenings: Vec::new() }),
        warnings: vec![HOSTILE.into()],
    };
    report.page()
}

/// One subnet spans the zones, as on OpenStack.
fn map(roster: &Roster) -> Map {
    let interface = |number: u32| Interface {
        subnet: 0,
        address: Ipv4Addr::from_bits(0x0a00_0010 + number),
        public_address: (number < 4).then(|| Ipv4Addr::from_bits(0xcb00_7110 + number)),
        groups: vec![0],
    };
    let places = (1..).zip(["north", "south", HOSTILE].into_iter().cycle());
    let machines = roster.iter().zip(places).map(|((node, seat), (number, zone))| Machine {
        name: if number == 4 { HOSTILE.into() } else { node.to_string() },
        role: if seat.pool().is_some() { Role::Worker } else { Role::ControlPlane },
        pool: seat.pool().map(str::to_owned),
        zone: Some(zone.into()),
        interface: interface(number),
    });
    let range = "10.0.0.0/16".parse().expect("it is a range");
    let subnet = Subnet { name: HOSTILE.into(), zone: None, range, has_gateway: true, nat: None };
    let listeners = vec![Listener { port: 443, target_port: 6443, targets: vec![0, 1, 2] }];
    let inbound = vec![Rule { ports: (443, 443), ..Rule::ALLOW_ALL }];
    Map {
        subnets: vec![subnet],
        groups: vec![Group { name: HOSTILE.into(), inbound, outbound: vec![Rule::ALLOW_ALL] }],
        machines: machines.collect(),
        balancers: vec![Balancer { name: HOSTILE.into(), interface: interface(0), listeners }],
        caveats: vec![HOSTILE.into()],
        ..Map::default()
    }
}

fn condition(roster: &Roster, now: Timestamp) -> Condition {
    let nodes = roster.iter().enumerate().map(|(index, (node, seat))| NodeHealth {
        name: node.clone(),
        role: seat.role(),
        pool: seat.pool().map(str::to_owned),
        ready: index % 20 != 1,
        version: Some("v1.34.3".into()),
        address: None,
        problem: None,
    });
    let nodes: Vec<_> = nodes.collect();
    let unready = nodes.iter().filter(|node| !node.ready);
    let problems = unready.map(|node| format!("{}: {HOSTILE}", node.name)).collect();
    let health = Health {
        name: "prod".into(),
        healthy: false,
        api: Some("https://203.0.113.16:443".into()),
        nodes,
        etcd: Some(EtcdHealth { id: 1_u64.into(), members: 3, healthy_members: 2, quorum: true }),
        first_certificate_expiry: None,
        newest_backup: Some(BackupEntry {
            name: HOSTILE.into(),
            cluster: ClusterId::new("id"),
            created: now,
            kubernetes: "1.34.3".into(),
            size: 5 << 20,
        }),
        problems,
        warnings: Vec::new(),
    };
    let certificates = [(HOSTILE, -1, false), ("ca", 3650, true)].map(|(name, days, authority)| {
        let expires = now + SignedDuration::from_hours(24 * days);
        (NodeName::new("control-plane-1"), Certificate { name: name.into(), expires, authority })
    });
    Condition { health, certificates: certificates.into() }
}
