//! Who can reach what, as planned and as it is.

use serde_json::json;

use crate::common::parse;
use crate::{SMALL, Site, assert_contains, list};

#[test]
fn the_live_table_is_the_planned_one_until_a_rule_is_added_by_hand() {
    let site = Site::applied(SMALL);
    let report = |command: &str| parse(&site.kubewright(command).output());
    let live = report("exposure -o json");
    assert_eq!(live["reach"], report("exposure --offline -o json")["reach"]);
    assert_eq!(live["findings"], json!([]));
    let api = json!([{"port": 6443, "balancer": "api", "listener": 6443}]);
    for (from, tcp, balanced) in
        [("internet", json!([]), json!([])), ("198.51.100.0/24", json!([[22, 22]]), api)]
    {
        let cell = json!({"from": from, "to": "control-plane", "tcp": tcp, "udp": [], "balanced": balanced});
        assert!(list(&live["reach"]).contains(&cell), "{cell} is not in {live}");
    }

    let group = site.id_of("neutron/security-groups", "control-plane");
    let etcd = json!({"security_group_id": group, "direction": "ingress", "protocol": "tcp", "port_range_min": 2379, "port_range_max": 2379});
    let etcd = site.create("neutron/security-group-rules", "security_group_rule", &etcd);
    assert_contains(
        &site.kubewright("exposure").output(),
        &format!("etcd is open to the internet, by the rule {etcd} of control-plane"),
    );
    assert_contains(&site.apply().stderr, &etcd);
    assert_eq!(report("exposure -o json"), live);
    site.assert_destroyed();
}
