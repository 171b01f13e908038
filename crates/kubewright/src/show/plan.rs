//! A plan, for people and as JSON.

use kubewright_exposure::Cell;
use kubewright_plan::{Impact, Plan, Summary};
use kubewright_spec::ClusterName;
use serde::Serialize;

use super::{count, table};

#[derive(Serialize)]
pub(crate) struct PlanReport<'a> {
    pub(crate) name: &'a ClusterName,
    pub(crate) changes: Vec<&'a Summary>,
    pub(crate) widenings: &'a [Cell],
    pub(crate) warnings: &'a [String],
}

impl<'a> PlanReport<'a> {
    pub(crate) fn of<Change>(name: &'a ClusterName, plan: &'a Plan<Change>) -> Self {
        Self {
            name,
            changes: plan.changes().collect(),
            widenings: &plan.widenings,
            warnings: &plan.warnings,
        }
    }

    pub(crate) fn count_of(&self, impact: Impact) -> usize {
        self.changes.iter().filter(|change| change.impact == impact).count()
    }

    fn widening(&self) -> Option<String> {
        let ways: Vec<_> = self.widenings.iter().map(ToString::to_string).collect();
        (!ways.is_empty()).then(|| format!("This widens exposure: {}.", ways.join("; ")))
    }

    pub(super) fn summary(&self) -> String {
        if self.changes.is_empty() {
            return format!("No changes to the cluster {}.", self.name);
        }
        format!(
            "{} to the cluster {}: {} disruptive, {} destructive.",
            count(self.changes.len(), "change"),
            self.name,
            self.count_of(Impact::Disruptive),
            self.count_of(Impact::Destructive),
        )
    }

    pub(crate) fn text(&self) -> String {
        if self.changes.is_empty() {
            return self.summary();
        }
        let widening = self.widening().map(|line| line + "\n").unwrap_or_default();
        format!("{}\n{widening}{}", changes(&self.changes), self.summary())
    }
}

pub(super) fn changes(changes: &[&Summary]) -> String {
    table(changes.iter().map(|change| {
        let impact = match change.impact {
            Impact::Additive => "",
            Impact::Disruptive => "(disruptive) ",
            Impact::Destructive => "(destructive) ",
        };
        let Summary { action, kind, name, detail, .. } = change;
        [format!("  {action}"), kind.clone(), name.clone(), format!("{impact}{detail}")]
    }))
}
