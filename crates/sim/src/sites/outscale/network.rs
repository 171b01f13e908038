//! Nets, with their subnets, their ways out and their route tables.

use ipnet::Ipv4Net;
use kubewright_cloud::checks::overlap;
use kubewright_cloud::fields::{Fields as _, merged};
use serde_json::{Value, json};

use super::account::{Outcome, OutscaleSite, RESERVED, ZONES, array, require, unset};
use super::vms::address_id;
use crate::sites::addresses::Addresses;

const IN_USE: u32 = 9029;

fn range(item: &Value, key: &str) -> Outcome<Ipv4Net> {
    item.text(key).parse().or(Err(4047))
}

/// Its main route table and its default group come and go with a Net.
fn is_part_of_net(item: &Value) -> bool {
    item["SecurityGroupName"] == "default" || item["LinkRouteTables"][0]["Main"] == true
}

impl OutscaleSite {
    pub(super) fn create_net(&mut self, body: &Value) -> Outcome<String> {
        require((16..=28).contains(&range(body, "IpRange")?.prefix_len()), 4014)?;
        let id = self.add("Net", merged(body.clone(), json!({"State": "available"})));
        let (table, link) = (self.create_table(&id)?, self.new_id("rtbassoc"));
        self.edit(&table)["LinkRouteTables"] = json!([{"LinkRouteTableId": link, "Main": true}]);
        self.create_group(
            &json!({"NetId": id, "SecurityGroupName": "default", "Description": "default"}),
        )?;
        self.enter(&id, "pending");
        Ok(id)
    }

    pub(super) fn create_subnet(&mut self, body: &Value) -> Outcome<String> {
        let (net, own) =
            (self.get_in(body.text("NetId"), &["available"])?, range(body, "IpRange")?);
        require(range(net, "IpRange")?.contains(&own), 9044)?;
        require(ZONES.contains(&body.text("SubregionName")), 5009)?;
        for (_, other) in self.all("Subnet").filter(|(_, other)| other["NetId"] == body["NetId"]) {
            require(!overlap(own, range(other, "IpRange")?), 9058)?;
        }
        let free = own.broadcast().to_bits() - own.network().to_bits() - RESERVED;
        let id = self.add("Subnet", merged(body.clone(), json!({"AvailableIpsCount": free})));
        self.addresses.insert(id.clone(), Addresses::new(own, RESERVED));
        self.enter(&id, "pending");
        Ok(id)
    }

    pub(super) fn has_gateway(&self, net: &Value) -> bool {
        self.all("InternetService").any(|(_, own)| own["NetId"] == *net)
    }

    pub(super) fn table_of(&self, subnet: &Value) -> Option<&Value> {
        let is_linked = |table: &&Value| {
            table.list("LinkRouteTables").iter().any(|own| own["SubnetId"] == *subnet)
        };
        self.all("RouteTable").map(|(_, table)| table).find(is_linked)
    }

    pub(super) fn create_nat(&mut self, body: &Value) -> Outcome<String> {
        let net = self.get_in(body.text("SubnetId"), &["available"])?["NetId"].clone();
        let routes =
            self.table_of(&body["SubnetId"]).map(|own| own.list("Routes")).unwrap_or_default();
        require(routes.iter().any(|own| own["GatewayId"].is_string()), 9045)?;
        let address = self.get(body.text("PublicIpId"))?;
        require(address["LinkPublicIpId"].is_null(), IN_USE)?;
        let addresses =
            json!([{"PublicIpId": body["PublicIpId"], "PublicIp": address["PublicIp"]}]);
        let fields = json!({"NetId": net, "SubnetId": body["SubnetId"], "ClientToken": body["ClientToken"], "PublicIps": addresses});
        let (id, link) = (self.add("NatService", fields), self.new_id("eipassoc"));
        let address = self.edit(body.text("PublicIpId"));
        (address["NatServiceId"], address["LinkPublicIpId"]) = (id.as_str().into(), link.into());
        self.enter(&id, "pending");
        Ok(id)
    }

    pub(super) fn close_nat(&mut self, id: &str) {
        let address = address_id(self.items[id]["PublicIps"][0].text("PublicIp"));
        unset(self.edit(&address), &["NatServiceId", "LinkPublicIpId"]);
    }

