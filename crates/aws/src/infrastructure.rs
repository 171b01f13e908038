//! The pure half of the provider, as the planner sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::rc::Rc;

use kubewright_cloud::crews::BASTION;
use kubewright_cloud::pins::pin;
use kubewright_cloud::refusal;
use kubewright_exposure::{Map, View};
use kubewright_node::depot::provider_id;
use kubewright_node::{ClusterId, Cpu, HostKind, NodeName};
use kubewright_plan::{
    ApiEndpoint, Draft, Fleet, Group, Impact, Infrastructure, Intent, Machine, Mission, Platform,
    Refusal, Seat, Summary, Verb,
};
use kubewright_spec::Spec;

use crate::Listing;
use crate::depot::backups_in;
use crate::layout::{Crew, GroupLayout};
use crate::lookups::refusals;
use crate::part::{Kind, Part, Resource};
use crate::proposal::{Proposal, summary};
use crate::resources::{Change, balancer, bucket, instance};

/// A listing that the planner and the provider share.
#[derive(Clone)]
pub struct Observation(Rc<Listing>);

impl Observation {
    pub(crate) fn of(listing: Listing) -> Self {
        Self(Rc::new(listing))
    }

    /// Of an empty account.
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
    pub(crate) fn members_of(&self, name: &str) -> Vec<NodeName> {
        let mut members: Vec<_> = self.instances().collect();
        members.retain(|(id, own)| own.address.is_some() && self.is_in(name, id, own));
        members.sort_by_key(|(_, own)| own.launched);
        members.into_iter().map(|(id, _)| NodeName::new(id)).collect()
    }

    fn desired(&self, layout: &GroupLayout) -> Option<i32> {
        self.facts.groups.by_name.get(&self.names.of(&layout.part))?.desired_capacity
    }

    /// How many machines a group is to have, which has this many now.
    pub(crate) fn size_of(&self, layout: &GroupLayout, members: usize) -> usize {
        let desired = self.desired(layout).unwrap_or(layout.initial);
        let size = usize::try_from(desired.clamp(layout.min, layout.max)).unwrap_or_default();
        // A group that is within its bounds sheds a surplus by itself.
        if desired > layout.max { size } else { size.max(members) }
    }

    fn group(&self, crew: &Crew, seat: &Seat, layout: &GroupLayout) -> Group {
        let name = self.names.of(&layout.part);
        let members = self.members_of(&name);
        let size = self.size_of(layout, members.len());
        Group { name, seat: seat.clone(), cpu: self.cpu_of(crew), size, members }
    }

    fn has_host_key(&self, id: &str) -> bool {
        self.facts
            .bucket
            .as_ref()
            .is_some_and(|found| found.stock.host_keys.contains_key(&NodeName::new(id)))
    }

    /// What `destroy` leaves, described for the user.
    pub(crate) fn leftovers(&self) -> Vec<String> {
        let backups = self.facts.bucket.as_ref().filter(|bucket| bucket.stays);
        let backups =
            backups.map(|_| format!("the backups in {}", backups_in(&self.names.bucket())));
        backups.into_iter().chain(self.facts.kept_volumes.iter().cloned()).collect()
    }
}

impl Infrastructure for Observation {
    type Change = Change;
    type Wanted = BTreeSet<Part>;

    fn host_kind(&self) -> HostKind {
        HostKind::Machine
    }

    fn platform(&self, node: &NodeName) -> Platform {
        let cpu = self.facts.instances.0.get(node.as_str()).map_or(Cpu::Amd64, |own| own.cpu);
        Platform { cpu, glibc: None }
    }

    fn unfit(&self) -> Vec<Refusal> {
        if self.moved().is_some() { self.unseen() } else { refusals(self) }
    }

    fn unseen(&self) -> Vec<Refusal> {
        let elsewhere = self.moved().map(|pinned| {
            let message = format!(
                "the cluster is in {pinned}, and these credentials and this file lead to {}",
                self.names.place()
            );
            refusal(message, "mend AWS_PROFILE or `provider.aws.region`")
        });
        elsewhere.into_iter().collect()
    }

