//! Cluster files for AWS.

use serde_json::{Value, json};

use super::strangers::{FIREWALL, KEY_PAIR, SUBNETS, VPC};
use super::{REGION, ZONES};
use crate::sites::Shape;

const OFFICE: &str = "198.51.100.0/24";

pub(super) fn of(shape: &Shape) -> Value {
    let mut file = shape.cloud_file(json!({
        "provider": {"aws": {"region": REGION}},
        "network": {"pods": "100.64.0.0/10"},
        "nodeDefaults": {"disk": {"size": format!("{}Gi", 50 + shape.generation)}},
    }));
    let (mut from, mut via) = (OFFICE, "direct");
    match shape.topology % 5 {
        0 => via = "bastion",
        1 => {
            via = "control-plane";
            file["controlPlane"]["publicAddress"] = json!(true);
        }
        2 => {
            from = "10.0.0.0/8";
            file["provider"]["aws"] =
                json!({"region": REGION, "vpc": VPC, "privateSubnets": SUBNETS});
            file["nodeDefaults"]["securityGroups"] = json!([FIREWALL]);
            file["access"]["ssh"]["keyPair"] = json!(KEY_PAIR);
        }
        3 => {
            file["provider"]["aws"]["zones"] = json!([ZONES[0]]);
            file["nodeDefaults"]["publicAddress"] = json!(true);
        }
        // Each generation moves to another zone.
        _ => {
            via = "bastion";
            file["provider"]["aws"]["zones"] =
                json!([ZONES[0], ZONES[1 + usize::from(shape.generation % 2 == 1)]]);
        }
    }
    let access = &mut file["access"];
    access["ssh"]["via"] = json!(via);
    access["ssh"]["from"] = json!([from]);
    access["api"]["from"] =
        if shape.has_setting(0) { json!([from, "192.168.0.0/16"]) } else { json!([from]) };
    if shape.has_setting(1) {
        access["rules"] = json!([{"ports": [9100], "from": ["control-plane"]}]);
    }
    if shape.has_setting(2) {
        let ports = if shape.has_setting(3) { &[443][..] } else { &[80, 443] };
        access["ingress"] = json!({"ports": ports, "from": [from], "loadBalancer": true});
    }
    if shape.has_setting(4) {
        file["tags"] = json!({"team": if shape.has_setting(5) { "red" } else { "blue" }});
    }
    if shape.has_setting(6) {
        file["nodeDefaults"]["iam"] =
            json!({"policies": ["arn:aws:iam::aws:policy/ReadOnlyAccess"]});
    }
    file
}
