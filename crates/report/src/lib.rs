//! One self-contained page for a reviewer. Nothing here does I/O or reads a clock.
//!
//! The templates escape all that they are given. Only the style sheet goes in as it is.

mod parts;
mod sections;
mod tiles;

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubewright_exposure::{Cell, Map};
use kubewright_node::{Certificate, NodeName};
use kubewright_plan::{Health, Machine, Refusal, Roster, Summary};
use kubewright_spec::Spec;
use maud::{DOCTYPE, PreEscaped, html};

use crate::sections::{backups, certificates, changes, exposure, health, overview, topology};

/// How every report begins, and no other file.
pub const SIGNATURE: &str = concat!(
    r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta name="generator" content="kubewright report">"#,
);
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
const STYLE: &str = include_str!("style.css");

pub struct Report<'a> {
    pub spec: &'a Spec,
    pub made: Timestamp,
    pub basis: Basis,
    /// The nodes that the file asks for.
    pub roster: Roster,
    /// The nodes' machines that exist.
    pub machines: BTreeMap<NodeName, Machine>,
    /// Present on a cloud.
    pub planned_map: Option<Map>,
    /// Present on a cloud, for a cluster that has a state.
    pub live_map: Option<Map>,
    pub plan: Result<Proposal, Vec<Refusal>>,
    pub warnings: Vec<String>,
}

/// What was looked at.
pub enum Basis {
    /// The cluster file alone.
    Offline,
    /// The provider too. There is no state yet.
    FirstPlan,
    Live(Box<Condition>),
}

pub struct Condition {
    pub health: Health,
    /// The first to expire first.
    pub certificates: Vec<(NodeName, Certificate)>,
}

/// A plan that may run.
pub struct Proposal {
    pub changes: Vec<Summary>,
    pub widenings: Vec<Cell>,
}

impl Report<'_> {
    pub fn page(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="generator" content="kubewright report";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.spec.name.as_str()) " · kubewright report" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    (overview::render(self))
                    main {
                        (topology::render(self))
                        (exposure::render(self))
                        (changes::render(self))
                        @if let Some(condition) = self.condition() {
                            (health::render(&condition.health))
                            (certificates::render(&condition.certificates, self.made))
                            (backups::render(self, &condition.health))
                        }
                    }
                }
            }
        };
        page.into_string()
    }

    fn condition(&self) -> Option<&Condition> {
        match &self.basis {
            Basis::Live(condition) => Some(condition),
            Basis::Offline | Basis::FirstPlan => None,
        }
    }
}
