//! VPCs, subnets, gateways, routes and network interfaces.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_cloud::checks::overlap;
use serde_json::{Value, json};

use super::Amazon;
use super::ec2::{ADDRESS, GATEWAY, IN_USE, NAT, ROUTES, SUBNET, VPC, tags_for};
use super::table::{Tags, Thing};
use super::wire::{Form, Reply, refuse};

const NAT_START_SECONDS: u64 = 100;
const NAT_END_SECONDS: u64 = 50;
/// The range that is set aside for benchmarks.
const FIRST_PUBLIC: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);

/// Interfaces with a public address use it, and so keep the VPC's gateway attached.
fn public_side(vpc: &str) -> String {
    format!("public side of {vpc}")
}

fn range_of(thing: &Thing) -> Ipv4Net {
    thing.text("cidrBlock").parse().expect("it is a range")
}

impl Amazon {
    pub(super) fn network(&mut self, action: &str, form: &Form) -> Reply {
        match action {
            "CreateVpc" => {
                let body = json!({"cidrBlock": form.text("CidrBlock")});
                let id =
                    self.create(VPC.prefix, "vpcId", Thing::new(body, tags_for(form, "vpc")), &[]);
                Ok(json!({"vpc": {"vpcId": id}}))
            }
            "ModifyVpcAttribute" => {
                self.table.find(&VPC, form.text("VpcId"))?.notes =
                    json!(form.text("EnableDnsHostnames.Value"));
                Ok(json!({}))
            }
            "DescribeVpcAttribute" => {
                let is_on = self.table.find(&VPC, form.text("VpcId"))?.notes == "true";
                Ok(json!({"enableDnsHostnames": {"value": is_on}}))
            }
            "DeleteVpc" => self.table.delete(&VPC, form.text("VpcId"), IN_USE),
            "CreateSubnet" => self.create_subnet(form),
            "DeleteSubnet" => {
                let id = form.text("SubnetId");
                self.table.delete(&SUBNET, id, IN_USE)?;
                if let Some(table) = self.table_of(id) {
                    self.table
                        .known(&table)
                        .list("associationSet")
                        .retain(|own| own["subnetId"] != id);
                }
                Ok(json!({}))
            }
            "CreateInternetGateway" => {
                let thing =
                    Thing::new(json!({"attachmentSet": []}), tags_for(form, "internet-gateway"));
                let id = self.create(GATEWAY.prefix, "internetGatewayId", thing, &[]);
                Ok(json!({"internetGateway": {"internetGatewayId": id}}))
            }
            "AttachInternetGateway" => {
                let (id, vpc) = (form.text("InternetGatewayId"), form.text("VpcId"));
                self.table.find(&VPC, vpc)?;
                let is_attached = !self.table.find(&GATEWAY, id)?.list("attachmentSet").is_empty();
                if is_attached || self.gateway_of(vpc).is_some() {
                    return refuse("Resource.AlreadyAssociated", "It is already attached");
                }
                self.table.known(id).list("attachmentSet").push(json!({"vpcId": vpc}));
                self.table.set_uses(id, &[vpc]);
                Ok(json!({}))
            }
            "DetachInternetGateway" => {
                let (id, vpc) = (form.text("InternetGatewayId"), form.text("VpcId"));
                if self.table.find(&GATEWAY, id)?.body["attachmentSet"][0]["vpcId"] != vpc {
                    return refuse("Gateway.NotAttached", "It is not attached to that network");
                }
                self.table.check_unused(&public_side(vpc), IN_USE)?;
                self.table.known(id).list("attachmentSet").clear();
                self.table.set_uses(id, &[]);
                Ok(json!({}))
            }
            "DeleteInternetGateway" => {
                let id = form.text("InternetGatewayId");
                if !self.table.find(&GATEWAY, id)?.list("attachmentSet").is_empty() {
                    return refuse(IN_USE, "It is attached");
                }
                self.table.delete(&GATEWAY, id, IN_USE)
            }
            _ => panic!("EC2 has no {action}"),
        }
    }

    pub(super) fn gateway_of(&self, vpc: &str) -> Option<&String> {
        self.table.users(vpc).find(|user| user.starts_with(GATEWAY.prefix))
    }

    fn create_subnet(&mut self, form: &Form) -> Reply {
        let (vpc, zone) = (form.text("VpcId"), form.text("AvailabilityZone"));
        let body =
            json!({"vpcId": vpc, "cidrBlock": form.text("CidrBlock"), "availabilityZone": zone});
        let thing = Thing::new(body, tags_for(form, "subnet"));
        let range = range_of(&thing);
        if !range_of(self.table.find(&VPC, vpc)?).contains(&range) {
            return refuse("InvalidSubnet.Range", format!("The CIDR '{range}' is invalid"));
        }
        let others = self.table.users(vpc).filter(|user| user.starts_with(SUBNET.prefix));
        if others.filter_map(|id| self.table.peek(id)).any(|other| overlap(range_of(other), range))
        {
            return refuse(
                "InvalidSubnet.Conflict",
                format!("'{range}' conflicts with another subnet"),
            );
        }
        Ok(json!({"subnet": {"subnetId": self.create(SUBNET.prefix, "subnetId", thing, &[vpc])}}))
    }

