//! Plans for listings that are made up.

use kubewright_node::{ClusterId, Cpu, Digest, NodeName};
use kubewright_plan::{
    Action, AgentBuild, Extent, Infrastructure as _, Inputs, Intent, Inventory, Plan, Record,
    Refusal, plan_apply, plan_destroy,
};

use crate::facts::Facts;
use crate::listing::{Contact, ShownKey};
use crate::{CAPABILITIES, Change, Listing, Waiver, Waivers};

const FILE: &str = "\
version: 1
name: rack
provider: {hosts: {}}
kubernetes: {version: 1.34.3}
controlPlane: {hosts: [{name: cp, address: 10.0.0.1}]}
pools: {disks: {hosts: [{name: disk, address: disk.example.com}]}}
";

const DOWN: &str = "down";
const OURS: &str = r#"claim {"cluster":"ours","clusterName":"rack","node":"NAME"}"#;

struct Rack {
    intent: Intent,
    record: Option<Record>,
    waivers: Waivers,
}

impl Rack {
    fn of(text: &str) -> Self {
        let agent = AgentBuild { digest: Digest::of_bytes(b"agent"), glibc: None };
        let inputs = Inputs { agents: [(Cpu::Amd64, agent)].into(), ..Inputs::default() };
        let file = kubewright_spec::parse(text.as_bytes()).unwrap();
        let intent = Intent::new(&file, &CAPABILITIES, &inputs).unwrap();
        Self { intent, record: None, waivers: Waivers::default() }
    }

    /// With both hosts in the state.
    fn recorded() -> Self {
        let mut rack = Self::of(FILE);
        let mut record = rack.intent.first_record(ClusterId::new("ours")).unwrap();
        for step in rack.apply(&["", ""]).steps {
            if let Action::Remember(memo) = step.action {
                record.note(memo);
            }
        }
        rack.record = Some(record);
        rack
    }

    fn waiving(self, waivers: &[&str]) -> Self {
        Self {
            waivers: Waivers(waivers.iter().map(|text| text.parse().unwrap()).collect()),
            ..self
        }
    }

    /// For each host, the lines in which it differs from a fit one.
    fn listing(&self, differences: &[&str]) -> Listing {
        let mut listing =
            Listing::new(&self.intent.spec, self.record.as_ref(), self.waivers.clone());
        for ((host, lines), number) in listing.hosts.iter_mut().zip(differences).zip(1..) {
            if *lines == DOWN {
                let (message, hint) =
                    (format!("{}: cannot reach it", host.name), "check it".into());
                host.contact = Contact::Failed {
                    refusal: Refusal::Provider { message, hint },
                    may_pass: true,
                };
                continue;
            }
            let fit = format!(
                "system debian 13 \nsystemd yes\ncpu x86_64\nmemory 2000000\ndisk 20000000\nswap 0\n\
                 clock 1000\nhostname h{number}\nmachine-id m{number}\naddress 10.0.0.{number}\nend yes"
            );
            let key_of = |line: &str| line.split(' ').next().map(str::to_owned);
            let kept =
                fit.lines().filter(|line| lines.lines().all(|own| key_of(own) != key_of(line)));
            let text = kept.chain(lines.lines()).collect::<Vec<_>>().join("\n");
            let facts =
                Facts::parse(&text.replace("NAME", host.name.as_str()), &(990..=1010)).unwrap();
            let key =
                ShownKey { text: format!("key of {}", host.name), fingerprint: "SHA256:x".into() };
            host.contact = Contact::Made { facts, key };
        }
        listing
    }

    fn apply(&self, differences: &[&str]) -> Plan<Change> {
        let inventory = Inventory::of(self.listing(differences));
        plan_apply(&self.intent, Extent::Infrastructure, self.record.as_ref(), &inventory)
    }

    fn destroy(&self, differences: &[&str]) -> Plan<Change> {
        plan_destroy(&self.intent.spec, self.record.as_ref(), &self.listing(differences))
    }
}

