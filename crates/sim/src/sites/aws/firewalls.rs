//! Security groups. Each permission here has one peer.

use kubewright_cloud::fields::Fields as _;
use serde_json::{Value, json};

use super::Amazon;
use super::ec2::{FIREWALL, IN_USE, VPC, tags_for};
use super::table::Thing;
use super::wire::{Form, Reply, refuse};

const MOST_RULES: usize = 60;
const INBOUND: &str = "ipPermissions";
const OUTBOUND: &str = "ipPermissionsEgress";

pub(super) fn new_group(vpc: &str, name: &str) -> Value {
    let out = json!({"ipProtocol": "-1", "ipRanges": [{"cidrIp": "0.0.0.0/0"}]});
    json!({"vpcId": vpc, "groupName": name, INBOUND: [], OUTBOUND: [out]})
}

fn rules_in(form: &Form) -> Vec<Value> {
    let mut rules = Vec::new();
    for own in form.list("IpPermissions") {
        let base = json!({
            "ipProtocol": own.text("IpProtocol"),
            "fromPort": own.get("FromPort"),
            "toPort": own.get("ToPort"),
        });
        for (given, given_id, set, id) in [
            ("IpRanges", "CidrIp", "ipRanges", "cidrIp"),
            ("Groups", "GroupId", "groups", "groupId"),
        ] {
            for peer in own.list(given) {
                let mut rule = base.clone();
                rule[set] =
                    json!([{id: peer.text(given_id), "description": peer.get("Description")}]);
                rules.push(rule);
            }
        }
    }
    rules
}

fn group_in(rule: &Value) -> Option<&str> {
    rule["groups"][0]["groupId"].as_str()
}

/// Descriptions do not count.
fn is_same(one: &Value, other: &Value) -> bool {
    let parts = ["/ipProtocol", "/fromPort", "/toPort", "/ipRanges/0/cidrIp", "/groups/0/groupId"];
    parts.into_iter().all(|part| one.pointer(part) == other.pointer(part))
}

impl Amazon {
    pub(super) fn firewalls(&mut self, action: &str, form: &Form) -> Reply {
        match action {
            "CreateSecurityGroup" => {
                let (vpc, name) = (form.text("VpcId"), form.text("GroupName"));
                self.table.find(&VPC, vpc)?;
                let is_namesake = |own: &Thing| own.text("groupName") == name;
                if self.table.users(vpc).filter_map(|id| self.table.peek(id)).any(is_namesake) {
                    return refuse("InvalidGroup.Duplicate", format!("'{name}' already exists"));
                }
                let thing = Thing::new(new_group(vpc, name), tags_for(form, "security-group"));
                Ok(json!({"groupId": self.create(FIREWALL.prefix, "groupId", thing, &[vpc])}))
            }
            "AuthorizeSecurityGroupIngress" => self.change_rules(true, form),
            "RevokeSecurityGroupIngress" => self.change_rules(false, form),
            "DeleteSecurityGroup" => self.table.delete(&FIREWALL, form.text("GroupId"), IN_USE),
            "DescribeSecurityGroupRules" => {
                let rules =
                    form.texts("Filter.1.Value").into_iter().flat_map(|id| self.rules_of(id));
                Ok(json!({"securityGroupRuleSet": rules.collect::<Value>()}))
            }
            _ => panic!("EC2 has no {action}"),
        }
    }

    /// One rule that cannot be changed fails the whole call.
    fn change_rules(&mut self, adds: bool, form: &Form) -> Reply {
        let (id, given) = (form.text("GroupId"), rules_in(form));
        for other in given.iter().filter_map(group_in) {
            self.table.find(&FIREWALL, other)?;
        }
        let group = self.table.find(&FIREWALL, id)?;
        let rules = group.list(INBOUND);
        let known = given.iter().filter(|rule| rules.iter().any(|own| is_same(own, rule))).count();
        if adds && known > 0 {
            return refuse("InvalidPermission.Duplicate", "The rule already exists");
        } else if adds && rules.len() + given.len() > MOST_RULES {
            return refuse("RulesPerSecurityGroupLimitExceeded", "The group has too many rules");
        } else if adds {
            rules.extend(given);
        } else if known < given.len() {
            return refuse("InvalidPermission.NotFound", "The rule does not exist");
        } else {
            rules.retain(|own| !given.iter().any(|rule| is_same(own, rule)));
        }
        let (rules, vpc) = (rules.clone(), group.text("vpcId").to_owned());
        let uses: Vec<_> = rules.iter().filter_map(group_in).chain([vpc.as_str()]).collect();
        self.table.set_uses(id, &uses);
        Ok(json!({"return": true}))
    }

    fn rules_of(&self, id: &str) -> Vec<Value> {
        let Some(group) = self.table.shown(id) else { return Vec::new() };
        let sides = [(INBOUND, false), (OUTBOUND, true)].into_iter();
        let rules = sides.flat_map(|(set, is_outbound)| {
            group.body.list(set).iter().map(move |rule| (rule, is_outbound))
        });
        let described = rules.enumerate().map(|(number, (rule, is_outbound))| {
            json!({
                "securityGroupRuleId": format!("sgr-{number:02x}{}", &id[5..]),
                "groupId": id,
                "isEgress": is_outbound,
                "ipProtocol": rule["ipProtocol"],
                "fromPort": rule["fromPort"],
                "toPort": rule["toPort"],
                "cidrIpv4": rule["ipRanges"][0]["cidrIp"],
                "referencedGroupInfo": rule["groups"][0],
            })
        });
        described.collect()
    }
}
