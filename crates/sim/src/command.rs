//! The commands, as `kubewright` runs them, against the simulator.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use cpu_time::ThreadTime;
use jiff::Timestamp;
use kubewright_cloud::Purpose;
use kubewright_engine::{
    AgentBinary, Approval, Engine, Error, Goal, Kit, Snapshot, observe, vetted,
};
use kubewright_node::{Cpu, Heritage, NodeName};
use kubewright_plan::{
    AgentBuild, Extent, Health, Inputs, Intent, Mission, Record, Retirement, Summary, assess,
    plan_apply,
};
use kubewright_store::{Store, UserKey};
use secrecy::ExposeSecret as _;

use crate::faults::Timeline;
use crate::software::Downloads;
use crate::store::{Memory, record_in};
use crate::world::Data;
use crate::{Cloud, Fault, Ground, MadeUp, Scene, Tally, Weather};

/// One cluster file, its state, and what carries its name at the provider. A clone is a snapshot.
#[derive(Clone)]
pub struct Sim<G = MadeUp> {
    pub file: String,
    pub state: Option<Vec<u8>>,
    pub cloud: Cloud,
    /// The contents of the agent's binary.
    pub agent: &'static str,
    /// What the download site serves. With it, new machines are blank.
    pub downloads: Option<&'static str>,
    pub seed: u64,
    pub weather: Weather,
    pub tally: Tally,
    /// It goes on from run to run.
    pub clock: Duration,
    pub(crate) ground: G,
    /// The clock of restores.
    seconds: u32,
    key: UserKey,
}

#[derive(Debug)]
pub struct Outcome {
    /// Absent if the run was killed.
    pub result: Option<Result<(), Error>>,
    /// Every point that the run passed. A fault is placed by an index into these.
    pub points: Vec<String>,
}

#[derive(Clone)]
pub struct Backup {
    heritage: Heritage,
    data: Data,
}

struct Run<'a, G: Ground> {
    engine: Engine<'a, G::Provider, Memory<'a>>,
    provider: &'a G::Provider,
    scene: &'a Scene,
    intent: Intent,
    kit: Kit,
    keys: Option<kubewright_node::ClusterKeys>,
}

impl<G: Ground> Run<'_, G> {
    fn apply(&self) -> Goal<'_> {
        Goal::apply(&self.intent, &self.kit, Extent::Cluster)
    }

    /// As `replace` and `restore` do: plan from a changed record, store it, and run.
    async fn from(&self, record: Record, heritage: Option<&Heritage>) -> Result<(), Error> {
        let approval =
            Approval::of(&Box::pin(self.engine.plan_from(self.apply(), Some(&record))).await?);
        self.engine.adopt(record, heritage.map(|heritage| heritage.keys.clone())).await?;
        self.to(self.apply(), &approval).await
    }

    async fn to(&self, goal: Goal<'_>, approval: &Approval) -> Result<(), Error> {
        self.engine.run(goal, approval, &self.scene.timeline.interrupted, &|_| {}).await
    }
}

impl Sim {
    pub fn new(file: &str) -> Self {
        Self::on(MadeUp, file)
    }
}

impl<G: Ground> Sim<G> {
    pub(crate) fn on(ground: G, file: &str) -> Self {
        let key = UserKey::parse(UserKey::new_text().expose_secret(), "memory".to_owned());
        Self {
            file: file.to_owned(),
            state: None,
            cloud: Cloud::default(),
            agent: "an agent",
            downloads: None,
            seed: 0,
            weather: Weather::default(),
            tally: Tally::default(),
            clock: Duration::ZERO,
            ground,
            seconds: 0,
            key: key.expect("a new key is valid"),
        }
    }

    pub fn edit(&mut self, old: &str, new: &str) {
        assert!(self.file.contains(old), "the file has no {old:?}");
        self.file = self.file.replace(old, new);
    }

    pub fn record(&self) -> Option<Record> {
        self.state.as_deref().map(record_in)
    }

