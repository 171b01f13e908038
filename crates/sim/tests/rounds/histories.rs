//! Seeded histories of edits, machine losses and crashes. The simulator panics at a step that costs
//! the quorum; here, every history must also end in a settled cluster.

use kubewright_engine::Error;
use kubewright_node::etcd::quorum;
use kubewright_node::{Depth, FailureKind};
use kubewright_sim::catalogue::chosen_seeds;
use kubewright_sim::{Fault, Groups, Sim, asks_for_the_running_version};
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom as _, IteratorRandom as _};
use rand::{Rng as _, SeedableRng as _};

use crate::assert_settled;
use crate::fleets::ACCESS;

const HISTORIES: u64 = 140;
const EVENTS: usize = 8;
const VERSIONS: [&str; 4] = ["1.33.4", "1.33.5", "1.34.3", "1.35.0"];

#[derive(Debug)]
struct File {
    version: usize,
    control_planes: u32,
    pool: &'static str,
    workers: u32,
    flag: u32,
    kubelet: u32,
}

impl File {
    fn text(&self) -> String {
        let Self { version, control_planes, pool, workers, flag, kubelet } = self;
        format!(
            "version: 1\nname: demo\nprovider: {{local: {{}}}}\nkubernetes:\n  version: {}\n  \
             apiServer: {{extraArgs: {{v: {flag}}}}}\n  kubelet: {{extraArgs: {{v: {kubelet}}}}}\n\
             controlPlane: {{count: {control_planes}}}\npools: {{{pool}: {{count: {workers}}}}}\n",
            VERSIONS[*version]
        )
    }

    fn edit(&mut self, random: &mut SmallRng) {
        match random.random_range(0..7) {
            0 => self.version = (self.version + 1).min(VERSIONS.len() - 1),
            1 | 2 => self.control_planes = *[1, 3, 5].choose(random).expect("there are some"),
            3 => self.pool = ["one", "other"].choose(random).expect("there are some"),
            4 => self.workers = random.random_range(0..4),
            5 => self.flag += 1,
            _ => self.kubelet += 1,
        }
    }
}

/// Any machine may stop, but most of etcd's voters keep their data.
fn harm_a_machine(sim: &mut Sim, random: &mut SmallRng) -> Option<String> {
    let node = sim.cloud.machines.keys().choose(random)?.to_string();
    let mut cloud = sim.cloud.clone();
    let harm = ["lose", "stop", "edit"].choose(random)?;
    match *harm {
        "lose" => cloud.lose(&node),
        // A group ends a machine that has stopped.
        "stop" if cloud.groups.is_some() => cloud.lose(&node),
        "stop" => cloud.machine(&node).running = false,
        _ if cloud.machine(&node).phase().is_live() => {
            cloud.machine(&node).drift.insert("a file".to_owned(), Depth::Node);
        }
        _ => return None,
    }
    let voters = &cloud.members().voters;
    let survivors =
        cloud.machines.values().filter(|m| m.etcd.is_some() && voters.contains(&m.address));
    (survivors.count() >= quorum(voters.len())).then(|| {
        sim.cloud = cloud.clone();
        format!("{harm} {node}")
    })
}

fn live_through(seed: u64) {
    let random = &mut SmallRng::seed_from_u64(seed);
    let mut file =
        File { version: 0, control_planes: 3, pool: "one", workers: 2, flag: 0, kubelet: 0 };
    let mut sim = Sim::new(&file.text());
    (sim.downloads, sim.seed, sim.cloud.reuses_addresses) =
        (Some("a kubelet"), seed, random.random());
    // In every other history, groups launch the machines.
    let access = if seed % 2 == 1 { ACCESS } else { "" };
    sim.cloud.groups = (!access.is_empty()).then(Groups::default);
    sim.file += access;
    sim.apply().expect("the first apply works");
    let mut story = Vec::new();
    for _ in 0..EVENTS {
        let faults = [
            Fault::Kill,
            Fault::Interrupt,
            Fault::Fail(FailureKind::OutcomeUnknown),
            Fault::Fail(FailureKind::Permanent),
        ];
        let fault = faults.choose(random).map(|fault| (random.random_range(0..200), *fault));
        let mut replaced = None;
        match random.random_range(0..10) {
            0..5 => file.edit(random),
            5..8 => story.extend(harm_a_machine(&mut sim, random)),
            8 => replaced = sim.cloud.machines.keys().choose(random).map(ToString::to_string),
            _ => sim.cloud.image += 1,
        }
        sim.file = file.text() + access;
        let outcome = match &replaced {
            Some(node) => sim.replace_with(node, false, fault),
            None => sim.apply_with(fault),
        };
        story.push(format!("{file:?}, replacing {replaced:?}, {fault:?}: {:?}", outcome.result));
        assert!(!matches!(outcome.result, Some(Err(Error::UnsafePlan(_)))), "{story:#?}");
    }
    // What only shows once stopped machines run again needs a second look and a second approval.
    let apply = |sim: &mut Sim| {
        sim.apply().or_else(|error| {
            if matches!(error, Error::NotApproved(_)) { sim.apply() } else { Err(error) }
        })
    };
    let mut outcome = apply(&mut sim);
    if outcome.as_ref().is_err_and(asks_for_the_running_version) {
        let running = sim.record().expect("there is state").release.kubernetes;
        sim.edit(VERSIONS[file.version], &running);
        outcome = apply(&mut sim);
    }
    outcome.unwrap_or_else(|error| panic!("{error:?} after {story:#?}"));
    assert_settled(&mut sim);
    assert_eq!(sim.cloud.members().voters.len(), file.control_planes as usize);
    let machines: Vec<_> = sim.cloud.machines.keys().cloned().collect();
    let nodes: Vec<_> = sim.cloud.objects().nodes.keys().cloned().collect();
    assert_eq!(machines, nodes, "{story:#?}");
    assert_eq!(nodes.len(), (file.control_planes + file.workers) as usize, "{story:#?}");
}

/// `KUBEWRIGHT_SEEDS=FIRST..END` runs other histories.
#[test]
fn no_history_costs_the_quorum_and_every_one_converges() {
    let fails = |seed: &u64| std::panic::catch_unwind(|| live_through(*seed)).is_err();
    assert_eq!(
        chosen_seeds().unwrap_or(0..HISTORIES).filter(fails).collect::<Vec<_>>(),
        [0; 0],
        "these seeds fail"
    );
}
