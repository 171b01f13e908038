//! `status`. It works on a cluster file that `plan` would refuse.

use jiff::Timestamp;
use kubewright_engine::{Provider, observe};
use kubewright_plan::{Extent, Record, assess, plan_apply};

use crate::args::Reporting;
use crate::error::Result;
use crate::project::Project;
use crate::providers::with_provider;
use crate::show::status::StatusReport;
use crate::{Exit, providers, show};

pub(super) async fn status(project: &Project, reporting: Reporting) -> Result<Exit> {
    let record = &project.record().await?;
    let connection = providers::connect(project).await?;
    with_provider!(connection, |provider| report(project, record, provider, reporting))
}

async fn report(
    project: &Project,
    record: &Record,
    provider: &impl Provider,
    reporting: Reporting,
) -> Result<Exit> {
    let inventory = observe(provider, Some(record)).await?;
    let mut health = assess(project.spec(), record, &inventory, Timestamp::now());

    let intent = project.intent().await.ok();
    let plan =
        intent.map(|(intent, _)| plan_apply(&intent, Extent::Cluster, Some(record), &inventory));
    let drift = plan.filter(|plan| plan.refusals.is_empty());
    let drift = drift.map(|plan| plan.changes().cloned().collect());
    if drift.is_none() {
        health.warnings.push("drift is unknown; `kubewright plan` says why".to_owned());
    }

    let report = StatusReport { health, drift };
    show::report(reporting, &report, StatusReport::text)?;
    show::warnings(&report.health.warnings);
    Ok(if report.health.healthy { Exit::Done } else { Exit::Unhealthy })
}
