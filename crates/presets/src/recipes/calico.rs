//! Calico, by its operator, with VXLAN and no BGP.

use kubewright_spec::Spec;
use serde_json::json;

use crate::pins::CALICO_CHART;
use crate::{Recipe, placement};

pub(super) fn recipe(spec: &Spec) -> Recipe {
    let pods = spec.network.pods.to_string();
    // The operator writes its defaults into this list, which has one owner as a whole. With all of
    // them given, it and Helm agree.
    let pool = json!({
        "name": "default-ipv4-ippool",
        "cidr": pods,
        "encapsulation": "VXLAN",
        "natOutgoing": "Enabled",
        "blockSize": 26,
        "nodeSelector": "all()",
        "allowedUses": ["Workload", "Tunnel"],
        "assignmentMode": "Automatic",
        "disableBGPExport": false,
        "disableNewAllocations": false,
    });
    let network = json!({
        "bgp": "Disabled",
        // It has to be that of kube-proxy.
        "linuxDataplane": "Nftables",
        "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"},
        "ipPools": [pool],
    });
    let installation = json!({
        "cni": {"type": "Calico"},
        "calicoNetwork": network,
        "controlPlaneTolerations": placement::tolerations(spec, &[]),
    });
    let values = json!({
        "installation": installation,
        "goldmane": {"enabled": false},
        "whisker": {"enabled": false},
    });
    Recipe {
        release: "calico",
        namespace: "tigera-operator",
        repository: Some("https://docs.tigera.io/calico/charts"),
        chart: "tigera-operator",
        version: CALICO_CHART,
        values,
        objects: Vec::new(),
    }
}
