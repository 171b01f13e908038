//! Security groups. Each source of a rule is listed as a rule of its own, with its id.

use kubewright_cloud::fields::{Fields as _, agrees, merged};
use serde_json::{Value, json};

use super::account::{ACCOUNT, Outcome, OutscaleSite, array, require};

const FLOWS: [&str; 2] = ["InboundRules", "OutboundRules"];

impl OutscaleSite {
    pub(super) fn create_group(&mut self, body: &Value) -> Outcome<String> {
        let name = |own: &Value| (own["NetId"].clone(), own["SecurityGroupName"].clone());
        require(self.all("SecurityGroup").all(|(_, own)| name(own) != name(body)), 9008)?;
        let mut outbound = Vec::new();
        if let Some(net) = body["NetId"].as_str() {
            self.get_in(net, &["available"])?;
            outbound.push(json!({"IpProtocol": "-1", "FromPortRange": -1, "ToPortRange": -1, "IpRanges": ["0.0.0.0/0"]}));
        }
        let fields = json!({"AccountId": ACCOUNT, "InboundRules": [], "OutboundRules": outbound});
        Ok(self.add("SecurityGroup", merged(fields, body.clone())))
    }

    /// As a VM lists them. All must be in its Net, or with it in the public cloud.
    pub(super) fn groups_in(&self, net: &Value, ids: &[Value]) -> Outcome {
        let show = |id: &Value| {
            let group = self.get(id.as_str().unwrap_or_default())?;
            require(group["NetId"] == *net, 4086)?;
            Ok(json!({"SecurityGroupId": id, "SecurityGroupName": group["SecurityGroupName"]}))
        };
        ids.iter().map(show).collect()
    }

    /// As a listing shows it, but for its id.
    fn complete(&self, net: &Value, rule: &Value) -> Outcome {
        let mut rule = merged(json!({"FromPortRange": -1, "ToPortRange": -1}), rule.clone());
        let sources = rule.list("IpRanges").len() + rule.list("SecurityGroupsMembers").len();
        assert_eq!(sources, 1, "the site takes one source for each rule");
        let member = &rule["SecurityGroupsMembers"][0];
        if member["SecurityGroupId"].is_string() {
            let found = self.groups_in(net, &[member["SecurityGroupId"].clone()])?[0].take();
            rule["SecurityGroupsMembers"][0] = merged(found, json!({"AccountId": ACCOUNT}));
        } else {
            require(
                member.is_null() || (net.is_null() && member["AccountId"] == "outscale-elb"),
                5060,
            )?;
        }
        Ok(rule)
    }

    fn is_in_use(&self, id: &str) -> bool {
        let is_it = |own: &Value| *own == id || own["SecurityGroupId"] == id;
        let others = self.all("SecurityGroup").filter(|(own, _)| *own != id);
        let rules = others.flat_map(|(_, own)| FLOWS.into_iter().flat_map(|flow| own.list(flow)));
        let members = rules.flat_map(|rule| rule.list("SecurityGroupsMembers"));
        members.chain(self.occupants().flat_map(|(_, own)| own.list("SecurityGroups"))).any(is_it)
    }

    pub(super) fn change_group(&mut self, action: &str, body: &Value) -> Outcome<()> {
        let (id, flow) = (body.text("SecurityGroupId"), format!("{}Rules", body.text("Flow")));
        let group = self.get(id)?;
        if action == "DeleteSecurityGroup" {
            require(!self.is_in_use(id), 9085)?;
            self.items.remove(id);
            return Ok(());
        }
        require(flow == FLOWS[0] || group["NetId"].is_string(), 8004)?;
        let mut rules = group.list(&flow).to_vec();
        let net = group["NetId"].clone();
        for rule in body.list("Rules") {
            let rule = self.complete(&net, rule)?;
            let place = rules.iter().position(|own| agrees(own, &rule));
            match action {
                "CreateSecurityGroupRule" => {
                    require(place.is_none(), 9005)?;
                    rules.push(merged(rule, json!({"SecurityGroupRuleId": self.new_id("sgr")})));
                }
                "DeleteSecurityGroupRule" => drop(rules.remove(place.ok_or(5008_u32)?)),
                _ => panic!("the site does not know {action}"),
            }
        }
        *array(self.edit(id), &flow) = rules;
        Ok(())
    }
}
