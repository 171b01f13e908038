//! Progress: on a terminal a live line for each node, and in a pipe a plain line for each event.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use kubewright_engine::Event;
use kubewright_node::NodeName;
use kubewright_plan::Summary;

use crate::error::printable;

const TICK: Duration = Duration::from_millis(120);

pub(crate) struct Progress {
    started: Instant,
    terminal: MultiProgress,
    /// The cluster as a whole has the lane without a name.
    lanes: BTreeMap<Option<NodeName>, Lane>,
}

struct Lane {
    line: ProgressBar,
    /// The steps under way, each with its latest news.
    running: Vec<(Summary, String)>,
    has_failed: bool,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self { started: Instant::now(), terminal: MultiProgress::new(), lanes: BTreeMap::new() }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn show(&mut self, event: Event<'_>) {
        let (step, news) = match event {
            Event::Started(step) => (step, "started".to_owned()),
            Event::Progress(step, text) => (step, printable(text)),
            Event::Setback(step, failure) => {
                (step, format!("will try again: {}", printable(&failure.cause)))
            }
            Event::Finished(step, time) => (step, format!("done in {:.1} s", time.as_secs_f32())),
            Event::Failed(step) => (step, "failed".to_owned()),
            Event::Abandoned(step) => (step, "stopped".to_owned()),
        };
        if self.terminal.is_hidden() {
            super::note(format_args!("[{:6.1} s] {step}: {news}", self.elapsed().as_secs_f32()));
            return;
        }
        let lane = self.lane(step.node.as_ref());
        lane.running.retain(|(other, _)| other != step);
        match event {
            Event::Started(_) => lane.running.insert(0, (step.clone(), String::new())),
            Event::Progress(..) | Event::Setback(..) => {
                lane.running.push((step.clone(), format!(": {news}")));
            }
            Event::Failed(_) => lane.has_failed = true,
            Event::Finished(..) | Event::Abandoned(_) => {}
        }
        lane.draw(&format!("{}: {news}", label(step)));
    }

    fn lane(&mut self, node: Option<&NodeName>) -> &mut Lane {
        let key = node.cloned();
        let position = self.lanes.range(..&key).count();
        self.lanes.entry(key).or_insert_with(|| {
            let line = self.terminal.insert(position, ProgressBar::new_spinner());
            line.set_prefix(node.map_or("cluster", NodeName::as_str).to_owned());
            line.enable_steady_tick(TICK);
            Lane { line, running: Vec::new(), has_failed: false }
        })
    }
}

/// A node's lane already has the node's name.
fn label(step: &Summary) -> String {
    match step.node {
        Some(_) => format!("{} {}", step.action, step.kind),
        None => step.to_string(),
    }
}

impl Lane {
    fn draw(&self, latest: &str) {
        let (mark, message) = match self.running.last() {
            Some((step, news)) => ("{spinner:.cyan}", format!("{}{news}", label(step))),
            None if self.has_failed => ("x", "failed".to_owned()),
            None => (" ", latest.to_owned()),
        };
        let style =
            ProgressStyle::with_template(&format!("{mark} {{prefix:18.bold}} {{wide_msg}}"));
        self.line.set_style(style.expect("the template is fixed"));
        self.line.set_message(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        for lane in self.lanes.values() {
            lane.line.abandon();
        }
    }
}
