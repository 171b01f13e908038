//! A fault at every point of a run.

use kubewright_engine::Error;
use kubewright_node::FailureKind;
use kubewright_sim::{Fault, Outcome, Sim};

use crate::{FILE, applied, assert_settled};

type Command = fn(&mut Sim, Option<(usize, Fault)>) -> Outcome;

/// Runs the command from `start` once for each point of a sound run, with the fault at that point.
#[expect(clippy::print_stdout, reason = "a failure shows the point that it came from")]
pub(crate) fn at_every_point(
    start: &Sim,
    command: Command,
    fault: Fault,
    check: impl Fn(Sim, Outcome),
) {
    let points = command(&mut start.clone(), None).points;
    assert!(points.len() > 20, "only {points:?}");
    for (index, point) in points.iter().enumerate() {
        println!("{fault:?} {point}");
        let mut sim = start.clone();
        let outcome = command(&mut sim, Some((index, fault)));
        assert_eq!(outcome.points[index], *point, "the run is not repeatable");
        check(sim, outcome);
    }
}

fn assert_converges(sim: Sim, machines: u8) {
    converged(sim, machines);
}

/// The next apply finishes the same cluster, and makes no machine twice.
pub(crate) fn converged(mut sim: Sim, machines: u8) -> Sim {
    let id = sim.record().map(|record| record.id);
    sim.apply().expect("the next apply works");
    assert_settled(&mut sim);
    assert!(id.is_none() || id == sim.record().map(|record| record.id));
    assert_eq!(sim.cloud.machines_ever_made, machines);
    sim
}

#[test]
fn an_apply_killed_at_any_point_converges_with_the_same_ca() {
    for seed in 0..2 {
        let mut start = Sim::new(FILE);
        start.seed = seed;
        at_every_point(&start, Sim::apply_with, Fault::Kill, |sim, outcome| {
            assert!(outcome.result.is_none());
            assert_converges(sim, 5);
        });
    }
}

#[test]
fn an_apply_killed_while_it_mends_a_killed_first_start_converges() {
    let mut start = Sim::new(FILE);
    start.kill_at("after seeding", Sim::apply_with);
    assert!(start.clone().apply_with(None).points.iter().any(|point| point.contains("wiping")));
    at_every_point(&start, Sim::apply_with, Fault::Kill, |sim, _| assert_converges(sim, 5));
}

#[test]
fn a_scale_up_killed_at_any_point_converges() {
    let mut start = applied(FILE);
    start.edit("count: 2", "count: 4");
    at_every_point(&start, Sim::apply_with, Fault::Kill, |sim, _| assert_converges(sim, 7));
}

#[test]
fn ctrl_c_at_any_point_leaves_no_change_in_doubt() {
    at_every_point(&Sim::new(FILE), Sim::apply_with, Fault::Interrupt, |sim, outcome| {
        assert!(matches!(outcome.result, Some(Ok(()) | Err(Error::Interrupted))), "{outcome:?}");
        assert!(sim.record().is_none_or(|record| record.journal.is_empty()));
        assert_converges(sim, 5);
    });
}

/// A store that fails ends the run, since nothing may happen that it has not recorded.
fn rides_out(kind: FailureKind) {
    at_every_point(&Sim::new(FILE), Sim::apply_with, Fault::Fail(kind), |mut sim, outcome| {
        match outcome.result.expect("it is not killed") {
            Ok(()) => assert_settled(&mut sim),
            Err(Error::Store(_)) => assert_converges(sim, 5),
            Err(error) => panic!("{error:?}"),
        }
    });
}

#[test]
fn a_passing_failure_at_any_point_is_ridden_out() {
    rides_out(FailureKind::Transient);
}

#[test]
fn a_lost_answer_at_any_point_is_ridden_out() {
    rides_out(FailureKind::OutcomeUnknown);
}

#[test]
fn after_a_hard_failure_at_any_point_the_next_apply_converges() {
    let fault = Fault::Fail(FailureKind::Permanent);
    at_every_point(&Sim::new(FILE), Sim::apply_with, fault, |sim, _| assert_converges(sim, 5));
}

#[test]
fn an_apply_killed_at_any_point_can_be_destroyed() {
    at_every_point(&Sim::new(FILE), Sim::apply_with, Fault::Kill, |mut sim, _| {
        sim.destroy().unwrap();
        assert!(sim.cloud.is_empty() && sim.state.is_none());
    });
}

#[test]
fn a_destroy_killed_at_any_point_is_finished_by_the_next() {
    at_every_point(&applied(FILE), Sim::destroy_with, Fault::Kill, |mut sim, _| {
        sim.destroy().unwrap();
        assert!(sim.cloud.is_empty() && sim.state.is_none());
    });
}

#[test]
fn many_changes_share_writes_of_the_state_and_each_is_in_the_journal_before_it_is_made() {
    let start = Sim::new(&FILE.replace("count: 2", "count: 100"));
    let mut whole = start.clone();
    let points = whole.apply_with(None).points;
    assert!(whole.tally.state_writes < 60, "{} writes", whole.tally.state_writes);
    for node in ["workers-1", "workers-40", "workers-70", "workers-100"] {
        let made = format!("after CreateMachine(NodeName({node:?})");
        let index = points.iter().position(|point| point.starts_with(&made)).unwrap();
        let journal_after = |fault| {
            let mut sim = start.clone();
            sim.apply_with(Some((index, fault)));
            sim.record().unwrap().journal
        };
        assert!(journal_after(Fault::Kill).contains(&format!("create machine {node}")));
        assert_eq!(journal_after(Fault::Interrupt).first(), None);
    }
}
