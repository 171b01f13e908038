//! Who can reach what, by the resources that exist and by those that are planned.

use serde_json::{Value, json};

use crate::{APPLY, Example, Site, assert_contains, list, parse, policy, text};

const PLAN: &str = "plan --until infrastructure";

fn exposure(site: &Site) -> Value {
    parse(&site.user.kubewright("exposure -o json").output())
}

/// The live table, which is the one that was foreseen with no call.
#[track_caller]
fn settled_reach(site: &Site) -> Value {
    let (mut live, offline) =
        (exposure(site), parse(&site.user.kubewright("exposure --offline -o json").output()));
    assert_eq!(live["reach"], offline["reach"]);
    assert_eq!(live["findings"], json!([]));
    live["reach"].take()
}

#[track_caller]
fn cell<'a>(reach: &'a Value, from: &str, to: &str) -> &'a Value {
    let found = list(reach).iter().find(|cell| cell["from"] == from && cell["to"] == to);
    found.unwrap_or_else(|| panic!("no cell from {from} to {to}: {reach}"))
}

/// Gives the rule's id.
fn open_to_all(site: &Site, group: &str, port: u16) -> String {
    let rule = json!({"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]});
    let request = json!({"GroupId": group, "IpPermissions": [rule]});
    let made = site.call("ec2", "AuthorizeSecurityGroupIngress", &request);
    text(&made["SecurityGroupRules"][0]["SecurityGroupRuleId"])
}

#[test]
fn a_borrowed_vpc_is_as_open_as_was_foreseen() {
    let reach = settled_reach(&Site::applied(Example::Autoscaling));
    let users = cell(&reach, "10.0.0.0/8", "control-plane");
    assert_eq!(users["tcp"], json!([[22, 22]]));
    assert_eq!(users["balanced"], json!([{"port": 6443, "balancer": "api", "listener": 443}]));
    assert_eq!(cell(&reach, "internet", "control-plane")["balanced"], json!([]));
}

#[test]
fn a_new_vpc_is_as_open_as_was_foreseen_and_each_wider_opening_is_told() {
    let site = Site::applied(Example::Rancher);
    let (reach, original) = (settled_reach(&site), site.file());
    assert_eq!(cell(&reach, "198.51.100.0/24", "bastion")["tcp"], json!([[22, 22]]));
    assert_eq!(cell(&reach, "internet", "bastion")["tcp"], json!([]));
    assert_eq!(list(&cell(&reach, "internet", "worker")["balanced"]).len(), 2);
    let among_nodes = cell(&reach, "worker", "control-plane");
    assert_eq!(among_nodes["tcp"], json!([[6443, 6443], [10250, 10250]]));

    let id = open_to_all(&site, &site.find("security-group", "control-plane"), 2379);
    let finding = exposure(&site)["findings"][0].take();
    assert_contains(&text(&finding["what"]), "etcd is open");
    assert_contains(&finding["rules"].to_string(), &id);
    // The control planes have no public address.
    assert_eq!(finding["isGrave"], false);
    assert_contains(&site.plan("").join("\n"), &format!("close tcp 2379 from 0.0.0.0/0 ({id})"));
    site.apply();
    assert_eq!(settled_reach(&site), reach);

    site.edit("via: bastion, from: [", "via: bastion, from: [203.0.113.0/24, ");
    assert_contains(
        &site.user.kubewright(PLAN).output(),
        "This widens exposure: 203.0.113.0/24 to the bastion on tcp 22.",
    );

    site.user.write("cluster.yaml", &original);
    let group =
        json!({"GroupName": "theirs", "Description": "theirs", "VpcId": site.find("vpc", "main")});
    let group = text(&site.call("ec2", "CreateSecurityGroup", &group)["GroupId"]);
    let id = open_to_all(&site, &group, 10250);
    let more = format!("  workers:\n    publicAddress: true\n    securityGroups: [{group}]\n");
    site.edit("  workers:\n", &more);
    site.assert_fails(
        APPLY,
        &["a kubelet is open to the internet", &format!("{id} of theirs ({group})")],
    );
    policy::assert_allows(&site.aws.take_calls());
}
