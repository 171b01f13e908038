//! Network load balancers, their listeners and target groups, and a listing of classic balancers.

use kubewright_cloud::fields::Fields as _;
use serde_json::{Value, json};

use super::Amazon;
use super::ec2::{FIREWALL, SUBNET, VPC};
use super::table::{Kind, Tags, Thing, pairs, tags_in};
use super::wire::{Fault, Form, Reply, fault, refuse};

pub(super) const BALANCER: Kind = Kind {
    prefix: "arn:aws:elasticloadbalancing:eu-west-1:111122223333:loadbalancer/",
    missing: "LoadBalancerNotFound",
};
pub(super) const TARGETS: Kind = Kind {
    prefix: "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/",
    missing: "TargetGroupNotFound",
};
const LISTENER: Kind = Kind {
    prefix: "arn:aws:elasticloadbalancing:eu-west-1:111122223333:listener/",
    missing: "ListenerNotFound",
};
pub(super) const CLASSIC: Kind = Kind { prefix: "classic/", missing: "LoadBalancerNotFound" };

const IN_USE: &str = "ResourceInUse";
const LONGEST_NAME: usize = 32;
const PROVISIONING_SECONDS: u64 = 150;
/// For which a balancer's interfaces outlive it.
const LINGERING_SECONDS: u64 = 30;

fn kind_of(arn: &str) -> &'static Kind {
    if arn.starts_with(TARGETS.prefix) { &TARGETS } else { &BALANCER }
}

impl Amazon {
    pub(super) fn classic(&mut self, action: &str, form: &Form) -> Reply {
        match action {
            "DescribeLoadBalancers" => {
                Ok(json!({"LoadBalancerDescriptions": self.bodies(&CLASSIC)}))
            }
            "DescribeTags" => {
                let described = form.texts("LoadBalancerNames").into_iter();
                let described = described
                    .map(|name| Ok(self.table.find(&CLASSIC, &CLASSIC.key(name))?.with_tags()));
                Ok(json!({"TagDescriptions": described.collect::<Result<Value, Fault>>()?}))
            }
            "DeleteLoadBalancer" => {
                self.table.delete(&CLASSIC, &CLASSIC.key(form.text("LoadBalancerName")), IN_USE)
            }
            _ => panic!("classic balancers have no {action}"),
        }
    }

    fn bodies(&self, kind: &Kind) -> Value {
        self.table.all(kind).map(|(_, thing)| thing.body.clone()).collect()
    }

    pub(super) fn balancers(&mut self, action: &str, form: &Form) -> Reply {
        let names = ["LoadBalancerArn", "TargetGroupArn", "LoadBalancerArns.1", "ResourceArns.1"];
        let arn = names.into_iter().find_map(|name| form.get(name)).unwrap_or_default();
        match action {
            "DescribeLoadBalancers" if arn.is_empty() => {
                Ok(json!({"LoadBalancers": self.bodies(&BALANCER)}))
            }
            "DescribeLoadBalancers" => {
                Ok(json!({"LoadBalancers": [self.table.find(&BALANCER, arn)?.body]}))
            }
            "DescribeTargetGroups" => Ok(json!({"TargetGroups": self.bodies(&TARGETS)})),
            "DescribeTags" => {
                let described = form.texts("ResourceArns").into_iter().map(|arn| {
                    let tags = pairs(&self.table.find(kind_of(arn), arn)?.tags);
                    Ok(json!({"ResourceArn": arn, "Tags": tags}))
                });
                Ok(json!({"TagDescriptions": described.collect::<Result<Value, Fault>>()?}))
            }
            "AddTags" => self.table.find(kind_of(arn), arn)?.tag(form.pairs("Tags")),
            "RemoveTags" => Ok(self.table.find(kind_of(arn), arn)?.untag(&form.texts("TagKeys"))),
            _ if action.ends_with("Attributes") => {
                let attributes = &mut self.table.find(kind_of(arn), arn)?.notes["attributes"];
                let all: Tags =
                    tags_in(attributes).into_iter().chain(form.pairs("Attributes")).collect();
                if action.starts_with("Modify") {
                    *attributes = json!(all);
                }
                Ok(json!({"Attributes": pairs(&all)}))
            }
            "CreateTargetGroup" => self.create_targets(form),
            "DeleteTargetGroup" if self.table.peek(arn).is_none() => Ok(json!({})),
            "DeleteTargetGroup" => self.table.delete(&TARGETS, arn, IN_USE),
            "CreateLoadBalancer" => self.create_balancer(form),
            "SetSubnets" => {
                let body = self.table.find(&BALANCER, arn)?.body.clone();
                let subnets = form.texts("Subnets");
                let groups: Vec<_> = body.texts("SecurityGroups").collect();
                let zones = self.zones_of(&subnets, &body["Scheme"])?;
                self.place(arn, zones, &subnets, &groups);
                Ok(json!({}))
            }
            "DeleteLoadBalancer" => self.delete_balancer(arn),
            "DescribeListeners" => {
                self.table.find(&BALANCER, arn)?;
                let listeners = self.table.users(arn).filter_map(|key| self.table.peek(key));
                Ok(json!({"Listeners": listeners.map(|own| own.body.clone()).collect::<Value>()}))
            }
            "CreateListener" => self.listen(arn, form),
            "DeleteListener" => self.table.delete(&LISTENER, form.text("ListenerArn"), IN_USE),
            _ => panic!("Elastic Load Balancing has no {action}"),
        }
    }

