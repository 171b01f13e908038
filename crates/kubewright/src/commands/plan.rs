//! `plan`. It takes no lock and writes no state.

use kubewright_engine::{Engine, Goal, Kit, Provider, vetted};
use kubewright_plan::{HookBody, Infrastructure, Intent, Inventory, plan_apply};
use kubewright_store::{Place, Store};
use tokio_util::sync::CancellationToken;

use crate::args::{Plan, PlanFormat, extent};
use crate::error::Result;
use crate::project::Project;
use crate::providers::{Wishes, with_nothing, with_provider};
use crate::saved_plan::SavedPlan;
use crate::show::plan::PlanReport;
use crate::{Exit, providers, show};

pub(super) async fn plan(project: &Project, options: &Plan) -> Result<Exit> {
    let (spec, (intent, kit)) = (project.spec(), project.intent().await?);
    if options.offline {
        with_nothing!(spec, |empty| offline(project, options, &intent, empty))
    } else {
        let store = project.store().await?;
        let connection = providers::connect_to_plan(
            project,
            Wishes::Plan(&options.checks),
            &CancellationToken::new(),
        )
        .await?;
        with_provider!(connection, |provider| online(
            project,
            options,
            (&intent, &kit),
            provider,
            store
        ))
    }
}

fn offline(
    project: &Project,
    options: &Plan,
    intent: &Intent,
    empty: impl Infrastructure,
) -> Result<Exit> {
    let empty = Inventory::of(empty);
    let mut plan = vetted(plan_apply(intent, extent(options.until), None, &empty), None, &empty)?;
    plan.warnings.extend(project.risks(None));
    report(project, options, &plan)
}

async fn online(
    project: &Project,
    options: &Plan,
    (intent, kit): (&Intent, &Kit),
    provider: &impl Provider,
    store: Store<Place>,
) -> Result<Exit> {
    let risks = project.risks(Some(&store));
    let engine = Engine::new(provider, store).with_rancher(project.rancher());
    let unchecked = check_hooks(&engine, intent, options.checks.check_hooks).await?;
    let mut plan = engine.plan(Goal::apply(intent, kit, extent(options.until))).await?;
    plan.warnings.extend(unchecked.into_iter().chain(risks));
    if let Some(path) = &options.out {
        SavedPlan::of(intent, engine.record().await, &plan, &options.checks).write(path)?;
    }
    report(project, options, &plan)
}

/// Gives a warning for each hook that has no check mode.
pub(super) async fn check_hooks(
    engine: &Engine<'_, impl Provider, Place>,
    intent: &Intent,
    is_wanted: bool,
) -> Result<Vec<String>> {
    if !is_wanted {
        return Ok(Vec::new());
    }
    engine.check_hooks(intent).await?;
    let scripts = intent.hooks.iter().filter(|hook| matches!(hook.body, HookBody::Script(_)));
    Ok(scripts
        .map(|hook| {
            format!("the hook {} is a script, whose drift cannot be checked", hook.version.name)
        })
        .collect())
}

fn report<Change>(
    project: &Project,
    options: &Plan,
    plan: &kubewright_plan::Plan<Change>,
) -> Result<Exit> {
    let report = PlanReport::of(&project.spec().name, plan);
    show::data(&match options.output {
        PlanFormat::Text => report.text(),
        PlanFormat::Json => show::to_json(&report),
        PlanFormat::Markdown => show::markdown::plan(&report),
    })?;
    show::warnings(report.warnings);
    let has_changes = !report.changes.is_empty();
    Ok(if options.detailed_exitcode && has_changes { Exit::Changes } else { Exit::Done })
}
