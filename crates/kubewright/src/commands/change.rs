//! `apply` and `destroy`: lock, plan, ask, run.

use std::cell::RefCell;
use std::time::Duration;

use kubewright_engine::{Approval, Engine, Event, Goal, Provider};
use kubewright_plan::{Extent, Impact, Plan, Verb};
use kubewright_store::{Backend, Lock};
use tokio_util::sync::CancellationToken;

use super::key;
use crate::args::{Apply, Destroy, Format, Reporting, Until};
use crate::error::{Error, Result};
use crate::interaction::{command_with, confirm, stop_on_signal};
use crate::project::Project;
use crate::saved_plan::SavedPlan;
use crate::show::plan::PlanReport;
use crate::show::progress::Progress;
use crate::{home, providers, show};

pub(super) async fn apply(project: &Project, options: &Apply) -> Result<()> {
    let name = &project.spec().name;
    let saved = options.plan.as_deref().map(SavedPlan::read).transpose()?;
    let (intent, agent) = project.intent()?;
    let (extent, result) = match options.until {
        Some(Until::Infrastructure) => (Extent::Infrastructure, "has its infrastructure"),
        None => (Extent::Cluster, "is ready"),
    };
    let goal = Goal::apply(&intent, &agent, extent);

    let session = Session::begin(project, "apply", options.reporting)?;
    let store = project.store().await?;
    let provider = session.unless_stopped(providers::connect(project.spec())).await?;
    let engine = Engine::new(&provider, store);
    // A saved plan is always for the whole cluster.
    let shown = if saved.is_some() { Goal::apply(&intent, &agent, Extent::Cluster) } else { goal };
    let plan = session.unless_stopped(engine.plan(shown)).await?;
    if let Some(saved) = &saved {
        saved.check_against(&SavedPlan::of(&intent, engine.record().await, &plan))?;
    }
    let report = session.show(&plan);
    if saved.is_none() && !report.changes.is_empty() {
        approve(options, report.has(Impact::Destructive) > 0, &session.stop).await?;
    }
    if engine.record().await.is_none() {
        engine.encrypt_to(key::load_or_make(&home::key_source()?)?);
    }
    let time = session.run(&engine, goal, &Approval::of(&plan)).await?;
    if !plan.steps.is_empty() {
        show::note(format_args!("The cluster {name} {result} after {} s.", time.as_secs()));
    }
    Ok(())
}

async fn approve(options: &Apply, destroys: bool, stop: &CancellationToken) -> Result<()> {
    match (options.yes, destroys && !options.allow_destroy) {
        (true, false) => Ok(()),
        (true, true) => {
            let command = command_with("--allow-destroy");
            Err(Error::new("`--yes` alone does not cover destructive changes; nothing was changed")
                .hint(format!("if you mean them, run `{command}`")))
        }
        (false, false) => confirm("Make these changes?", "--yes", stop).await,
        (false, true) => confirm("Make these changes?", "--yes --allow-destroy", stop).await,
    }
}

pub(super) async fn destroy(project: &Project, options: &Destroy) -> Result<()> {
    let (name, goal) = (&project.spec().name, Goal::Destroy(project.spec()));
    let session = Session::begin(project, "destroy", options.reporting)?;
    let store = project.store().await?;
    let provider = session.unless_stopped(providers::connect(project.spec())).await?;
    let engine = Engine::new(&provider, store);
    let plan = session.unless_stopped(engine.plan(goal)).await?;
    if !plan.steps.is_empty() {
        session.show(&plan);
        if !options.yes {
            let question = format!("Destroy the cluster {name} and all its data?");
            confirm(&question, "--yes", &session.stop).await?;
        }
    }
    session.run(&engine, goal, &Approval::Everything).await?;
    show::note(format_args!("Nothing is left of the cluster {name}."));
    Ok(())
}

/// A command that holds the cluster's lock and can be stopped cleanly.
struct Session<'a> {
    project: &'a Project,
    reporting: Reporting,
    stop: CancellationToken,
    _lock: Lock,
}

impl<'a> Session<'a> {
    fn begin(project: &'a Project, command: &str, reporting: Reporting) -> Result<Self> {
        let stop = stop_on_signal()?;
        let lock = project.lock(command)?;
        if let Some(holder) = lock.abandoned_by() {
            show::warnings(&[format!("{holder} did not finish")]);
        }
        Ok(Self { project, reporting, stop, _lock: lock })
    }

    async fn unless_stopped<T, E: Into<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let outcome = self.stop.run_until_cancelled(work).await;
        outcome.ok_or(kubewright_engine::Error::Interrupted)?.map_err(Into::into)
    }

    fn show<'p, Change>(&self, plan: &'p Plan<Change>) -> PlanReport<'p>
    where
        'a: 'p,
    {
        let report = PlanReport::of(&self.project.spec().name, plan);
        show::note(report.text());
        show::warnings(report.warnings);
        report
    }

    /// With `-o json`, ends by printing the changes that were made.
    async fn run<P: Provider>(
        &self,
        engine: &Engine<'_, P, impl Backend>,
        goal: Goal<'_>,
        approval: &Approval,
    ) -> Result<Duration> {
        let (progress, made) = (RefCell::new(Progress::new()), RefCell::new(Vec::new()));
        let events = |event: Event<'_>| {
            if let Event::Finished(step, _) = event
                && step.action != Verb::Wait
            {
                made.borrow_mut().push(step.clone());
            }
            progress.borrow_mut().show(event);
        };
        engine.run(goal, approval, &self.stop, &events).await?;
        let time = progress.into_inner().elapsed();
        if self.reporting.output == Format::Json {
            let name = &self.project.spec().name;
            show::data(&show::to_json(&serde_json::json!({"name": name, "changes": made})))?;
        }
        Ok(time)
    }
}