    /// A create that is repeated gives what the first has made.
    fn namesake(&self, kind: &Kind, field: &str, name: &str) -> Result<Option<Value>, Fault> {
        if name.len() > LONGEST_NAME {
            return refuse("ValidationError", format!("The name '{name}' is too long"));
        }
        Ok(self
            .table
            .all(kind)
            .find(|(_, own)| own.text(field) == name)
            .map(|(_, own)| own.body.clone()))
    }

    fn create_targets(&mut self, form: &Form) -> Reply {
        let name = form.text("Name");
        if let Some(body) = self.namesake(&TARGETS, "TargetGroupName", name)? {
            return Ok(json!({"TargetGroups": [body]}));
        }
        self.table
            .find(&VPC, form.text("VpcId"))
            .map_err(|why| fault("ValidationError", why.message))?;
        let arn = self.table.new_id(&TARGETS.key(&format!("{name}/")));
        let mut body = json!({"TargetGroupArn": arn, "TargetGroupName": name});
        for field in [
            "Port",
            "VpcId",
            "HealthCheckProtocol",
            "HealthCheckPath",
            "HealthCheckIntervalSeconds",
        ] {
            body[field] = json!(form.get(field));
        }
        self.table.add(&arn, Thing::new(body.clone(), form.pairs("Tags")), &[]);
        Ok(json!({"TargetGroups": [body]}))
    }

    fn zones_of(&mut self, subnets: &[&str], scheme: &Value) -> Reply {
        let zone = |id: &&str| {
            let subnet =
                self.table.find(&SUBNET, id).map_err(|why| fault("SubnetNotFound", why.message))?;
            let (zone, vpc) =
                (subnet.body["availabilityZone"].clone(), subnet.text("vpcId").to_owned());
            if scheme != "internal" && self.gateway_of(&vpc).is_none() {
                return refuse("InvalidSubnet", format!("VPC {vpc} has no internet gateway"));
            }
            Ok(json!({"SubnetId": id, "ZoneName": zone}))
        };
        subnets.iter().map(zone).collect()
    }

    fn create_balancer(&mut self, form: &Form) -> Reply {
        let (name, subnets, groups) =
            (form.text("Name"), form.texts("Subnets"), form.texts("SecurityGroups"));
        if let Some(body) = self.namesake(&BALANCER, "LoadBalancerName", name)? {
            return Ok(json!({"LoadBalancers": [body]}));
        }
        for group in &groups {
            self.table
                .find(&FIREWALL, group)
                .map_err(|why| fault("InvalidSecurityGroup", why.message))?;
        }
        let scheme = json!(form.text("Scheme"));
        let zones = self.zones_of(&subnets, &scheme)?;
        let arn = self.table.new_id(&BALANCER.key(&format!("net/{name}/")));
        let body = json!({
            "LoadBalancerArn": arn,
            "LoadBalancerName": name,
            "DNSName": format!("{name}-{}.elb.example", self.table.next_number()),
            "Scheme": scheme,
            "State": {"Code": "provisioning"},
            "SecurityGroups": groups,
        });
        self.table.add(&arn, Thing::new(body, form.pairs("Tags")), &[]);
        self.place(&arn, zones, &subnets, &groups);
        self.later(PROVISIONING_SECONDS, &arn, |account, arn| {
            if let Ok(found) = account.table.find(&BALANCER, arn) {
                found.body["State"]["Code"] = json!("active");
            }
        });
        Ok(json!({"LoadBalancers": [self.table.known(&arn).body]}))
    }

    /// Gives it an interface in each of these subnets, and in no other.
    fn place(&mut self, arn: &str, zones: Value, subnets: &[&str], groups: &[&str]) {
        let found = self.table.known(arn);
        found.body["AvailabilityZones"] = zones;
        let (mut old, is_public) =
            (tags_in(&found.notes["interfaces"]), found.body["Scheme"] != "internal");
        let note = json!({"description": format!("ELB {}", &arn[BALANCER.prefix.len()..])});
        let interfaces = subnets.iter().map(|subnet| {
            let kept = old.remove(*subnet);
            (
                *subnet,
                kept.unwrap_or_else(|| self.plug_in(subnet, groups, is_public, note.clone()).0),
            )
        });
        let interfaces = interfaces.collect();
        self.table.known(arn).notes["interfaces"] = interfaces;
        for interface in old.values() {
            self.later(LINGERING_SECONDS, interface, |account, id| account.table.remove(id));
        }
    }

    fn delete_balancer(&mut self, arn: &str) -> Reply {
        let Some(found) = self.table.peek(arn) else { return Ok(json!({})) };
        if found.notes["attributes"]["deletion_protection.enabled"] == "true" {
            return refuse("OperationNotPermitted", "Deletion protection is enabled");
        }
        self.place(arn, Value::Null, &[], &[]);
        for listener in self.table.users(arn).cloned().collect::<Vec<_>>() {
            self.table.remove(&listener);
        }
        self.table.delete(&BALANCER, arn, IN_USE)
    }

    fn listen(&mut self, balancer: &str, form: &Form) -> Reply {
        let (port, targets) = (form.text("Port"), form.text("DefaultActions.1.TargetGroupArn"));
        self.table.find(&BALANCER, balancer)?;
        self.table.find(&TARGETS, targets)?;
        let arn = LISTENER.key(&format!("{}/{port}", &balancer[BALANCER.prefix.len()..]));
        let body = json!({
            "ListenerArn": arn,
            "Port": port,
            "Protocol": form.text("Protocol"),
            "DefaultActions": [{"Type": "forward", "TargetGroupArn": targets}],
        });
        match self.table.peek(&arn) {
            Some(found) if found.body == body => {}
            Some(_) => return refuse("DuplicateListener", "A listener already has this port"),
            None => self.table.add(&arn, Thing::new(body, Tags::new()), &[balancer, targets]),
        }
        Ok(json!({}))
    }
}
