//! The life of one cluster at a site: edits, harm and faults, then calm, then `destroy`.

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_engine::Error;
use kubewright_node::etcd::quorum;
use kubewright_node::{Depth, FailureKind, NodeName};
use kubewright_plan::Refusal;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom as _, IteratorRandom as _};
use rand::{Rng as _, SeedableRng as _};

use crate::sites::{Shape, Site};
use crate::{Account, Fault, Ground, Outcome, Sim, Tally, Weather};

const EVENTS: usize = 6;
/// How often a user runs a command that ends with advice.
const ATTEMPTS: usize = 6;
/// Longer than any passing state.
const REST: Duration = Duration::from_mins(20);
const FAULTS: [Fault; 8] = [
    Fault::Kill,
    Fault::Interrupt,
    Fault::Fail(FailureKind::OutcomeUnknown),
    Fault::Fail(FailureKind::OutcomeUnknown),
    Fault::Fail(FailureKind::Transient),
    Fault::Fail(FailureKind::Permanent),
    Fault::Throttle,
    Fault::LoseWorker,
];

struct History<'a, S: Site> {
    sim: Sim<Account<S>>,
    random: SmallRng,
    shape: Shape,
    version: usize,
    /// Of the API server and of the kubelet.
    verbosity: (u32, u32),
    strangers: BTreeMap<String, String>,
    story: &'a mut Vec<String>,
}

/// It panics on a leak, a touched stranger, a step that costs the quorum, or a cluster that does
/// not settle.
pub(crate) fn live_through<S: Site>(seed: u64, story: &mut Vec<String>) -> Tally {
    let mut random = SmallRng::seed_from_u64(seed);
    let shape = Shape {
        control_planes: if random.random_ratio(1, 4) { 1 } else { 3 },
        pools: vec![("one".to_owned(), random.random_range(1..3))],
        generation: 0,
        topology: random.random::<u32>().into(),
        settings: 0,
    };
    let mut sim = Sim::<Account<S>>::at_site(&shape, "");
    let strangers = sim.site(|site| site.census());
    let mut history =
        History { sim, random, shape, version: 0, verbosity: (0, 0), strangers, story };
    history.in_a_storm("apply", |sim| sim.apply_with(None));
    for _ in 0..history.random.random_range(0..=EVENTS) {
        history.event();
    }
    // Some clusters are destroyed as the storm has left them.
    if history.random.random_ratio(7, 8) {
        history.settle();
    }
    history.destroy();
    history.sim.tally
}