    pub(super) fn change_network(&mut self, action: &str, body: &Value) -> Outcome<()> {
        let (net, gateway) = (&body["NetId"], body.text("InternetServiceId"));
        match action {
            "LinkInternetService" => {
                self.get_in(body.text("NetId"), &["available"])?;
                require(self.get(gateway)?["NetId"].is_null() && !self.has_gateway(net), 9024)?;
                self.edit(gateway)["NetId"] = net.clone();
            }
            "UnlinkInternetService" => {
                require(self.get(gateway)?["NetId"] == *net, 1007)?;
                for (id, own) in self.occupants().filter(|(_, own)| own["NetId"] == *net) {
                    require(!id.starts_with("nat-"), 1018)?;
                    require(
                        own["PublicIp"].is_null(),
                        if id.starts_with("lb-") { 1005 } else { 1004 },
                    )?;
                }
                unset(self.edit(gateway), &["NetId"]);
            }
            "DeleteInternetService" => {
                require(self.get(gateway)?["NetId"].is_null(), IN_USE)?;
                self.items.remove(gateway);
            }
            "DeleteNatService" => {
                self.get_in(body.text("NatServiceId"), &["available"])?;
                self.enter(body.text("NatServiceId"), "deleting");
            }
            "DeleteSubnet" => {
                let id = body.text("SubnetId");
                self.get_in(id, &["available"])?;
                let is_free = self
                    .occupants()
                    .all(|(_, own)| own["SubnetId"] != id && own["Subnets"][0] != id);
                require(is_free, 9095)?;
                self.drop_links("SubnetId", id);
                self.items.remove(id);
            }
            "DeleteNet" => {
                self.get_in(body.text("NetId"), &["available"])?;
                let kinds = ["Subnet", "InternetService", "RouteTable", "SecurityGroup"];
                let inside = kinds
                    .iter()
                    .flat_map(|noun| self.all(noun))
                    .filter(|(_, own)| own["NetId"] == *net);
                require(inside.map(|(_, own)| own).all(is_part_of_net), IN_USE)?;
                self.items.retain(|id, own| id.starts_with("nat-") || own["NetId"] != *net);
            }
            _ => panic!("the site does not know {action}"),
        }
        Ok(())
    }

    pub(super) fn create_table(&mut self, net: &str) -> Outcome<String> {
        let local = json!({"DestinationIpRange": self.get_in(net, &["available"])?["IpRange"], "State": "active"});
        Ok(self.add("RouteTable", json!({"NetId": net, "Routes": [local], "LinkRouteTables": []})))
    }

    /// Says whether there was one.
    fn drop_links(&mut self, key: &str, value: &str) -> bool {
        let has_it =
            |table: &Value| table.list("LinkRouteTables").iter().any(|own| own[key] == value);
        let found =
            self.all("RouteTable").find(|(_, table)| has_it(table)).map(|(id, _)| id.clone());
        if let Some(id) = &found {
            array(self.edit(id), "LinkRouteTables").retain(|own| own[key] != value);
        }
        found.is_some()
    }

    /// As documented, a route stays `active` when its target has gone.
    pub(super) fn change_table(&mut self, action: &str, body: &Value) -> Outcome<()> {
        if action == "UnlinkRouteTable" {
            return require(
                self.drop_links("LinkRouteTableId", body.text("LinkRouteTableId")),
                5047,
            );
        }
        let id = body.text("RouteTableId");
        let table = self.get(id)?;
        let place = table
            .list("Routes")
            .iter()
            .position(|own| own["DestinationIpRange"] == body["DestinationIpRange"]);
        match action {
            "DeleteRouteTable" => {
                require(table.list("LinkRouteTables").is_empty(), IN_USE)?;
                self.items.remove(id);
            }
            "LinkRouteTable" => {
                require(
                    self.get_in(body.text("SubnetId"), &["available"])?["NetId"] == table["NetId"],
                    4086,
                )?;
                require(self.table_of(&body["SubnetId"]).is_none(), 9059)?;
                let link = json!({"LinkRouteTableId": self.new_id("rtbassoc"), "Main": false});
                array(self.edit(id), "LinkRouteTables").push(merged(link, body.clone()));
            }
            "DeleteRoute" => drop(array(self.edit(id), "Routes").remove(place.ok_or(5045_u32)?)),
            "CreateRoute" | "UpdateRoute" => {
                let key = ["GatewayId", "NatServiceId", "VmId"]
                    .into_iter()
                    .find(|key| body[key].is_string());
                let key = key.ok_or(7000_u32)?;
                let target =
                    self.get_in(body.text(key), &["", "available", "running", "stopped"])?;
                require(target["NetId"] == table["NetId"], 4086)?;
                let route = json!({"DestinationIpRange": body["DestinationIpRange"], key: body[key], "State": "active"});
                let routes = array(self.edit(id), "Routes");
                match (action, place) {
                    ("CreateRoute", None) => routes.push(route),
                    ("CreateRoute", Some(_)) => return Err(9052),
                    _ => routes[place.ok_or(5045_u32)?] = route,
                }
            }
            _ => panic!("the site does not know {action}"),
        }
        Ok(())
    }
}
