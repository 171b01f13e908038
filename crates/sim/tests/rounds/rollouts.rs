//! Upgrades, and other changes that restart or replace every node.

use kubewright_engine::Error;
use kubewright_node::NodeName;
use kubewright_plan::Refusal;
use kubewright_sim::Sim;

use crate::{FILE, applied, history_of, history_of_edit, refused, steps, survives_every_crash};

fn old(file: &str) -> Sim {
    applied(&file.replace("1.34.3", "1.33.4"))
}

fn versions(sim: &mut Sim) -> Vec<String> {
    sim.cloud.objects().nodes.values().map(|node| node.version.clone()).collect()
}

#[test]
fn an_upgrade_downloads_all_then_takes_a_snapshot_then_goes_node_by_node() {
    let mut sim = old(FILE);
    sim.edit("1.33.4", "1.34.3");
    insta::assert_snapshot!(steps(&mut sim).join("\n"));
    survives_every_crash(&sim, Sim::apply_with, |sim| {
        sim.apply().inspect(|()| assert_eq!(sim.cloud.most_drained_at_once, 1))
    });
    history_of(&mut sim, Sim::apply);
    assert_eq!(
        (versions(&mut sim), sim.cloud.most_drained_at_once),
        (vec!["1.34.3".to_owned(); 5], 1)
    );
}

#[test]
fn a_single_node_is_upgraded_with_no_drain() {
    let mut sim = old(FILE.replace("count: 3", "count: 1").split("pools:").next().unwrap());
    sim.edit("1.33.4", "1.34.3");
    survives_every_crash(&sim, Sim::apply_with, Sim::apply);
    assert_eq!(history_of(&mut sim, Sim::apply), ["restart the control plane control-plane-1"]);
}

#[test]
fn workers_go_by_max_unavailable() {
    let file =
        format!("{}upgrade: {{maxUnavailable: 50%}}\n", FILE.replace("count: 2", "count: 7"));
    let mut sim = old(&file);
    history_of_edit(&mut sim, "1.33.4", "1.34.3");
    assert_eq!(sim.cloud.most_drained_at_once, 3);
}

#[test]
fn a_drain_that_times_out_stops_the_upgrade_which_resumes_there() {
    let mut sim = old(FILE);
    sim.edit("1.33.4", "1.34.3");
    sim.cloud.undrainable = Some(NodeName::new("workers-2"));
    assert!(
        matches!(sim.apply(), Err(Error::Step { step, .. }) if step.to_string() == "drain node workers-2")
    );
    assert_eq!(versions(&mut sim)[3..], ["1.34.3", "1.33.4"]);
    sim.edit("1.34.3", "1.33.4");
    assert!(matches!(refused(&mut sim, Sim::apply)[..], [Refusal::Downgrade { .. }]));
    sim.cloud.undrainable = None;
    assert_eq!(
        history_of_edit(&mut sim, "1.33.4", "1.34.3"),
        ["drain workers-2", "restart the kubelet workers-2"]
    );
}

#[test]
fn the_next_minor_waits_until_every_node_has_this_one() {
    let mut sim =
        Sim::new(&FILE.replace("artifacts: {source: packages}\n", "").replace("1.34.3", "1.33.4"));
    sim.downloads = Some("a kubelet");
    sim.apply().unwrap();
    sim.cloud.undrainable = Some(NodeName::new("workers-2"));
    sim.edit("1.33.4", "1.34.3");
    sim.apply().unwrap_err();
    sim.edit("1.34.3", "1.35.0");
    assert!(matches!(refused(&mut sim, Sim::apply)[..], [Refusal::UpgradeUnfinished { .. }]));
    sim.cloud.undrainable = None;
    history_of_edit(&mut sim, "1.35.0", "1.34.4");
    history_of_edit(&mut sim, "1.34.4", "1.35.0");
    assert_eq!(versions(&mut sim), ["1.35.0"; 5]);
}

#[test]
fn an_unhealthy_or_lost_control_plane_holds_up_an_upgrade() {
    let mut sim = old(FILE);
    sim.edit("1.33.4", "1.34.3");
    sim.cloud.machine("control-plane-3").etcd = None;
    sim.apply().unwrap_err();
    assert_eq!(
        (sim.cloud.history.len(), sim.record().unwrap().release.kubernetes.as_str()),
        (0, "1.33.4")
    );
    sim.cloud.lose("control-plane-3");
    assert!(matches!(refused(&mut sim, Sim::apply)[..], [Refusal::JoinBeforeUpgrade { .. }]));
}

#[test]
fn certificate_names_restart_control_planes_and_drain_nothing() {
    assert_eq!(
        history_of_edit(
            &mut applied(FILE),
            "pools:",
            "access: {api: {names: [k8s.example.com]}}\npools:"
        ),
        [1, 2, 3].map(|number| format!("restart the control plane control-plane-{number}"))
    );
}

#[test]
fn a_bad_flag_breaks_one_node_and_taking_it_out_mends_that_one() {
    for component in ["apiServer", "kubelet"] {
        let mut sim = applied(FILE);
        let flag = format!("1.34.3\n  {component}: {{extraArgs: {{bad: yes}}}}");
        sim.edit("1.34.3", &flag);
        sim.apply().unwrap_err();
        sim.apply().unwrap_err();
        let mut history = std::mem::take(&mut sim.cloud.history);
        history.extend(history_of_edit(&mut sim, &flag, "1.34.3"));
        assert!(history.iter().all(|event| event.ends_with("control-plane-1")), "{history:?}");
    }
}

#[test]
fn a_new_image_replaces_every_machine_new_before_old() {
    let mut sim = applied(FILE);
    sim.cloud.image = 2;
    let history = history_of(&mut sim, Sim::apply);
    assert!(
        sim.cloud.machines.len() == 5
            && sim.cloud.machines.values().all(|machine| machine.image == 2)
    );
    let mut voters = 3;
    for event in &history {
        voters += i32::from(event.starts_with("promote")) - i32::from(event.starts_with("remove"));
        assert!(voters >= 3, "{history:?}");
    }
    assert_eq!(
        history.iter().filter(|event| event.starts_with("delete")).count(),
        7,
        "{history:?}"
    );
}