    fn public_address(&mut self) -> Ipv4Addr {
        Ipv4Addr::from_bits(FIRST_PUBLIC.to_bits() + self.table.next_number())
    }

    /// Gives its id, its address, and its public address. `more` is added to its body.
    pub(super) fn plug_in(
        &mut self,
        subnet: &str,
        groups: &[&str],
        is_public: bool,
        mut more: Value,
    ) -> (String, Ipv4Addr, Option<Ipv4Addr>) {
        let found = self.table.known(subnet);
        let (vpc, range) = (found.text("vpcId").to_owned(), range_of(found));
        // AWS keeps the first four addresses, and the last.
        let (size, start) = (range.hostmask().to_bits() - 4, self.table.next_number());
        let nth = |number| Ipv4Addr::from_bits(range.network().to_bits() + 4 + number % size);
        let lease = |address: Ipv4Addr| format!("{address} in {vpc}");
        let mut all = (start..start + size).map(nth);
        let address = all.find(|own| self.table.users(&lease(*own)).next().is_none());
        let address = address.expect("the subnet has room");
        more["vpcId"] = json!(vpc);
        more["subnetId"] = json!(subnet);
        more["groupSet"] = groups.iter().map(|id| json!({"groupId": id})).collect();
        let (lease, outside) = (lease(address), public_side(&vpc));
        let mut uses = [&[subnet, lease.as_str()], groups].concat();
        uses.extend(is_public.then_some(outside.as_str()));
        let id = self.create("eni-", "networkInterfaceId", Thing::new(more, Tags::new()), &uses);
        (id, address, is_public.then(|| self.public_address()))
    }

    pub(super) fn nat(&mut self, action: &str, form: &Form) -> Reply {
        match action {
            "AllocateAddress" => {
                let body = json!({"publicIp": self.public_address()});
                let thing = Thing::new(body, tags_for(form, "elastic-ip"));
                let id = self.create(ADDRESS.prefix, "allocationId", thing, &[]);
                Ok(self.table.known(&id).body.clone())
            }
            "ReleaseAddress" => {
                self.table.delete(&ADDRESS, form.text("AllocationId"), "AuthFailure")
            }
            "CreateNatGateway" => self.create_nat(form),
            "DeleteNatGateway" => {
                let id = form.text("NatGatewayId");
                let found = self.table.find(&NAT, id)?;
                if !found.is_gone && found.body["state"] != "deleting" {
                    found.body["state"] = json!("deleting");
                    self.later(NAT_END_SECONDS, id, |account, id| account.end_nat(id, "deleted"));
                }
                Ok(json!({}))
            }
            _ => panic!("EC2 has no {action}"),
        }
    }

    /// It fails only afterwards, if its address is taken or its VPC has no gateway.
    fn create_nat(&mut self, form: &Form) -> Reply {
        let (subnet, address) = (form.text("SubnetId"), form.text("AllocationId"));
        let vpc = self.table.find(&SUBNET, subnet)?.text("vpcId").to_owned();
        let public = self.table.find(&ADDRESS, address)?.text("publicIp");
        let addresses = json!([{"allocationId": address, "publicIp": public}]);
        let mut body = json!({"state": "pending", "subnetId": subnet, "vpcId": vpc});
        let flaw = match (self.table.users(address).next(), self.gateway_of(&vpc)) {
            (Some(_), _) => Some("Resource.AlreadyAssociated"),
            (None, None) => Some("Gateway.NotAttached"),
            (None, Some(_)) => None,
        };
        body["failureCode"] = json!(flaw);
        body["natGatewayAddressSet"] = addresses;
        let thing = Thing::new(body, tags_for(form, "natgateway"));
        let id = self.create(NAT.prefix, "natGatewayId", thing, &[]);
        if flaw.is_none() {
            let note = json!({"description": format!("Interface for NAT Gateway {id}")});
            let (interface, ..) = self.plug_in(subnet, &[], true, note);
            self.table.known(&id).notes = json!(interface);
            self.table.set_uses(&id, &[address]);
        }
        self.later(NAT_START_SECONDS, &id, |account, id| {
            let body = &mut account.table.known(id).body;
            match (body["state"] == "pending", body["failureCode"].is_null()) {
                (true, true) => body["state"] = json!("available"),
                (true, false) => account.end_nat(id, "failed"),
                (false, _) => {}
            }
        });
        Ok(json!({"natGateway": {"natGatewayId": id}}))
    }

    fn end_nat(&mut self, id: &str, state: &str) {
        let found = self.table.known(id);
        found.body["state"] = json!(state);
        if let Value::String(interface) = found.notes.take() {
            self.table.remove(&interface);
        }
        self.bury(id);
        let tables: Vec<_> = self.table.all(&ROUTES).map(|(key, _)| key.clone()).collect();
        for table in tables {
            let routes = self.table.known(&table).list("routeSet").iter_mut();
            for route in routes.filter(|route| route["natGatewayId"] == id) {
                route["state"] = json!("blackhole");
            }
        }
    }
}
