//! Route tables.

use kubewright_cloud::fields::Fields as _;
use serde_json::json;

use super::Amazon;
use super::ec2::{GATEWAY, IN_USE, NAT, ROUTES, SUBNET, VPC, passes, tags_for};
use super::table::Thing;
use super::wire::{Form, Reply, refuse};

impl Amazon {
    pub(super) fn routes(&mut self, action: &str, form: &Form) -> Reply {
        if action == "CreateRouteTable" {
            let vpc = form.text("VpcId");
            let range = self.table.find(&VPC, vpc)?.text("cidrBlock");
            let local =
                json!({"destinationCidrBlock": range, "gatewayId": "local", "state": "active"});
            let body = json!({"vpcId": vpc, "routeSet": [local], "associationSet": []});
            let thing = Thing::new(body, tags_for(form, "route-table"));
            let id = self.create(ROUTES.prefix, "routeTableId", thing, &[vpc]);
            return Ok(json!({"routeTable": {"routeTableId": id}}));
        }
        let id = form.text("RouteTableId");
        let is_used = !self.table.find(&ROUTES, id)?.list("associationSet").is_empty();
        match action {
            "CreateRoute" | "ReplaceRoute" => self.lead(id, action == "ReplaceRoute", form),
            "AssociateRouteTable" => self.associate(id, form.text("SubnetId")),
            "ReplaceRouteTableAssociation" => {
                let association = form.text("AssociationId");
                let old = self.table.all(&ROUTES).find_map(|(key, table)| {
                    let mut all = table.body.list("associationSet").iter();
                    let own = all.find(|own| own["routeTableAssociationId"] == association)?;
                    Some((key.clone(), own["subnetId"].as_str()?.to_owned()))
                });
                let Some((old, subnet)) = old else {
                    return refuse("InvalidAssociationID.NotFound", "It does not exist");
                };
                self.table
                    .known(&old)
                    .list("associationSet")
                    .retain(|own| own["subnetId"] != subnet);
                self.associate(id, &subnet)
            }
            "DeleteRouteTable" if is_used => refuse(IN_USE, "A subnet uses it"),
            "DeleteRouteTable" => self.table.delete(&ROUTES, id, IN_USE),
            _ => panic!("EC2 has no {action}"),
        }
    }

    pub(super) fn table_of(&self, subnet: &str) -> Option<String> {
        let has = |table: &Thing| passes(table, "association.subnet-id", &[subnet]);
        self.table.all(&ROUTES).find(|(_, table)| has(table)).map(|(id, _)| id.clone())
    }

    fn associate(&mut self, id: &str, subnet: &str) -> Reply {
        let vpc = self.table.find(&SUBNET, subnet)?.text("vpcId").to_owned();
        if self.table.known(id).text("vpcId") != vpc {
            return refuse("InvalidParameterValue", "They belong to different networks");
        }
        if self.table_of(subnet).is_some() {
            return refuse("Resource.AlreadyAssociated", "The subnet has a route table");
        }
        let association = self.table.new_id("rtbassoc-");
        let entry =
            json!({"routeTableAssociationId": association, "subnetId": subnet, "main": false});
        self.table.known(id).list("associationSet").push(entry);
        Ok(json!({"associationId": association}))
    }

    fn lead(&mut self, id: &str, replaces: bool, form: &Form) -> Reply {
        let (to, nat, gateway) =
            (form.text("DestinationCidrBlock"), form.get("NatGatewayId"), form.get("GatewayId"));
        let vpc = match nat {
            Some(nat) => self.table.find(&NAT, nat)?.body["vpcId"].clone(),
            None => {
                self.table.find(&GATEWAY, form.text("GatewayId"))?.body["attachmentSet"][0]["vpcId"]
                    .clone()
            }
        };
        let table = self.table.known(id);
        if table.body["vpcId"] != vpc {
            return refuse("InvalidParameterValue", "They belong to different networks");
        }
        let routes = table.list("routeSet");
        match (routes.iter().position(|route| route["destinationCidrBlock"] == to), replaces) {
            (Some(_), false) => return refuse("RouteAlreadyExists", "The route exists"),
            (None, true) => return refuse("InvalidParameterValue", "There is no such route"),
            (Some(old), true) => drop(routes.remove(old)),
            (None, false) => {}
        }
        let route = json!({"destinationCidrBlock": to, "natGatewayId": nat, "gatewayId": gateway, "state": "active"});
        routes.push(route);
        Ok(json!({"return": true}))
    }

    /// Whether a machine there reaches S3.
    pub(super) fn has_way_out(&self, subnet: &str, is_public: bool) -> bool {
        let Some(table) = self.table_of(subnet).and_then(|id| self.table.peek(&id)) else {
            return false;
        };
        table.body.list("routeSet").iter().any(|route| {
            let nat = route["natGatewayId"].as_str().and_then(|id| self.table.peek(id));
            let gateway = route["gatewayId"].as_str().and_then(|id| self.table.peek(id));
            nat.is_some_and(|nat| nat.body["state"] == "available")
                || (is_public && gateway.is_some())
        })
    }
}
