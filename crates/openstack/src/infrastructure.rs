//! The pure half of the provider, as the planner sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::rc::Rc;

use kubewright_cloud::Purpose;
use kubewright_cloud::crews::{API, Berth, NODES, seat_of};
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::pins::{pin, vetted};
use kubewright_exposure::{Map, View};
use kubewright_node::{ClusterId, Cpu, File, HostKind, NodeName};
use kubewright_plan::{
    ApiEndpoint, Draft, Infrastructure, Intent, Machine, Platform, Refusal, Verb,
};
use kubewright_spec::Spec;

use crate::part::{Kind, Part, Resource, title};
use crate::proposal::with_proposal;
use crate::resources::server::{CPU_KEY, Server};
use crate::{Change, Listing, network_map};

/// A listing that the planner and the provider share.
#[derive(Clone)]
pub struct Observation(Rc<Listing>);

impl Observation {
    pub(crate) fn of(listing: Listing) -> Self {
        Self(Rc::new(listing))
    }

    /// Of an empty project in a cloud that has every service.
    pub fn offline(spec: &Spec) -> Self {
        Self::of(Listing::offline(spec))
    }
}

impl Deref for Observation {
    type Target = Listing;

    fn deref(&self) -> &Listing {
        &self.0
    }
}

impl Listing {
    /// Whether its server is the planner's. Until then it holds nothing, and is ours to remove.
    pub(crate) fn is_node(&self, name: &str) -> bool {
        seat_of(name).is_some() && self.server(name).is_some_and(|server| !server.is_blank())
    }

    fn with_berth<T>(
        &self,
        node: &NodeName,
        take: impl FnOnce(&Berth<'_>) -> Option<T>,
    ) -> Option<T> {
        let seat = seat_of(node.as_str())?;
        let settings = &seat.settings(&self.spec);
        take(&Berth { name: node.clone(), seat: Some(seat), settings })
    }

    fn keeps(&self, resource: &Resource) -> bool {
        resource.part.kind == Kind::Volume
            && !matches!(self.purpose, Purpose::Destroy { delete_volumes: true, .. })
    }

    /// What `destroy` leaves, described for the user.
    pub(crate) fn leftovers(&self) -> Vec<String> {
        let volumes = self.of_controllers.iter().filter(|own| self.keeps(own));
        let volumes = volumes.map(|own| {
            format!("the volume {}, which `--delete-volumes` deletes", title(&own.fields))
        });
        let name = self.names.of(NODES);
        let with_our_key =
            self.servers().map(|own| &own.0.fields).filter(|own| own["key_name"] == name);
        let users: BTreeSet<_> = with_our_key.map(|own| own.text("user_id")).collect();
        let key_pairs = users.into_iter().filter(|user| *user != self.session.user);
        let key_pairs = key_pairs
            .map(|user| format!("the key pair {name}, which only the user {user} can delete"));
        volumes.chain(key_pairs).chain(self.credential_left()).collect()
    }
}

impl Infrastructure for Observation {
    type Change = Change;
    type Wanted = BTreeSet<Part>;

    fn host_kind(&self) -> HostKind {
        HostKind::Machine
    }

    fn platform(&self, node: &NodeName) -> Platform {
        let noted = self.server(node.as_str()).map(|own| own.note(CPU_KEY));
        let noted =
            [Cpu::Amd64, Cpu::Arm64].into_iter().find(|cpu| noted == Some(&cpu.to_string()));
        let cpu = noted.or_else(|| self.with_berth(node, |berth| Some(self.pin_of(berth)?.cpu)));
        Platform { cpu: cpu.unwrap_or(Cpu::Amd64), glibc: None }
    }

    fn unfit(&self) -> Vec<Refusal> {
        Some(self.blind_spots()).filter(|own| !own.is_empty()).unwrap_or_else(|| self.flaws())
    }

    fn unseen(&self) -> Vec<Refusal> {
        self.blind_spots()
    }