impl<S: Site> History<'_, S> {
    fn run(
        &mut self,
        name: &str,
        command: impl Fn(&mut Sim<Account<S>>) -> Outcome,
    ) -> Option<Result<(), Error>> {
        let (version, (api, kubelet)) = (S::VERSIONS[self.version], self.verbosity);
        let kubernetes = format!(
            "{{version: {version}, apiServer: {{extraArgs: {{v: {api}}}}}, \
             kubelet: {{extraArgs: {{v: {kubelet}}}}}}}"
        );
        self.sim.reshape(&self.shape, &kubernetes);
        self.sim.seed = self.random.random();
        let Self { shape, verbosity, sim, .. } = &*self;
        self.story.push(format!("{name} {version} {verbosity:?} {shape:?} {:?}", sim.weather));
        self.sim.tally.note("runs");
        let Outcome { result, points } = command(&mut self.sim);
        self.story.push(format!("  at point {}, {:?}: {result:?}", points.len(), points.last()));
        assert!(!matches!(result, Some(Err(Error::UnsafePlan(_)))), "an unsafe plan");
        let census = self.sim.site(|site| site.census());
        for (id, before) in &self.strangers {
            assert_eq!(census.get(id), Some(before), "the stranger {id} was touched");
        }
        result
    }

    fn in_a_storm(&mut self, name: &str, command: impl Fn(&mut Sim<Account<S>>) -> Outcome) {
        let random = &mut self.random;
        let count = random.random_range(0..4);
        let faults = FAULTS.choose_multiple(random, count).copied().collect();
        self.sim.weather = Weather { faults, one_in: 20 << random.random_range(0..5) };
        if let Some(Err(error)) = self.run(name, command) {
            self.sim.follow_hint(&error);
        }
        self.sim.weather = Weather::default();
        // The next command may come at once, while calls of this one are still taking effect.
        self.sim.clock += Duration::from_secs(4_u64.pow(self.random.random_range(0..6)));
    }

    fn event(&mut self) {
        match self.random.random_range(0..10) {
            0..5 => self.edit(),
            5..8 => self.harm(),
            8 => {
                let nodes = self.sim.servers().into_iter().filter_map(|(_, node)| node);
                if let Some(node) = nodes.choose(&mut self.random) {
                    self.sim.tally.note("replacements");
                    let replace = |sim: &mut Sim<_>| sim.replace_with(node.as_str(), false, None);
                    return self.in_a_storm(&format!("replace {node}"), replace);
                }
            }
            _ => {}
        }
        self.in_a_storm("apply", |sim| sim.apply_with(None));
    }

    fn edit(&mut self) {
        let (random, shape) = (&mut self.random, &mut self.shape);
        self.sim.tally.note("edits");
        match random.random_range(0..9) {
            0 => self.version = (self.version + 1).min(S::VERSIONS.len() - 1),
            1 | 2 => shape.control_planes = 1 + 2 * random.random_range(0..3),
            3 | 4 => {
                let names =
                    [&["one"][..], &["other"], &["one", "other"]][random.random_range(0..3)];
                let pool = |name: &&str| ((*name).to_owned(), random.random_range(0..4));
                shape.pools = names.iter().map(pool).collect();
            }
            5 if random.random() => self.verbosity.0 += 1,
            5 => self.verbosity.1 += 1,
            6 => shape.generation += 1,
            _ => shape.settings = random.random::<u16>().into(),
        }
    }

    /// Any machine may stop, but most of etcd's voters keep their data.
    fn harm(&mut self) {
        let Some((id, node)) = self.sim.servers().into_iter().choose(&mut self.random) else {
            return;
        };
        let is_needed = node.as_ref().is_some_and(|node| self.is_needed(node));
        let live = node.as_ref().and_then(|node| self.sim.cloud.machines.get_mut(node));
        let harm = match (self.random.random_range(0..5), live) {
            (0, Some(machine)) if machine.phase().is_live() => {
                machine.drift.insert("a file".to_owned(), Depth::Node);
                "machine edited by hand"
            }
            // A group ends a machine that has stopped.
            (0..3, _) if !(is_needed && S::CAPABILITIES.joins_by_itself) => {
                self.sim.site(|site| site.stop(&id));
                "machine stopped"
            }
            _ if is_needed => return,
            _ => {
                self.sim.site(|site| site.lose(&id));
                "machine lost between runs"
            }
        };
        self.sim.tally.note(harm);
        self.story.push(format!("{harm}: {id}, {node:?}"));
    }

    fn is_needed(&self, node: &NodeName) -> bool {
        let cloud = &self.sim.cloud;
        if cloud.committed.is_none() {
            return false;
        }
        let voters = &cloud.members().voters;
        let others = cloud.control_planes().filter(|(name, machine)| {
            *name != node
                && machine.running
                && machine.etcd.is_some()
                && voters.contains(&machine.address)
        });
        cloud.control_planes().any(|(name, _)| name == node)
            && others.count() < quorum(voters.len())
    }

    /// With no fault, as a user who follows the hints. Any other error is a failure.
    fn insist(&mut self, name: &str, command: impl Fn(&mut Sim<Account<S>>) -> Outcome) {
        self.sim.clock += REST;
        for _ in 0..ATTEMPTS {
            match self.run(name, &command).expect("nothing kills it") {
                Ok(()) => return,
                // What only shows once stopped machines run again needs a second approval.
                Err(Error::NotApproved(_)) => {}
                Err(error) if asks_for_the_running_version(&error) => {
                    let running = self.sim.record().expect("there is state").release.kubernetes;
                    let found = S::VERSIONS.iter().position(|version| *version == running);
                    self.version = found.expect("the file has named it");
                }
                Err(error) => assert!(self.sim.follow_hint(&error), "{name} fails: {error:?}"),
            }
        }
        panic!("{name} does not come to an end");
    }

    fn settle(&mut self) {
        let settings = self.shape.settings;
        while S::is_refused(&self.shape) {
            self.shape.settings += 1;
        }
        self.insist("apply", |sim| sim.apply_with(None));
        let (sim, shape) = (&mut self.sim, &self.shape);
        assert_settled(sim);
        assert_eq!(sim.cloud.members().voters.len(), shape.control_planes as usize);
        let mut machines: Vec<_> = sim.servers().into_iter().filter_map(|(_, node)| node).collect();
        machines.sort();
        assert_eq!(machines, sim.cloud.objects().nodes.keys().cloned().collect::<Vec<_>>());
        let workers: u32 = shape.pools.iter().map(|(_, count)| count).sum();
        assert_eq!(machines.len(), (shape.control_planes + workers) as usize);
        sim.tally.note("clusters settled");
        self.shape.settings = settings;
    }

    fn destroy(&mut self) {
        for _ in 0..self.random.random_range(0..3) {
            self.in_a_storm("destroy", |sim| sim.destroy_with(None));
        }
        // Without state there is nothing to destroy, and a namesake would be an error.
        if self.sim.state.is_some() {
            self.insist("destroy", |sim| sim.destroy_with(None));
        }
        assert!(self.sim.state.is_none(), "the state is left");
        self.sim.clock += REST;
        let mut left = self.sim.site(|site| site.census());
        left.retain(|id, _| !self.strangers.contains_key(id));
        assert!(left.is_empty(), "a leak: {left:#?}");
    }
}

/// The cluster is healthy, has only ever had one CA, and needs nothing.
#[track_caller]
pub fn assert_settled<G: Ground>(sim: &mut Sim<G>) {
    let steps = sim.plan().expect("a settled cluster has a plan");
    assert!(steps.is_empty(), "the plan has {steps:?}");
    assert_eq!(sim.status().problems, [""; 0]);
    assert_eq!(sim.cloud.authorities.len(), 1, "a second CA");
    assert!(sim.record().is_some_and(|record| record.journal.is_empty()));
}

/// Whether the hint is to finish with the running version first.
pub fn asks_for_the_running_version(error: &Error) -> bool {
    use Refusal::{JoinBeforeUpgrade, SkippedMinor, StartUnfinished, UpgradeUnfinished};
    let Error::Refused(refusals) = error else { return false };
    refusals.iter().all(|refusal| {
        matches!(
            refusal,
            JoinBeforeUpgrade { .. }
                | SkippedMinor { .. }
                | StartUnfinished(_)
                | UpgradeUnfinished { .. }
        )
    })
}
