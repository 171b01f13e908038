//! From a call's name to what it does. Listings and tags are the same for every kind.

use kubewright_cloud::fields::Fields as _;
use kubewright_node::Digest;
use serde_json::{Value, json};

use super::account::{ACCOUNT, Outcome, OutscaleSite, ZONES, array, prefix_of, require, tag};
use super::vms::BULK;

const LARGEST_PAGE: u64 = 1000;
const LONGEST_TAG: usize = 255;

fn matches(item: &Value, filter: &str, wanted: &Value) -> bool {
    let mut wanted = wanted.as_array().expect("a filter is a list").iter();
    match filter {
        "TagKeys" => wanted.any(|key| !tag(item, key.as_str().unwrap_or_default()).is_empty()),
        _ => wanted.any(|own| item[filter.trim_end_matches('s')] == *own),
    }
}

impl OutscaleSite {
    /// The members of the reply's object, as text, so that a listing copies nothing.
    pub(super) fn perform(&mut self, action: &str, body: &Value) -> Outcome<String> {
        let reply = match action {
            "ReadAccounts" => json!({"Accounts": [{"AccountId": ACCOUNT}]}),
            "ReadSubregions" => {
                json!({"Subregions": ZONES.map(|zone| json!({"SubregionName": zone}))})
            }
            "ReadQuotas" => json!({"QuotaTypes": []}),
            _ => match action.strip_prefix("Read").and_then(|rest| rest.strip_suffix('s')) {
                Some(noun) => return self.read(noun, body),
                None => self.write(action, body)?,
            },
        };
        let members = reply.as_object().into_iter().flatten();
        Ok(members.flat_map(|(key, value)| [format!("\"{key}\":{value}"), ",".into()]).collect())
    }

    fn read(&self, noun: &str, body: &Value) -> Outcome<String> {
        let is_paged = noun != "LoadBalancer";
        let size = body["ResultsPerPage"].as_u64();
        require(size.is_none_or(|size| is_paged && (1..=LARGEST_PAGE).contains(&size)), 4047)?;
        let size = size.and_then(|size| size.try_into().ok()).unwrap_or(usize::MAX);
        let (filters, first) = (&body["Filters"], format!("{}-", prefix_of(noun)));
        let candidates: Box<dyn Iterator<Item = (&String, &Value)>> =
            match filters[format!("{noun}Ids")].as_array() {
                Some(ids) => {
                    Box::new(ids.iter().filter_map(|id| self.items.get_key_value(id.as_str()?)))
                }
                None => Box::new(self.after(body["NextPageToken"].as_str().unwrap_or(&first))),
            };
        let mut found = candidates.filter(|(_, item)| {
            filters.as_object().into_iter().flatten().all(|(key, own)| matches(item, key, own))
        });
        let page: Vec<_> = found.by_ref().take(size).collect();
        let token = found.next().and(page.last());
        let token = token.map(|(id, _)| format!("\"NextPageToken\":\"{id}\",")).unwrap_or_default();
        let show = |(_, item): &(&String, &Value)| {
            let text = serde_json::to_string(item).expect("it is JSON");
            if noun == "Vm" { format!("{{{BULK},{}", &text[1..]) } else { text }
        };
        Ok(format!("\"{noun}s\":[{}],{token}", page.iter().map(show).collect::<Vec<_>>().join(",")))
    }

    pub(super) fn write(&mut self, action: &str, body: &Value) -> Outcome {
        if let Some(noun) = action.strip_prefix("Create")
            && let Some(id) = self.create(noun, body)?
        {
            let made = &self.items[&id];
            return Ok(if noun == "Vms" { json!({noun: [made]}) } else { json!({noun: made}) });
        }
        let balancer = |name: &str| format!("lb-{name}");
        let (ids, balancers) = (
            body.texts("ResourceIds").map(str::to_owned),
            body.texts("LoadBalancerNames").map(balancer),
        );
        match action {
            "CreateTags" | "CreateLoadBalancerTags" | "DeleteTags" | "DeleteLoadBalancerTags" => {
                ids.chain(balancers).try_for_each(|id| {
                    self.retag(&id, body.list("Tags"), action.starts_with("Create"))
                })
            }
            "StartVms" | "DeleteVms" | "UpdateVm" => self.change_vm(action, body),
            "LinkPublicIp" | "UnlinkPublicIp" | "DeletePublicIp" => {
                self.change_address(action, body)
            }
            "DeleteKeypair" => {
                let id = format!("key-{}", body.text("KeypairName"));
                self.items.remove(&id).map(drop).ok_or(5071)
            }
            _ if action.contains("SecurityGroup") => self.change_group(action, body),
            _ if action.contains("LoadBalancer") => self.change_balancer(action, body),
            _ if action.contains("Route") => self.change_table(action, body),
            _ => self.change_network(action, body),
        }?;
        Ok(json!({}))
    }

    /// The id, if the call makes a resource. Without a client token, each call makes another.
    fn create(&mut self, noun: &str, body: &Value) -> Outcome<Option<String>> {
        let token = body["ClientToken"].as_str().map(|own| (own, Digest::of(body).to_string()));
        if let Some((token, digest)) = &token {
            assert!(["Vms", "NatService"].contains(&noun), "Create{noun} takes no token");
            let earlier = self.tokens.get(*token).filter(|(_, id)| self.items.contains_key(id));
            if let Some((first, id)) = earlier {
                return require(first == digest, 4091).map(|()| Some(id.clone()));
            }
        }
        let id = match noun {
            "Net" => self.create_net(body),
            "Subnet" => self.create_subnet(body),
            "InternetService" => Ok(self.add(noun, json!({}))),
            "NatService" => self.create_nat(body),
            "RouteTable" => self.create_table(body.text("NetId")),
            "SecurityGroup" => self.create_group(body),
            "PublicIp" => Ok(self.create_address()),
            "LoadBalancer" => self.create_balancer(body),
            "Keypair" => self.create_key_pair(body),
            "Vms" => self.create_vm(body),
            _ => return Ok(None),
        }?;
        self.tokens.extend(token.map(|(token, digest)| (token.to_owned(), (digest, id.clone()))));
        Ok(Some(id))
    }

    fn create_key_pair(&mut self, body: &Value) -> Outcome<String> {
        let id = format!("key-{}", body.text("KeypairName"));
        require(!self.items.contains_key(&id), 9011)?;
        self.items.insert(id.clone(), json!({"KeypairName": body["KeypairName"], "Tags": []}));
        Ok(id)
    }

    /// A removal that gives a value takes only a tag that has it.
    fn retag(&mut self, id: &str, tags: &[Value], sets: bool) -> Outcome<()> {
        self.get(id)?;
        let fits = |own: &Value| {
            (1..=LONGEST_TAG).contains(&own.text("Key").len())
                && own.text("Value").len() <= LONGEST_TAG
        };
        require(!tags.is_empty() && tags.iter().all(fits), 4069)?;
        let present = array(self.edit(id), "Tags");
        present.retain(|old| {
            !tags.iter().any(|own| {
                own["Key"] == old["Key"] && (sets || own["Value"].is_null() || own == old)
            })
        });
        if sets {
            present.extend_from_slice(tags);
            self.announce_if_new(id);
        }
        Ok(())
    }
}
