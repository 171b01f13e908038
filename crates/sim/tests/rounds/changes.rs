//! Edits to the file of a cluster that exists.

use kubewright_node::NodeName;
use kubewright_plan::Impact;
use kubewright_sim::Sim;

use crate::{FILE, applied, assert_settled, steps};

/// The edit needs exactly these steps.
#[track_caller]
fn assert_edit(sim: &mut Sim, old: &str, new: &str, expected: &[&str]) {
    sim.edit(old, new);
    assert_eq!(steps(sim), expected);
    sim.apply().expect("the edit applies");
    assert_settled(sim);
}

#[test]
fn labels_come_and_go_and_those_of_others_stay() {
    let mut sim = applied(FILE);
    let worker = NodeName::new("workers-1");
    let labels = |sim: &mut Sim| -> Vec<String> {
        sim.cloud.objects().nodes[&worker].marks.labels.keys().cloned().collect()
    };
    let live = sim.cloud.objects().nodes.get_mut(&worker).unwrap();
    live.marks.labels.insert("theirs".into(), String::new());
    let both = ["update labels-and-taints workers-1", "update labels-and-taints workers-2"];
    assert_edit(&mut sim, "count: 2", "count: 2\n    labels: {disk: ssd}", &both);
    assert_eq!(labels(&mut sim), ["disk", "kubewright/launched", "kubewright/pool", "theirs"]);
    assert_edit(&mut sim, "{disk: ssd}", "{}", &both);
    assert_eq!(labels(&mut sim), ["kubewright/launched", "kubewright/pool", "theirs"]);
}

#[test]
fn a_taint_that_evicts_is_called_disruptive() {
    for (effect, impact) in [("NoSchedule", Impact::Additive), ("NoExecute", Impact::Disruptive)] {
        let mut sim = applied(FILE);
        sim.edit("count: 2", &format!("count: 2\n    taints: ['gpu=yes:{effect}']"));
        let impacts: Vec<_> = sim.plan().unwrap().iter().map(|step| step.impact).collect();
        assert_eq!(impacts, [impact; 2]);
    }
}

#[test]
fn a_new_file_touches_only_its_pool() {
    assert_edit(
        &mut applied(FILE),
        "count: 2",
        "count: 2\n    files: [{path: /etc/motd, source: motd}]",
        &["update configuration workers-1", "update configuration workers-2"],
    );
}

#[test]
fn a_setting_of_kube_proxy_updates_that_add_on_alone() {
    assert_edit(
        &mut applied(FILE),
        "1.34.3",
        "1.34.3\n  kubeProxy: {config: {conntrack: {min: 7}}}",
        &[
            "update configuration control-plane-1",
            "update configuration control-plane-2",
            "update configuration control-plane-3",
            "update addon kube-proxy",
            "wait for addon kube-proxy",
        ],
    );
}

#[test]
fn a_new_agent_is_all_that_a_new_release_installs() {
    let mut sim = applied(FILE);
    sim.agent = "a newer agent";
    let plan = steps(&mut sim);
    assert!(
        plan.len() == 5 && plan.iter().all(|step| step.starts_with("update agent")),
        "{plan:?}"
    );
    sim.apply().unwrap();
    assert_settled(&mut sim);
}

#[test]
fn before_the_commit_point_the_file_may_change_freely() {
    let mut sim = Sim::new(FILE);
    sim.kill_at("after the start", Sim::apply_with);
    sim.edit("count: 3", "count: 1");
    sim.edit("1.34.3", "1.34.3\n  etcd: {extraArgs: {log-level: warn}}");
    sim.apply().unwrap();
    assert_settled(&mut sim);
    assert_eq!(sim.cloud.machines.len(), 3);
}
