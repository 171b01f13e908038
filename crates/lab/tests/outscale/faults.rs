//! Runs that are killed, and a cloud that throttles, fails, pages and loses its answers.

use std::fmt::Write as _;
use std::time::Duration;

use kubewright_lab::cloud::{Faults, Throttle, When};

use crate::{APPLY, PUBLIC, PUBLIC_CLOUD, SMALL, Site, private};

const DESTROY: &str = "destroy --yes";

/// The one candidate that a refusal names.
fn candidate(said: &str) -> String {
    let rest = said.split_once("it may be ").unwrap_or_else(|| panic!("{said}")).1;
    assert!(!rest.lines().next().is_some_and(|line| line.contains(" or ")), "{said}");
    rest.split_whitespace().nth(1).expect("it has an id").to_owned()
}

/// Adopts what it is asked about. False if the command ends with no stall.
fn is_killed(site: &Site, command: &str, faults: &Faults) -> bool {
    site.account.set_faults(faults);
    let run = |words: &str| site.start(words).kill_when(|| site.account.has_stalled());
    let mut ended = run(command).map(kubewright_lab::Ended::result);
    while let Some(Err(said)) = ended {
        ended = run(&format!("{command} --adopt {}", candidate(&said)))
            .map(kubewright_lab::Ended::result);
    }
    site.account.set_faults(&Faults::default());
    ended.is_none()
}

fn before(write: usize) -> Faults {
    Faults { stall_before: Some(write), ..Faults::default() }
}

fn after(write: usize) -> Faults {
    Faults { stall: Some(write), ..Faults::default() }
}

fn kinds(site: &Site) -> Vec<String> {
    site.gained().iter().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect()
}

/// Each run gets one write further, and is killed on both sides of it.
fn survives_a_kill_at_each_write(file: &str) {
    let (site, undisturbed) = (Site::new(file), Site::applied(file));
    let writes = undisturbed.account.take_calls().iter().filter(|call| !call.only_reads()).count();
    let kills = |command| {
        (0..200)
            .take_while(|_| {
                is_killed(&site, command, &before(1)) && is_killed(&site, command, &after(1))
            })
            .count()
    };
    assert_eq!(kills(APPLY), writes);
    site.assert_settled();
    assert_eq!(kinds(&site), kinds(&undisturbed));
    assert!((8..200).contains(&kills(DESTROY)));
    assert_eq!(site.gained(), [""; 0]);
}

#[test]
fn soak_the_public_example_survives_a_kill_before_and_after_each_write() {
    survives_a_kill_at_each_write(PUBLIC);
}

#[test]
fn soak_the_private_example_survives_a_kill_before_and_after_each_write() {
    survives_a_kill_at_each_write(&private());
}

#[test]
fn the_public_cloud_survives_a_kill_before_and_after_each_write() {
    survives_a_kill_at_each_write(PUBLIC_CLOUD);
}

fn destroy_after_a_kill(file: &str, writes: impl Iterator<Item = usize>) -> usize {
    let site = Site::new(file);
    let kills = writes.take_while(|&write| {
        [before(write), after(write)].iter().all(|faults| {
            let was_killed = is_killed(&site, APPLY, faults);
            assert!(!is_killed(&site, DESTROY, &Faults::default()));
            assert_eq!(site.gained(), [""; 0], "{faults:?}");
            was_killed
        })
    });
    kills.count()
}

#[test]
fn destroy_removes_what_a_killed_apply_has_made() {
    assert_eq!(destroy_after_a_kill(SMALL, (2..40).step_by(9)), 5);
}

#[test]
fn soak_destroy_removes_what_an_apply_killed_at_any_write_has_made() {
    for file in [PUBLIC, PUBLIC_CLOUD, &private()] {
        assert!(destroy_after_a_kill(file, 1..) > 20);
    }
}

#[test]
fn lost_answers_failures_and_small_pages_change_nothing() {
    let (site, undisturbed) = (Site::new(SMALL), Site::applied(SMALL));
    let faults = Faults {
        lose: Some(When::EveryDistinct),
        page_size: Some(2),
        lingering: Duration::from_millis(200),
        ..Faults::default()
    };
    assert!(!is_killed(&site, APPLY, &faults));
    site.assert_settled();
    assert_eq!(kinds(&site), kinds(&undisturbed));
    assert!(site.account.take_calls().iter().any(|call| call.subject.contains("NextPageToken")));
    site.account.set_faults(&Faults { fail: Some(When::EveryDistinct), ..Faults::default() });
    site.assert_destroyed();
}

#[test]
fn with_fifty_pools_and_throttling_calls_stay_bounded() {
    let site = Site::new(SMALL);
    let mut pools = "pools:".to_owned();
    for number in 1..=50 {
        let _ = write!(pools, "\n  p{number}: {{count: {}}}", u8::from(number % 10 == 0));
    }
    site.add(&pools);
    site.account.set_faults(&Faults {
        throttle: Some(Throttle { rate: 20.0, burst: 5 }),
        ..Faults::default()
    });
    site.apply();
    let calls = site.account.take_calls();
    let refused = calls.iter().filter(|call| matches!(call.status, Some(429 | 503))).count();
    assert!(refused > 0 && calls.len() < 1500, "{refused} of {}", calls.len());
    site.account.set_faults(&Faults::default());
    site.assert_settled();
    assert_eq!(site.account.take_calls().len(), 17);
    site.assert_destroyed();
}
