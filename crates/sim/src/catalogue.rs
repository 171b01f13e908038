//! Every site, and the running of many histories.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread::ScopedJoinHandle;

use crate::Tally;
use crate::history::live_through;
use crate::scale::{Figures, measure};
use crate::sites::{self, Site};

/// A debug build's futures are large.
const STACK: usize = 64 << 20;

/// Each with the number of its histories in CI and in the soak, which follow from their cost.
pub const SITES: &[Entry] = &[
    Entry::of::<sites::aws::Amazon>("aws", 2, 1000),
    Entry::of::<sites::hosts::Rack>("hosts", 12, 3000),
    Entry::of::<sites::local::Daemon>("local", 12, 3000),
    Entry::of::<sites::openstack::OpenstackSite>("openstack", 6, 2000),
    Entry::of::<sites::outscale::OutscaleSite>("outscale", 6, 2000),
];

pub struct Entry {
    pub name: &'static str,
    pub short: u64,
    pub soak: u64,
    history: fn(u64, &mut Vec<String>) -> Tally,
    scale: fn(u32) -> Figures,
}

/// From `KUBEWRIGHT_SEEDS=FIRST..END`.
pub fn chosen_seeds() -> Option<Range<u64>> {
    let range = std::env::var("KUBEWRIGHT_SEEDS").ok()?;
    let (first, end) = range.split_once("..").expect("it is a range");
    Some(first.parse().expect("it is a number")..end.parse().expect("it is a number"))
}

fn on_threads<T: Send>(count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, &work);
        let threads: Result<Vec<_>, _> = (0..count).map(spawn).collect();
        let ended =
            threads.expect("threads can be started").into_iter().map(ScopedJoinHandle::join);
        ended.map(|own| own.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

impl Entry {
    const fn of<S: Site>(name: &'static str, short: u64, soak: u64) -> Self {
        Self { name, short, soak, history: live_through::<S>, scale: measure::<S> }
    }

    /// On all cores. Gives for each seed what it met, or the story up to its failure.
    pub fn live_through(&self, seeds: Range<u64>) -> Vec<(u64, Result<Tally, String>)> {
        let seeds = Mutex::new(seeds);
        let next = || seeds.lock().expect("nothing panics with it").next();
        let live = |seed| {
            let mut story = Vec::new();
            let outcome = catch_unwind(AssertUnwindSafe(|| (self.history)(seed, &mut story)));
            let outcome = outcome.map_err(|panic| {
                let said = panic.downcast_ref::<String>().map(String::as_str);
                let said = said.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                format!("{said}\n  {}", story.join("\n  "))
            });
            (seed, outcome)
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let work = || std::iter::from_fn(next).map(live).collect::<Vec<_>>();
        let mut outcomes = on_threads(cores, work).concat();
        outcomes.sort_by_key(|(seed, _)| *seed);
        outcomes
    }

    pub fn measure(&self, nodes: u32) -> Figures {
        on_threads(1, || (self.scale)(nodes)).remove(0)
    }
}
