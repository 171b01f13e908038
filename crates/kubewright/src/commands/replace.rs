//! `replace`. The state notes the wish, so that `apply` finishes a replacement that was cut short.

use kubewright_engine::{Approval, Engine, Goal, Kit, Provider};
use kubewright_node::NodeName;
use kubewright_plan::{Extent, Infrastructure as _, Intent, Mission, Record, Retirement};
use kubewright_store::{Place, Store};

use super::change::require_ansible_for;
use super::session::Session;
use crate::args::Replace;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{Wishes, with_provider};
use crate::show;

pub(super) async fn replace(project: &Project, options: &Replace) -> Result<()> {
    let (mut intent, kit) = project.intent().await?;
    intent.mission = Mission::Replace { node: NodeName::new(&options.node), gone: options.gone };
    Session::hold(project, "replace", options.consent.reporting, async |session| {
        let (store, connection) = session.open(Wishes::Waive(&options.consent.waive)).await?;
        with_provider!(connection, |provider| carry_out(
            session,
            options,
            (&intent, &kit),
            provider,
            store
        ))
    })
    .await
}

/// Fails unless the file or the provider has each of these.
pub(super) async fn check_names(
    names: &[NodeName],
    intent: &Intent,
    provider: &impl Provider,
    record: &Record,
) -> Result<()> {
    let mut known: Vec<_> = provider.observe(Some(record)).await?.machines().into_keys().collect();
    known.extend(intent.roster.names().filter(|_| !intent.joins_by_itself).cloned());
    known.sort();
    known.dedup();
    let Some(unknown) = names.iter().find(|name| !known.contains(name)) else { return Ok(()) };
    let known: Vec<_> = known.iter().map(NodeName::as_str).collect();
    Err(Error::new(format!("the cluster has no node {unknown}"))
        .hint(format!("it has {}", known.join(", "))))
}

async fn carry_out(
    session: &Session<'_>,
    options: &Replace,
    (intent, kit): (&Intent, &Kit),
    provider: &impl Provider,
    store: Store<Place>,
) -> Result<()> {
    let mut record = store.record().ok_or_else(|| session.project.no_state(&store))?.clone();
    let node = NodeName::new(&options.node);
    session
        .unless_stopped(check_names(std::slice::from_ref(&node), intent, provider, &record))
        .await?;
    record
        .retiring
        .insert(node.clone(), if options.gone { Retirement::Gone } else { Retirement::Orderly });

    let (engine, goal) = (Engine::new(provider, store), Goal::apply(intent, kit, Extent::Cluster));
    let plan = session.unless_stopped(engine.plan_from(goal, Some(&record))).await?;
    require_ansible_for(intent, &plan)?;
    session.show(&plan);
    session.approve(&format!("Replace {node}?"), options.consent.yes, false).await?;
    engine.adopt(record, None).await?;
    let time = session.run(&engine, goal, &Approval::of(&plan)).await?.as_secs();

    let machines = provider.observe(engine.record().await.as_ref()).await?.machines();
    show::note(if intent.joins_by_itself || machines.contains_key(&node) {
        format!("{node} is replaced after {time} s.")
    } else if intent.roster.seat(&node).is_none() {
        format!("{node} is out of the cluster.")
    } else {
        format!(
            "{node} is out of the cluster. `kubewright apply` makes it again, on the machine that the file names."
        )
    });
    Ok(())
}
