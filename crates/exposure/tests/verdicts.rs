//! What is found wrong with a small cluster.
#![cfg(test)]

use std::net::Ipv4Addr;

use kubewright_exposure::{
    Group, Interface, Machine, Map, Need, Peer, Role, Rule, Subnet, findings, unmet,
};
use kubewright_spec::Protocol;

/// A control plane and a worker in one group, both with public addresses.
fn cluster(rules: &[(&str, (u16, u16))]) -> Map {
    let rule = |&(range, ports): &(&str, _)| Rule {
        id: Some("r-1".into()),
        protocol: Some(Protocol::Tcp),
        ports,
        peer: Peer::Range(range.parse().unwrap()),
    };
    let machine = |(name, role, last): (&str, _, _)| {
        let public_address = Some(Ipv4Addr::new(203, 0, 113, last));
        let interface = Interface {
            subnet: 0,
            address: Ipv4Addr::new(10, 0, 0, last),
            public_address,
            groups: vec![0],
        };
        Machine { name: name.into(), role, pool: None, zone: None, interface }
    };
    let range = "10.0.0.0/24".parse().unwrap();
    Map {
        subnets: vec![Subnet {
            name: "only".into(),
            zone: None,
            range,
            has_gateway: true,
            nat: None,
        }],
        groups: vec![Group {
            name: "nodes".into(),
            inbound: rules.iter().map(rule).collect(),
            outbound: vec![Rule::ALLOW_ALL],
        }],
        machines: [("cp", Role::ControlPlane, 1), ("worker", Role::Worker, 2)]
            .map(machine)
            .to_vec(),
        ..Map::default()
    }
}

#[test]
fn only_etcd_or_a_kubelet_open_to_the_internet_or_much_of_it_is_grave() {
    let cases: [(_, _, &[_]); 7] = [
        ("0.0.0.0/0", 2379, &[("etcd is open to the internet", true)]),
        ("128.0.0.0/1", 10250, &[("a kubelet is open to 128.0.0.0/1", true)]),
        ("198.51.100.0/24", 2380, &[("etcd is open to 198.51.100.0/24", false)]),
        ("10.0.0.2/32", 2379, &[("etcd is open to workers", false)]),
        ("0.0.0.0/0", 31000, &[("node ports are open to the internet", false)]),
        ("10.0.0.0/8", 10250, &[]),
        ("198.51.100.0/24", 22, &[]),
    ];
    for (range, port, expected) in cases {
        let found = findings(&cluster(&[(range, (port, port))]));
        assert_eq!(
            found.iter().map(|own| (own.what.as_str(), own.is_grave)).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn a_finding_names_its_rule_and_needs_a_route() {
    let mut map = cluster(&[("0.0.0.0/0", (22, 22))]);
    let told = "SSH is open to the internet, by the rule r-1 of nodes (tcp 22, 0.0.0.0/0)";
    assert_eq!(findings(&map)[0].to_string(), told);
    map.subnets[0].has_gateway = false;
    assert_eq!(findings(&map), []);
}

#[test]
fn a_need_is_met_only_at_the_private_address_and_on_all_its_ports() {
    let need = [Need {
        from: Role::Worker,
        to: Role::ControlPlane,
        protocol: Protocol::Tcp,
        ports: (1, 9),
        purpose: "a test",
    }];
    let rules = [("10.0.0.0/24", (1, 4)), ("203.0.113.0/24", (5, 5)), ("10.0.0.0/8", (7, 20))];
    assert_eq!(unmet(&cluster(&rules), &need), ["worker cannot reach cp on tcp 5-6 (a test)"]);
    assert_eq!(unmet(&cluster(&[("10.0.0.2/32", (1, 9))]), &need), [""; 0]);
}
