//! `plan`. It takes no lock and writes no state.

use kubewright_engine::{Engine, Goal, vetted};
use kubewright_plan::{Extent, plan_apply};

use crate::args::Plan;
use crate::error::Result;
use crate::project::Project;
use crate::saved_plan::SavedPlan;
use crate::show::plan::PlanReport;
use crate::{Exit, providers, show};

pub(super) async fn plan(project: &Project, options: &Plan) -> Result<Exit> {
    let (intent, agent) = project.intent()?;
    let (plan, record) = if options.offline {
        let empty = providers::empty();
        (vetted(plan_apply(&intent, Extent::Cluster, None, &empty), None, &empty)?, None)
    } else {
        let store = project.store().await?;
        let provider = providers::connect(project.spec()).await?;
        let engine = Engine::new(&provider, store);
        let goal = Goal::apply(&intent, &agent, Extent::Cluster);
        (engine.plan(goal).await?, engine.record().await)
    };
    if let Some(path) = &options.out {
        SavedPlan::of(&intent, record, &plan).write(path)?;
    }
    let report = PlanReport::of(&project.spec().name, &plan);
    show::report(options.reporting, &report, PlanReport::text)?;
    show::warnings(report.warnings);
    let has_changes = !report.changes.is_empty();
    Ok(if options.detailed_exitcode && has_changes { Exit::Changes } else { Exit::Done })
}
