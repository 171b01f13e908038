//! The loop, from the cluster file to the nodes, in the simulator.

mod blank;
mod changes;
mod faults;
mod guards;
mod lifecycle;

use kubewright_engine::Error;
use kubewright_plan::Refusal;
use kubewright_sim::Sim;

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

/// The cluster is healthy, has only ever had one CA, and needs nothing.
#[track_caller]
fn assert_settled(sim: &mut Sim) {
    assert_eq!(steps(sim), [""; 0]);
    assert_eq!(sim.status().problems, [""; 0]);
    assert_eq!(sim.cloud.authorities.len(), 1);
    assert!(sim.record().is_some_and(|record| record.journal.is_empty()));
}

/// The command's refusals. It must have changed nothing.
#[track_caller]
fn refused(sim: &mut Sim, command: fn(&mut Sim) -> Result<(), Error>) -> Vec<Refusal> {
    let everything = |sim: &Sim| format!("{:?}", (&sim.cloud, &sim.state));
    let before = everything(sim);
    let outcome = command(sim);
    assert!(everything(sim) == before, "something was changed");
    match outcome {
        Err(Error::Refused(refusals)) => refusals,
        other => panic!("not refused: {other:?}"),
    }
}
