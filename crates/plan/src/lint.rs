//! Checks a plan against the safety rules, with none of the planner's own logic.

use kubewright_node::etcd::Operation;
use kubewright_node::{Fact, NodeReport, Phase, Role};

use crate::{
    Action, ClusterAction, Formation, Infrastructure, Inventory, NodeAction, Plan, RancherAction,
    Record, Step,
};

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

    let is_restoring = matches!(formation, Some(Formation::Restoring(_)));
    let may_restore = is_restoring
        && inventory.machines.iter().all(|(node, machine)| {
            machine.seat.role() == Role::Worker
                || inventory.report(node).is_some_and(|report| *report.phase() == Phase::Idle)
        });
    lint_members(plan, formation, inventory)?;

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
            Action::Forecast => "is only a forecast",
            Action::Node(_, NodeAction::Reset | NodeAction::Found)
                if !may_found || is_restoring =>
            {
                "could start over on a formed cluster"
            }
            Action::RecordFounders if !may_found && !may_restore => {
                "could start over on a formed cluster"
            }
            Action::Node(_, NodeAction::Halt) if !is_restoring => "comes outside a restore",
            Action::Node(_, NodeAction::Restore) if !may_restore => {
                "comes while an old control plane may run"
            }
            Action::InstallSoftware(node, _)
                if inventory.reports.get(node).is_none_or(|report| !proves_unformed(report)) =>
            {
                "could replace the software of a live node"
            }
            Action::Node(_, NodeAction::Found | NodeAction::Restore) if !after_record[id.0] => {
                "comes before the founders are recorded"
            }
            Action::Node(_, NodeAction::Join | NodeAction::MarkFormed)
            | Action::Cluster { .. }
            | Action::Addon { .. }
            | Action::Rancher(RancherAction::Register { .. })
                if !is_formed && !after_commit[id.0] =>
            {
                "comes before the commit point"
            }
            Action::EraseState if plan.round().count() > 1 || !inventory.machines.is_empty() => {
                "would forget a cluster that still has machines"
            }
            _ => continue,
        };
        return Err(format!("the step \"{}\" {broken}", step.summary));
    }
    Ok(())
}

/// At most one member of etcd changes or restarts in a round, and only if etcd can bear it.
fn lint_members<I: Infrastructure>(
    plan: &Plan<I::Change>,
    formation: Option<&Formation>,
    inventory: &Inventory<I>,
) -> Result<(), String> {
    let control_plane = |node| {
        let machine = inventory.machines.get(node).filter(|m| m.seat.role() == Role::ControlPlane);
        machine.map(|machine| machine.address)
    };
    let mut operations = plan.round().filter_map(|(id, step)| {
        let (operation, member) = match &step.action {
            Action::Node(node, NodeAction::JoinControlPlane) => {
                (Operation::Add, control_plane(node)?)
            }
            Action::Node(node, NodeAction::Leave) => (Operation::Remove, control_plane(node)?),
            Action::Node(node, NodeAction::Restart(_)) => {
                (Operation::Restart, control_plane(node)?)
            }
            Action::Cluster { action: ClusterAction::RemoveMember(member), .. } => {
                (Operation::Remove, *member)
            }
            _ => return None,
        };
        Some((id, &step.summary, operation, member))
    });
    let Some((id, step, operation, member)) = operations.next() else { return Ok(()) };
    let Some(Formation::Formed { etcd, .. }) = formation else {
        return Err(format!("the step \"{step}\" comes before the commit point"));
    };
    if let Some((_, other, ..)) = operations.next() {
        return Err(format!("the steps \"{step}\" and \"{other}\" would run at once"));
    }
    let is_snapshot =
        |action: &_| matches!(action, &Action::Cluster { action: ClusterAction::Snapshot, .. });
    if operation != Operation::Restart && !following(plan, is_snapshot)[id.0] {
        return Err(format!("the step \"{step}\" comes with no snapshot"));
    }
    let members = inventory.membership(etcd).unwrap_or_default();
    let verdict = members.allows(operation, member, &inventory.healthy_voters(etcd));
    verdict.map_err(|hazard| format!("the step \"{step}\" comes while {hazard}"))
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
