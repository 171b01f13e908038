//! What `destroy` takes, what it leaves, and what stops it.

use std::time::{Duration, Instant};

use kubewright_lab::cloud::Faults;
use serde_json::json;

use crate::{SMALL, Site, assert_contains, text};

/// What Outscale's controller and its CSI driver make for a Service and a claim. Gives the volume.
fn serve_and_claim(
    site: &Site,
    cluster: &str,
    subnet: &str,
    net: &str,
    nodes: Option<&str>,
) -> String {
    let tags = json!([{"Key": format!("OscK8sClusterID/{cluster}"), "Value": "owned"}]);
    let name = &cluster[..cluster.len().min(20)];
    let group = site.create(
        "SecurityGroup",
        &json!({"SecurityGroupName": format!("k8s-elb-{name}"), "Description": "x", "NetId": net}),
    );
    let volume = site.create("Volume", &json!({"SubregionName": "eu-west-2a", "Size": 1}));
    site.account.call("CreateTags", &json!({"ResourceIds": [group, volume], "Tags": tags}));
    let listener =
        json!({"LoadBalancerPort": 80, "LoadBalancerProtocol": "TCP", "BackendPort": 30080});
    let balancer = json!({"LoadBalancerName": name, "Listeners": [listener], "Subnets": [subnet], "SecurityGroups": [group], "Tags": tags});
    site.account.call("CreateLoadBalancer", &balancer);
    // The two groups refer to each other.
    for (one, other) in nodes.into_iter().flat_map(|nodes| [(nodes, &*group), (&*group, nodes)]) {
        let rule = json!({"IpProtocol": "tcp", "FromPortRange": 30080, "ToPortRange": 30080, "SecurityGroupsMembers": [{"SecurityGroupId": other}]});
        site.account.call(
            "CreateSecurityGroupRule",
            &json!({"SecurityGroupId": one, "Flow": "Inbound", "Rules": [rule]}),
        );
    }
    volume
}

#[test]
fn a_borrowed_net_and_another_clusters_service_survive() {
    let mut site = Site::new(SMALL);
    let net = site.create("Net", &json!({"IpRange": "172.20.0.0/16"}));
    let gateway = site.create("InternetService", &json!({}));
    site.account.call("LinkInternetService", &json!({"InternetServiceId": gateway, "NetId": net}));
    let subnet = |range| {
        site.create(
            "Subnet",
            &json!({"NetId": net, "IpRange": range, "SubregionName": "eu-west-2b"}),
        )
    };
    let (private, public) = (subnet("172.20.1.0/24"), subnet("172.20.2.0/24"));
    let theirs = site.create(
        "SecurityGroup",
        &json!({"SecurityGroupName": "theirs", "Description": "x", "NetId": net}),
    );
    serve_and_claim(&site, "other", &public, &net, None);
    site.before = site.account.census();
    site.edit(
        "zones: [eu-west-2a]",
        &format!("net: {net}, privateSubnets: [{private}], publicSubnets: [{public}]"),
    );
    site.edit("count: 1", "count: 1, firstAddress: 172.20.1.20, securityGroups: [theirs]");
    assert_contains(&site.apply().stderr, "open within each subnet");
    site.assert_settled();
    let vm = site.part("Vm", "control-plane-1");
    assert_eq!(
        [text(&vm["PrivateIp"]), text(&site.part("Vm", "bastion")["SubnetId"])],
        ["172.20.1.20", &public]
    );
    assert_contains(&vm["SecurityGroups"].to_string(), &theirs);

    let (cluster, nodes) = (format!("small-{}", site.id()), site.id_of("SecurityGroup", "nodes"));
    let volume = serve_and_claim(&site, &cluster, &public, &net, Some(&nodes));
    site.assert_settled();
    assert_contains(&site.kubewright("destroy --yes").with_code(0).stderr, &volume);
    assert!(matches!(&site.gained()[..], [only] if only.contains(&volume)));
}

#[test]
fn destroy_takes_what_controllers_made_and_stops_at_what_is_foreign() {
    let site = Site::applied(SMALL);
    let (net, nodes) = (site.id_of("Net", "nodes"), site.id_of("SecurityGroup", "nodes"));
    serve_and_claim(
        &site,
        &format!("small-{}", site.id()),
        &site.id_of("Subnet", "public-eu-west-2a"),
        &net,
        Some(&nodes),
    );
    let squatter = site.create_vm(&site.id_of("Subnet", "private-eu-west-2a"));
    let since = Instant::now();
    site.assert_fails(
        "destroy --yes --delete-volumes",
        &[&squatter, "deletes only what is the cluster's"],
    );
    assert!(since.elapsed() < Duration::from_mins(1));
    assert_eq!([site.count("Vm"), site.count("NatService")], [1, 1], "it keeps its way out");
    site.account.call("DeleteVms", &json!({"VmIds": [squatter]}));
    site.account.set_faults(&Faults { lingering: Duration::from_millis(500), ..Faults::default() });
    site.assert_destroyed();
}
