//! The matrix of who reaches what.

use kubewright_exposure::{Cell, Finding, Map, Source, findings, table};
use maud::{Markup, html};

use crate::Report;
use crate::parts::{SHORT, Tone, folded, notes};

#[derive(PartialEq)]
struct Analysis {
    cells: Vec<Cell>,
    findings: Vec<Finding>,
}

pub(crate) fn render(report: &Report<'_>) -> Markup {
    html! {
        section id="exposure" {
            h2 { "Exposure" }
            @if let Some(planned) = &report.planned_map {
                (views(planned, report.live_map.as_ref()))
            } @else {
                p.lead {
                    "The " (report.spec.provider.kind().as_str())
                    " provider has no security groups or routes to analyse."
                }
            }
        }
    }
}

/// Two matrices only where the plan makes a difference.
fn views(planned: &Map, live: Option<&Map>) -> Markup {
    let (after, now) = (Analysis::of(planned), live.map(Analysis::of));
    let mut caveats = planned.caveats.clone();
    let more = live.into_iter().flat_map(|live| &live.caveats);
    caveats.extend(more.filter(|own| !planned.caveats.contains(own)).cloned());
    html! {
        p.lead { "Who reaches which ports, by the security groups, routes and load balancers." }
        @if let Some(now) = now.as_ref().filter(|now| **now != after) {
            h3 { "Now" }
            (now.render())
            h3 { "As planned" }
        }
        (after.render())
        (notes(Tone::Plain, "Note", &caveats))
    }
}

impl Analysis {
    fn of(map: &Map) -> Self {
        Self { cells: table(map), findings: findings(map) }
    }

    fn render(&self) -> Markup {
        let told = |is_grave: bool| -> Vec<String> {
            let found = self.findings.iter().filter(|own| own.is_grave == is_grave);
            found.map(ToString::to_string).collect()
        };
        let rows: Vec<&[Cell]> = self.cells.chunk_by(|a, b| a.from == b.from).collect();
        let is_range = |row: &[Cell]| {
            row[0].from != Source::INTERNET && matches!(row[0].from, Source::Range(_))
        };
        let (ranges, others): (Vec<&[Cell]>, Vec<&[Cell]>) =
            rows.iter().copied().partition(|row| is_range(row));
        html! {
            (notes(Tone::Danger, "Danger", &told(true)))
            (notes(Tone::Warning, "Warning", &told(false)))
            @if ranges.len() > SHORT {
                (matrix(&others))
                (folded(&format!("From {} ranges", ranges.len()), &matrix(&ranges)))
            } @else {
                (matrix(&rows))
            }
        }
    }
}

fn matrix(rows: &[&[Cell]]) -> Markup {
    let columns = rows.first().copied().unwrap_or_default();
    html! {
        table.matrix {
            thead {
                tr {
                    th scope="col" { "From" }
                    @for cell in columns { th scope="col" { "To " (cell.to.to_string()) } }
                }
            }
            tbody {
                @for row in rows.iter().copied() {
                    tr {
                        th scope="row" { (row[0].from.to_string()) }
                        @for cell in row { (ports(cell)) }
                    }
                }
            }
        }
    }
}

fn ports(cell: &Cell) -> Markup {
    let class = if cell.from == Source::INTERNET { "ports wide" } else { "ports" };
    html! {
        td data-to=(cell.to.to_string()) {
            @if cell.reach.is_empty() { small { "closed" } }
            @for word in cell.reach.words() { code class=(class) { (word.replace(',', ", ")) } " " }
        }
    }
}
