//! The verdict of `status`.

use kubewright_plan::{Health, NodeHealth};
use maud::{Markup, html};

use crate::parts::{Tone, badge, facts, listing, notes};
use crate::tiles::real;

const HEADER: [&str; 5] = ["Node", "State", "Role", "Version", "Address"];

pub(crate) fn render(health: &Health) -> Markup {
    let mut pairs = Vec::new();
    pairs.extend(health.api.clone().map(|api| ("API", api)));
    if let Some(etcd) = &health.etcd {
        let text = format!("{} of {} members healthy", etcd.healthy_members, etcd.members);
        pairs.push(("etcd", text));
    }
    let mut nodes: Vec<_> = health.nodes.iter().collect();
    nodes.sort_by_key(|node| node.ready);
    let rows: Vec<_> = nodes.into_iter().map(row).collect();
    html! {
        section id="health" {
            h2 { "Health" }
            (notes(Tone::Danger, "Problem", &health.problems))
            (notes(Tone::Warning, "Warning", &health.warnings))
            (facts(&pairs))
            (listing("node", &HEADER, &rows))
        }
    }
}

fn row(node: &NodeHealth) -> Markup {
    let (tone, state) =
        if node.ready { (Tone::Good, "ready") } else { (Tone::Danger, "not ready") };
    html! {
        td.name { (node.name.as_str()) }
        td.short { (badge(tone, state)) }
        td { (node.role.to_string()) @if let Some(pool) = &node.pool { " in " (pool) } }
        td { (node.version.as_deref().unwrap_or_default()) }
        td.short { @if let Some(address) = real(node.address) { (address.to_string()) } }
    }
}
