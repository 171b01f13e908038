//! `exposure`. It asks the provider alone, and no node.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use kubewright_engine::list;
use kubewright_exposure::{EVERYWHERE, Map, Origin, Role, View, trace};
use kubewright_plan::Infrastructure as _;
use kubewright_spec::Protocol;

use crate::args::Exposure;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::{self, with_nothing, with_provider};
use crate::show;
use crate::show::exposure::{ExposureReport, trace_text};

pub(super) async fn exposure(project: &Project, options: &Exposure) -> Result<()> {
    let spec = project.spec();
    let (view, map) = if options.offline || !providers::is_cloud(spec) {
        (View::Planned, with_nothing!(spec, |empty| empty.network_map(View::Planned)))
    } else {
        (View::Live, live_map(project).await?)
    };
    let map = map.ok_or_else(|| {
        let kind = spec.provider.kind();
        Error::new(format!("the {kind} provider has no security groups or routes to analyse"))
            .hint("`exposure` works on aws, openstack and outscale")
    })?;
    let Some((from, to)) = options.from.as_ref().zip(options.to.as_ref()) else {
        let report = ExposureReport::of(&spec.name, view, &map);
        return show::report(options.reporting, &report, ExposureReport::text);
    };
    let (machine, protocol, port) = destination(&map, to)?;
    let traced = trace(&map, origin(&map, from)?, machine, protocol, port);
    let question = format!("{from} to {} on {protocol} {port}", map.machines[machine].name);
    show::report(options.reporting, &traced, |traced| trace_text(&question, traced))
}

async fn live_map(project: &Project) -> Result<Option<Map>> {
    let store = project.store().await?;
    let planned = |error: Error| error.hint("`exposure --offline` shows what `apply` would make");
    let record = store.record().ok_or_else(|| planned(project.no_state(&store)))?;
    let connection = providers::connect(project).await?;
    with_provider!(connection, |provider| async {
        Ok(list(provider, Some(record)).await?.infrastructure.network_map(View::Live))
    })
}

/// A role or a pool stands for its first machine.
fn machine(map: &Map, name: &str) -> Result<usize> {
    let role = match name {
        "bastion" => Some(Role::Bastion),
        "worker" | "workers" => Some(Role::Worker),
        "control-plane" | "control-planes" => Some(Role::ControlPlane),
        _ => None,
    };
    let (all, pool) = (&map.machines, name.strip_prefix("pool:").unwrap_or(name));
    let found = (all.iter().position(|own| own.name == name))
        .or_else(|| all.iter().position(|own| own.pool.as_deref() == Some(pool)))
        .or_else(|| all.iter().position(|own| Some(own.role) == role));
    found.ok_or_else(|| {
        let some: Vec<_> = all.iter().take(8).map(|own| own.name.as_str()).collect();
        Error::new(format!("the cluster has no machine, pool or role `{name}`"))
            .hint(format!("name a machine such as {}", some.join(", ")))
    })
}

fn origin(map: &Map, text: &str) -> Result<Origin> {
    let address = text.parse::<Ipv4Addr>().ok();
    if let Some(own) = map.machines.iter().position(|own| Some(own.interface.address) == address) {
        return Ok(Origin::Machine(own));
    }
    let range = address
        .map(Ipv4Net::from)
        .or(text.parse().ok())
        .or((text == "internet").then_some(EVERYWHERE));
    range.map_or_else(
        || machine(map, text).map(Origin::Machine),
        |range| Ok(Origin::Range(range.trunc())),
    )
}

fn destination(map: &Map, text: &str) -> Result<(usize, Protocol, u16)> {
    let parts = text.rsplit_once(':').and_then(|(name, rest)| {
        let (port, protocol) = match rest.to_lowercase().split_once('/') {
            None => (rest.parse(), Protocol::Tcp),
            Some((port, "tcp")) => (port.parse(), Protocol::Tcp),
            Some((port, "udp")) => (port.parse(), Protocol::Udp),
            Some(_) => return None,
        };
        Some((name, protocol, port.ok()?))
    });
    let (name, protocol, port) = parts.ok_or_else(|| {
        Error::new(format!("`{text}` is not NODE:PORT"))
            .hint("write `control-plane:6443`, or `workers:8472/udp`")
    })?;
    Ok((machine(map, name)?, protocol, port))
}
