//! Machines that come with no software, and hooks.

use kubewright_node::{Digest, Phase};
use kubewright_sim::{Fault, Sim};

use crate::faults::{at_every_point, converged};
use crate::{FILE, assert_settled, steps};

const HOOKS: &str = "\
hooks:
  - {name: early, when: before-join, script: early.sh}
  - {name: late, when: after-ready, script: late.sh, pools: [workers]}
";

fn blank() -> Sim {
    let mut sim = Sim::new(&format!("{FILE}{HOOKS}"));
    sim.edit("source: packages", "source: upstream");
    sim.downloads = Some("the kubelet");
    sim
}

/// Each ran once, and on its side of the join.
#[track_caller]
fn assert_hooks_ran_once(sim: &Sim) {
    for (name, machine) in &sim.cloud.machines {
        let mut expected = vec![("early".to_owned(), Phase::Idle)];
        expected.extend(
            name.as_str().starts_with("workers").then(|| ("late".to_owned(), Phase::Joined)),
        );
        assert_eq!(machine.scripts_run, expected, "{name}");
    }
}

#[test]
fn an_apply_on_blank_machines_killed_at_any_point_converges() {
    at_every_point(&blank(), Sim::apply_with, Fault::Kill, |sim, _| {
        assert_hooks_ran_once(&converged(sim, 5));
    });
}

#[test]
fn a_new_node_gets_the_pinned_software_and_the_hooks() {
    let mut sim = blank();
    sim.apply().unwrap();
    sim.downloads = Some("another kubelet");
    sim.edit("count: 2", "count: 3");
    sim.apply().unwrap();
    assert_settled(&mut sim);
    assert_hooks_ran_once(&sim);
    for machine in sim.cloud.machines.values() {
        assert_eq!(machine.software, [Digest::of_bytes(b"the kubelet")]);
    }
}

#[test]
fn a_hook_runs_again_when_its_file_changes() {
    let mut sim = blank();
    sim.apply().unwrap();
    sim.edit("late.sh", "later.sh");
    let changes: Vec<_> =
        steps(&mut sim).into_iter().filter(|step| !step.starts_with("wait")).collect();
    assert_eq!(changes, ["update hook late"; 2]);
    sim.apply().unwrap();
    assert_settled(&mut sim);
}