    fn machines(&self) -> BTreeMap<NodeName, Machine> {
        let machines = self.instances().filter_map(|(id, own)| {
            Some((
                NodeName::new(id),
                Machine { seat: own.seat()?, address: own.address?, running: own.is_up() },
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
        self.misfit_of(node.as_str(), intent)
    }

    fn api(&self) -> Option<ApiEndpoint> {
        self.api_endpoint()
    }

    fn problems(&self) -> Vec<String> {
        let idle = self.idle_balancers().map(|(own, _)| format!("the {} is not active", own.part));
        let elsewhere = self.unseen().into_iter().map(|refusal| refusal.to_string());
        let missing =
            self.api_endpoint().is_none().then(|| "the API has no load balancer".to_owned());
        elsewhere.chain(missing).chain(idle).collect()
    }

    fn converge(&self, intent: &Intent, draft: &mut Draft<Change>) -> Option<Self::Wanted> {
        if matches!(intent.mission, Mission::Replace { .. }) {
            return None;
        }
        let place = if self.is_offline { self.names.region.clone() } else { self.names.place() };
        pin(&self.spec, self.record.as_ref(), place, &self.lookups.images, draft);
        Some(Proposal::of(self, intent).write_to(draft))
    }

    fn provider_ids(&self) -> BTreeMap<NodeName, String> {
        let nodes = self.instances().map(|(id, own)| (NodeName::new(id), own));
        nodes.map(|(node, own)| (node.clone(), provider_id(&own.zone, &node))).collect()
    }

    fn network_map(&self, view: View) -> Option<Map> {
        Some(crate::map::draw(self, view))
    }

    fn fleet(&self) -> Option<Fleet> {
        let mut fleet = Fleet::default();
        for crew in self.crews() {
            let Some(seat) = &crew.seat else { continue };
            for layout in self.groups_of(&crew) {
                let is_allowed = |size| (layout.min..=layout.max).contains(&size);
                fleet.resizes |= !self.desired(&layout).is_some_and(is_allowed);
                fleet.groups.push(self.group(&crew, seat, &layout));
            }
        }
        // Those that the file has dropped are to have no machine.
        for Resource { id: name, .. } in
            self.all(Kind::Group).filter(|own| self.layout_of(&own.id).is_none())
        {
            let members = self.members_of(name);
            let first =
                members.first().and_then(|first| self.facts.instances.0.get(first.as_str()));
            if let Some((seat, cpu)) = first.and_then(|first| Some((first.seat()?, first.cpu))) {
                fleet.dropped.push(Group { name: name.clone(), seat, cpu, size: 0, members });
            }
        }
        for (id, own) in self.instances().filter(|(_, own)| own.seat().is_some()) {
            fleet.silent.extend((own.is_up() && !self.has_host_key(id)).then(|| NodeName::new(id)));
        }
        fleet.awaits_bastion =
            self.ways.makes_bastion && self.bastion().is_none_or(|(id, _)| !self.has_host_key(id));
        fleet.backups = Some(backups_in(&self.names.bucket()));
        if let Some(bucket) = &self.facts.bucket {
            (fleet.charters, fleet.files) =
                (bucket.stock.charters.clone(), bucket.stock.files.clone());
        }
        Some(fleet)
    }

    fn set_aside(&self, group: &Group, node: &NodeName, shrinks: bool, draft: &mut Draft<Change>) {
        let is_only_target =
            group.seat == Seat::ControlPlane && self.spec.control_plane_count() == 1;
        if is_only_target && !shrinks {
            draft.warn(
                "the API's load balancer has no target until the new control plane has joined",
            );
        }
        let detail = if shrinks {
            "take it out of its group, which shrinks"
        } else {
            "take it out of its group, which launches another"
        };
        let summary =
            Summary::of_node(Verb::Update, "machine", node).with_impact(Impact::Disruptive);
        let change =
            instance::Change::SetAside { id: node.to_string(), group: group.name.clone(), shrinks };
        draft.change(Change::Instance(change), summary.with_detail(detail), []);
    }

    fn await_machines(&self, groups: &[&Group], machines: &[&NodeName], draft: &mut Draft<Change>) {
        let bastion =
            self.ways.makes_bastion.then(|| (self.names.of(&Kind::Group.named(BASTION)), 1));
        let groups =
            groups.iter().map(|group| (group.name.clone(), group.size)).chain(bastion).collect();
        let change = instance::Change::Await {
            groups,
            machines: machines.iter().copied().cloned().collect(),
        };
        draft.change(
            Change::Instance(change),
            Summary::new(Verb::Wait, "machines", &self.names.cluster),
            [],
        );
    }

    fn tidy(&self, wanted: &BTreeSet<Part>, draft: &mut Draft<Change>) {
        let crews = self.crews();
        balancer::leave_dropped_zones(self, draft);
        // Nodes are the planner's. A twin is not the one that its name stands for.
        let is_unwanted = |own: &&Resource| match own.part.kind {
            Kind::Instance => false,
            _ => !wanted.contains(&own.part) || self.ids.of(&own.part).as_ref() != Some(&own.id),
        };
        self.remove(&self.resources.iter().filter(is_unwanted).collect::<Vec<_>>(), draft);
        let papers = self.facts.bucket.iter().flat_map(|bucket| &bucket.stock.papers);
        for (seat, keys) in
            papers.filter(|(seat, _)| crews.iter().all(|crew| crew.seat.as_ref() != Some(seat)))
        {
            let summary =
                Summary::new(Verb::Delete, "join-configuration", seat.pool().unwrap_or_default());
            draft.change(Change::Bucket(bucket::Change::Forget(keys.clone())), summary, []);
        }
        for (own, is_coming) in self.idle_balancers().filter(|(own, _)| wanted.contains(&own.part))
        {
            if is_coming {
                draft.change(
                    Change::Balancer(balancer::Change::Await(own.id.clone())),
                    summary(Verb::Wait, &own.part, ""),
                    [],
                );
            } else {
                draft.warn(format!(
                    "the {} has failed; delete it, and `apply` makes another",
                    own.part
                ));
            }
        }
    }

    fn remove_machine(&self, node: &NodeName, draft: &mut Draft<Change>) {
        let summary =
            Summary::of_node(Verb::Delete, "machine", node).with_impact(Impact::Destructive);
        draft.change(
            Change::Instance(instance::Change::Terminate(vec![node.to_string()], false)),
            summary,
            [],
        );
    }

    fn dismantle(&self, draft: &mut Draft<Change>) {
        self.remove(&self.resources.iter().collect::<Vec<_>>(), draft);
        for kept in self.leftovers() {
            draft.warn(format!("destroying leaves {kept}"));
        }
    }
}
