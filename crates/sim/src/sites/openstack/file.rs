//! The cluster files of the simulator on OpenStack.

use serde_json::{Value, json};

use super::project::{REGIONS, zones};
use crate::sites::Shape;

/// Takes a digit of this base off the number.
fn choose(number: &mut u64, base: u64) -> u64 {
    let digit = *number % base;
    *number /= base;
    digit
}

pub(super) fn of(shape: &Shape) -> Value {
    let (mut topology, mut settings) = (shape.topology, shape.settings);
    let region = match choose(&mut topology, 6) {
        3 => REGIONS[1],
        4 => REGIONS[2],
        5 => REGIONS[3],
        _ => REGIONS[0],
    };
    let via = match choose(&mut topology, 3) {
        0 => "bastion",
        1 => "control-plane",
        _ => "direct",
    };
    let [borrows, has_volumes, is_internal] = [(); 3].map(|()| choose(&mut topology, 2) == 1);
    let [lacks_ingress, has_tags, has_group, has_more_clients, has_one_port] =
        [(); 5].map(|()| choose(&mut settings, 2) == 1);

    let clients = ["198.51.100.0/24", "203.0.113.0/24"];
    let clients = &clients[..=usize::from(has_more_clients)];
    let mut file = shape.cloud_file(json!({
        "provider": {"openstack": {"zones": zones(region)}},
        "access": {"api": {"from": clients}, "ssh": {"via": via, "from": clients}},
        "network": {"pods": "100.64.0.0/11"},
        "nodeDefaults": {
            "image": "ubuntu",
            "machine": if shape.generation.is_multiple_of(2) { "small" } else { "large" },
        },
    }));
    if borrows {
        file["provider"]["openstack"]["network"] = "office".into();
    }
    if has_volumes || shape.generation > 1 {
        file["nodeDefaults"]["disk"] = json!({"size": format!("{}Gi", 50 + shape.generation)});
    }
    if is_internal {
        file["access"]["api"] = json!({"exposure": "internal", "from": ["10.0.0.0/8"]});
    }
    if !lacks_ingress {
        let ports = &[443, 80][..=usize::from(!has_one_port)];
        file["access"]["ingress"] =
            json!({"ports": ports, "from": ["0.0.0.0/0"], "loadBalancer": true});
    }
    if has_tags {
        file["tags"] = json!({"team": format!("team-{}", settings % 3)});
    }
    if has_group {
        file["nodeDefaults"]["securityGroups"] = json!(["monitoring"]);
    }
    file
}
