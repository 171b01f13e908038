//! The commands, as `kubewright` runs them, against the simulator.

use std::cell::RefCell;
use std::path::Path;

use jiff::Timestamp;
use kubewright_engine::{AgentBinary, Approval, Engine, Error, Goal, Kit, observe};
use kubewright_node::Cpu;
use kubewright_plan::{
    AgentBuild, Capabilities, Extent, Health, Inputs, Intent, Record, Summary, assess,
};
use kubewright_store::{Store, UserKey};
use secrecy::ExposeSecret as _;

use crate::cloud::SimProvider;
use crate::faults::Timeline;
use crate::software::Downloads;
use crate::store::{Memory, record_in};
use crate::{Cloud, Fault};

/// One cluster file, its state, and what carries its name at the provider. A clone is a snapshot.
#[derive(Clone)]
pub struct Sim {
    pub file: String,
    pub state: Option<Vec<u8>>,
    pub cloud: Cloud,
    /// The contents of the agent's binary.
    pub agent: &'static str,
    /// What the download site serves. With it, new machines are blank.
    pub downloads: Option<&'static str>,
    pub seed: u64,
    key: UserKey,
}

#[derive(Debug)]
pub struct Outcome {
    /// Absent if the run was killed.
    pub result: Option<Result<(), Error>>,
    /// Every point that the run passed. A fault is placed by an index into these.
    pub points: Vec<String>,
}

struct Run<'a> {
    engine: Engine<'a, SimProvider<'a>, Memory<'a>>,
    provider: &'a SimProvider<'a>,
    intent: Intent,
    kit: Kit,
}

impl Run<'_> {
    fn apply(&self) -> Goal<'_> {
        Goal::apply(&self.intent, &self.kit, Extent::Cluster)
    }

    async fn to(&self, goal: Goal<'_>, approval: &Approval) -> Result<(), Error> {
        self.engine.run(goal, approval, &self.provider.timeline.interrupted, &|_| {}).await
    }
}

impl Sim {
    /// A file that the cluster file names holds its own name.
    pub fn new(file: &str) -> Self {
        let key = UserKey::parse(UserKey::new_text().expose_secret(), "memory".to_owned());
        Self {
            file: file.to_owned(),
            state: None,
            cloud: Cloud::default(),
            agent: "an agent",
            downloads: None,
            seed: 0,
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

    pub fn plan(&mut self) -> Result<Vec<Summary>, Error> {
        let plan = async |run: &Run<'_>| {
            Ok(run.engine.plan(run.apply()).await?.steps.into_iter().map(|s| s.summary).collect())
        };
        self.run(None, plan).0.expect("nothing kills it")
    }

    pub fn status(&mut self) -> Health {
        let status = async |run: &Run<'_>| {
            let record = run.engine.record().await.expect("there is state");
            let inventory = observe(run.provider, Some(&record)).await.expect("it lists");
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

    pub fn destroy(&mut self) -> Result<(), Error> {
        self.destroy_with(None).result.expect("nothing kills it")
    }

    pub fn destroy_with(&mut self, fault: Option<(usize, Fault)>) -> Outcome {
        let (result, points) = self.run(fault, async |run| {
            run.to(Goal::Destroy(&run.intent.spec), &Approval::Everything).await
        });
        Outcome { result, points }
    }

    fn run<T>(
        &mut self,
        fault: Option<(usize, Fault)>,
        command: impl AsyncFnOnce(&Run<'_>) -> T,
    ) -> (Option<T>, Vec<String>) {
        let file = kubewright_spec::parse(self.file.as_bytes()).expect("the file is valid");
        let agent = AgentBinary::new(self.agent.into());
        let capabilities =
            Capabilities { blank_machines: self.downloads.is_some(), ..Capabilities::default() };
        let read = |path: &Path| Ok(path.to_string_lossy().as_bytes().to_vec());
        let agents =
            [(Cpu::Amd64, AgentBuild { digest: agent.digest().clone(), glibc: None })].into();
        let inputs = Inputs { agents, file: &read, ..Inputs::default() };
        let intent = Intent::new(&file, &capabilities, &inputs).expect("every key is built");
        let software = Box::new(Downloads(self.downloads.unwrap_or_default()));
        let kit = Kit { agents: [(Cpu::Amd64, agent)].into(), software };

        let timeline = Timeline::new(self.seed, fault);
        let cloud = RefCell::new(std::mem::take(&mut self.cloud));
        let document = RefCell::new(self.state.take());
        let work = async {
            let provider = &SimProvider { cloud: &cloud, timeline: &timeline };
            let memory = Memory { document: &document, cloud: &cloud, timeline: &timeline };
            let store = Store::open(memory, file.spec.name.as_str(), || Ok(self.key.clone())).await;
            let engine = Engine::new(provider, store.expect("the state opens"));
            engine.encrypt_to(self.key.clone());
            command(&Run { engine, provider, intent, kit }).await
        };
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.expect("a runtime needs only memory");
        let outcome = runtime.block_on(timeline.killed.run_until_cancelled(Box::pin(work)));
        (self.cloud, self.state) = (cloud.into_inner(), document.into_inner());
        (outcome, timeline.into_points())
    }
}
