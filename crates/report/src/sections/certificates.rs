//! When the control planes' certificates expire.

use jiff::Timestamp;
use kubewright_node::{Certificate, NodeName};
use maud::{Markup, html};

use crate::parts::{Tone, badge, count, facts, listing};

const HEADER: [&str; 4] = ["Certificate", "Node", "Expires", "Left"];

pub(crate) fn render(all: &[(NodeName, Certificate)], now: Timestamp) -> Markup {
    let first = |label: &'static str, authority: bool| {
        let (node, found) = all.iter().find(|(_, own)| own.authority == authority)?;
        Some((label, format!("{}: {} on {node}", day(found), found.name)))
    };
    let firsts = [first("First leaf to expire", false), first("First CA to expire", true)];
    let firsts: Vec<_> = firsts.into_iter().flatten().collect();
    let rows: Vec<_> = all.iter().map(|(node, own)| row(node, own, now)).collect();
    html! {
        section id="certificates" {
            h2 { "Certificates" }
            @if all.is_empty() {
                p.lead { "Unknown: no control plane has listed its certificates." }
            } @else {
                (facts(&firsts))
                (listing("certificate", &HEADER, &rows))
            }
        }
    }
}

fn day(certificate: &Certificate) -> String {
    certificate.expires.strftime("%F").to_string()
}

fn row(node: &NodeName, certificate: &Certificate, now: Timestamp) -> Markup {
    let days = usize::try_from(now.duration_until(certificate.expires).as_hours() / 24).ok();
    html! {
        td.name { (certificate.name) @if certificate.authority { " (CA)" } }
        td { (node.as_str()) }
        td.short { (day(certificate)) }
        td.short {
            @if let Some(days) = days.filter(|_| certificate.expires > now) {
                (count(days, "day"))
            } @else {
                (badge(Tone::Danger, "expired"))
            }
        }
    }
}
