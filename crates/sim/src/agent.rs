//! The agent on a simulated machine. It writes down the same phases, in the same order.

use std::cell::RefMut;
use std::time::Duration;

use kubewright_engine::Output;
use kubewright_node::depot::LAUNCHED_LABEL;
use kubewright_node::etcd::{EtcdId, Founding, Membership};
use kubewright_node::{
    Answer, Call, ControlPlaneReport, Credentials, Depth, Digest, Fact, Failure, Fingerprint,
    JoinToken, KubernetesNode, LogTail, Marks, NodeConfig, NodeName, NodeReport, Phase, Reply,
    Request, Standing, UPLOADS,
};
use kubewright_plan::Seat;

use crate::world::Data;
use crate::{Cloud, Machine, Scene, api, durations};

/// As long as the real agent waits for anything to start.
const PATIENCE: Duration = Duration::from_mins(4);
const NOT_FOUND: i64 = 127;

pub(crate) struct Agent<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) node: &'a NodeName,
}

pub(crate) async fn exec(
    scene: &Scene,
    node: &NodeName,
    command: &[&str],
    input: &[u8],
) -> Result<Output, Failure> {
    let is_reachable = |machine: &Machine| machine.running && !machine.unreachable;
    if !scene.cloud.borrow().machines.get(node).is_some_and(is_reachable) {
        return Err(Failure::outcome_unknown("the machine does not answer"));
    }
    let agent = Agent { scene, node };
    if command.iter().any(|word| word.starts_with(UPLOADS)) {
        return agent.effect("the backup's upload", |_| {}).await.map(|()| Output::default());
    }
    if command.last() != Some(&"call") {
        agent.spend(durations::UPLOAD).await;
        agent.effect("upload", |machine| machine.agent = Some(Digest::of_bytes(input))).await?;
        return Ok(Output::default());
    }
    if agent.machine().agent.is_none() {
        return Ok(Output { status: NOT_FOUND, ..Output::default() });
    }
    let Call { cluster, request } = serde_json::from_slice(input).expect("a call is JSON");
    let claimed_by = agent.machine().standing.as_ref().map(|standing| standing.cluster.clone());
    assert!(
        matches!(request, Request::Report) || claimed_by.is_none_or(|owner| owner == cluster),
        "{node} is another cluster's"
    );
    agent.spend(durations::of(&request)).await;
    let reply: Reply = agent.answer(request).await;
    Ok(Output { stdout: serde_json::to_vec(&reply).expect("a reply is JSON"), ..Output::default() })
}

