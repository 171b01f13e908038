//! Create, look, repair and destroy, with no fault.

use kubewright_engine::Error;
use kubewright_node::NodeName;
use kubewright_plan::Refusal;
use kubewright_sim::Sim;

use crate::{FILE, applied, assert_settled, steps};

#[test]
fn the_first_plan_shows_the_whole_way_and_changes_nothing() {
    let mut sim = Sim::new(FILE);
    insta::assert_snapshot!(steps(&mut sim).join("\n"));
    assert!(sim.state.is_none() && sim.cloud.is_empty());
}

#[test]
fn the_plan_after_an_apply_is_empty_whatever_the_shape_and_timing() {
    for (control_planes, workers) in [(1, 0), (1, 1), (3, 0), (3, 2), (5, 40)] {
        for seed in 0..3 {
            let mut sim = Sim::new(FILE);
            sim.seed = seed;
            sim.edit("    count: 2", &format!("    count: {workers}"));
            sim.edit("\n  count: 3", &format!("\n  count: {control_planes}"));
            sim.apply().unwrap();
            assert_settled(&mut sim);
            assert_eq!(sim.cloud.objects().nodes.len(), control_planes + workers);
        }
    }
}

#[test]
fn writing_the_defaults_out_changes_nothing() {
    let mut sim = applied(FILE);
    let spec = kubewright_spec::parse(FILE.as_bytes()).unwrap().spec;
    let (pods, services) = (spec.network.pods, spec.network.services);
    sim.edit("1.34.3", "v1.34.3\n  kubelet: {extraArgs: {}}");
    sim.edit("count: 3", "count: 3\n  schedulable: false\n  labels: {}");
    sim.edit(
        "pools:",
        &format!("network: {{plugin: vxlan, pods: {pods}, services: {services}}}\npools:"),
    );
    assert_settled(&mut sim);
}

#[test]
fn a_second_apply_only_looks() {
    let points = applied(FILE).apply_with(None).points;
    let is_look =
        |point: &&String| ["listing", "report", "survey"].iter().any(|w| point.contains(w));
    assert_eq!(points.iter().find(|point| !is_look(point)), None);
}

#[test]
fn control_planes_take_pods_only_when_there_is_no_pool() {
    let taints = |file: &str| {
        let mut sim = applied(file);
        sim.cloud.objects().nodes[&NodeName::new("control-plane-1")].marks.taints.len()
    };
    assert_eq!(taints(FILE), 1);
    assert_eq!(taints(FILE.split("pools:").next().unwrap()), 0);
}

#[test]
fn status_names_each_stopped_node_and_apply_starts_it() {
    let healthy = applied(FILE);
    for node in healthy.cloud.machines.keys() {
        let mut sim = healthy.clone();
        sim.cloud.machine(node.as_str()).running = false;
        let health = sim.status();
        assert!(!health.healthy);
        assert_eq!(health.problems, [format!("{node}: its machine is stopped")]);
        sim.apply().unwrap();
        assert_settled(&mut sim);
    }
}

#[test]
fn a_full_etcd_is_not_taken_for_one_without_quorum() {
    let mut sim = applied(FILE);
    sim.cloud.etcd_alarms.insert("NOSPACE".into());
    let mut problems = sim.status().problems;
    problems.retain(|problem| problem.starts_with("etcd"));
    assert_eq!(problems, ["etcd takes no writes until its alarm NOSPACE is disarmed"]);
    let Err(Error::Refused(refusals)) = sim.replace("control-plane-2", false) else { panic!() };
    assert_eq!(refusals, [Refusal::EtcdAlarm("NOSPACE".into())]);
}

#[test]
fn a_cluster_without_quorum_is_started_again_and_never_founded_again() {
    let mut sim = applied(FILE);
    for node in ["control-plane-1", "control-plane-3"] {
        sim.cloud.machine(node).running = false;
    }
    assert!(sim.status().problems.contains(&"etcd has no quorum".to_owned()));
    sim.apply().unwrap();
    assert_settled(&mut sim);
}

#[test]
fn a_lost_worker_is_made_again() {
    let mut sim = applied(FILE);
    sim.cloud.machines.remove(&NodeName::new("workers-1"));
    assert!(steps(&mut sim).contains(&"delete node-object workers-1".to_owned()));
    sim.apply().unwrap();
    assert_settled(&mut sim);
}

#[test]
fn a_node_that_stays_not_ready_fails_the_apply_with_its_kubelet_log() {
    let mut sim = applied(FILE);
    sim.cloud.objects().nodes.get_mut(&NodeName::new("workers-2")).unwrap().ready = false;
    let Err(Error::Step { step, source }) = sim.apply() else { panic!("it did not fail") };
    assert_eq!(step.to_string(), "wait for node workers-2");
    assert_eq!(source.log.unwrap().lines, ["the kubelet of workers-2 is unwell"]);
}

#[test]
fn destroy_leaves_nothing_even_when_no_node_answers() {
    let mut sim = applied(FILE);
    sim.cloud.machines.values_mut().for_each(|machine| machine.unreachable = true);
    sim.destroy().unwrap();
    assert!(sim.cloud.is_empty() && sim.state.is_none());
    sim.destroy().unwrap();
}
