//! `report`. Like `plan`, it takes no lock and writes no state.

use std::io::{Read as _, Write as _};
use std::path::Path;

use jiff::Timestamp;
use kubewright_artifacts::replace_file;
use kubewright_engine::{Engine, Error as EngineError, Goal, Kit, Provider, vetted};
use kubewright_exposure::View;
use kubewright_plan::{
    Extent, Infrastructure, Intent, Inventory, Plan, assess, certificates, plan_apply,
};
use kubewright_report::{Basis, Condition, Proposal, Report, SIGNATURE};
use kubewright_spec::Spec;
use kubewright_store::{Place, Store};
use tokio_util::sync::CancellationToken;

use super::plan::check_hooks;
use crate::args::{self, Checks};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{self, Wishes, with_nothing, with_provider};
use crate::show;

pub(super) async fn write(project: &Project, options: &args::Report) -> Result<()> {
    let (out, checks) = (&options.out, &options.checks);
    check_replaceable(out)?;
    let (spec, (intent, kit)) = (project.spec(), project.intent().await?);
    let report = if options.offline {
        with_nothing!(spec, |empty| offline(project, &intent, empty))
    } else {
        let (store, stop) = (project.store().await?, CancellationToken::new());
        let connection = providers::connect_to_plan(project, Wishes::Plan(checks), &stop).await?;
        with_provider!(connection, |provider| online(
            project,
            checks,
            (&intent, &kit),
            provider,
            store
        ))
    }?;
    replace_file(out, |mut file| file.write_all(report.page().as_bytes())).map_err(|error| {
        Error::new(format!("cannot write {}: {error}", out.display()))
            .hint("give `--out` another path")
    })?;
    if report.plan.is_err() {
        show::warnings(&["the plan is refused; the report says why".to_owned()]);
    }
    show::note(format_args!("Wrote {}.", out.display()));
    Ok(())
}

fn offline<'a>(
    project: &'a Project,
    intent: &Intent,
    empty: impl Infrastructure,
) -> Result<Report<'a>> {
    let empty = Inventory::of(empty);
    let plan = vetted(plan_apply(intent, Extent::Cluster, None, &empty), None, &empty);
    let mut report = assemble(project.spec(), Basis::Offline, &empty, plan)?;
    report.warnings.extend(project.risks(None));
    Ok(report)
}

async fn online<'a>(
    project: &'a Project,
    checks: &Checks,
    (intent, kit): (&Intent, &Kit),
    provider: &impl Provider,
    store: Store<Place>,
) -> Result<Report<'a>> {
    let (risks, record) = (project.risks(Some(&store)), store.record().cloned());
    let engine = Engine::new(provider, store).with_rancher(project.rancher());
    let unchecked = check_hooks(&engine, intent, checks.check_hooks).await?;
    let goal = Goal::apply(intent, kit, Extent::Cluster);
    let inventory = engine.look(goal, record.as_ref()).await?;
    let plan = goal.plan(record.as_ref(), &inventory);
    let basis = record.map_or(Basis::FirstPlan, |record| {
        let health = assess(project.spec(), &record, &inventory, Timestamp::now());
        let listed = certificates(&inventory).into_iter();
        let certificates = listed.map(|(node, own)| (node.clone(), own.clone())).collect();
        Basis::Live(Box::new(Condition { health, certificates }))
    });
    let mut report = assemble(project.spec(), basis, &inventory, plan)?;
    report.warnings.extend(unchecked.into_iter().chain(risks));
    Ok(report)
}

/// A refusal goes on the page. Any other error stays one.
fn assemble<'a, I: Infrastructure>(
    spec: &'a Spec,
    basis: Basis,
    inventory: &Inventory<I>,
    plan: Result<Plan<I::Change>, EngineError>,
) -> Result<Report<'a>> {
    let (plan, warnings) = match plan {
        Ok(plan) => {
            let changes = plan.changes().cloned().collect();
            (Ok(Proposal { changes, widenings: plan.widenings }), plan.warnings)
        }
        Err(EngineError::Refused(refusals)) => (Err(refusals), Vec::new()),
        Err(error) => return Err(error.into()),
    };
    let (infrastructure, is_live) = (&inventory.infrastructure, matches!(basis, Basis::Live(_)));
    Ok(Report {
        spec,
        made: Timestamp::now(),
        basis,
        roster: inventory.roster(spec),
        machines: inventory.machines.clone(),
        planned_map: infrastructure.network_map(View::Planned),
        live_map: if is_live { infrastructure.network_map(View::Live) } else { None },
        plan,
        warnings,
    })
}

/// An older report is replaced, but no other file: `--out cluster.yaml` is an easy slip.
fn check_replaceable(path: &Path) -> Result<()> {
    let Ok(found) = path.metadata() else { return Ok(()) };
    if found.is_file() {
        let mut start = Vec::new();
        fs_err::File::open(path)?.take(SIGNATURE.len() as u64).read_to_end(&mut start)?;
        if start.is_empty() || start == SIGNATURE.as_bytes() {
            return Ok(());
        }
    }
    Err(Error::new(format!("{} exists and is not a report", path.display()))
        .hint("give `--out` another path"))
}