fn steps(plan: &Plan<Change>) -> Vec<String> {
    assert_eq!(plan.refusals, []);
    plan.round().map(|(_, step)| step.summary.to_string()).collect()
}

fn refusals(plan: &Plan<Change>) -> Vec<String> {
    let line = |refusal: &Refusal| match refusal {
        Refusal::Check { message, waiver, .. } => format!("{message} [{waiver}]"),
        other => other.to_string(),
    };
    plan.refusals.iter().map(line).collect()
}

#[test]
fn a_host_is_in_the_state_before_it_is_claimed() {
    let plan = Rack::of(FILE).apply(&["", ""]);
    assert_eq!(
        steps(&plan),
        [
            "create identity rack",
            "create host-record cp",
            "create claim cp",
            "create host-record disk",
            "create claim disk"
        ]
    );
    assert!(plan.steps[2].after.iter().any(|id| id.0 == 1));
    assert_eq!(steps(&Rack::recorded().apply(&[OURS, ""])), ["create claim disk"]);
}

#[test]
fn all_findings_come_together_and_each_has_its_waiver() {
    let hosts = [
        "system centos 7 rhel fedora\ncpu riscv64\nmemory 1000000\ndisk 2000000\ntcp 192B\nudp 2118",
        "swap 1\nclock 900\nhostname h1\nmachine-id m1\ntcp 192B\nfile /etc/cni/net.d\nprocess dockerd",
    ];
    assert_eq!(
        refusals(&Rack::of(FILE).apply(&hosts)),
        [
            "cp runs centos 7 [system:cp]",
            "cp has the CPU architecture riscv64 [architecture:cp]",
            "cp has 976 MiB of memory [memory:cp]",
            "cp has 1 GiB free in /var/lib [disk:cp]",
            "cp has the hostname \"h1\", and so has disk [name:cp]",
            "cp has the machine-id \"m1\", and so has disk [machine-id:cp]",
            "cp has ports in use that a node needs: 6443/tcp, 8472/udp [ports:cp]",
            "disk has swap on [swap:disk]",
            "disk has a clock that is 90 s behind this machine's [clock:disk]",
            "disk has the hostname \"h1\", and so has cp [name:disk]",
            "disk has the machine-id \"m1\", and so has cp [machine-id:disk]",
            "disk has files of another Kubernetes in /etc/cni/net.d [files:disk]",
            "disk already runs dockerd [runtime:disk]",
        ]
    );
    let most =
        "system architecture memory disk name machine-id ports swap:cp clock:disk files runtime";
    let rack = Rack::of(FILE).waiving(&most.split(' ').collect::<Vec<_>>());
    assert_eq!(refusals(&rack.apply(&hosts)), ["disk has swap on [swap:disk]"]);
}

#[test]
fn the_supported_systems_pass() {
    for system in [
        "debian 12 ",
        "ubuntu 22.04 debian",
        "ubuntu 24.04 debian",
        "rhel 9.6 fedora",
        "rocky 10.0 rhel centos fedora",
    ] {
        assert_eq!(
            Rack::of(FILE).apply(&[&format!("system {system}"), ""]).refusals,
            [],
            "{system}"
        );
    }
}

#[test]
fn no_waiver_takes_another_clusters_host() {
    let rack = Rack::recorded().waiving(&["files", "runtime", "ports"]);
    for (sign, refusal) in [
        (
            r#"claim {"cluster":"x","clusterName":"prod","node":"a"}"#,
            "disk belongs to the cluster prod",
        ),
        (
            r#"claim {"cluster":"x","clusterName":"rack","node":"a"}"#,
            "another cluster of the same name owns host disk",
        ),
        (
            r#"claim {"cluster":"ours","clusterName":"rack","node":"a"}"#,
            "disk is this cluster's node a",
        ),
        ("process kubelet", "disk runs another cluster's kubelet"),
        ("file /var/lib/etcd", "disk holds another cluster's /var/lib/etcd"),
    ] {
        assert_eq!(refusals(&rack.apply(&[OURS, sign])), [refusal]);
        let resets = steps(&rack.destroy(&[OURS, sign])).contains(&"delete node disk".to_owned());
        assert_eq!(resets, sign.contains("ours"), "{sign}");
    }
}

