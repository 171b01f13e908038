//! What `apply` would do, or why it would refuse.

use std::net::Ipv4Addr;

use kubewright_plan::{Impact, Refusal, Summary, Verb};
use maud::{Markup, html};

use crate::parts::{SHORT, Tone, badge, listing, notes, prose, table};
use crate::{Proposal, Report};

const HEADER: [&str; 4] = ["Action", "Kind", "Name", "Detail"];

pub(crate) fn render(report: &Report<'_>) -> Markup {
    let warnings = notes(Tone::Warning, "Warning", &report.warnings);
    let contents = match &report.plan {
        Ok(proposal) => proposed(proposal, &warnings),
        Err(refusals) => refused(refusals, &warnings),
    };
    html! { section id="changes" { h2 { "Planned changes" } (contents) } }
}

fn refused(refusals: &[Refusal], warnings: &Markup) -> Markup {
    let text = |refusal: &Refusal| match refusal.hint() {
        "" => refusal.to_string(),
        hint => format!("{refusal}. Hint: {hint}"),
    };
    let texts: Vec<_> = refusals.iter().map(text).collect();
    html! {
        p.lead { "The plan is refused, so " code { "apply" } " would change nothing." }
        (notes(Tone::Danger, "Refused", &texts))
        (warnings)
    }
}

fn proposed(Proposal { changes, widenings }: &Proposal, warnings: &Markup) -> Markup {
    let widenings: Vec<_> = widenings.iter().map(ToString::to_string).collect();
    let rows: Vec<_> = changes.iter().map(row).collect();
    let destructive = changes.iter().filter(|change| change.impact == Impact::Destructive);
    let destructive: Vec<_> = destructive.map(row).collect();
    html! {
        @if changes.is_empty() { p.lead { "None. The cluster is as its file says." } }
        (notes(Tone::Warning, "Widens exposure", &widenings))
        (warnings)
        @if changes.len() > SHORT {
            // These are never folded away.
            @if !destructive.is_empty() { (table(&HEADER, &destructive)) }
            (tally(changes))
        }
        @if !changes.is_empty() { (listing("change", &HEADER, &rows)) }
    }
}

/// How many there are of each kind, for each action.
fn tally(changes: &[Summary]) -> Markup {
    let mut sorted: Vec<_> = changes.iter().map(|own| (own.action, own.kind.as_str())).collect();
    sorted.sort_unstable();
    html! {
        dl.tally {
            @for of_action in sorted.chunk_by(|a, b| a.0 == b.0) {
                dt { (of_action[0].0.to_string()) }
                dd {
                    @for same in of_action.chunk_by(|a, b| a.1 == b.1) {
                        span { b { (same.len()) } " " (same[0].1) } " "
                    }
                }
            }
        }
    }
}

fn row(change: &Summary) -> Markup {
    let impact = match change.impact {
        Impact::Additive => Markup::default(),
        Impact::Disruptive => badge(Tone::Warning, "disruptive"),
        Impact::Destructive => badge(Tone::Danger, "destructive"),
    };
    let is_future_address = change.action == Verb::Create
        && change.kind == "machine"
        && change.detail.parse::<Ipv4Addr>().is_ok();
    html! {
        td.short { (change.action.to_string()) }
        td.short { (change.kind) }
        td.name { (change.name) }
        td { (impact) " " @if !is_future_address { (prose(&change.detail)) } }
    }
}
