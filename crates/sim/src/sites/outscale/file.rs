//! The cluster file for a shape.

use kubewright_cloud::fields::merged;
use serde_json::{Value, json};

use super::account::ZONES;
use super::furniture::{FURNITURE, IMAGE};
use crate::sites::Shape;

const EVERYBODY: &str = "0.0.0.0/0";
const OFFICE: &str = "198.51.100.0/24";

pub(super) fn of(shape: &Shape) -> Value {
    let mut file = shape.cloud_file(json!({
        "provider": {"outscale": {"region": "eu-west-2"}},
        "network": {"pods": "10.64.0.0/10"},
        "access": {"api": {"from": [OFFICE]}, "ssh": {"from": [OFFICE]}},
        "nodeDefaults": {"image": IMAGE, "machine": format!("tinav6.c2r{}p1", 4 + shape.generation)},
    }));
    let mut set = |path: &str, keys: Value| {
        let section = file.pointer_mut(path).expect("the file has it");
        *section = merged(section.take(), keys);
    };
    // The first is a Net of its own in three subregions, behind a bastion.
    match shape.topology % 5 {
        0 => {}
        1 => {
            set("/provider/outscale", json!({"zones": [ZONES[0]]}));
            set("/network", json!({"plugin": "cloud-routes"}));
            set("/access/ssh", json!({"via": "control-plane"}));
            set("/controlPlane", json!({"subnet": "10.0.0.0/24", "firstAddress": "10.0.0.10"}));
        }
        2 => {
            set("/provider/outscale", json!({"mode": "public-cloud"}));
            set("/access/api", json!({"from": [EVERYBODY]}));
        }
        3 => set("/provider/outscale", json!({"mode": "public-cloud"})),
        _ => {
            set("/provider/outscale", FURNITURE.borrowing.clone());
            set("/network", json!({"plugin": "cloud-routes", "routeServices": true}));
            set("/access/api", json!({"exposure": "internal"}));
        }
    }
    if shape.has_setting(0) {
        set("", json!({"tags": {"team": if shape.has_setting(1) { "shop" } else { "search" }}}));
    }
    if shape.has_setting(2) {
        set("/access", json!({"rules": [{"ports": [8080], "from": [OFFICE]}]}));
    }
    if shape.has_setting(3) {
        let ports = if shape.has_setting(4) { vec![80, 443] } else { vec![443] };
        set(
            "/access",
            json!({"ingress": {"ports": ports, "from": [EVERYBODY], "loadBalancer": true}}),
        );
    }
    file
}
