//! The loop, from the cluster file to the nodes, in the simulator.

mod addons;
mod blank;
mod changes;
mod faults;
mod fleets;
mod guards;
mod histories;
mod lifecycle;
mod repairs;
mod restores;
mod rollouts;
mod scaling;

use kubewright_engine::Error;
use kubewright_node::FailureKind;
use kubewright_plan::Refusal;
use kubewright_sim::{Fault, Outcome, Sim, assert_settled};

const FILE: &str = "\
version: 1
name: demo
provider: {local: {}}
artifacts: {source: packages}
kubernetes:
  version: 1.34.3
controlPlane:
  count: 3
pools:
  workers:
    count: 2
";

fn applied(file: &str) -> Sim {
    let mut sim = Sim::new(file);
    sim.apply().expect("the first apply works");
    sim
}

/// Every step of the plan, waits included.
fn steps(sim: &mut Sim) -> Vec<String> {
    sim.plan().expect("there is a plan").iter().map(ToString::to_string).collect()
}

/// The command's refusals. It must have changed nothing.
#[track_caller]
fn refused(sim: &mut Sim, command: impl Fn(&mut Sim) -> Result<(), Error>) -> Vec<Refusal> {
    let everything = |sim: &Sim| format!("{:?}", (&sim.cloud, &sim.state));
    let before = everything(sim);
    let outcome = command(sim);
    assert!(everything(sim) == before, "something was changed");
    match outcome {
        Err(Error::Refused(refusals)) => refusals,
        other => panic!("not refused: {other:?}"),
    }
}

/// Applies the edit, and gives the drains, restarts, deletions and changes of members that it took.
#[track_caller]
fn history_of_edit(sim: &mut Sim, old: &str, new: &str) -> Vec<String> {
    sim.edit(old, new);
    history_of(sim, Sim::apply)
}

#[track_caller]
fn history_of(sim: &mut Sim, command: impl Fn(&mut Sim) -> Result<(), Error>) -> Vec<String> {
    sim.cloud.history.clear();
    command(sim).expect("the command works");
    assert_settled(sim);
    std::mem::take(&mut sim.cloud.history)
}

/// Ends the command after each of its effects in turn, by a kill or a lost reply. `resume` must
/// then leave the cluster settled.
fn survives_every_crash(
    start: &Sim,
    command: impl Fn(&mut Sim, Option<(usize, Fault)>) -> Outcome,
    resume: impl Fn(&mut Sim) -> Result<(), Error>,
) {
    let points = command(&mut start.clone(), None).points;
    let effects: Vec<_> =
        points.iter().enumerate().filter(|(_, point)| point.starts_with("after")).collect();
    assert!(effects.len() > 5, "{points:?}");
    for (index, point) in effects {
        for fault in [Fault::Kill, Fault::Fail(FailureKind::OutcomeUnknown)] {
            let mut sim = start.clone();
            command(&mut sim, Some((index, fault)));
            resume(&mut sim).unwrap_or_else(|error| panic!("{fault:?} {point}: {error:?}"));
            assert_settled(&mut sim);
        }
    }
}
