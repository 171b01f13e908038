//! Lost and broken nodes, `replace`, and drift.

use jiff::{SignedDuration, Timestamp};
use kubewright_engine::Error;
use kubewright_node::{Certificate, Depth, NodeName};
use kubewright_plan::Refusal;
use kubewright_sim::Sim;

use crate::{FILE, applied, assert_settled, history_of, refused, steps, survives_every_crash};

const FIRST: &str = "control-plane-1";

#[test]
fn the_replacement_of_the_first_control_plane_joins_and_leaves_exactly_three_members() {
    for reuses_addresses in [false, true] {
        let mut sim = Sim::new(FILE);
        sim.cloud.reuses_addresses = reuses_addresses;
        sim.apply().unwrap();
        let etcd = sim.cloud.committed.clone();
        sim.cloud.lose(FIRST);
        survives_every_crash(&sim, Sim::apply_with, Sim::apply);
        assert_eq!(
            history_of(&mut sim, Sim::apply),
            ["remove a dead member", "add control-plane-1", "promote control-plane-1"]
        );
        assert_eq!(
            (sim.cloud.machine(FIRST).etcd.clone(), sim.cloud.members().voters.len()),
            (etcd, 3)
        );
    }
}

#[test]
fn without_a_quorum_apply_and_replace_point_to_restore() {
    let mut sim = applied(FILE);
    sim.cloud.lose(FIRST);
    sim.cloud.lose("control-plane-2");
    let lost = Refusal::QuorumLost { lost: 2, members: 3 };
    assert!(lost.hint().contains("kubewright restore"));
    assert_eq!(refused(&mut sim, Sim::apply), std::slice::from_ref(&lost));
    assert!(refused(&mut sim, |sim| sim.replace(FIRST, true)).contains(&lost));
}

#[test]
fn a_quorum_that_has_lost_its_data_is_not_waited_for() {
    for (members, lost) in [(1, 1), (3, 2)] {
        let mut sim = applied(&FILE.replace("count: 3", &format!("count: {members}")));
        for number in 1..=lost {
            sim.cloud.machine(&format!("control-plane-{number}")).etcd = None;
        }
        assert_eq!(refused(&mut sim, Sim::apply), [Refusal::QuorumLost { lost, members }]);
        assert!(sim.status().problems.contains(&format!("{FIRST}: its etcd data is lost")));
    }
}

#[test]
fn stopped_control_planes_are_started_and_not_taken_for_lost() {
    let mut sim = applied(FILE);
    sim.cloud.machines.values_mut().for_each(|machine| machine.running = false);
    assert_eq!(history_of(&mut sim, Sim::apply), [""; 0]);
}

#[test]
fn a_healthy_control_plane_goes_only_after_a_spare_has_joined() {
    for count in ["count: 1", "count: 3"] {
        let mut sim = applied(&FILE.replace("count: 3", count));
        survives_every_crash(&sim, |sim, fault| sim.replace_with(FIRST, false, fault), Sim::apply);
        assert_eq!(
            history_of(&mut sim, |sim| sim.replace(FIRST, false)),
            [
                "add control-plane-spare",
                "promote control-plane-spare",
                "drain control-plane-1",
                "remove control-plane-1",
                "delete control-plane-1",
                "add control-plane-1",
                "promote control-plane-1",
                "drain control-plane-spare",
                "remove control-plane-spare",
                "delete control-plane-spare",
            ]
        );
    }
}

#[test]
fn while_a_learner_is_stalled_no_voter_is_removed() {
    let mut sim = applied(FILE);
    let voters = sim.cloud.members().voters.clone();
    sim.cloud.stalls_learners = true;
    assert!(matches!(sim.replace(FIRST, false), Err(Error::Step { .. })));
    assert!(matches!(sim.apply(), Err(Error::Step { .. })));
    assert_eq!((&sim.cloud.members().voters, sim.cloud.members().learners.len()), (&voters, 1));
    sim.cloud.stalls_learners = false;
    assert!(history_of(&mut sim, Sim::apply).contains(&"remove control-plane-1".to_owned()));
}

#[test]
fn a_member_that_has_lost_its_data_goes_before_its_replacement_comes() {
    let mut sim = applied(FILE);
    sim.cloud.machine(FIRST).etcd = None;
    assert_eq!(
        history_of(&mut sim, |sim| sim.replace(FIRST, false)),
        [
            "remove a dead member",
            "delete control-plane-1",
            "add control-plane-1",
            "promote control-plane-1"
        ]
    );
}

