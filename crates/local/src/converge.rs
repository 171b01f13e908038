//! From what Docker holds to what the cluster file asks for. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_node::{Digest, NodeName, Role};
use kubewright_plan::{Draft, Impact, Intent, Refusal, Seat, StepId, Summary, Verb};
use kubewright_spec::Provider;
use kubewright_spec::versions::PackagedRelease;

use crate::addresses::{self, overlaps};
use crate::resources::{
    BALANCER, BalancerSpec, Change, NODE_NETWORK, NodeNetwork, PUBLISHING_NETWORK, Power,
    Resources, docker_name,
};

fn refusal(message: String, hint: impl Into<String>) -> Refusal {
    Refusal::Provider { message, hint: hint.into() }
}

pub(crate) fn converge(
    resources: &Resources,
    intent: &Intent,
    draft: &mut Draft<Change>,
) -> Result<(), Refusal> {
    let mut local = Converger { resources, intent, draft, image_build: None };
    let network = local.network()?;
    let addresses = local.addresses(network.range)?;
    let mut created = None;
    if resources.network.is_none() {
        let summary = Summary::new(Verb::Create, "network", local.free_name(NODE_NETWORK)?);
        let summary = summary.with_detail(network.range.to_string());
        created = Some(local.draft.change(Change::CreateNetwork(network), summary, []));
    }
    local.balancer(network, &addresses, created)?;
    local.nodes(network, &addresses, created)
}

struct Converger<'a> {
    resources: &'a Resources,
    intent: &'a Intent,
    draft: &'a mut Draft<Change>,
    image_build: Option<StepId>,
}

