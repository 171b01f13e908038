//! Who can reach what, as planned and as it is.

use serde_json::{Value, json};

use crate::common::parse;
use crate::{PUBLIC, PUBLIC_CLOUD, Site, assert_contains, list, private};

fn report(site: &Site, command: &str) -> Value {
    parse(&site.kubewright(command).output())
}

/// Gives the live report.
#[track_caller]
fn assert_as_planned(site: &Site, tcp: &Value, balanced: &Value) -> Value {
    let live = report(site, "exposure -o json");
    assert_eq!(live["reach"], report(site, "exposure --offline -o json")["reach"]);
    let cell =
        json!({"from": "198.51.100.0/24", "to": "control-plane", "tcp": tcp, "balanced": balanced});
    let is_it =
        |own: &Value| ["from", "to", "tcp", "balanced"].iter().all(|key| own[key] == cell[key]);
    assert!(list(&live["reach"]).iter().any(is_it), "{cell} is not in {live}");
    live
}

#[test]
fn the_live_table_is_the_planned_one_until_a_rule_is_added_by_hand() {
    let api = json!([{"port": 6443, "balancer": "api", "listener": 6443}]);
    assert_as_planned(&Site::applied(&private()), &json!([]), &api);
    assert_as_planned(&Site::applied(PUBLIC_CLOUD), &json!([[22, 22], [6443, 6443]]), &json!([]));
    let site = Site::applied(PUBLIC);
    let live = assert_as_planned(&site, &json!([[22, 22], [30_000, 32_767]]), &api);

    // The emulator's rules have no ids, so this one is known by its group and what it opens.
    let group = site.id_of("SecurityGroup", "control-plane");
    let etcd = json!({"SecurityGroupId": group, "Flow": "Inbound", "IpProtocol": "tcp", "FromPortRange": 2379, "ToPortRange": 2379, "IpRange": "0.0.0.0/0"});
    site.account.call("CreateSecurityGroupRule", &etcd);
    assert_contains(
        &site.kubewright("exposure").output(),
        "etcd is open to the internet, by a rule of control-plane (tcp 2379, 0.0.0.0/0)",
    );
    assert_contains(&site.plan("").join("\n"), &format!("drop tcp 2379 from 0.0.0.0/0 ({group})"));
    site.apply();
    assert_eq!(report(&site, "exposure -o json"), live);
    site.assert_destroyed();
}
