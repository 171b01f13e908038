//! `apply` and `destroy`: lock, plan, ask, run.

use kubewright_engine::{Approval, Engine, Goal, Kit, Provider};
use kubewright_node::Location;
use kubewright_plan::{Action, Extent, HookBody, Impact, Intent, Plan};
use kubewright_store::{Place, Store};

use super::session::Session;
use super::{key, plan};
use crate::args::{Apply, Checks, Destroy, extent};
use crate::error::Result;
use crate::project::Project;
use crate::providers::{self, Wishes, with_provider};
use crate::saved_plan::SavedPlan;
use crate::{backups, home, show};

pub(super) async fn apply(project: &Project, options: &Apply) -> Result<()> {
    let saved = options.plan.as_deref().map(SavedPlan::read).transpose()?;
    let checks = saved
        .as_ref()
        .map_or(Ok(options.checks.clone()), |saved| saved.checks_with(&options.checks))?;
    let (intent, kit) = project.intent().await?;
    let order = Order { options, saved, checks, intent, kit };
    Session::hold(project, "apply", options.reporting, async |session| {
        let (store, connection) = session.open(Wishes::Plan(&order.checks)).await?;
        with_provider!(connection, |provider| order.carry_out(session, provider, store))
    })
    .await
}

/// What the user has asked `apply` for.
struct Order<'a> {
    options: &'a Apply,
    saved: Option<SavedPlan>,
    checks: Checks,
    intent: Intent,
    kit: Kit,
}

impl Order<'_> {
    async fn carry_out(
        &self,
        session: &Session<'_>,
        provider: &impl Provider,
        store: Store<Place>,
    ) -> Result<()> {
        let Self { options, saved, checks, intent, kit } = self;
        let extent = extent(options.until);
        let result = if extent == Extent::Cluster { "is ready" } else { "has its infrastructure" };
        let (is_new, risks) = (store.record().is_none(), session.project.risks(Some(&store)));
        let engine = Engine::new(provider, store).with_rancher(session.project.rancher());
        let makes_key = is_new && providers::is_local(&intent.spec);
        if is_new && !makes_key {
            engine.encrypt_to(home::key_source()?.load()?);
        }

        let unchecked =
            session.unless_stopped(plan::check_hooks(&engine, intent, checks.check_hooks)).await?;
        // A saved plan is always for the whole cluster.
        let shown = if saved.is_some() { Extent::Cluster } else { extent };
        let mut plan = session.unless_stopped(engine.plan(Goal::apply(intent, kit, shown))).await?;
        plan.warnings.extend(unchecked.into_iter().chain(risks));
        if let Some(saved) = saved {
            saved.check_against(&SavedPlan::of(intent, engine.record().await, &plan, checks))?;
        }
        require_ansible_for(intent, &plan)?;
        let report = session.show(&plan);
        if saved.is_none() && !report.changes.is_empty() {
            let destroys = report.count_of(Impact::Destructive) > 0;
            session
                .approve("Make these changes?", options.yes, destroys && !options.allow_destroy)
                .await?;
        }
        if makes_key {
            engine.encrypt_to(key::load_or_make(&home::key_source()?)?);
        }

        let time =
            session.run(&engine, Goal::apply(intent, kit, extent), &Approval::of(&plan)).await?;
        if !plan.steps.is_empty() {
            let name = &intent.spec.name;
            show::note(format_args!("The cluster {name} {result} after {} s.", time.as_secs()));
        }
        Ok(())
    }
}

/// So that a missing Ansible stops the command before it has changed anything.
pub(super) fn require_ansible_for<Change>(intent: &Intent, plan: &Plan<Change>) -> Result<()> {
    let mut playbooks =
        intent.hooks.iter().filter(|hook| matches!(hook.body, HookBody::Playbook(_)));
    let runs_one = playbooks.any(|hook| {
        plan.steps.iter().any(|step| match &step.action {
            Action::Hook { name, .. } => *name == hook.version.name,
            Action::Bake(oven) => {
                intent.bake_hooks(&oven.seat).any(|own| own.version == hook.version)
            }
            _ => false,
        })
    });
    if runs_one { Ok(kubewright_hooks::require_ansible()?) } else { Ok(()) }
}

pub(super) async fn destroy(project: &Project, options: &Destroy) -> Result<()> {
    Session::hold(project, "destroy", options.consent.reporting, async |session| {
        let (store, connection) = session.open(Wishes::Destroy(options)).await?;
        with_provider!(connection, |provider| remove(session, options, provider, store))
    })
    .await
}

async fn remove(
    session: &Session<'_>,
    options: &Destroy,
    provider: &impl Provider,
    store: Store<Place>,
) -> Result<()> {
    let spec = session.project.spec();
    let (name, goal) = (&spec.name, Goal::Destroy(spec));
    let engine = Engine::new(provider, store).with_rancher(session.project.rancher());
    let Destroy { delete_backups, consent, .. } = options;
    let mut plan = session.unless_stopped(engine.plan(goal)).await?;
    let (project, record) = (session.project, engine.record().await);
    let is_on_nodes = matches!(project.backup_location(None), Ok(Some(Location::Folder(_))));
    let go_with_nodes = is_on_nodes && providers::is_local(spec);
    if go_with_nodes && !delete_backups {
        plan.warnings.push("the backups are on the nodes, and go with them".to_owned());
    }
    if !plan.steps.is_empty() {
        session.show(&plan);
        let backups = if *delete_backups { ", its backups included" } else { "" };
        let question = format!("Destroy the cluster {name} and all its data{backups}?");
        session.approve(&question, consent.yes, false).await?;
    }
    // Before, while the state still says which are ours; and after, when no more can be taken.
    let doomed = record.as_ref().filter(|_| *delete_backups);
    if let Some(record) = doomed {
        session.unless_stopped(backups::delete(project, provider, record)).await?;
    }
    session.run(&engine, goal, &Approval::Everything).await?;
    if let Some(record) = doomed.filter(|_| !is_on_nodes) {
        backups::delete(project, provider, record).await?;
    }
    let exception = if consent.waive.is_empty() { "" } else { ", on the hosts that answered" };
    let left = record.as_ref().map(|record| provider.take_leave(record)).unwrap_or_default();
    let but = if left.is_empty() { String::new() } else { format!(" but {}", left.join(", ")) };
    let are_kept = spec.backup.is_some() && doomed.is_none() && !go_with_nodes;
    let kept = if are_kept { " No backup was deleted." } else { "" };
    show::note(format_args!("Nothing is left of the cluster {name}{but}{exception}.{kept}"));
    Ok(())
}
