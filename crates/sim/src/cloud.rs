//! The made-up provider: one network, and machines on it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use kubewright_cloud::Purpose;
use kubewright_engine::{ChangeContext, Contents, Output, Provider};
use kubewright_node::depot::Charter;
use kubewright_node::{ClusterId, Cpu, Digest, Failure, HostKind, NodeName};
use kubewright_plan::{
    ApiEndpoint, Capabilities, Draft, Fleet, Group, Impact, Infrastructure, Intent, Machine,
    Platform, Record, Seat, Summary, Verb,
};
use kubewright_spec::Spec;
use tokio::io::{AsyncRead, AsyncReadExt as _};

use crate::fleet::GroupChange;
use crate::{Cloud, Ground, Groups, Scene, agent, fleet};

/// All that it has is in the [`Cloud`].
#[derive(Clone)]
pub struct MadeUp;

pub struct SimProvider {
    scene: Rc<Scene>,
    spec: Spec,
}

impl Ground for MadeUp {
    type Provider = SimProvider;

    const IS_TIMED: bool = false;

    fn capabilities(cloud: &Cloud, are_machines_blank: bool) -> Capabilities {
        Capabilities {
            blank_machines: are_machines_blank,
            joins_by_itself: cloud.groups.is_some(),
            honoured: &["access"],
            ..Capabilities::default()
        }
    }

    async fn lend<T>(
        &self,
        scene: &Rc<Scene>,
        spec: &Spec,
        _: Purpose,
        work: impl AsyncFnOnce(&SimProvider) -> T,
    ) -> T {
        work(&SimProvider { scene: Rc::clone(scene), spec: spec.clone() }).await
    }
}

#[derive(Debug)]
pub enum Change {
    CreateNetwork,
    CreateMachine(NodeName, Seat),
    StartMachine(NodeName),
    DeleteMachine(NodeName),
    DeleteNetwork,
    Group(GroupChange),
}

#[derive(Debug, Default)]
pub struct Listing {
    has_network: bool,
    machines: BTreeMap<NodeName, Machine>,
    namesakes: Vec<String>,
    namesake_ids: BTreeSet<ClusterId>,
    outdated: BTreeSet<NodeName>,
    fleet: Option<(Fleet, Groups)>,
}

impl Provider for SimProvider {
    type Infrastructure = Listing;

    async fn observe(&self, record: Option<&Record>) -> Result<Listing, Failure> {
        let cluster = record.map(|record| &record.id);
        let failed_read = |failure: Failure| Failure::transient(failure.cause);
        self.scene.timeline.before("listing").await.map_err(failed_read)?;
        self.scene.cloud.borrow_mut().launch();
        let cloud = self.scene.cloud.borrow();
        let fleet = cloud.list_fleet(&self.spec).zip(cloud.groups.clone());
        let mut listing = Listing { fleet, ..Listing::default() };
        match &cloud.network {
            Some(owner) if Some(owner) == cluster => listing.has_network = true,
            Some(_) => listing.namesakes.push("a network".to_owned()),
            None => {}
        }
        for (name, machine) in &cloud.machines {
            if Some(&machine.owner) == cluster {
                let (seat, address) = (machine.seat.clone(), machine.address);
                let seen = Machine { seat, address, running: machine.running };
                listing.machines.insert(name.clone(), seen);
                listing.outdated.extend((machine.image != cloud.image).then(|| name.clone()));
            } else {
                listing.namesake_ids.insert(machine.owner.clone());
                listing.namesakes.push(format!("the machine {name}"));
            }
        }
        Ok(listing)
    }

    async fn change(&self, change: &Change, context: ChangeContext<'_>) -> Result<(), Failure> {
        let effect = || make(&mut self.scene.cloud.borrow_mut(), change, &context.record.id);
        self.scene.timeline.around(&format!("{change:?}"), effect).await
    }

    async fn deposit(&self, agent: &Digest, _: Contents<'_>) -> Result<(), Failure> {
        let effect = || Ok(self.scene.cloud.borrow_mut().fleet().agent.replace(agent.clone()));
        self.scene.timeline.around("depositing the agent", effect).await.map(drop)
    }

    async fn publish(
        &self,
        seat: &Seat,
        charter: &Charter,
        digest: &Digest,
    ) -> Result<(), Failure> {
        self.scene.timeline.before("publishing").await?;
        self.scene.cloud.borrow_mut().publish(seat, charter, digest);
        self.scene.timeline.after("publishing").await
    }

    async fn exec(
        &self,
        node: &NodeName,
        command: &[&str],
        mut input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes).await.expect("the input is in memory");
        agent::exec(&self.scene, node, command, &bytes).await
    }
}

/// Like a cloud, it would make twins and delete strangers if it were asked to. Here that panics.
fn make(cloud: &mut Cloud, change: &Change, cluster: &ClusterId) -> Result<(), Failure> {
    match change {
        Change::Group(change) => return change.make(cloud),
        Change::CreateNetwork => {
            assert_eq!(cloud.network.replace(cluster.clone()), None, "a second network");
        }
        Change::CreateMachine(name, seat) => {
            assert_eq!(cloud.network.as_ref(), Some(cluster), "{name} has no network");
            let machine = cloud.new_machine(cluster, seat);
            assert!(cloud.add(name.clone(), machine).is_none(), "a second {name}");
        }
        Change::StartMachine(name) => cloud.machine(name.as_str()).running = true,
        Change::DeleteMachine(name) => {
            check_dispensable(cloud, name);
            cloud.history.push(format!("delete {name}"));
            let owner = cloud.machines.remove(name).map(|machine| machine.owner);
            assert_eq!(owner.as_ref(), Some(cluster), "{name} is not ours");
        }
        Change::DeleteNetwork => {
            assert!(cloud.machines.is_empty(), "the network is in use");
            assert_eq!(cloud.network.take().as_ref(), Some(cluster), "the network is not ours");
        }
    }
    Ok(())
}

