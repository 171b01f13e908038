//! Groups that launch machines, and the depot from which those join. A machine here joins only when
//! the command asks it to, so the planner alone has to get the order right.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_node::depot::Charter;
use kubewright_node::{Cpu, Digest, Failure, JoinToken, Marks, NodeConfig, NodeName, Secret};
use kubewright_plan::{Draft, Fleet, Group, Intent, Mission, Seat, Summary, Verb};
use kubewright_spec::Spec;

use crate::agent::Agent;
use crate::cloud::Change;
use crate::{Cloud, Machine};

#[derive(Debug, Clone, Default)]
pub struct Groups {
    pub groups: BTreeMap<String, Launcher>,
    pub(crate) charters: BTreeMap<Seat, (Charter, Digest)>,
    pub(crate) agent: Option<Digest>,
    /// Machines of this image never boot.
    pub bad_image: Option<u32>,
}

#[derive(Debug, Clone)]
pub struct Launcher {
    seat: Seat,
    pub desired: usize,
    members: Vec<NodeName>,
}

fn wanted(spec: &Spec) -> Vec<(String, Seat, usize)> {
    let control_planes = (1..=spec.control_plane_count())
        .map(|n| (format!("control-plane-{n}"), Seat::ControlPlane, 1));
    let pools = spec.pools.iter().map(|(name, pool)| {
        (name.to_string(), Seat::Pool(name.to_string()), pool.initial_count() as usize)
    });
    control_planes.chain(pools).collect()
}

impl Cloud {
    pub fn fleet(&mut self) -> &mut Groups {
        self.groups.as_mut().expect("groups launch the machines")
    }

    /// What the groups do by themselves, between two rounds.
    pub fn launch(&mut self) {
        let (Some(mut fleet), Some(owner)) = (self.groups.clone(), self.network.clone()) else {
            return;
        };
        for group in fleet.groups.values_mut() {
            group.members.retain(|member| self.machines.contains_key(member));
            while group.members.len() < group.desired {
                let name = NodeName::new(format!("i-{:03}", self.machines_ever_made + 1));
                let unreachable = fleet.bad_image == Some(self.image);
                let machine = Machine { unreachable, ..self.new_machine(&owner, &group.seat) };
                self.add(name.clone(), machine);
                group.members.push(name);
            }
        }
        for machine in self
            .machines
            .values_mut()
            .filter(|machine| machine.agent.is_none() && !machine.unreachable)
        {
            machine.agent.clone_from(&fleet.agent);
        }
        self.groups = Some(fleet);
    }

    /// What a machine that a site's group has launched does as it boots.
    pub(crate) fn fetch_agent(&mut self, node: &NodeName) {
        let deposited = self.groups.as_ref().and_then(|fleet| fleet.agent.clone());
        let machine = self.machine(node.as_str());
        machine.agent = machine.agent.take().or(deposited);
    }

    pub(crate) fn list_fleet(&self, spec: &Spec) -> Option<Fleet> {
        let found = self.groups.as_ref()?;
        let group = |(name, seat, size): (String, Seat, usize)| {
            let members =
                found.groups.get(&name).map(|own| own.members.clone()).unwrap_or_default();
            Group { name, seat, cpu: Cpu::Amd64, size, members }
        };
        let groups: Vec<_> = wanted(spec).into_iter().map(group).collect();
        let dropped =
            found.groups.iter().filter(|(name, _)| groups.iter().all(|own| own.name != **name));
        let silent =
            self.machines.iter().filter(|(_, machine)| Some(machine.image) == found.bad_image);
        let desired = |name| found.groups.get(name).map(|own| own.desired);
        Some(Fleet {
            resizes: groups.iter().any(|own| desired(&own.name) != Some(own.size)),
            dropped: dropped
                .map(|(name, own)| group((name.clone(), own.seat.clone(), 0)))
                .collect(),
            groups,
            silent: silent.map(|(name, _)| name.clone()).collect(),
            charters: found
                .charters
                .iter()
                .map(|(seat, (_, digest))| (seat.clone(), digest.clone()))
                .collect(),
            files: found.agent.iter().cloned().collect(),
            ..Fleet::default()
        })
    }

