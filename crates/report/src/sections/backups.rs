//! The schedule, and the newest backup. One that failed or is overdue is a warning of the health.

use kubewright_plan::Health;
use maud::{Markup, html};

use crate::Report;
use crate::parts::{facts, minute};

pub(crate) fn render(report: &Report<'_>, health: &Health) -> Markup {
    let schedule = report.spec.backup.as_ref().map_or_else(
        || "none in the cluster file".to_owned(),
        |backup| format!("every {}, keeping {}", backup.every, backup.keep),
    );
    let mut pairs = vec![("Schedule", schedule)];
    match &health.newest_backup {
        Some(newest) => pairs.extend([
            ("Newest", newest.name.clone()),
            ("Taken", minute(newest.created)),
            ("Size", format!("{} MiB", newest.size.div_ceil(1 << 20))),
            ("Kubernetes", newest.kubernetes.clone()),
        ]),
        None => pairs.push(("Newest", "none is known".to_owned())),
    }
    html! { section id="backups" { h2 { "Backups" } (facts(&pairs)) } }
}
