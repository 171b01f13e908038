//! The real providers, each against its API in memory.
//!
//! `KUBEWRIGHT_SITE=NAME` picks one site, and `KUBEWRIGHT_SEEDS=FIRST..END` other histories.

mod amazon;
mod dropped;
mod outscale;

use std::collections::BTreeMap;
use std::time::Instant;

use kubewright_node::FailureKind;
use kubewright_sim::catalogue::{Entry, SITES, chosen_seeds};
use kubewright_sim::sites::Shape;
use kubewright_sim::sites::hosts::Rack;
use kubewright_sim::{Account, Fault, Sim};

const KUBERNETES: &str = "{version: 1.34.3}";

fn shape(pool: &str, workers: u32) -> Shape {
    let pools = vec![(pool.to_owned(), workers)];
    Shape { control_planes: 1, pools, generation: 0, topology: 0, settings: 0 }
}

fn sites() -> Vec<&'static Entry> {
    let chosen = std::env::var("KUBEWRIGHT_SITE").ok();
    let is_chosen = |site: &&Entry| chosen.as_ref().is_none_or(|name| name == site.name);
    let sites: Vec<_> = SITES.iter().filter(is_chosen).collect();
    assert!(!sites.is_empty(), "there is no site {chosen:?}");
    sites
}

#[expect(clippy::print_stdout, reason = "the counts are the soak's result")]
fn live_through(count: fn(&Entry) -> u64) {
    let chosen = chosen_seeds();
    let (mut failures, mut everywhere) = (Vec::new(), BTreeMap::new());
    for site in sites() {
        let (since, mut events) = (Instant::now(), BTreeMap::new());
        for (seed, outcome) in site.live_through(chosen.clone().unwrap_or(0..count(site))) {
            match outcome {
                Ok(tally) => {
                    let more = [("histories", 1), ("API calls", tally.calls.values().sum())];
                    let more = more.map(|(event, times)| (event.to_owned(), times));
                    for (event, times) in tally.events.into_iter().chain(more) {
                        *everywhere.entry(event.clone()).or_insert(0) += times;
                        *events.entry(event).or_insert(0) += times;
                    }
                }
                Err(story) => {
                    println!("{}, seed {seed}: {story}", site.name);
                    failures.push((site.name, seed));
                }
            }
        }
        println!("{}, in {:.1?}: {events:#?}", site.name, since.elapsed());
    }
    println!("all sites: {everywhere:#?}");
    assert_eq!(failures, [], "these seeds fail");
    if chosen.is_none() && sites().len() > 1 {
        for fault in ["SIGKILL", "Ctrl-C", "API: reply lost", "API: throttled", "machine lost"] {
            assert!(everywhere.keys().any(|event| event.starts_with(fault)), "no {fault} has hit");
        }
    }
}

#[test]
fn no_history_leaks_or_touches_a_stranger_or_costs_the_quorum() {
    live_through(|site| site.short);
}

#[test]
#[ignore = "`cargo xtask soak` runs it, in a release build"]
fn soak_ten_thousand_histories() {
    live_through(|site| site.soak);
}

#[test]
fn a_seed_gives_the_same_history_again() {
    for site in sites() {
        assert_eq!(site.live_through(0..1), site.live_through(0..1), "{}", site.name);
    }
}

#[test]
fn calls_and_writes_of_the_state_grow_no_faster_than_the_nodes() {
    for site in sites() {
        let [small, large] = [10, 40].map(|nodes| {
            let figures = site.measure(nodes);
            [figures.apply_calls, figures.idle_plan.calls, figures.state_writes]
        });
        let is_linear = small.iter().zip(large).all(|(small, large)| large <= 4 * small);
        assert!(is_linear, "{}: {small:?} at 10 nodes, and {large:?} at 40", site.name);
    }
}

/// The simulator panics if the agent is called on a host with no claim.
#[test]
fn a_host_that_misses_the_listing_is_not_used_before_it_is_claimed() {
    let mut sim = Sim::<Account<Rack>>::at_site(&shape("none", 0), KUBERNETES);
    let mut apply = |point: &str, fault| {
        let points = sim.clone().apply_with(None).points;
        let index = points.iter().position(|other| other.starts_with(point)).unwrap();
        sim.apply_with(Some((index, fault))).result
    };
    assert!(apply("before kubewright on", Fault::Kill).is_none());
    apply("before probe on", Fault::Fail(FailureKind::Transient)).unwrap().unwrap();
    assert_eq!(sim.status().problems, [""; 0]);
}
