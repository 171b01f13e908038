//! A command that holds the cluster's lock and can be stopped cleanly.

use std::cell::RefCell;
use std::time::Duration;

use kubewright_engine::{Approval, Engine, Event, Goal, Provider};
use kubewright_plan::{Plan, Verb};
use kubewright_store::{Place, Store};
use tokio_util::sync::CancellationToken;

use crate::args::{Format, Reporting};
use crate::error::{Error, Result};
use crate::interaction::{command_with, confirm, stop_on_signal};
use crate::project::Project;
use crate::providers::{self, Connection, Wishes};
use crate::show::plan::PlanReport;
use crate::show::progress::Progress;
use crate::{show, state};

pub(super) struct Session<'a> {
    pub(super) project: &'a Project,
    stop: CancellationToken,
    reporting: Reporting,
    place: Place,
}

impl<'a> Session<'a> {
    /// Gives the lock back however the work ends.
    pub(super) async fn hold(
        project: &'a Project,
        command: &str,
        reporting: Reporting,
        work: impl AsyncFnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let session = Self { project, stop: stop_on_signal()?, reporting, place: project.place()? };
        let lock = session.unless_stopped(state::lock(&session.place, command)).await?;
        if let Some(holder) = lock.abandoned_by() {
            show::warnings(&[format!("{holder} did not finish")]);
        }
        let outcome = work(&session).await;
        if let Err(error) = lock.release().await {
            show::warnings(&[format!("the lock is left to run out: {error}")]);
        }
        outcome
    }

    pub(super) async fn open(&self, wishes: Wishes<'_>) -> Result<(Store<Place>, Connection)> {
        let store = self.unless_stopped(self.project.open(self.place.clone())).await?;
        let connection = providers::connect_to_plan(self.project, wishes, &self.stop);
        Ok((store, self.unless_stopped(connection).await?))
    }

    pub(super) async fn unless_stopped<T, E: Into<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let outcome = self.stop.run_until_cancelled(work).await;
        outcome.ok_or(kubewright_engine::Error::Interrupted)?.map_err(Into::into)
    }

    pub(super) fn show<'p, Change>(&self, plan: &'p Plan<Change>) -> PlanReport<'p>
    where
        'a: 'p,
    {
        let report = PlanReport::of(&self.project.spec().name, plan);
        show::note(report.text());
        show::warnings(report.warnings);
        report
    }

    /// `needs_more` if the plan destroys machines, and no flag has allowed that.
    pub(super) async fn approve(&self, question: &str, yes: bool, needs_more: bool) -> Result<()> {
        match (yes, needs_more) {
            (true, false) => Ok(()),
            (true, true) => {
                let command = command_with("--allow-destroy");
                Err(Error::new(
                    "`--yes` alone does not cover destructive changes; nothing was changed",
                )
                .hint(format!("if you mean them, run `{command}`")))
            }
            (false, false) => confirm(question, "--yes", &self.stop).await,
            (false, true) => confirm(question, "--yes --allow-destroy", &self.stop).await,
        }
    }

    /// With `-o json`, ends by printing the changes that were made.
    pub(super) async fn run<P: Provider>(
        &self,
        engine: &Engine<'_, P, Place>,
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