impl Agent<'_> {
    pub(crate) fn cloud(&self) -> RefMut<'_, Cloud> {
        self.scene.cloud.borrow_mut()
    }

    pub(crate) fn machine(&self) -> RefMut<'_, Machine> {
        RefMut::map(self.cloud(), |cloud| cloud.machine(self.node.as_str()))
    }

    pub(crate) fn config(&self) -> NodeConfig {
        self.machine().config.clone().expect("it is configured")
    }

    async fn spend(&self, time: Duration) {
        if self.scene.timeline.is_timed {
            tokio::time::sleep(time).await;
        }
    }

    pub(crate) async fn effect(
        &self,
        what: &str,
        change: impl FnOnce(&mut Machine),
    ) -> Result<(), Failure> {
        let effect = || {
            change(&mut self.machine());
            Ok(())
        };
        self.scene.timeline.around(&format!("{what} on {}", self.node), effect).await
    }

    /// The second half of a call whose first half has had an effect.
    pub(crate) async fn finish(
        &self,
        what: &str,
        change: impl FnOnce(&mut Machine),
    ) -> Result<(), Failure> {
        change(&mut self.machine());
        self.scene.timeline.after(&format!("{what} on {}", self.node)).await
    }

    pub(crate) async fn until(
        &self,
        what: &str,
        done: impl Fn(&mut Cloud) -> bool,
    ) -> Result<(), Failure> {
        let poll = async {
            while !done(&mut self.cloud()) {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let late = |_| Failure::permanent(format!("waited in vain for {what}"));
        tokio::time::timeout(PATIENCE, poll).await.map_err(late)
    }

    pub(crate) fn expect_phase(&self, allowed: impl Fn(&Phase) -> bool) -> Result<(), Failure> {
        let phase = self.machine().phase();
        let changed = || Failure::outcome_unknown(format!("the node is now {phase:?}"));
        allowed(&phase).then_some(()).ok_or_else(changed)
    }

    async fn answer(&self, request: Request) -> Reply {
        match request {
            Request::Report => return self.report().await.map(Box::new).map(Answer::Node),
            Request::KubeletLog => {
                let lines = vec![format!("the kubelet of {} is unwell", self.node)];
                return Ok(Answer::Log(LogTail { source: "kubelet".to_owned(), lines }));
            }
            Request::Configure { config, credentials } => {
                self.configure(*config, credentials).await
            }
            Request::Diagnose => return Ok(Answer::Obstacle(None)),
            Request::Lacking(_) => return Ok(Answer::Lacking(Vec::new())),
            Request::Install { parts, .. } => {
                assert!(!self.machine().phase().is_live(), "{} is live", self.node);
                let software = parts.into_iter().map(|part| part.sha256).collect();
                self.effect("installing", |machine| machine.software = software).await
            }
            Request::RunScript { hook, .. } => {
                self.effect("a script", |machine| {
                    if machine.hooks.insert(hook.name.clone(), hook.digest.clone())
                        != Some(hook.digest)
                    {
                        machine.scripts_run.push((hook.name, machine.phase()));
                    }
                })
                .await
            }
            Request::Prepare => self.prepare().await,
            Request::Enlist => self.enlist().await,
            Request::Reset => self.reset().await,
            Request::Found(founding) => self.found(founding, None).await,
            Request::Restore { founding, .. } => {
                let backup = self.cloud().backup.clone();
                self.found(founding, Some(backup.expect("there is a backup"))).await
            }
            Request::Halt { .. } => self.halt().await,
            Request::Stage { release, .. } => {
                self.effect("staging", |machine| machine.staged = Some(release.kubernetes)).await
            }
            Request::Restart { config, depth, .. } => self.change(&config, depth).await,
            Request::SetApiServers(servers) => {
                self.effect("the API servers", |machine| {
                    machine.fingerprint().note_api_servers(&servers);
                    machine.config.as_mut().expect("it is configured").api_servers = servers;
                })
                .await
            }
            Request::Register => {
                self.effect("registering again", |_| {}).await?;
                self.register(Marks::default());
                Ok(())
            }
            Request::JoinControlPlane(etcd) => self.join_control_plane(etcd).await,
            Request::Leave(_) => self.leave().await,
            Request::RemoveMember(member) => self.remove_member(member).await,
            Request::MarkFormed(etcd) => {
                let formed = Phase::Formed { etcd };
                self.expect_phase(|now| matches!(now, Phase::Founded { .. }) || *now == formed)?;
                self.effect("marking as formed", |machine| machine.set_phase(formed)).await
            }
            Request::Join { token, taints } => {
                self.join(&token, Marks { taints, ..Marks::default() }).await
            }
            Request::AwaitServices => self.await_services().await,
            request => return api::answer(self, request).await,
        }?;
        Ok(Answer::Done)
    }

    async fn report(&self) -> Result<NodeReport, Failure> {
        self.scene.timeline.before(&format!("the report of {}", self.node)).await?;
        let machine = self.machine().clone();
        let is_started = machine.has_started();
        let down = self.cloud().down(self.node);
        let etcd = match (self.cloud().member_status(self.node), machine.phase()) {
            (Some(status), _) => Fact::Present(status),
            (None, Phase::Formed { .. }) if machine.etcd.is_none() => Fact::Absent,
            (None, _) => Fact::Unknown("it does not answer".to_owned()),
        };
        let mut drift = machine.drift;
        if machine.seat == Seat::ControlPlane && machine.static_pods_are_removed {
            drift.insert("a manifest is missing".to_owned(), Depth::ControlPlane);
        }
        Ok(NodeReport {
            host: None,
            agent: machine.agent.expect("an agent answers"),
            standing: machine.standing,
            hooks: machine.hooks,
            staged: machine.staged,
            drift,
            control_plane: (is_started && machine.seat == Seat::ControlPlane).then(|| {
                ControlPlaneReport {
                    api_ready: down.iter().all(|name| name != "kube-apiserver"),
                    etcd,
                    certificates: Fact::Present(machine.certificates),
                }
            }),
            down,
        })
    }

    pub(crate) async fn await_services(&self) -> Result<(), Failure> {
        self.until("the services", |cloud| cloud.down(self.node).is_empty()).await
    }

    pub(crate) async fn configure(
        &self,
        config: NodeConfig,
        credentials: Credentials,
    ) -> Result<(), Failure> {
        if self.machine().phase().is_live() {
            return self.change(&config, Depth::InPlace).await;
        }
        assert!(
            config.system.is_none() || !self.machine().software.is_empty(),
            "{} is blank",
            self.node
        );
        let claim = Standing {
            cluster: config.cluster.clone(),
            fingerprint: Fingerprint::default(),
            phase: Phase::Idle,
        };
        self.effect("the claim", |machine| {
            machine.standing.take_if(|standing| standing.phase == Phase::Idle);
            machine.standing.get_or_insert(claim);
        })
        .await?;
        let authority = match credentials {
            Credentials::ControlPlane(keys) => {
                assert!(config.control_plane.is_some(), "a worker was given the CA's key");
                keys.kubernetes.certificate
            }
            Credentials::Worker { ca_certificate } => ca_certificate,
        };
        self.cloud().authorities.insert(authority);
        self.finish("configuring", |machine| {
            *machine.fingerprint() = config.fingerprint();
            machine.config = Some(config);
        })
        .await
    }

    async fn reset(&self) -> Result<(), Failure> {
        assert_eq!(self.cloud().committed, None, "{} was reset after the commit", self.node);
        if self.machine().phase() == Phase::Idle {
            return Ok(());
        }
        self.effect("stopping", |machine| machine.set_phase(Phase::Founding)).await?;
        self.finish("wiping", |machine| (machine.etcd, machine.standing) = (None, None)).await
    }

    async fn found(&self, founding: Founding, backup: Option<Data>) -> Result<(), Failure> {
        assert_eq!(self.cloud().committed, None, "{} founds a second cluster", self.node);
        self.expect_phase(|phase| *phase == Phase::Idle)?;
        self.effect("founding", |machine| machine.set_phase(Phase::Founding)).await?;
        let attempt = founding.attempt;
        let token = Digest::of(&(founding.token(&self.machine().owner), &founding.founders));
        let id = u64::from_str_radix(&token.as_str()[..16], 16).expect("a digest is hex");
        let etcd = EtcdId::from(id);
        if self.cloud().data.iter().all(|data| data.etcd != etcd) {
            let members = Membership {
                voters: founding.founders.into_values().collect(),
                ..Membership::default()
            };
            let (objects, tokens) =
                backup.map(|data| (data.objects, data.tokens)).unwrap_or_default();
            self.cloud().data.push(Data { etcd: etcd.clone(), objects, tokens, members });
        }
        self.finish("seeding", |machine| {
            assert!(machine.etcd.replace(etcd).is_none(), "old etcd data");
            machine.etcd_runs = true;
            machine.start_api_server();
        })
        .await?;
        self.until("etcd", |cloud| cloud.data_behind(self.node).is_some()).await?;
        self.register_through(self.node, Marks::default());
        self.finish("the start", |machine| machine.set_phase(Phase::Founded { attempt })).await
    }

    pub(crate) async fn join(&self, token: &JoinToken, marks: Marks) -> Result<(), Failure> {
        if self.machine().phase() == Phase::Joined {
            return Ok(());
        }
        assert!(self.cloud().committed.is_some(), "{} joins before the commit", self.node);
        self.effect("joining", |machine| machine.set_phase(Phase::Joining)).await?;
        let servers = self.config().api_servers;
        let control_planes: Vec<NodeName> = (self.cloud().control_planes())
            .filter(|(_, machine)| machine.running && servers.contains(&machine.address))
            .map(|(name, _)| name.clone())
            .collect();
        let admits = |via: &&NodeName| {
            let mut cloud = self.cloud();
            let data = cloud.data_behind(via);
            data.is_some_and(|data| {
                data.objects.set_up.is_some() && data.tokens.contains(&token.id)
            })
        };
        let via = control_planes.iter().find(admits);
        via.ok_or_else(|| Failure::permanent("no API server admits it"))?;
        self.check_skew();
        self.register(marks);
        self.finish("registering", |_| {}).await?;
        self.finish("the join", |machine| machine.set_phase(Phase::Joined)).await
    }

    pub(crate) fn register(&self, marks: Marks) {
        let names: Vec<_> = self.cloud().control_planes().map(|(name, _)| name.clone()).collect();
        let serves = |via: &&NodeName| {
            let mut cloud = self.cloud();
            cloud.machines[*via].running && cloud.data_behind(via).is_some()
        };
        self.register_through(names.iter().find(serves).expect("the API serves"), marks);
    }

    fn register_through(&self, via: &NodeName, mut marks: Marks) {
        marks.labels.insert(LAUNCHED_LABEL.to_owned(), "true".to_owned());
        let config = self.config();
        let (mut cloud, version) = (self.cloud(), config.release.kubernetes);
        let pods = cloud.next_range(config.network.pods);
        let node = KubernetesNode { ready: true, marks, pods, ..KubernetesNode::default() };
        let data = cloud.data_behind(via).expect("the API serves");
        data.objects.nodes.entry(self.node.clone()).or_insert(node).version = version;
    }
}