#[test]
fn without_the_state_claimed_hosts_are_neither_taken_nor_reset() {
    let expected = ["there is no state for this cluster, but resources carry its name: host cp"];
    assert_eq!(refusals(&Rack::of(FILE).apply(&[OURS, ""])), expected);
    assert_eq!(refusals(&Rack::of(FILE).destroy(&[OURS, ""])), expected);
}

#[test]
fn a_nodes_address_is_its_own_and_never_a_guess() {
    let refused = |file: &str, disk| refusals(&Rack::of(file).apply(&["", disk]));
    let two = "address 10.0.0.2\naddress 172.17.0.1";
    assert_eq!(
        refused(FILE, two),
        ["disk has no one address for its node; it has: 10.0.0.2, 172.17.0.1"]
    );
    let stated = FILE.replace("example.com", "example.com, privateAddress: 10.0.0.2");
    assert_eq!(refused(&stated, two), [""; 0]);
    assert_eq!(
        refused(&stated, "address 10.0.0.3"),
        ["disk does not have the address 10.0.0.2; it has: 10.0.0.3"]
    );
    assert_eq!(
        refused(FILE, "address 10.0.0.1")[0],
        "cp has the address 10.0.0.1, and so has disk"
    );
    // The pod network gives a node more addresses.
    assert_eq!(steps(&Rack::recorded().apply(&[OURS, &format!("{OURS}\n{two}")])), [""; 0]);
}

#[test]
fn an_unreachable_host_is_unknown_and_never_absent() {
    assert_eq!(refusals(&Rack::of(FILE).apply(&["", DOWN])), ["disk: cannot reach it"]);
    let rack = Rack::recorded();
    assert!(rack.listing(&[OURS, DOWN]).machines().contains_key(&NodeName::new("disk")));
    assert_eq!(steps(&rack.apply(&[OURS, DOWN])), [""; 0]);
    assert_eq!(
        refusals(&rack.destroy(&[OURS, DOWN])),
        ["disk: cannot reach it [unreachable:disk]"]
    );

    let plan = rack.waiving(&["unreachable:disk"]).destroy(&[OURS, DOWN]);
    assert_eq!(
        steps(&plan),
        ["update state rack", "delete node cp", "delete host-record cp", "delete host-record disk"]
    );
    assert_eq!(plan.warnings, ["disk is left as it is: disk: cannot reach it"]);
}

#[test]
fn destroy_resets_a_host_that_has_left_the_file() {
    let (without_pool, _) = FILE.split_once("pools").unwrap();
    let rack = Rack { record: Rack::recorded().record, ..Rack::of(without_pool) };
    assert!(steps(&rack.destroy(&[OURS, OURS])).contains(&"delete node disk".to_owned()));
    assert_eq!(steps(&rack.apply(&[OURS, ""])), ["delete host-record disk"]);
}

#[test]
fn the_api_is_the_users_balancer_or_else_a_control_plane() {
    let url = |keys| Rack::of(&format!("{FILE}{keys}")).listing(&[]).api().unwrap().url();
    assert_eq!(url(""), "https://10.0.0.1:6443");
    assert_eq!(url("access: {api: {endpoint: LB.example.com}}"), "https://lb.example.com:6443");
    assert_eq!(
        url("access: {api: {endpoint: 'lb.example.com:443'}}"),
        "https://lb.example.com:443"
    );
}

#[test]
fn a_waiver_names_a_check_and_the_grave_ones_a_host() {
    assert!("force".parse::<Waiver>().unwrap_err().starts_with("the checks are system, "));
    for text in ["changed-host-key", "unreachable", "swap:"] {
        assert!(text.parse::<Waiver>().unwrap_err().starts_with("name the host"), "{text}");
    }
}