    /// Runs the command, and kills it at the first point whose name begins so.
    #[track_caller]
    pub fn kill_at(
        &mut self,
        start: &str,
        command: impl Fn(&mut Self, Option<(usize, Fault)>) -> Outcome,
    ) {
        let points = command(&mut self.clone(), None).points;
        let index = points.iter().position(|point| point.starts_with(start));
        let outcome = command(self, Some((index.expect("the run has that point"), Fault::Kill)));
        assert!(outcome.result.is_none(), "the run has outlived the kill");
    }

    pub fn plan(&mut self) -> Result<Vec<Summary>, Error> {
        let plan = async |run: &Run<'_, G>| {
            Ok(run.engine.plan(run.apply()).await?.steps.into_iter().map(|s| s.summary).collect())
        };
        self.run(None, plan).0.expect("nothing kills it")
    }

    /// The CPU time of planning and vetting three times, from one inventory.
    pub(crate) fn time_planner(&mut self) -> [Duration; 3] {
        let time = async |run: &Run<'_, G>| {
            let stored = run.engine.record().await;
            let record = stored.as_ref();
            let inventory = Box::pin(observe(run.provider, record)).await.expect("it lists");
            std::array::from_fn(|_| {
                let since = ThreadTime::now();
                let plan = plan_apply(&run.intent, Extent::Cluster, record, &inventory);
                vetted(plan, record, &inventory).expect("there is a plan");
                since.elapsed()
            })
        };
        self.run(None, time).0.expect("nothing kills it")
    }

    pub fn status(&mut self) -> Health {
        let status = async |run: &Run<'_, G>| {
            let record = run.engine.record().await.expect("there is state");
            let inventory = Box::pin(observe(run.provider, Some(&record))).await.expect("it lists");
            assess(&run.intent.spec, &record, &inventory, Timestamp::now())
        };
        self.run(None, status).0.expect("nothing kills it")
    }

    pub fn apply(&mut self) -> Result<(), Error> {
        self.apply_with(None).result.expect("nothing kills it")
    }

    /// The user approves the first plan, whatever it holds.
    pub fn apply_with(&mut self, fault: Option<(usize, Fault)>) -> Outcome {
        let (result, points) = self.run(fault, async |run| {
            let approval = Approval::of(&run.engine.plan(run.apply()).await?);
            run.to(run.apply(), &approval).await
        });
        Outcome { result, points }
    }

    pub fn replace(&mut self, node: &str, gone: bool) -> Result<(), Error> {
        self.replace_with(node, gone, None).result.expect("nothing kills it")
    }

    pub fn replace_with(
        &mut self,
        node: &str,
        gone: bool,
        fault: Option<(usize, Fault)>,
    ) -> Outcome {
        let node = NodeName::new(node);
        let mission = Mission::Replace { node: node.clone(), gone };
        let (result, points) = self.run_on(mission, Purpose::default(), fault, async |run| {
            let mut record = run.engine.record().await.expect("there is state");
            record.retiring.insert(node, if gone { Retirement::Gone } else { Retirement::Orderly });
            run.from(record, None).await
        });
        Outcome { result, points }
    }

    pub fn backup(&mut self) -> Backup {
        let keys =
            self.run(None, async |run| run.keys.clone()).0.flatten().expect("there is state");
        let Record { id, name, release, sandbox_image, .. } =
            self.record().expect("there is state");
        let data = self.cloud.formed_mut().clone();
        let etcd = data.etcd.clone();
        Backup {
            heritage: Heritage {
                cluster: id,
                cluster_name: name,
                release,
                sandbox_image,
                etcd,
                keys,
            },
            data,
        }
    }

    pub fn restore(&mut self, backup: &Backup, gone: &[&str]) -> Result<(), Error> {
        self.restore_with(backup, gone, None).result.expect("nothing kills it")
    }

    pub fn restore_with(
        &mut self,
        backup: &Backup,
        gone: &[&str],
        fault: Option<(usize, Fault)>,
    ) -> Outcome {
        let (heritage, gone) =
            (&backup.heritage, gone.iter().copied().map(NodeName::new).collect::<Vec<_>>());
        self.cloud.backup = Some(backup.data.clone());
        self.seconds += 1000;
        let now = self.seconds;
        let (result, points) = self.run_on(
            Mission::Restore("a backup".into()),
            Purpose::default(),
            fault,
            async |run| {
                let stored = run.engine.record().await;
                let mut record =
                    stored.unwrap_or_else(|| Record::recovered(heritage, &run.intent.spec));
                record.begin_restore(heritage, &gone, now);
                run.from(record, Some(heritage)).await
            },
        );
        Outcome { result, points }
    }

    pub fn destroy(&mut self) -> Result<(), Error> {
        self.destroy_with(None).result.expect("nothing kills it")
    }

    pub fn destroy_with(&mut self, fault: Option<(usize, Fault)>) -> Outcome {
        let purpose = Purpose::Destroy { delete_backups: true, delete_volumes: true };
        let (result, points) = self.run_on(Mission::Apply, purpose, fault, async |run| {
            let goal = Goal::Destroy(&run.intent.spec);
            run.engine.plan(goal).await?;
            run.to(goal, &Approval::Everything).await
        });
        Outcome { result, points }
    }

    fn run<T>(
        &mut self,
        fault: Option<(usize, Fault)>,
        command: impl AsyncFnOnce(&Run<'_, G>) -> T,
    ) -> (Option<T>, Vec<String>) {
        self.run_on(Mission::Apply, Purpose::default(), fault, command)
    }

    fn run_on<T>(
        &mut self,
        mission: Mission,
        purpose: Purpose,
        fault: Option<(usize, Fault)>,
        command: impl AsyncFnOnce(&Run<'_, G>) -> T,
    ) -> (Option<T>, Vec<String>) {
        let file = kubewright_spec::parse(self.file.as_bytes()).expect("the file is valid");
        let agent = AgentBinary::new(self.agent.into());
        let capabilities = G::capabilities(&self.cloud, self.downloads.is_some());
        // A file that the cluster file names holds its own name.
        let read = |path: &Path| Ok(path.to_string_lossy().as_bytes().to_vec());
        let agents =
            [(Cpu::Amd64, AgentBuild { digest: agent.digest().clone(), glibc: None })].into();
        let inputs = Inputs {
            agents,
            file: &read,
            tree: &|path, _| Ok(crate::addons::manifest(path)),
            ..Inputs::default()
        };
        let mut intent = Intent::new(&file, &capabilities, &inputs).expect("every key is built");
        let snapshot = matches!(mission, Mission::Restore(_))
            .then(|| tempfile::tempfile().and_then(Snapshot::new).expect("a file can be made"));
        intent.mission = mission;
        let software = Box::new(Downloads(self.downloads.unwrap_or_default()));
        let kit = Kit { agents: [(Cpu::Amd64, agent)].into(), software, snapshot };

        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.expect("a runtime needs only memory");
        let _paused_clock = runtime.enter();
        let mut timeline = Timeline::new(self.seed, self.clock, std::mem::take(&mut self.tally));
        (timeline.fault, timeline.weather) = (fault, self.weather.clone());
        timeline.is_timed = G::IS_TIMED;
        let scene = Rc::new(Scene { cloud: std::mem::take(&mut self.cloud).into(), timeline });
        let document = RefCell::new(self.state.take());
        let work = async |provider: &G::Provider| {
            let memory = Memory { document: &document, scene: &scene };
            let store = Store::open(memory, file.spec.name.as_str(), || Ok(self.key.clone())).await;
            let store = store.expect("the state opens");
            let keys = store.state().map(|state| state.keys.clone());
            let engine = Engine::new(provider, store);
            engine.encrypt_to(self.key.clone());
            command(&Run { engine, provider, scene: &scene, intent, kit, keys }).await
        };
        let (work, timeline) =
            (self.ground.lend(&scene, &file.spec, purpose, work), &scene.timeline);
        let outcome = runtime.block_on(timeline.killed.run_until_cancelled(Box::pin(work)));
        (self.cloud, self.state) = (scene.cloud.take(), document.take());
        (self.clock, self.tally) = (timeline.now(), timeline.tally.take());
        (outcome, timeline.passed.take())
    }
}
