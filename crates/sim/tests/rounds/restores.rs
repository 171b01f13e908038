//! `restore`, onto whatever is left.

use kubewright_plan::Refusal;
use kubewright_sim::{Backup, Sim};

use crate::{FILE, applied, assert_settled, history_of_edit, refused, survives_every_crash};

/// The backup has something that the cluster has since lost.
fn backed_up(file: &str) -> (Sim, Backup) {
    let mut sim = applied(file);
    sim.cloud.objects().has_network_policies = true;
    let backup = sim.backup();
    sim.cloud.objects().has_network_policies = false;
    (sim, backup)
}

#[track_caller]
fn assert_restores(sim: &mut Sim, backup: &Backup, gone: &[&str]) {
    let old = sim.cloud.committed.clone();
    sim.restore(backup, gone).expect("the restore works");
    assert_settled(sim);
    assert!(sim.cloud.objects().has_network_policies && sim.cloud.committed != old);
    let machines = sim.cloud.machines.keys().cloned().collect::<Vec<_>>();
    assert_eq!(sim.cloud.objects().nodes.keys().cloned().collect::<Vec<_>>(), machines);
}

#[test]
fn a_restore_onto_the_same_nodes_survives_any_crash() {
    let (mut sim, backup) = backed_up(FILE);
    survives_every_crash(
        &sim,
        |sim, fault| sim.restore_with(&backup, &[], fault),
        |sim| sim.restore(&backup, &[]),
    );
    assert_restores(&mut sim, &backup, &[]);
}

#[test]
fn with_every_node_and_the_state_lost_the_backup_alone_restores_the_cluster() {
    let (mut sim, backup) = backed_up(FILE);
    let id = sim.record().unwrap().id;
    sim.cloud.machines.clear();
    (sim.state, sim.cloud.network) = (None, None);
    sim.edit("count: 3", "count: 1");
    assert_restores(&mut sim, &backup, &[]);
    assert_eq!(sim.record().unwrap().id, id);
}

#[test]
fn a_control_plane_that_cannot_be_stopped_has_to_be_declared_gone() {
    let (mut sim, backup) = backed_up(FILE);
    sim.cloud.lose("control-plane-1");
    sim.cloud.machine("control-plane-2").unreachable = true;
    sim.restore(&backup, &[]).unwrap_err();
    assert!(matches!(
        refused(&mut sim, |sim| sim.restore(&backup, &[]))[..],
        [Refusal::NoAnswer { .. }]
    ));
    assert_restores(&mut sim, &backup, &["control-plane-2"]);
}

#[test]
fn nodes_from_before_and_after_the_backup_end_as_the_file_says() {
    let (mut sim, backup) = backed_up(FILE);
    history_of_edit(&mut sim, "  workers:", "  newer:");
    sim.edit("count: 3", "count: 1");
    sim.edit("count: 2", "count: 1");
    assert_restores(&mut sim, &backup, &[]);
    assert_eq!(sim.cloud.machines.len(), 2);
}

#[test]
fn an_older_backup_undoes_an_upgrade() {
    let (mut sim, backup) = backed_up(&FILE.replace("1.34.3", "1.33.4"));
    history_of_edit(&mut sim, "1.33.4", "1.34.3");
    sim.edit("1.34.3", "1.33.4");
    assert_restores(&mut sim, &backup, &[]);
    assert!(
        sim.cloud.machines.values().all(|machine| machine
            .config
            .as_ref()
            .unwrap()
            .release
            .kubernetes
            == "1.33.4")
    );
}

#[test]
fn apply_does_not_touch_a_half_restored_cluster() {
    let (mut sim, backup) = backed_up(FILE);
    sim.kill_at("after putting", |sim, fault| sim.restore_with(&backup, &[], fault));
    assert_eq!(refused(&mut sim, Sim::apply), [Refusal::RestoreUnfinished]);
}
