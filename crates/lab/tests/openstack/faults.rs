//! Runs that are killed, and a cloud that throttles, fails, pages and loses its answers.

use std::fmt::Write as _;
use std::time::Duration;

use kubewright_lab::Ended;
use kubewright_lab::cloud::{Faults, Throttle, When};

use crate::{APPLY, SMALL, Site};

/// Kills the command when the write with this number has had its effect. False if it ends before.
fn is_killed_at(site: &Site, command: &str, write: usize) -> bool {
    site.project.set_faults(&Faults { stall: Some(write), ..Faults::default() });
    let is_killed =
        site.start(command).kill_when(|| site.project.has_stalled()).map(Ended::output).is_none();
    site.project.set_faults(&Faults::default());
    is_killed
}

fn kinds(site: &Site) -> Vec<String> {
    site.gained().iter().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect()
}

#[test]
fn a_command_that_is_killed_at_each_write_in_turn_goes_on_from_there() {
    let site = Site::new(SMALL);
    let kills = (0..60).take_while(|_| is_killed_at(&site, APPLY, 1)).count();
    assert!((18..60).contains(&kills), "{kills}");
    site.assert_settled();
    let mut kinds = kinds(&site);
    kinds.retain(|kind| !["port", "security-group-rule"].contains(&kind.as_str()));
    let once = "application-credential floating-ip floating-ip keypair loadbalancer network router security-group security-group server server-group subnet";
    assert_eq!(kinds.join(" "), once);
    let kills = (0..60).take_while(|_| is_killed_at(&site, "destroy --yes", 1)).count();
    assert!((12..60).contains(&kills), "{kills}");
    assert_eq!(site.gained(), [""; 0]);
}

fn destroy_after_a_kill(writes: impl Iterator<Item = usize>) -> usize {
    let site = Site::new(SMALL);
    let census = site.project.census();
    let kills = writes.take_while(|write| {
        let is_killed = is_killed_at(&site, APPLY, *write);
        site.assert_destroyed();
        is_killed
    });
    let kills = kills.count();
    assert_eq!(site.project.census(), census);
    kills
}

#[test]
fn destroy_removes_what_a_killed_apply_has_made() {
    assert_eq!(destroy_after_a_kill([4, 14].into_iter()), 2);
}

#[test]
fn soak_destroy_removes_what_an_apply_killed_at_any_write_has_made() {
    assert!(destroy_after_a_kill(1..) >= 18);
}

#[test]
fn lost_answers_small_pages_and_expiring_tokens_change_nothing() {
    let site = Site::new(SMALL);
    let faults = Faults {
        lose: Some(When::EveryDistinct),
        page_size: Some(2),
        expire_tokens_after: Some(40),
        lingering: Duration::from_millis(500),
        ..Faults::default()
    };
    site.project.set_faults(&faults);
    site.apply();
    site.assert_settled();
    let calls = site.project.take_calls();
    let count = |action| calls.iter().filter(|call| call.action == action).count();
    assert_eq!([count("POST network /v2.0/networks"), count("POST compute /v2.1/servers")], [1, 1]);
    assert!(
        calls.iter().any(|call| call.status == Some(401))
            && calls.iter().any(|call| call.subject.contains("marker="))
    );
    site.project.set_faults(&Faults { fail: Some(When::EveryDistinct), ..Faults::default() });
    site.assert_destroyed();
}

#[test]
fn soak_with_fifty_pools_and_throttling_calls_stay_bounded() {
    let site = Site::new(
        &SMALL.replace("access:", "access:\n  ingress: {from: [0.0.0.0/0], loadBalancer: true}"),
    );
    let mut pools = "pools:".to_owned();
    for number in 1..=50 {
        let _ = write!(pools, "\n  p{number}: {{count: {}}}", u8::from(number % 10 == 0));
    }
    site.add(&pools);
    site.project.set_faults(&Faults {
        throttle: Some(Throttle { rate: 5.0, burst: 5 }),
        ..Faults::default()
    });
    site.apply();
    let calls = site.project.take_calls();
    let refused = calls.iter().filter(|call| call.status == Some(429)).count();
    assert!(refused > 0 && calls.len() < 900, "{refused} of {}", calls.len());
    site.project.set_faults(&Faults::default());
    site.assert_settled();
    assert!(site.project.take_calls().len() <= 25);
    assert_eq!(kinds(&site).iter().filter(|kind| *kind == "security-group").count(), 3);
    site.assert_destroyed();
}
