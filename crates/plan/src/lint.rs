//! Checks a plan against the safety rules, with none of the planner's own logic.

use kubewright_node::{Fact, NodeReport};

use crate::{Action, Formation, Infrastructure, Inventory, NodeAction, Plan, Record, Stage, Step};

/// The rule that this round of the plan would break. That is a bug in the planner.
pub fn lint<I: Infrastructure>(
    plan: &Plan<I::Change>,
    record: Option<&Record>,
    inventory: &Inventory<I>,
) -> Result<(), String> {
    let formation = record.map(|record| &record.formation);
    let is_formed = matches!(formation, Some(Formation::Formed { .. }));
    let proves_unformed = |report: &Fact<NodeReport>| {
        report.present().is_some_and(|report| !report.phase().is_live())
    };
    let may_found = !is_formed
        && inventory
            .machines
            .keys()
            .all(|node| inventory.reports.get(node).is_some_and(proves_unformed));

    let after_identity = following(plan, |action| matches!(action, Action::CreateIdentity));
    let after_commit = following(plan, |action| matches!(action, Action::Commit));
    let after_record = following(plan, |action| matches!(action, Action::RecordFounders));

    for (id, step) in plan.round() {
        let broken = match &step.action {
            _ if step.after.iter().any(|earlier| *earlier >= id) => "depends on a later step",
            Action::CreateIdentity if record.is_some() => "would give the cluster a new CA",
            Action::Provider(_) if record.is_none() && !after_identity[id.0] => {
                "comes before the cluster has an id"
            }
            Action::Node(_, NodeAction::Reset | NodeAction::Found) | Action::RecordFounders
                if !may_found =>
            {
                "could start over on a formed cluster"
            }
            Action::InstallSoftware(node, _)
                if inventory.reports.get(node).is_none_or(|report| !proves_unformed(report)) =>
            {
                "could replace the software of a live node"
            }
            Action::Node(_, NodeAction::Found) if !after_record[id.0] => {
                "comes before the founders are recorded"
            }
            Action::Node(_, NodeAction::Join | NodeAction::MarkFormed) | Action::Cluster { .. }
                if !is_formed && !after_commit[id.0] =>
            {
                "comes before the commit point"
            }
            Action::EraseState
                if step.stage != Stage::Cluster || !inventory.machines.is_empty() =>
            {
                "would forget a cluster that still has machines"
            }
            _ => continue,
        };
        return Err(format!("the step \"{}\" {broken}", step.summary));
    }
    Ok(())
}

/// For each step, whether it waits for a step of this kind, directly or not.
fn following<Change>(plan: &Plan<Change>, kind: impl Fn(&Action<Change>) -> bool) -> Vec<bool> {
    let mut follows: Vec<bool> = Vec::with_capacity(plan.steps.len());
    for Step { after, .. } in &plan.steps {
        let waits = after.iter().any(|id| {
            follows.get(id.0).is_some_and(|&does| does || kind(&plan.steps[id.0].action))
        });
        follows.push(waits);
    }
    follows
}