    pub(crate) fn check_charter(&self, seat: &Seat, charter: &Charter) {
        let version = &charter.terms.config.release.kubernetes;
        let mut servers =
            self.control_planes().filter_map(|(_, machine)| machine.api_server.as_ref());
        let is_early =
            self.committed.is_some() && seat.pool().is_some() && servers.any(|own| own < version);
        assert!(!is_early, "a new worker would be newer than an API server");
        assert!(charter.terms.etcd.is_none() || charter.terms.etcd == self.committed);
    }

    pub(crate) fn publish(&mut self, seat: &Seat, charter: &Charter, digest: &Digest) {
        self.check_charter(seat, charter);
        self.fleet().charters.insert(seat.clone(), (charter.clone(), digest.clone()));
    }
}

#[derive(Debug)]
pub enum GroupChange {
    Size(String, Seat, usize),
    SetAside { group: String, node: NodeName, shrinks: bool },
    Await(BTreeSet<NodeName>),
    Delete(String),
}

impl GroupChange {
    pub(crate) fn make(&self, cloud: &mut Cloud) -> Result<(), Failure> {
        let groups = &mut cloud.fleet().groups;
        match self {
            Self::Size(name, seat, size) => {
                let new = Launcher { seat: seat.clone(), desired: 0, members: Vec::new() };
                groups.entry(name.clone()).or_insert(new).desired = *size;
            }
            Self::SetAside { group, node, shrinks } => {
                let group = groups.get_mut(group).expect("it exists");
                group.members.retain(|member| member != node);
                group.desired -= usize::from(*shrinks);
                cloud.history.push(format!("set aside {node}"));
            }
            Self::Await(silent) if !silent.is_empty() => {
                return Err(Failure::permanent("it does not boot"));
            }
            Self::Await(_) => {}
            Self::Delete(name) => {
                assert_eq!(groups.remove(name).map(|own| own.members), Some(Vec::new()));
            }
        }
        Ok(())
    }
}

/// A group grows here, and shrinks only as machines are set aside.
pub(crate) fn converge(found: &Groups, intent: &Intent, draft: &mut Draft<Change>) {
    draft.next_stage();
    for (name, seat, size) in wanted(&intent.spec) {
        let is_short = found.groups.get(&name).is_none_or(|group| group.desired < size);
        if is_short && !matches!(intent.mission, Mission::Replace { .. }) {
            let summary = Summary::new(Verb::Update, "group", &name);
            draft.change(Change::Group(GroupChange::Size(name, seat, size)), summary, []);
        }
    }
}

impl Agent<'_> {
    fn charter(&self) -> Charter {
        let seat = self.machine().seat.clone();
        self.cloud().fleet().charters.get(&seat).expect("the charter comes first").0.clone()
    }

    pub(crate) async fn prepare(&self) -> Result<(), Failure> {
        if self.machine().phase().is_live() {
            return Ok(());
        }
        let Charter { terms, parts, credentials } = self.charter();
        let software = parts.into_iter().map(|part| part.sha256).collect();
        self.effect("installing", |machine| machine.software = software).await?;
        let (name, address) = (self.node.clone(), self.machine().address);
        self.configure(NodeConfig { name, address, ..terms.config }, credentials).await
    }

    pub(crate) async fn enlist(&self) -> Result<(), Failure> {
        let terms = self.charter().terms;
        let own = self.config();
        assert_eq!(own.release, terms.config.release, "{} would prepare itself again", self.node);
        if own.control_plane.is_some() {
            return self
                .join_control_plane(terms.etcd.expect("the charter names the cluster"))
                .await;
        }
        let token = JoinToken { id: "posted".to_owned(), secret: Secret::new(String::new()) };
        self.cloud().formed_mut().tokens.insert(token.id.clone());
        self.join(&token, Marks::default()).await
    }
}