    fn machines(&self) -> BTreeMap<NodeName, Machine> {
        let machines = self.servers().filter(|own| !own.is_blank()).filter_map(|own| {
            let (seat, address) = (seat_of(own.name())?, self.address_of(own)?);
            Some((NodeName::new(own.name()), Machine { seat, address, running: own.may_run() }))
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
        self.with_berth(node, |berth| self.misfit_of(self.server(node.as_str())?, intent, berth))
    }

    fn api(&self) -> Option<ApiEndpoint> {
        self.api_endpoint()
    }

    fn network_map(&self, view: View) -> Option<Map> {
        network_map::of(self, view)
    }

    fn problems(&self) -> Vec<String> {
        let unseen = self.blind_spots().into_iter().map(|refusal| refusal.to_string());
        let lacks_balancer = self.has_octavia() && self.find(&Kind::Balancer.named(API)).is_none();
        let missing = lacks_balancer.then(|| "the API has no load balancer".to_owned());
        let failed =
            self.all(Kind::Balancer).filter(|own| own.fields["provisioning_status"] == "ERROR");
        let failed = failed.map(|own| format!("the {} is in ERROR", own.part));
        unseen
            .chain(missing)
            .chain(failed)
            .chain(self.failed_listeners())
            .chain(self.servers().filter_map(Server::fault))
            .collect()
    }

    fn converge(&self, intent: &Intent, draft: &mut Draft<Change>) -> Option<Self::Wanted> {
        let place = if self.is_offline {
            "the project of your login".to_owned()
        } else {
            self.session.place()
        };
        let images = vetted(&self.lookups.images, draft);
        self.note_holder(intent, draft);
        pin(&self.spec, self.record.as_ref(), place, &images, draft);
        with_proposal(self, intent, |proposal| proposal.write_to(draft))
    }

    fn greet(&self, intent: &Intent, draft: &mut Draft<Change>) {
        self.propose_greetings(intent, draft);
    }

    fn provider_ids(&self) -> BTreeMap<NodeName, String> {
        let id =
            |own: Server<'_>| (NodeName::new(own.name()), format!("openstack:///{}", own.0.id));
        self.servers().map(id).collect()
    }

    fn controller_files(&self, intent: &Intent) -> Vec<File> {
        self.settings_files(intent)
    }

    fn tidy(&self, wanted: &BTreeSet<Part>, draft: &mut Draft<Change>) {
        let is_leaving =
            |name: &str| self.is_node(name) && !wanted.contains(&Kind::Server.named(name));
        let is_unwanted = |own: &&Resource| {
            let is_twin = self.id_of(&own.part) != own.id;
            // Nodes are the planner's, with all that they have.
            is_twin || !(wanted.contains(&own.part) || is_leaving(&own.part.name))
        };
        self.remove(&self.everything().filter(is_unwanted).collect::<Vec<_>>(), Vec::new(), draft);
    }

    fn remove_machine(&self, node: &NodeName, draft: &mut Draft<Change>) {
        let (name, mut dismissals) = (node.as_str(), Vec::new());
        let address = self.private_address(name);
        for balancer in
            self.all(Kind::Balancer).filter(|own| own.fields["provisioning_status"] != "ERROR")
        {
            let listeners = self.listeners.get(&balancer.id).into_iter().flatten();
            let requests: Vec<_> = listeners.filter_map(|own| own.dismissal(address?)).collect();
            if !requests.is_empty() {
                let summary = balancer.part.summary(Verb::Update, format!("take out {node}"));
                dismissals.push(draft.change(Change::of(balancer, requests), summary, []));
            }
        }
        let comes_back = self.roster.seat(node).is_some();
        let kinds: &[_] =
            if comes_back { &[Kind::Server] } else { &[Kind::Server, Kind::Address, Kind::Port] };
        let doomed: Vec<_> = kinds.iter().filter_map(|kind| self.find(&kind.named(name))).collect();
        self.remove(&doomed, dismissals, draft);
    }

    fn dismantle(&self, draft: &mut Draft<Change>) {
        let all = self.everything().chain(&self.of_controllers);
        self.remove(&all.filter(|own| !self.keeps(own)).collect::<Vec<_>>(), Vec::new(), draft);
        for kept in self.leftovers() {
            draft.warn(format!("destroying leaves {kept}"));
        }
    }
}
