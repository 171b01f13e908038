//! Load balancers.

use std::collections::BTreeSet;

use kubewright_cloud::fields::{Fields as _, merged};
use serde_json::{Value, json};

use super::account::{Outcome, OutscaleSite, array, has_gone, require};

const LONGEST_NAME: usize = 32;
const BUSY: u32 = 6031;

impl OutscaleSite {
    pub(super) fn create_balancer(&mut self, body: &Value) -> Outcome<String> {
        let name = body.text("LoadBalancerName");
        let id = format!("lb-{name}");
        require(name.len() <= LONGEST_NAME, 4047)?;
        require(self.items.get(&id).is_none_or(has_gone), 9013)?;
        let is_public = body["LoadBalancerType"] != "internal";
        let mut fields = json!({"DnsName": format!("{}.lbu.example", self.new_id(name)), "BackendVmIds": [], "Tags": []});
        if let Some(subnet) = body["Subnets"][0].as_str() {
            let net = &self.get_in(subnet, &["available"])?["NetId"];
            self.groups_in(net, body.list("SecurityGroups"))?;
            require(!is_public || self.has_gateway(net), 9027)?;
            fields["NetId"] = net.clone();
        }
        if is_public {
            fields["PublicIp"] = json!(self.new_public_address());
        }
        self.items.insert(id.clone(), merged(fields, body.clone()));
        self.enter(&id, "provisioning");
        Ok(id)
    }

    pub(super) fn dismiss(&mut self, vm: &str) {
        let balancers = self.items.range_mut("lb-".to_owned().."lb.".to_owned());
        for (_, balancer) in balancers {
            array(balancer, "BackendVmIds").retain(|own| own != vm);
        }
    }

    /// That an update is refused while it reloads is known. What else is refused when, is a guess.
    pub(super) fn change_balancer(&mut self, action: &str, body: &Value) -> Outcome<()> {
        let id = format!("lb-{}", body.text("LoadBalancerName"));
        let balancer = self.get(&id)?;
        let state = balancer.text("State");
        require(!has_gone(balancer), 5030)?;
        if action == "DeleteLoadBalancer" {
            self.enter(&id, "deleting");
            return Ok(());
        }
        require(
            state == "active" || (state == "reloading" && action != "UpdateLoadBalancer"),
            BUSY,
        )?;
        self.groups_in(&balancer["NetId"], body.list("SecurityGroups"))?;
        let mut vms = BTreeSet::new();
        for vm in body.texts("BackendVmIds") {
            let found = self.get(vm)?;
            require(!has_gone(found), 5063)?;
            require(found["NetId"] == balancer["NetId"], 4086)?;
            vms.insert(vm);
        }
        let balancer = self.edit(&id);
        match action {
            "UpdateLoadBalancer" => {
                require(body.as_object().is_some_and(|own| own.len() == 2), 3002)?;
                *balancer = merged(balancer.take(), body.clone());
            }
            "CreateLoadBalancerListeners" => {
                let listeners = array(balancer, "Listeners");
                let is_new = |new: &Value| {
                    listeners.iter().all(|own| own["LoadBalancerPort"] != new["LoadBalancerPort"])
                };
                require(body.list("Listeners").iter().all(is_new), 9012)?;
                listeners.extend_from_slice(body.list("Listeners"));
            }
            "DeleteLoadBalancerListeners" => array(balancer, "Listeners")
                .retain(|own| !body.list("LoadBalancerPorts").contains(&own["LoadBalancerPort"])),
            "LinkLoadBalancerBackendMachines" | "UnlinkLoadBalancerBackendMachines" => {
                let backends = array(balancer, "BackendVmIds");
                backends.retain(|own| !vms.contains(own.as_str().unwrap_or_default()));
                if action.starts_with("Link") {
                    backends.extend_from_slice(body.list("BackendVmIds"));
                }
            }
            _ => panic!("the site does not know {action}"),
        }
        self.enter(&id, "reloading");
        Ok(())
    }
}
