//! What `apply` and `destroy` refuse.

use kubewright_engine::Error;
use kubewright_node::{ClusterId, Section};
use kubewright_plan::{Formation, Refusal};
use kubewright_sim::{Fault, Sim};

use crate::{FILE, applied, assert_settled, refused};

/// The finished cluster, with the copy of its state from just before the commit point.
fn with_an_old_state() -> Sim {
    let mut sim = Sim::new(FILE);
    let points = sim.clone().apply_with(None).points;
    let started = points.iter().rposition(|point| point.starts_with("after the start"));
    sim.apply_with(Some((started.expect("a founder starts"), Fault::Kill)));
    assert!(matches!(sim.record().map(|record| record.formation), Some(Formation::Founding(_))));
    let old = sim.state.clone();
    sim.apply().expect("it resumes");
    sim.state = old;
    sim
}

#[test]
fn without_its_state_a_cluster_gets_no_twin_and_is_not_destroyed() {
    let mut sim = applied(FILE);
    let state = sim.state.take();
    for command in [Sim::apply, Sim::destroy] {
        assert!(matches!(refused(&mut sim, command)[..], [Refusal::StateMissing(_)]));
    }
    sim.state = state;
    assert_settled(&mut sim);
}

#[test]
fn the_state_of_a_namesake_does_not_touch_the_cluster() {
    let mut sim = applied(FILE);
    sim.cloud = applied(FILE).cloud;
    assert!(matches!(refused(&mut sim, Sim::apply)[..], [Refusal::NameTaken(_), ..]));
    sim.destroy().unwrap();
    assert_eq!((sim.cloud.machines.len(), sim.state), (5, None));
}

#[test]
fn an_old_copy_of_the_state_catches_up_and_resets_nothing() {
    let mut sim = with_an_old_state();
    sim.apply().unwrap();
    assert_settled(&mut sim);
}

#[test]
fn an_old_copy_of_the_state_resets_nothing_while_control_planes_do_not_answer() {
    let mut sim = with_an_old_state();
    for number in 1..=3 {
        sim.cloud.machine(&format!("control-plane-{number}")).unreachable = true;
    }
    assert!(matches!(refused(&mut sim, Sim::apply)[..], [Refusal::StateBehind(_)]));
}

#[test]
fn a_node_that_does_not_answer_is_not_taken_for_a_blank_one() {
    let mut sim = applied(FILE);
    sim.cloud.machine("workers-1").unreachable = true;
    let outcome = sim.apply_with(None);
    let Some(Err(Error::Step { step, .. })) = outcome.result else { panic!("{outcome:?}") };
    assert_eq!(step.to_string(), "wait for agent workers-1");
    assert_eq!(outcome.points.iter().find(|point| point.starts_with("after")), None);
}

#[test]
fn a_member_of_another_etcd_cluster_blocks_apply() {
    let mut sim = applied(FILE);
    sim.cloud.machine("control-plane-3").etcd = Some(0xbad.into());
    assert!(matches!(refused(&mut sim, Sim::apply)[..], [Refusal::ForeignEtcd { .. }]));
    assert_eq!(sim.status().problems, ["control-plane-3: its etcd belongs to another cluster"]);
}

#[test]
fn a_node_that_another_cluster_has_claimed_blocks_apply() {
    let mut sim = applied(FILE);
    sim.cloud.machine("workers-1").standing.as_mut().unwrap().cluster = ClusterId::new("theirs");
    assert!(matches!(refused(&mut sim, Sim::apply)[..], [Refusal::ForeignNode { .. }]));
}

#[test]
fn a_protected_cluster_is_not_destroyed() {
    let mut sim = applied(&format!("{FILE}protect: true\n"));
    assert_eq!(refused(&mut sim, Sim::destroy), [Refusal::Protected]);
}

#[test]
fn a_half_destroyed_cluster_is_not_applied() {
    let mut sim = applied(FILE);
    sim.kill_at("after DeleteMachine", Sim::destroy_with);
    assert_eq!(refused(&mut sim, Sim::apply), [Refusal::HalfDestroyed]);
}

#[test]
fn a_change_that_cannot_be_made_is_refused_and_not_ignored() {
    let upstream = FILE.replace("artifacts: {source: packages}\n", "");
    let mut running = Sim::new(&upstream);
    running.downloads = Some("a kubelet");
    running.apply().unwrap();
    let versions = |wanted: &str| ("1.34.3".to_owned(), wanted.to_owned());
    let downgrade = |(running, wanted)| Refusal::Downgrade { running, wanted };
    let skip = |(running, wanted)| Refusal::SkippedMinor { running, wanted };
    let cases = [
        ("1.34.3", "1.33.4", downgrade(versions("1.33.4"))),
        ("1.34.3", "1.34.2", downgrade(versions("1.34.2"))),
        ("1.34.3", "1.36.0", skip(versions("1.36.0"))),
        ("pools:", "network: {pods: 10.9.0.0/16}\npools:", Refusal::Fixed(Section::Network)),
        ("pools:", "network: {services: 10.9.0.0/16}\npools:", Refusal::Fixed(Section::Network)),
    ];
    for (old, new, refusal) in cases {
        let mut sim = running.clone();
        sim.edit(old, new);
        assert_eq!(refused(&mut sim, Sim::apply), [refusal]);
    }
}