impl Converger<'_> {
    fn free_name(&self, part: &str) -> Result<String, Refusal> {
        let name = docker_name(self.intent.spec.name.as_str(), part);
        if self.resources.taken_names.contains(&name) {
            let message = format!("Docker has something called {name} that is not this cluster's");
            return Err(refusal(
                message,
                "kubewright does not touch it; rename it, or rename the cluster",
            ));
        }
        Ok(name)
    }

    /// The network that exists, if it still fits, or else the one to create.
    fn network(&self) -> Result<NodeNetwork, Refusal> {
        let spec = &self.intent.spec;
        let isolated = matches!(&spec.provider, Provider::Local(local) if local.isolated);
        let Some(network) = self.resources.network else {
            let free = addresses::port_candidates(spec.name.as_str())
                .find(|port| !self.resources.taken_ports.contains(port));
            let no_port = || {
                refusal(
                    "no port is free for the API".to_owned(),
                    "choose one with `access.api.port`",
                )
            };
            let default_api_port = free.or(spec.access.api.port).ok_or_else(no_port)?;
            return Ok(NodeNetwork { range: self.new_range()?, isolated, default_api_port });
        };
        let fixed = |key: &str| {
            let message = format!(
                "`{key}` does not fit the cluster's network {}, which cannot change",
                network.range
            );
            Err(refusal(message, "undo the change, or destroy the cluster and apply again"))
        };
        match spec.network.cidr {
            _ if network.isolated != isolated => fixed("provider.local.isolated"),
            _ if overlaps(network.range, spec.network.pods) => fixed("network.pods"),
            _ if overlaps(network.range, spec.network.services) => fixed("network.services"),
            Some(range) if range != network.range => fixed("network.cidr"),
            _ => Ok(network),
        }
    }

    fn new_range(&self) -> Result<Ipv4Net, Refusal> {
        let spec = &self.intent.spec;
        let clash =
            |range| self.resources.taken_ranges.iter().find(|(taken, _)| overlaps(range, *taken));
        if let Some(range) = spec.network.cidr {
            return clash(range).map_or(Ok(range), |(taken, owner)| {
                let message = format!("`network.cidr` {range} overlaps {taken} of {owner}");
                Err(refusal(
                    message,
                    "choose another range, or leave the key out to have one chosen",
                ))
            });
        }
        let inside = [spec.network.pods, spec.network.services];
        addresses::range_candidates(spec.name.as_str())
            .find(|&range| {
                clash(range).is_none() && inside.iter().all(|&own| !overlaps(range, own))
            })
            .ok_or_else(|| {
                refusal(
                    "no range is free for the nodes".to_owned(),
                    "choose one with `network.cidr`",
                )
            })
    }

    /// A machine keeps its address, and a new one gets the lowest that is free.
    fn addresses(&self, range: Ipv4Net) -> Result<BTreeMap<NodeName, Ipv4Addr>, Refusal> {
        let used: BTreeSet<_> = self.resources.nodes.values().map(|node| node.address).collect();
        let mut free = addresses::for_nodes(range).filter(|address| !used.contains(address));
        let assign = |name: &NodeName| {
            let address =
                self.resources.nodes.get(name).map(|node| node.address).or_else(|| free.next());
            let full = || {
                refusal(
                    format!("{range} has no address left for {name}"),
                    "give `network.cidr` a larger range",
                )
            };
            Ok((name.clone(), address.ok_or_else(full)?))
        };
        self.intent.roster.names().map(assign).collect()
    }

    /// The node image's tag, and the step that builds it if Docker lacks it.
    fn image(&mut self) -> Result<(String, Option<StepId>), Refusal> {
        let packages = PackagedRelease::find(&self.intent.spec.kubernetes.version.to_string())
            .expect("other sources are refused, and so are versions that it lacks");
        let tag = kubewright_node_image::tag(packages);
        if !self.resources.has_image && self.image_build.is_none() {
            if let missing @ [_, ..] = self.resources.missing_packages.as_slice() {
                return Err(refusal(
                    format!(
                        "Debian's image cannot be pulled, and making it here needs {}",
                        missing.join(" and ")
                    ),
                    format!("run `sudo apt-get install {}`", missing.join(" ")),
                ));
            }
            let summary =
                Summary::new(Verb::Create, "image", &tag).with_detail("takes a few minutes, once");
            self.image_build = Some(self.draft.change(Change::BuildImage(packages), summary, []));
        }
        Ok((tag, self.image_build))
    }

    fn balancer(
        &mut self,
        network: NodeNetwork,
        addresses: &BTreeMap<NodeName, Ipv4Addr>,
        network_created: Option<StepId>,
    ) -> Result<(), Refusal> {
        let wanted = self.intent.roster.with_role(Role::ControlPlane);
        let wanted = wanted.map(|node| (node.clone(), addresses[node]));
        // One that is on its way out may be the only one that serves.
        let existing =
            self.resources.nodes.iter().filter(|(_, node)| node.seat == Seat::ControlPlane);
        let spec = BalancerSpec {
            address: addresses::balancer(network.range),
            port: self.intent.spec.access.api.port.unwrap_or(network.default_api_port),
            isolated: network.isolated,
            backends: wanted
                .chain(existing.map(|(name, node)| (name.clone(), node.address)))
                .collect(),
        };
        let existing = self.resources.balancer.as_ref();
        let name = self.free_name(BALANCER)?;
        let power = existing.map(|balancer| balancer.container.power);
        let holds_port = existing.is_some_and(|balancer| balancer.port == spec.port)
            && matches!(power, Some(Power::Running | Power::Paused));
        if !holds_port && self.resources.taken_ports.contains(&spec.port) {
            let message = format!("port {} of 127.0.0.1 is taken, and the API needs it", spec.port);
            return Err(refusal(
                message,
                "free the port, or choose another with `access.api.port`",
            ));
        }

        let mut after = Vec::from_iter(network_created);
        let lacks_network = network.isolated && !self.resources.has_publishing_network;
        if lacks_network {
            // Docker picks its range, and so must know that of the nodes first.
            let summary =
                Summary::new(Verb::Create, "network", self.free_name(PUBLISHING_NETWORK)?);
            after.push(self.draft.change(
                Change::CreatePublishingNetwork,
                summary,
                network_created,
            ));
        }
        let is_sound = power != Some(Power::NeverStarted) && !lacks_network;
        let summary = match existing {
            Some(balancer) if is_sound && balancer.digest == Digest::of(&spec) => {
                if balancer.container.power != Power::Running {
                    let summary = Summary::new(Verb::Start, "load-balancer", name);
                    self.draft.change(Change::Start(balancer.container.clone()), summary, []);
                }
                return Ok(());
            }
            Some(_) => {
                Summary::new(Verb::Replace, "load-balancer", name).with_impact(Impact::Disruptive)
            }
            None => Summary::new(Verb::Create, "load-balancer", name),
        };
        let (image, build) = self.image()?;
        let summary = summary.with_detail(format!("127.0.0.1:{}", spec.port));
        let replaces = existing.map(|balancer| balancer.container.id.clone());
        self.draft.change(
            Change::CreateBalancer { spec, image, replaces },
            summary,
            after.into_iter().chain(build),
        );
        Ok(())
    }

    fn nodes(
        &mut self,
        network: NodeNetwork,
        addresses: &BTreeMap<NodeName, Ipv4Addr>,
        network_created: Option<StepId>,
    ) -> Result<(), Refusal> {
        let (intent, nodes) = (self.intent, &self.resources.nodes);
        let stopped = nodes.iter().filter(|(_, node)| node.container.power != Power::Running);
        for (name, node) in stopped.filter(|(name, _)| intent.concerns(name)) {
            let summary = Summary::of_node(Verb::Start, "machine", name);
            let step =
                self.draft.change(Change::Start(node.container.clone()), summary, network_created);
            self.draft.boots(name, step);
        }
        let missing = intent.roster.iter().filter(|(name, _)| !nodes.contains_key(name));
        for (name, seat) in missing.filter(|(name, _)| intent.concerns(name)) {
            self.free_name(name.as_str())?;
            let (image, build) = self.image()?;
            let (address, isolated) = (addresses[name], network.isolated);
            let change = Change::CreateNode {
                name: name.clone(),
                seat: seat.clone(),
                address,
                image,
                isolated,
            };
            let summary =
                Summary::of_node(Verb::Create, "machine", name).with_detail(address.to_string());
            let step = self.draft.change(change, summary, network_created.into_iter().chain(build));
            self.draft.boots(name, step);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kubewright_plan::{Extent, Inputs, Inventory, plan_apply};

    use super::*;

    /// The network's range and the API's address, or the refusal.
    fn choices(keys: &str, docker: Resources) -> Result<Vec<String>, String> {
        let text = format!(
            "version: 1\nname: demo\nprovider: {{local: {{}}}}\nartifacts: {{source: packages}}\n\
             kubernetes: {{version: 1.34.3}}\n{keys}"
        );
        let file = kubewright_spec::parse(text.as_bytes()).unwrap();
        let intent = Intent::new(&file, &crate::CAPABILITIES, &Inputs::default());
        let plan =
            plan_apply(&intent.unwrap(), Extent::Infrastructure, None, &Inventory::of(docker));
        let chosen =
            plan.changes().filter(|step| ["network", "load-balancer"].contains(&&*step.kind));
        let chosen = chosen.map(|step| step.detail.clone()).collect();
        plan.refusals.first().map_or(Ok(chosen), |refusal| Err(refusal.to_string()))
    }

    fn busy() -> Resources {
        Resources {
            taken_ranges: vec![("10.218.151.128/25".parse().unwrap(), "a VPN".into())],
            taken_ports: [21903].into(),
            ..Resources::default()
        }
    }

    #[test]
    fn a_taken_range_or_port_is_avoided_unless_the_file_asks_for_it() {
        assert_eq!(
            choices("", Resources::default()).unwrap(),
            ["10.218.151.0/24", "127.0.0.1:21903"]
        );
        assert_eq!(choices("", busy()).unwrap(), ["10.218.152.0/24", "127.0.0.1:21904"]);
        let refused = |keys| choices(keys, busy()).unwrap_err();
        assert!(refused("network: {cidr: 10.218.0.0/16}").ends_with("of a VPN"));
        assert!(
            refused("access: {api: {port: 21903}}").contains("port 21903 of 127.0.0.1 is taken")
        );
    }

    #[test]
    fn the_chosen_range_avoids_the_pods() {
        let chosen = choices("network: {pods: 10.208.0.0/12}", Resources::default()).unwrap();
        assert!(chosen[0].starts_with("172.16."), "{chosen:?}");
    }

    #[test]
    fn a_strangers_container_or_a_missing_tool_is_named_before_anything_is_made() {
        let taken_names = ["kubewright_demo_control-plane-1".to_owned()].into();
        let refusal = choices("", Resources { taken_names, ..Resources::default() }).unwrap_err();
        assert!(refusal.contains("kubewright_demo_control-plane-1 that is not this cluster's"));
        let docker = Resources { missing_packages: vec!["mmdebstrap"], ..Resources::default() };
        assert!(choices("", docker).unwrap_err().ends_with("needs mmdebstrap"));
    }
}
