//! Small clusters, through kills and the other operations.

use kubewright_lab::cloud::Faults;
use serde_json::json;

use super::Site;
use crate::{
    assert_settled, restore_after_a_loss, set_keys_with_bundle, stage, start_web_and_client,
};

fn keys(mode: &str, version: &str, rest: &str) -> String {
    format!(
        "\
provider: {{outscale: {{region: eu-west-2, zones: [eu-west-2a], mode: {mode}}}}}
kubernetes: {{version: {version}}}
access:
  api: {{from: [198.51.100.0/24]}}
  ssh: {{via: direct, from: [198.51.100.0/24]}}
nodeDefaults: {{image: ami-12345678, machine: tinav6.c2r4p1, bakeImage: true}}
controlPlane: {{count: 1}}
{rest}
"
    )
}

#[test]
fn soak_baking_survives_a_kill_before_and_after_each_write() {
    let site = &Site::start("kill", &keys("public-cloud", "1.34.3", ""));
    site.user.kubewright("apply --yes --until infrastructure").output();
    let is_killed = |faults: Faults| {
        site.account.set_faults(&faults);
        let ended = site.user.start("apply --yes").kill_when(|| site.account.has_stalled());
        ended.map(kubewright_lab::Ended::output).is_none()
    };
    // A kill during the sealing costs the oven, so the next oven is let past that.
    let (mut kills, mut sealings) = (0, 0);
    while is_killed(Faults { stall_before: Some(1), ..Faults::default() }) {
        let is_sealing =
            site.account.take_calls().iter().any(|call| call.subject.contains("begun"));
        sealings += usize::from(is_sealing);
        let write = if is_sealing && sealings > 1 { 2 } else { 1 };
        assert!(is_killed(Faults { stall: Some(write), ..Faults::default() }) && kills < 80);
        site.account.take_calls();
        kills += 2;
    }
    assert!(kills > 20, "{kills}");
    site.account.set_faults(&Faults::default());
    assert_eq!(
        (
            site.images().len(),
            site.all("Vm", &json!({"VmStateNames": ["running", "stopped"]})).len()
        ),
        (1, 1)
    );
    assert_settled(&site.user);
    site.assert_destroyed();
}

#[test]
fn soak_in_the_public_cloud_a_cluster_is_upgraded_mended_and_restored() {
    let rest = "pools: {web: {count: 1}}\nbackup: {url: 'file:///var/backups/kubewright'}";
    let site = &Site::start("ops", &keys("public-cloud", "1.33.4", rest));
    let user = &site.user;
    stage("apply", || drop(user.apply()));
    site.connect();
    stage("upgrade", || {
        let vm = site.id("web-1");
        set_keys_with_bundle(user, &keys("public-cloud", "1.34.3", rest));
        user.apply();
        assert_eq!(site.id("web-1"), vm, "an upgrade replaces no machine");
        assert_settled(user);
    });
    stage("losses", || {
        site.account.call("DeleteVms", &json!({"VmIds": [site.id("web-1")]}));
        site.account.call("StopVms", &json!({"VmIds": [site.id("control-plane-1")]}));
        user.apply();
        user.await_healthy();
        assert_settled(user);
    });
    stage("restore", || {
        let vm = site.id("control-plane-1");
        restore_after_a_loss(user, &site.account.container(&vm), || {
            site.account.call("DeleteVms", &json!({"VmIds": [vm]}));
        });
    });
    site.assert_destroyed();
}

#[test]
fn soak_pods_are_routed_in_a_borrowed_net_that_is_left_as_it_was() {
    let mut site = Site::start("lent", &keys("net", "1.34.3", ""));
    let call = |name: &str, body| site.account.call(name, &body);
    let create =
        |noun: &str, body| call(&format!("Create{noun}"), body)[noun][format!("{noun}Id")].clone();
    let (net, gateway) =
        (create("Net", json!({"IpRange": "172.20.0.0/16"})), create("InternetService", json!({})));
    let subnet = create(
        "Subnet",
        json!({"NetId": net, "IpRange": "172.20.1.0/24", "SubregionName": "eu-west-2a"}),
    );
    call("LinkInternetService", json!({"InternetServiceId": gateway, "NetId": net}));
    let main = &site.all("RouteTable", &json!({"NetIds": [net]}))[0]["RouteTableId"];
    call(
        "CreateRoute",
        json!({"RouteTableId": main, "DestinationIpRange": "0.0.0.0/0", "GatewayId": gateway}),
    );
    site.census = site.account.census();
    let (mode, rest) = (
        format!("net, net: {net}, publicSubnets: [{subnet}]"),
        "pools: {web: {count: 1}}\nnetwork: {plugin: cloud-routes, routeServices: true}",
    );
    set_keys_with_bundle(&site.user, &keys(&mode, "1.34.3", rest).replace(", bakeImage: true", ""));
    site.user.apply();
    site.connect();
    start_web_and_client(&site.user, [Some("web-1"), Some("control-plane-1")]);
    assert_settled(&site.user);
    site.assert_destroyed();
}
