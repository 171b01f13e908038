//! The pure half of the provider, as the planner sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::rc::Rc;

use kubewright_cloud::Purpose;
use kubewright_cloud::crews::{API, Berth, seat_of};
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::pins::{pin, vetted};
use kubewright_exposure::{Map, View};
use kubewright_node::{ClusterId, Cpu, HostKind, NodeName};
use kubewright_plan::{
    ApiEndpoint, Draft, Infrastructure, Intent, Machine, Memo, Platform, PodRoutes, Refusal, Verb,
};
use kubewright_spec::Spec;

use crate::lookups::Lookups;
use crate::part::{Kind, Part, Resource};
use crate::proposal::{Detail, with_proposal};
use crate::resources::balancer::dismissal;
use crate::resources::vm::Vm;
use crate::{Change, Listing, network_map};

/// A listing that the planner and the provider share.
#[derive(Clone)]
pub struct Observation(pub(crate) Rc<Listing>);

impl Observation {
    /// Of an empty account.
    pub fn offline(spec: &Spec) -> Self {
        Self(Rc::new(Listing::empty(
            spec,
            None,
            Purpose::default(),
            Rc::new(Lookups::offline(spec)),
        )))
    }
}

impl Deref for Observation {
    type Target = Listing;

    fn deref(&self) -> &Listing {
        &self.0
    }
}

impl Listing {
    fn keeps(&self, resource: &Resource) -> bool {
        resource.part.kind == Kind::Volume
            && !matches!(self.purpose, Purpose::Destroy { delete_volumes: true, .. })
    }

    /// What `destroy` leaves, described for the user.
    pub(crate) fn leftovers(&self) -> Vec<String> {
        let volumes = self.of_controllers.iter().filter(|own| self.keeps(own));
        volumes
            .map(|own| format!("the {}, which `--delete-volumes` deletes", own.title()))
            .collect()
    }

    /// Whether a node that is still there needs it: the planner removes those, and we the rest after.
    fn serves_a_node(&self, resource: &Resource) -> bool {
        let is_node = |name| self.vm(name).is_some_and(Vm::is_node);
        matches!(resource.part.kind, Kind::Vm | Kind::Address)
            && is_node(&resource.part.name)
            && (resource.part.kind == Kind::Vm
                || self.roster.seat(&NodeName::new(&resource.part.name)).is_none())
    }
}

impl Infrastructure for Observation {
    type Change = Change;
    type Wanted = BTreeSet<Part>;

    fn host_kind(&self) -> HostKind {
        HostKind::Machine
    }

    fn platform(&self, _: &NodeName) -> Platform {
        Platform { cpu: Cpu::Amd64, glibc: None }
    }

    fn unfit(&self) -> Vec<Refusal> {
        Some(self.blind_spots()).filter(|own| !own.is_empty()).unwrap_or_else(|| self.flaws())
    }

    fn unseen(&self) -> Vec<Refusal> {
        self.blind_spots()
    }

    fn machines(&self) -> BTreeMap<NodeName, Machine> {
        let machines = self.vms().filter(|own| own.is_node()).filter_map(|own| {
            // One with no address is still there, and must not pass for a dead member.
            let address = own.address().unwrap_or(std::net::Ipv4Addr::UNSPECIFIED);
            Some((
                NodeName::new(own.name()),
                Machine { seat: seat_of(own.name())?, address, running: own.runs() },
            ))
        });
        machines.collect()
    }

    fn namesakes(&self) -> Vec<String> {
        self.namesakes.keys().cloned().collect()
    }

    fn namesake_ids(&self) -> BTreeSet<ClusterId> {
        self.namesakes.values().cloned().collect()
    }

    fn misfit(&self, node: &NodeName, intent: &Intent, _: bool) -> Option<String> {
        let seat = seat_of(node.as_str())?;
        let berth =
            Berth { name: node.clone(), settings: &seat.settings(&self.spec), seat: Some(seat) };
        self.misfit_of(self.vm(node.as_str())?, intent, &berth)
    }

    fn api(&self) -> Option<ApiEndpoint> {
        self.api_endpoint()
    }

    fn network_map(&self, view: View) -> Option<Map> {
        Some(network_map::of(self, view))
    }

    fn problems(&self) -> Vec<String> {
        let lacks_balancer = self.balances_api() && self.find(&Kind::Balancer.named(API)).is_none();
        let unseen = self.blind_spots().into_iter().map(|refusal| refusal.to_string());
        unseen.chain(lacks_balancer.then(|| "the API has no load balancer".to_owned())).collect()
    }

    fn converge(&self, intent: &Intent, draft: &mut Draft<Change>) -> Option<Self::Wanted> {
        let images = vetted(&self.lookups.images, draft);
        pin(&self.spec, self.record.as_ref(), self.place(), &images, draft);
        self.loose.settle(draft);
        Some(with_proposal(self, intent, Detail::Full, |proposal| proposal.write_to(draft)))
    }

    fn greet(&self, intent: &Intent, draft: &mut Draft<Change>) {
        with_proposal(self, intent, Detail::Outline, |proposal| proposal.write_contacts_to(draft));
    }

    fn provider_ids(&self) -> BTreeMap<NodeName, String> {
        self.vms()
            .map(|own| (NodeName::new(own.name()), format!("aws:///{}/{}", own.zone(), own.0.id)))
            .collect()
    }

    fn route_pods(&self, routes: &PodRoutes, draft: &mut Draft<Change>) {
        self.0.route_pods(routes, draft);
    }

    fn tidy(&self, wanted: &BTreeSet<Part>, draft: &mut Draft<Change>) {
        let is_unwanted =
            |own: &&Resource| !(wanted.contains(&own.part) || self.serves_a_node(own));
        self.remove(&self.everything().filter(is_unwanted).collect::<Vec<_>>(), Vec::new(), draft);
        let open = self.record.iter().flat_map(|record| record.creations.keys());
        for part in open.filter_map(|key| Part::read(key)).filter(|part| !wanted.contains(part)) {
            let summary = part.summary(Verb::Update, "note that it is no longer wanted");
            draft.remember(Memo::Creation(part.to_string(), None), summary, []);
        }
    }

    fn remove_machine(&self, node: &NodeName, draft: &mut Draft<Change>) {
        let Some(vm) = self.vm(node.as_str()) else { return };
        let mut earlier = self.unroute(&vm.0.id, draft);
        for balancer in self
            .all(Kind::Balancer)
            .filter(|own| own.fields.texts("BackendVmIds").any(|id| id == vm.0.id))
        {
            let summary = balancer.part.summary(Verb::Update, format!("take out {node}"));
            earlier.push(draft.change(
                Change::Calls(vec![dismissal(balancer, &[&vm.0.id])]),
                summary,
                [],
            ));
        }
        let comes_back = self.roster.seat(node).is_some();
        let address = self.find(&Kind::Address.named(node.as_str())).filter(|_| !comes_back);
        self.remove(&[vm.0].into_iter().chain(address).collect::<Vec<_>>(), earlier, draft);
    }

    fn dismantle(&self, draft: &mut Draft<Change>) {
        self.loose.settle(draft);
        let (all, earlier) =
            (self.everything().chain(&self.of_controllers), self.unroute_borrowed(draft));
        self.remove(&all.filter(|own| !self.keeps(own)).collect::<Vec<_>>(), earlier, draft);
        for kept in self.leftovers() {
            draft.warn(format!("destroying leaves {kept}"));
        }
    }
}
