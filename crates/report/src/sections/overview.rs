//! The heading, and each section's verdict.

use kubewright_exposure::{Map, Source, findings, table};
use kubewright_node::Role;
use kubewright_plan::{Health, Impact};
use maud::{Markup, html};

use crate::parts::{Tone, count, minute};
use crate::{Basis, Report};

pub(crate) fn render(report: &Report<'_>) -> Markup {
    let basis = match report.basis {
        Basis::Offline => "planned offline, from the cluster file alone",
        Basis::FirstPlan => "not created yet",
        Basis::Live(_) => "live",
    };
    html! {
        header {
            p.label { "kubewright report · " (minute(report.made)) }
            h1 { (report.spec.name.as_str()) }
            p.lead {
                "Kubernetes " (report.spec.kubernetes.version.to_string())
                " on " (report.spec.provider.kind().as_str()) " · " (basis)
            }
            nav {
                (nodes(report))
                @if let Some(map) = &report.planned_map { (exposure(map, report.live_map.as_ref())) }
                (plan(report))
                @if let Some(condition) = report.condition() { (health(&condition.health)) }
            }
        }
    }
}

fn card(section: &str, tone: Tone, verdict: &str, detail: &str) -> Markup {
    html! {
        a class=(tone.class()) href={ "#" (section) } {
            span.label { (section) } " " b { (verdict) } " " small { (detail) }
        }
    }
}

fn nodes(report: &Report<'_>) -> Markup {
    let [planes, workers] =
        [Role::ControlPlane, Role::Worker].map(|role| report.roster.with_role(role).count());
    let detail = format!("{}, {}", count(planes, "control plane"), count(workers, "worker"));
    card("topology", Tone::Plain, &count(planes + workers, "node"), &detail)
}

/// What is wrong now counts, even if the plan mends it.
fn exposure(planned: &Map, live: Option<&Map>) -> Markup {
    let maps = || std::iter::once(planned).chain(live);
    let found: Vec<_> = maps().flat_map(findings).collect();
    let is_open =
        maps().flat_map(table).any(|cell| cell.from == Source::INTERNET && !cell.reach.is_empty());
    let (tone, verdict) = if found.iter().any(|finding| finding.is_grave) {
        (Tone::Danger, "Dangerous")
    } else if found.is_empty() {
        (Tone::Good, "No findings")
    } else {
        (Tone::Warning, "Has warnings")
    };
    let detail =
        if is_open { "some ports open to the internet" } else { "no port open to the internet" };
    card("exposure", tone, verdict, detail)
}

fn plan(report: &Report<'_>) -> Markup {
    let proposal = match &report.plan {
        Ok(proposal) => proposal,
        Err(refusals) => {
            return card("changes", Tone::Danger, "Refused", &count(refusals.len(), "reason"));
        }
    };
    let [disruptive, destructive] = [Impact::Disruptive, Impact::Destructive]
        .map(|impact| proposal.changes.iter().filter(|change| change.impact == impact).count());
    let tone = match (disruptive, destructive) {
        (0, 0) => Tone::Plain,
        (_, 0) => Tone::Warning,
        _ => Tone::Danger,
    };
    let detail = format!("{disruptive} disruptive, {destructive} destructive");
    card("changes", tone, &count(proposal.changes.len(), "change"), &detail)
}

fn health(health: &Health) -> Markup {
    let ready = health.nodes.iter().filter(|node| node.ready).count();
    let (tone, verdict) =
        if health.healthy { (Tone::Good, "Healthy") } else { (Tone::Danger, "Unhealthy") };
    let detail = format!("{ready} of {} ready", count(health.nodes.len(), "node"));
    card("health", tone, verdict, &detail)
}
