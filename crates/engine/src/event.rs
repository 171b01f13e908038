use std::time::Duration;

use kubewright_node::Failure;
use kubewright_plan::Summary;

/// What the engine tells whoever shows its progress.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Started(&'a Summary),
    Progress(&'a Summary, &'a str),
    /// The step is tried again, now or after a new look at the cluster.
    Setback(&'a Summary, &'a Failure),
    Finished(&'a Summary, Duration),
    Failed(&'a Summary),
    /// The step was dropped because the run is ending.
    Abandoned(&'a Summary),
}