#[test]
fn only_the_user_can_call_a_silent_machine_gone() {
    for node in [FIRST, "workers-1"] {
        let mut sim = applied(FILE);
        assert_eq!(
            refused(&mut sim, |sim| sim.replace(node, true)),
            [Refusal::NotGone(NodeName::new(node))]
        );
        let machine = sim.cloud.machine(node);
        (machine.unreachable, machine.etcd_runs) = (true, false);
        assert!(matches!(
            refused(&mut sim, |sim| sim.replace(node, false))[..],
            [Refusal::NoAnswer { .. }]
        ));
        assert!(sim.apply().is_err() && sim.cloud.members().voters.len() == 3);
        let again = |sim: &mut Sim| sim.apply().or_else(|_| sim.replace(node, true));
        survives_every_crash(&sim, |sim, fault| sim.replace_with(node, true, fault), again);
        assert!(
            history_of(&mut sim, |sim| sim.replace(node, true)).contains(&format!("delete {node}"))
        );
    }
}

#[test]
fn replace_changes_nothing_else() {
    let mut sim = applied(FILE);
    sim.edit("count: 2", "count: 3\n    labels: {disk: ssd}");
    sim.cloud.machine("control-plane-2").drift.insert("a file".into(), Depth::InPlace);
    sim.replace("workers-1", false).unwrap();
    assert_eq!(
        sim.cloud.history,
        ["drain workers-1", "delete workers-1", "drain workers-spare", "delete workers-spare"]
    );
    let left = steps(&mut sim);
    for step in [
        "create machine workers-3",
        "update labels-and-taints workers-2",
        "update configuration control-plane-2",
    ] {
        assert!(left.iter().any(|other| other == step), "{left:?}");
    }
    sim.edit("1.34.3", "1.34.3\n  kubelet: {config: {maxPods: 50}}");
    assert_eq!(refused(&mut sim, |sim| sim.replace("workers-1", false)), [Refusal::PendingChanges]);
}

#[test]
fn drift_is_mended_with_no_more_disruption_than_it_takes() {
    let cases: [(_, &[&str]); 3] = [
        (Depth::InPlace, &[]),
        (Depth::ControlPlane, &["restart the control plane control-plane-1"]),
        (Depth::Node, &["drain control-plane-1", "restart the control plane control-plane-1"]),
    ];
    for (depth, history) in cases {
        let mut sim = applied(FILE);
        sim.cloud.machine(FIRST).drift.insert("/etc/x was edited".into(), depth);
        assert_eq!(sim.plan().unwrap()[0].detail, "/etc/x was edited");
        assert_eq!(history_of(&mut sim, Sim::apply), history);
    }
}

#[test]
fn a_deleted_node_object_comes_back() {
    let mut sim = applied(FILE);
    sim.cloud.objects().nodes.remove(&NodeName::new("workers-1"));
    sim.apply().unwrap();
    assert_settled(&mut sim);
}

#[test]
fn status_warns_of_expiry_and_of_overdue_backups() {
    let mut sim = applied(&format!("{FILE}backup: {{url: 'file:///var/backups', every: 1h}}\n"));
    let in_hours = |hours| Timestamp::now() + SignedDuration::from_hours(hours);
    let certificate = |name: &str, days: i64| Certificate {
        name: name.into(),
        expires: in_hours(days * 24),
        authority: name == "ca",
    };
    let backup = |hours| kubewright_node::BackupEntry {
        name: "demo-1".into(),
        cluster: kubewright_node::ClusterId::new("id"),
        created: in_hours(hours),
        kubernetes: String::new(),
        size: 1,
    };
    sim.cloud.machine(FIRST).certificates =
        vec![certificate("ca", 400), certificate("apiserver", 40)];
    sim.cloud.objects().backups.newest = Some(backup(-1));
    assert_eq!(sim.status().warnings, [""; 0]);

    sim.cloud.machine(FIRST).certificates =
        vec![certificate("ca", 300), certificate("apiserver", 20)];
    sim.cloud.objects().backups.newest = Some(backup(-2));
    let warnings = sim.status().warnings;
    let starts = [
        "certificate apiserver on control-plane-1 expires",
        "certificate ca on",
        "a backup is overdue",
    ];
    assert!(
        warnings.len() == 3 && warnings.iter().zip(starts).all(|(w, start)| w.starts_with(start)),
        "{warnings:?}"
    );
}

#[test]
fn replace_leaves_another_member_that_is_to_go_and_does_not_answer() {
    let mut sim = applied(FILE);
    sim.edit("count: 3", "count: 1");
    sim.cloud.machine("control-plane-3").unreachable = true;
    sim.replace("workers-1", false).unwrap();
    assert_eq!(sim.cloud.members().voters.len(), 3);
}

#[test]
fn the_node_of_a_machine_that_is_lost_before_it_has_its_labels_is_forgotten() {
    let mut sim = applied(FILE);
    sim.edit("count: 2", "count: 3");
    sim.kill_at("after registering on workers-3", Sim::apply_with);
    sim.cloud.lose("workers-3");
    sim.edit("    count: 3", "    count: 2");
    assert_eq!(steps(&mut sim), ["delete node-object workers-3"]);
}
