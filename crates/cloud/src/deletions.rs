//! Deletions, each kind after those that use it.

use kubewright_plan::{Draft, StepId, Summary};

/// The first step waits for more than these, and the others for that step. Otherwise the plan
/// would grow with the square of the nodes.
const MOST_AWAITED: usize = 32;

/// Adds steps that run side by side after the `earlier` ones. Gives those that the next wait for.
pub fn delete_after<Change>(
    earlier: Vec<StepId>,
    deletions: impl Iterator<Item = (Change, Summary)>,
    draft: &mut Draft<Change>,
) -> Vec<StepId> {
    let mut steps: Vec<StepId> = Vec::new();
    for (change, summary) in deletions {
        let after = match steps.first() {
            Some(first) if earlier.len() > MOST_AWAITED => vec![*first],
            _ => earlier.clone(),
        };
        steps.push(draft.change(change, summary, after));
    }
    if steps.is_empty() { earlier } else { steps }
}
