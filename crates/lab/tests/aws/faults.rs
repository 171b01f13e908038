//! Calls that fail, replies that are lost, and an API that is slow to tell.

use std::fmt::Write as _;
use std::time::Duration;

use kubewright_lab::cloud::{Faults, Throttle, When};

use crate::{APPLY, Example, Site};

/// How many resources of each kind the account has gained. A twin shows here.
fn kinds(site: &Site) -> Vec<String> {
    let kind = |line: &String| line.split(' ').nth(1).unwrap_or_default().to_owned();
    site.gained().iter().map(kind).collect()
}

/// Makes the cluster and destroys it, each under these faults in a single run.
#[track_caller]
fn lives_through(site: &Site, faults: &Faults, sound: &[String]) {
    site.aws.set_faults(faults);
    site.apply();
    site.aws.set_faults(&Faults::default());
    site.assert_settled();
    assert_eq!(kinds(site), sound, "{faults:?}");
    site.aws.set_faults(faults);
    site.assert_destroyed();
    site.aws.set_faults(&Faults::default());
}

/// A site on which the cluster has come and gone, with what it had and the calls that each took.
fn rehearsed(example: Example) -> (Site, Vec<String>, usize) {
    let site = Site::applied(example);
    let (sound, applying) = (kinds(&site), site.aws.take_calls().len());
    site.assert_destroyed();
    let calls = applying.max(site.aws.take_calls().len());
    (site, sound, calls)
}

fn every_call_fails_once_and_then_loses_its_reply_once(example: Example) {
    let (site, sound, _) = rehearsed(example);
    lives_through(&site, &Faults { fail: Some(When::EveryDistinct), ..Faults::default() }, &sound);
    assert!(site.aws.take_calls().iter().filter(|call| call.status == Some(500)).count() > 100);
    lives_through(&site, &Faults { lose: Some(When::EveryDistinct), ..Faults::default() }, &sound);
    assert!(site.aws.take_calls().iter().filter(|call| call.status.is_none()).count() > 100);
}

#[test]
fn in_a_new_vpc_every_call_may_fail_or_lose_its_reply() {
    every_call_fails_once_and_then_loses_its_reply_once(Example::Rancher);
}

#[test]
fn soak_in_a_borrowed_vpc_every_call_may_fail_or_lose_its_reply() {
    every_call_fails_once_and_then_loses_its_reply_once(Example::Autoscaling);
}

/// One fault in a run, and no other. `KUBEWRIGHT_STRIDE=1` tries it at every call.
#[test]
fn soak_any_one_call_may_fail_or_lose_its_reply() {
    let stride = std::env::var("KUBEWRIGHT_STRIDE").map_or(150, |text| text.parse().unwrap());
    for example in [Example::Rancher, Example::Autoscaling] {
        let (site, sound, calls) = rehearsed(example);
        for number in (stride / 3 + 1..=calls).step_by(stride) {
            let when = Some(When::Nth(number));
            lives_through(&site, &Faults { fail: when, ..Faults::default() }, &sound);
            lives_through(&site, &Faults { lose: when, ..Faults::default() }, &sound);
        }
    }
}

#[test]
fn what_is_slow_to_show_gets_no_twin_even_with_lost_replies_and_small_pages() {
    let (site, sound, _) = rehearsed(Example::Rancher);
    let (invisible, lose) = (Duration::from_secs(2), Some(When::EveryDistinct));
    lives_through(
        &site,
        &Faults { invisible, lose, page_size: Some(5), ..Faults::default() },
        &sound,
    );
}

#[test]
fn a_killed_apply_leaves_nothing_that_destroy_misses() {
    let site = Site::new(Example::Rancher);
    // The lock of a state in a bucket would take a minute to run out.
    site.edit("state:\n  url: s3://acme-kubewright/prod\n", "");
    site.aws.set_faults(&Faults { invisible: Duration::from_secs(4), ..Faults::default() });
    let mut apply = site.user.start(APPLY);
    apply.await_line("create elastic-ip");
    kubewright_lab::eventually(|| {
        site.aws
            .take_calls()
            .iter()
            .any(|call| call.action == "AllocateAddress")
            .then_some(())
            .ok_or(String::new())
    });
    apply.signal("KILL");
    assert_ne!(site.gained(), [""; 0]);
    site.assert_destroyed();
}

#[test]
fn with_fifty_pools_and_throttling_calls_stay_bounded_and_apply_ends() {
    let site = Site::new(Example::Autoscaling);
    let mut pools = "pools:\n".to_owned();
    for number in 1..50 {
        writeln!(pools, "  team-{number}: {{count: 0}}").unwrap();
    }
    site.edit("pools:\n", &pools);
    site.aws.set_faults(&Faults {
        throttle: Some(Throttle { rate: 30.0, burst: 20 }),
        ..Faults::default()
    });
    site.apply();
    let calls = site.aws.take_calls();
    let throttled = calls
        .iter()
        .filter(|call| call.code.contains("Throttl") || call.code.contains("Limit"))
        .count();
    assert!(throttled > 0 && calls.len() < 50 * 40, "{throttled} of {}", calls.len());

    site.aws.set_faults(&Faults::default());
    site.assert_settled();
    assert!(site.aws.take_calls().len() <= 45 + 50 * 4);
}