/// While the cluster is to live on, a machine goes only after its member and its pods have.
pub(crate) fn check_dispensable(cloud: &mut Cloud, name: &NodeName) {
    let machine = cloud.machines[name].clone();
    let is_live = machine.phase().is_live();
    // A founder, or a control plane that joins, votes before it is live.
    let holds_data = is_live || machine.etcd == cloud.committed;
    if cloud.committed.is_none() || !holds_data {
        return;
    }
    assert!(!cloud.members().voters.contains(&machine.address), "{name} is a member of etcd");
    let is_well = machine.running && !machine.unreachable && cloud.down(name).is_empty();
    let has_pods = cloud.objects().nodes.get(name).is_some_and(|node| !node.drained);
    assert!(!(is_live && is_well && has_pods), "{name} is not drained");
}

fn deletion(node: &NodeName) -> (Change, Summary) {
    let summary = Summary::of_node(Verb::Delete, "machine", node);
    (Change::DeleteMachine(node.clone()), summary.with_impact(Impact::Destructive))
}

impl Infrastructure for Listing {
    type Change = Change;
    type Wanted = ();

    fn host_kind(&self) -> HostKind {
        HostKind::Machine
    }

    fn platform(&self, _: &NodeName) -> Platform {
        Platform { cpu: Cpu::Amd64, glibc: None }
    }

    fn machines(&self) -> BTreeMap<NodeName, Machine> {
        self.machines.clone()
    }

    fn namesakes(&self) -> Vec<String> {
        self.namesakes.clone()
    }

    fn namesake_ids(&self) -> BTreeSet<ClusterId> {
        self.namesake_ids.clone()
    }

    fn misfit(&self, node: &NodeName, _: &Intent, _: bool) -> Option<String> {
        self.outdated.contains(node).then(|| "its image has changed".to_owned())
    }

    fn api(&self) -> Option<ApiEndpoint> {
        let host = "api.example".to_owned();
        self.has_network.then_some(ApiEndpoint::balanced(host, 6443, Vec::new()))
    }

    fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    fn converge(&self, intent: &Intent, draft: &mut Draft<Change>) -> Option<()> {
        let network = (!self.has_network).then(|| {
            let summary = Summary::new(Verb::Create, "network", &intent.spec.name);
            draft.change(Change::CreateNetwork, summary, [])
        });
        if let Some((_, groups)) = &self.fleet {
            fleet::converge(groups, intent, draft);
            return Some(());
        }
        let missing = intent.roster.iter().filter(|(name, _)| !self.machines.contains_key(name));
        let creations = missing.map(|(name, seat)| {
            (name, Verb::Create, Change::CreateMachine(name.clone(), seat.clone()))
        });
        let stopped = self.machines.iter().filter(|(_, machine)| !machine.running);
        let starts =
            stopped.map(|(name, _)| (name, Verb::Start, Change::StartMachine(name.clone())));
        for (name, verb, change) in
            creations.chain(starts).filter(|(name, ..)| intent.concerns(name))
        {
            let step = draft.change(change, Summary::of_node(verb, "machine", name), network);
            draft.boots(name, step);
        }
        None
    }

    fn fleet(&self) -> Option<Fleet> {
        self.fleet.as_ref().map(|(fleet, _)| fleet.clone())
    }

    fn set_aside(&self, group: &Group, node: &NodeName, shrinks: bool, draft: &mut Draft<Change>) {
        let change =
            GroupChange::SetAside { group: group.name.clone(), node: node.clone(), shrinks };
        let summary =
            Summary::of_node(Verb::Update, "machine", node).with_impact(Impact::Disruptive);
        draft.change(Change::Group(change), summary, []);
    }

    fn await_machines(&self, _: &[&Group], silent: &[&NodeName], draft: &mut Draft<Change>) {
        let change = GroupChange::Await(silent.iter().copied().cloned().collect());
        draft.change(Change::Group(change), Summary::new(Verb::Wait, "machines", "to boot"), []);
    }

    fn tidy(&self, (): &(), draft: &mut Draft<Change>) {
        for Group { name, .. } in self.fleet.iter().flat_map(|(fleet, _)| &fleet.dropped) {
            let summary = Summary::new(Verb::Delete, "group", name);
            draft.change(Change::Group(GroupChange::Delete(name.clone())), summary, []);
        }
    }

    fn remove_machine(&self, node: &NodeName, draft: &mut Draft<Change>) {
        let (change, summary) = deletion(node);
        draft.change(change, summary, []);
    }

    fn dismantle(&self, draft: &mut Draft<Change>) {
        let deletions = self.machines.keys().map(deletion);
        let machines: Vec<_> =
            deletions.map(|(change, summary)| draft.change(change, summary, [])).collect();
        if self.has_network {
            let summary = Summary::new(Verb::Delete, "network", "of the cluster");
            draft.change(Change::DeleteNetwork, summary.with_impact(Impact::Destructive), machines);
        }
    }
}
