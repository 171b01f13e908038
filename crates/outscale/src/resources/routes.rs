//! Routes, and with `cloud-routes` those that carry each node's pod range to it.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::refusal;
use kubewright_node::NodeName;
use kubewright_plan::{Draft, Impact, PodRoutes, StepId, Summary, Verb};
use kubewright_spec::NetworkPlugin;
use serde_json::{Value, json};

use super::Change;
use crate::Listing;
use crate::api::{Request, request};
use crate::part::{Kind, Resource};

const TARGETS: [&str; 5] = ["VmId", "NicId", "GatewayId", "NatServiceId", "NetPeeringId"];

fn routes(table: &Resource) -> impl Iterator<Item = (Ipv4Net, &Value)> {
    table
        .fields
        .list("Routes")
        .iter()
        .filter_map(|own| Some((own.text("DestinationIpRange").parse().ok()?, own)))
}

pub(crate) fn route_to(table: &Resource, range: Ipv4Net) -> Option<&Value> {
    routes(table).find(|(own, _)| *own == range).map(|(_, route)| route)
}

/// The call that makes the range lead to the target, unless the table's `route` for it does.
pub(crate) fn aim(
    table: Option<&Resource>,
    route: Option<&Value>,
    range: Ipv4Net,
    (key, target): (&str, &str),
) -> Option<Request> {
    let action = match route {
        Some(found) if found[key] == target && found["State"] != "blackhole" => return None,
        Some(_) => "UpdateRoute",
        None => "CreateRoute",
    };
    Some(request(
        action,
        json!({"RouteTableId": table.map(|own| &own.id), "DestinationIpRange": range, key: target}),
    ))
}

fn deletion(table: &Resource, range: Ipv4Net) -> Request {
    request("DeleteRoute", json!({"RouteTableId": table.id, "DestinationIpRange": range}))
}

impl Listing {
    /// The one that it is linked to, or else the Net's main one.
    fn table_of(&self, subnet: &str) -> Option<&Resource> {
        let is_main = |own: &&Resource| own.text("NetId") == self.net_id() && own.is_main_table();
        let linked = self.link_of(subnet).map(|(table, _)| table);
        linked.or_else(|| self.others(Kind::RouteTable).find(is_main))
    }

    /// Absent if it leads nowhere.
    pub(crate) fn default_route(&self, subnet: &str) -> Option<&Value> {
        route_to(self.table_of(subnet)?, Ipv4Net::default())
            .filter(|own| own["State"] != "blackhole")
    }

    /// Ours, and those of the borrowed subnets.
    fn tables_of_nodes(&self) -> Vec<&Resource> {
        let subnets = self.borrowed_subnets(false).chain(self.borrowed_subnets(true));
        let borrowed = subnets.filter_map(|own| self.table_of(&own.id));
        let all: BTreeMap<_, _> =
            self.all(Kind::RouteTable).chain(borrowed).map(|own| (&own.id, own)).collect();
        all.into_values().collect()
    }

    fn is_for_pods_or_services(&self, range: Ipv4Net) -> bool {
        let network = &self.spec.network;
        network.plugin == NetworkPlugin::CloudRoutes
            && (network.pods.contains(&range) || network.services == range)
    }

    /// A route has no tags. In a borrowed table it is ours if it leads to our VM, or to one that has gone.
    fn may_change(&self, table: &Resource, route: &Value) -> bool {
        let vm = route.text("VmId");
        let leads_nowhere =
            route["State"] == "blackhole" || TARGETS.iter().all(|key| route.text(key).is_empty());
        self.id_of(&table.part) == table.id
            || leads_nowhere
            || (!vm.is_empty() && self.others(Kind::Vm).all(|own| own.id != vm))
    }

    pub(crate) fn route_pods(
        &self,
        PodRoutes { ranges, gateways }: &PodRoutes,
        draft: &mut Draft<Change>,
    ) {
        let (network, tables) = (&self.spec.network, self.tables_of_nodes());
        let vm = |node: &NodeName| self.id_of(&Kind::Vm.named(node.as_str()));
        let mut wanted: BTreeMap<_, _> =
            ranges.iter().map(|(node, range)| (*range, node)).collect();
        // A table has a route for each node, so it is read only once.
        let found: Vec<(&Resource, BTreeMap<Ipv4Net, &Value>)> =
            tables.iter().map(|&table| (table, routes(table).collect())).collect();
        if network.route_services {
            let serves = |node: &&NodeName| {
                let mut present = found.iter().filter_map(|(_, own)| own.get(&network.services));
                present.any(|route| route["VmId"] == vm(node))
            };
            let gateway = gateways
                .iter()
                .find(serves)
                .or(gateways.first())
                .or_else(|| ranges.keys().find(serves));
            wanted.extend(gateway.map(|node| (network.services, node)));
        }
        for (&range, node) in &wanted {
            let mut requests: Vec<Request> = Vec::new();
            for (table, present) in &found {
                let route = present.get(&range).copied();
                if route.is_some_and(|own| !self.may_change(table, own)) {
                    let message =
                        format!("the {} has somebody else's route for {range}", table.title());
                    let hint = "delete it; two clusters in one Net need ranges of their own";
                    draft.refuse(refusal(message, hint));
                }
                requests.extend(aim(Some(*table), route, range, ("VmId", vm(node))));
            }
            let verb = if requests.iter().all(|own| own.action == "CreateRoute") {
                Verb::Create
            } else {
                Verb::Update
            };
            let summary = if range == network.services {
                Summary::new(verb, "route", "services")
                    .with_detail(format!("{range} through {node}"))
            } else {
                Summary::of_node(verb, "route", node).with_detail(range.to_string())
            };
            if !requests.is_empty() {
                draft.change(Change::Calls(requests), summary, []);
            }
        }
        self.drop_routes(&tables, |range, _| !wanted.contains_key(&range), draft);
    }

    /// Those that lead to this VM.
    pub(crate) fn unroute(&self, vm: &str, draft: &mut Draft<Change>) -> Vec<StepId> {
        self.drop_routes(&self.tables_of_nodes(), |_, route| route["VmId"] == vm, draft)
    }

    /// For `destroy`. The file may no longer name every borrowed subnet that has had one.
    pub(crate) fn unroute_borrowed(&self, draft: &mut Draft<Change>) -> Vec<StepId> {
        let named = self.tables_of_nodes();
        let is_ours = |route: &Value| self.all(Kind::Vm).any(|own| route["VmId"] == own.id);
        let tables: Vec<_> = self
            .others(Kind::RouteTable)
            .filter(|table| {
                named.iter().any(|own| own.id == table.id)
                    || routes(table).any(|(_, route)| is_ours(route))
            })
            .collect();
        self.drop_routes(&tables, |_, _| true, draft)
    }

    fn drop_routes(
        &self,
        tables: &[&Resource],
        goes: impl Fn(Ipv4Net, &Value) -> bool,
        draft: &mut Draft<Change>,
    ) -> Vec<StepId> {
        let mut doomed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for table in tables {
            for (range, route) in
                routes(table).filter(|(range, _)| self.is_for_pods_or_services(*range))
            {
                if goes(range, route) && self.may_change(table, route) {
                    doomed.entry(range).or_default().push(deletion(table, range));
                }
            }
        }
        let step = |(range, requests)| {
            let summary =
                Summary::new(Verb::Delete, "route", range).with_impact(Impact::Disruptive);
            draft.change(Change::Calls(requests), summary, [])
        };
        doomed.into_iter().map(step).collect()
    }
}
