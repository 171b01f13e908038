//! What the AWS provider has to bear, case by case.

use std::time::Duration;

use kubewright_sim::sites::aws::Amazon;
use kubewright_sim::sites::{Shape, Site as _};
use kubewright_sim::{Account, Sim};

use crate::{KUBERNETES, shape};

fn in_a_borrowed_vpc(workers: u32) -> Sim<Account<Amazon>> {
    Sim::at_site(&Shape { topology: 2, ..shape("one", workers) }, KUBERNETES)
}

#[test]
fn throttled_launches_are_waited_for_as_long_as_machines_keep_coming() {
    let mut sim = in_a_borrowed_vpc(3);
    sim.site(|site| site.ration_launches(Duration::from_mins(4)));
    sim.apply().unwrap();
    assert!(sim.clock > Duration::from_mins(12));
    assert_eq!(sim.cloud.objects().nodes.len(), 4);
}

#[test]
fn a_group_that_launches_nothing_ends_the_wait_with_its_reason() {
    let mut sim = in_a_borrowed_vpc(1);
    sim.site(|site| site.ration_launches(Duration::from_hours(1)));
    let error = format!("{:?}", sim.apply().unwrap_err());
    assert!(error.contains("in vain") && error.contains("Request limit exceeded"), "{error}");
    assert_eq!(sim.clock.as_secs() / 60, 10);
}

#[test]
fn a_machine_that_stops_before_the_first_start_is_left_to_its_group() {
    let mut sim = in_a_borrowed_vpc(1);
    sim.kill_at("before the report of", Sim::apply_with);
    sim.clock += Duration::from_mins(2);
    let machines = sim.servers();
    assert_eq!(machines.len(), 2);
    for (stopped, _) in machines {
        let mut sim = sim.clone();
        sim.site(|site| site.stop(&stopped));
        sim.apply().unwrap();
        let nodes = &sim.cloud.objects().nodes;
        assert!(nodes.len() == 2 && nodes.keys().all(|node| node.as_str() != stopped));
    }
}
