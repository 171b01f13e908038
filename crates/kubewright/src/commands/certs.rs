//! `certs list` and `certs renew`. Neither needs the API.

use jiff::Timestamp;
use kubewright_engine::{Provider, ask, observe};
use kubewright_node::{Certificate, Fact, NodeName, Phase, Request, Role};
use kubewright_plan::{Infrastructure, Inventory, Record, Summary, Verb, certificates};
use serde::Serialize;

use super::session::Session;
use crate::args::{Consent, Format, Reporting};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{self, Wishes, with_provider};
use crate::show;

#[derive(Serialize)]
struct Row<'a> {
    node: &'a NodeName,
    #[serde(flatten)]
    certificate: &'a Certificate,
}

pub(super) async fn list(project: &Project, reporting: Reporting) -> Result<()> {
    let record = &project.record().await?;
    let connection = providers::connect(project).await?;
    with_provider!(connection, |provider| print(provider, record, reporting))
}

fn control_planes<I>(inventory: &Inventory<I>) -> impl Iterator<Item = &NodeName> {
    let machines = inventory.machines.iter();
    machines.filter(|(_, machine)| machine.seat.role() == Role::ControlPlane).map(|(node, _)| node)
}

async fn print(provider: &impl Provider, record: &Record, reporting: Reporting) -> Result<()> {
    let inventory = observe(provider, Some(record)).await?;
    let rows =
        certificates(&inventory).into_iter().map(|(node, certificate)| Row { node, certificate });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| (row.node, &row.certificate.name));
    for node in control_planes(&inventory) {
        match inventory
            .report(node)
            .and_then(|own| own.control_plane.as_ref())
            .map(|own| &own.certificates)
        {
            Some(Fact::Present(_)) => {}
            Some(Fact::Unknown(cause)) => show::warnings(&[format!("on {node}: {cause}")]),
            _ => show::warnings(&[format!("{node} does not answer, or has not joined")]),
        }
    }
    let header = ["NODE", "CERTIFICATE", "EXPIRES", "DAYS LEFT"].map(str::to_owned);
    let line = |Row { node, certificate: Certificate { name, expires, authority } }: &Row<'_>| {
        let left = Timestamp::now().duration_until(*expires);
        let days = if left.is_negative() {
            "expired".to_owned()
        } else {
            (left.as_hours() / 24).to_string()
        };
        let name = if *authority { format!("{name} (CA)") } else { name.clone() };
        [node.to_string(), name, expires.strftime("%F").to_string(), days]
    };
    let text = show::table(std::iter::once(header).chain(rows.iter().map(line)));
    show::report(reporting, &serde_json::json!({"certificates": rows}), |_| text)
}

pub(super) async fn renew(project: &Project, consent: &Consent) -> Result<()> {
    Session::hold(project, "certs renew", consent.reporting, async |session| {
        let (store, connection) = session.open(Wishes::Waive(&consent.waive)).await?;
        let record = store.record().ok_or_else(|| project.no_state(&store))?;
        with_provider!(connection, |provider| renew_each(session, consent, provider, record))
    })
    .await
}

/// Those that are down go first: the others may restart only once these are back.
fn order<I: Infrastructure>(inventory: &Inventory<I>) -> Result<Vec<&NodeName>> {
    let is_formed = |node: &&NodeName| {
        inventory.report(node).is_some_and(|own| matches!(own.phase(), Phase::Formed { .. }))
    };
    let (mut nodes, others): (Vec<_>, Vec<_>) = control_planes(inventory).partition(is_formed);
    for node in others {
        show::warnings(&[format!("{node} is left out: it does not answer, or has not joined")]);
    }
    if nodes.is_empty() {
        return Err(Error::new("no control plane answers").hint("`kubewright status` says more"));
    }
    let health = |own: &kubewright_node::NodeReport| {
        (own.etcd().is_some_and(|etcd| etcd.healthy), own.api_ready())
    };
    nodes.sort_by_key(|node| inventory.report(node).map(health));
    Ok(nodes)
}

async fn renew_each(
    session: &Session<'_>,
    consent: &Consent,
    provider: &impl Provider,
    record: &Record,
) -> Result<()> {
    let inventory = session.unless_stopped(observe(provider, Some(record))).await?;
    let nodes = order(&inventory)?;
    let question = format!("Restart {}, one at a time?", show::count(nodes.len(), "control plane"));
    session.approve(&question, consent.yes, false).await?;
    // Without a quorum, a renewed control plane cannot wait for its own health.
    for (verb, kind, request) in [
        (Verb::Update, "certificates", Request::RenewCertificates),
        (Verb::Wait, "services", Request::AwaitServices),
    ] {
        for node in &nodes {
            let step = Summary::of_node(verb, kind, node);
            show::note(&step);
            let call = ask(provider, &record.id, node, request.clone());
            let failed = |source| kubewright_engine::Error::Step { step: Box::new(step), source };
            session.unless_stopped(async { call.await.map_err(failed) }).await?;
        }
    }
    show::note(format_args!("The certificates of the cluster {} are renewed.", record.name));
    if consent.reporting.output == Format::Json {
        show::data(&show::to_json(&serde_json::json!({"name": record.name, "renewed": nodes})))?;
    }
    Ok(())
}
