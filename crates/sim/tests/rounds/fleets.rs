//! Machines that groups launch and name. The first are i-001 to i-003, and the workers i-004 and i-005.

use kubewright_engine::Error;
use kubewright_node::NodeName;
use kubewright_plan::Refusal;
use kubewright_sim::{Groups, Sim};

use crate::{FILE, assert_settled, history_of, history_of_edit, refused, survives_every_crash};

pub(crate) const ACCESS: &str = "access: {ssh: {from: [10.0.0.0/8]}}\n";

fn new(file: &str) -> Sim {
    let mut sim = Sim::new(&format!("{file}{ACCESS}"));
    (sim.downloads, sim.cloud.groups) = (Some("a kubelet"), Some(Groups::default()));
    sim
}

fn applied(file: &str) -> Sim {
    let mut sim = new(file);
    sim.apply().expect("the first apply works");
    assert_settled(&mut sim);
    sim
}

#[test]
fn a_first_start_survives_every_crash() {
    survives_every_crash(&new(FILE), Sim::apply_with, Sim::apply);
}

#[test]
fn a_stopped_machine_that_has_left_its_group_holds_up_the_first_start_by_name() {
    let mut sim = new(FILE);
    sim.kill_at("before the report of", Sim::apply_with);
    sim.cloud.machine("i-005").running = false;
    sim.edit("count: 2", "count: 1");
    let Err(Error::Refused(refusals)) = sim.apply() else { panic!("it is not refused") };
    assert_eq!(refusals, [Refusal::StoppedStray(NodeName::new("i-005"))]);
    sim.cloud.machine("i-005").running = true;
    sim.apply().unwrap();
    assert_settled(&mut sim);
}

#[test]
fn a_changed_template_rolls_each_machine_after_its_replacement_has_joined() {
    let file = FILE.replace("count: 2", "count: 1");
    let mut smallest = applied(&file.replace("count: 3", "count: 1"));
    smallest.cloud.image += 1;
    survives_every_crash(&smallest, Sim::apply_with, Sim::apply);

    let mut sim = applied(&file);
    sim.cloud.image += 1;
    let mut history = history_of(&mut sim, Sim::apply);
    // These two happen at once.
    history[..2].sort();
    assert_eq!(
        history.join(", "),
        "set aside i-001, set aside i-004, add i-005, promote i-005, drain i-004, delete i-004, \
         drain i-001, remove i-001, delete i-001, \
         set aside i-002, add i-007, promote i-007, drain i-002, remove i-002, delete i-002, \
         set aside i-003, add i-008, promote i-008, drain i-003, remove i-003, delete i-003"
    );
}

#[test]
fn a_template_that_does_not_boot_costs_no_node_and_can_be_mended() {
    let mut sim = applied(FILE);
    (sim.cloud.image, sim.cloud.fleet().bad_image) = (1, Some(1));
    assert!(matches!(sim.apply(), Err(Error::Step { step, .. }) if step.kind == "machines"));
    assert_eq!((sim.cloud.objects().nodes.len(), sim.cloud.most_drained_at_once), (5, 0));
    sim.cloud.image = 2;
    history_of(&mut sim, Sim::apply);
    assert!(sim.cloud.machines.len() == 5 && sim.cloud.machines.values().all(|own| own.image == 2));

    let mut sim = new(FILE);
    sim.cloud.fleet().bad_image = Some(0);
    sim.apply().expect_err("no machine boots");
    sim.cloud.image = 1;
    history_of(&mut sim, Sim::apply);
}

#[test]
fn a_smaller_or_dropped_group_is_drained_first() {
    let mut sim = applied(FILE);
    assert_eq!(
        history_of_edit(&mut sim, "count: 2", "count: 1"),
        ["set aside i-005", "drain i-005", "delete i-005"]
    );
    assert_eq!(
        history_of_edit(&mut sim, "workers:", "others:"),
        ["set aside i-004", "drain i-004", "delete i-004"]
    );
    sim.edit("count: 3", "count: 1");
    survives_every_crash(&sim, Sim::apply_with, Sim::apply);
    history_of(&mut sim, Sim::apply);
    assert_eq!(sim.cloud.fleet().groups.keys().collect::<Vec<_>>(), ["control-plane-1", "others"]);
    assert_eq!(sim.cloud.members().voters.len(), 1);
}

#[test]
fn replace_touches_that_machine_and_its_successor_alone() {
    let mut sim = applied(FILE);
    survives_every_crash(&sim, |sim, fault| sim.replace_with("i-002", false, fault), Sim::apply);
    assert_eq!(
        history_of(&mut sim, |sim| sim.replace("i-002", false)),
        [
            "set aside i-002",
            "add i-006",
            "promote i-006",
            "drain i-002",
            "remove i-002",
            "delete i-002"
        ]
    );
    assert_eq!(
        history_of(&mut sim, |sim| sim.replace("i-004", false)),
        ["set aside i-004", "drain i-004", "delete i-004"]
    );
    sim.cloud.machine("i-001").running = false;
    assert_eq!(
        history_of(&mut sim, |sim| sim.replace("i-001", true)),
        ["remove a dead member", "delete i-001", "add i-008", "promote i-008"]
    );
}

/// The simulator panics if the workers' charter gets the version early.
#[test]
fn an_upgrade_survives_every_crash_and_a_pool_that_grows_meanwhile() {
    let mut sim = applied(&FILE.replace("1.34.3", "1.33.4"));
    sim.edit("1.33.4", "1.34.3");
    sim.edit("count: 2", "count: 3");
    survives_every_crash(&sim, Sim::apply_with, Sim::apply);
    history_of(&mut sim, Sim::apply);
    assert!(sim.cloud.objects().nodes.values().all(|node| node.version == "1.34.3"));
}

#[test]
fn when_the_groups_have_replaced_most_control_planes_only_a_restore_goes_on() {
    let mut sim = applied(FILE);
    let backup = sim.backup();
    for node in ["i-001", "i-002"] {
        sim.cloud.lose(node);
    }
    sim.cloud.launch();
    assert_eq!(refused(&mut sim, Sim::apply), [Refusal::QuorumLost { lost: 2, members: 3 }]);
    let restore = |sim: &mut Sim| sim.restore(&backup, &[]);
    survives_every_crash(&sim, |sim, fault| sim.restore_with(&backup, &[], fault), restore);
}

#[test]
fn control_planes_that_were_replaced_with_no_command_are_neither_drift_nor_lost() {
    let mut sim = applied(FILE);
    let state = sim.state.clone();
    for node in ["i-001", "i-002"] {
        sim.cloud.lose(node);
        sim.apply().expect("another joins");
    }
    sim.state = state;
    assert_settled(&mut sim);
    for node in ["i-006", "i-007"] {
        sim.cloud.machine(node).running = false;
    }
    sim.plan().expect("they may come back");
}
