//! A provider's changes, sorted into stages. A change that needs another's id is in a later stage,
//! and so follows from a listing that has that id.

use std::collections::BTreeMap;

use kubewright_plan::{Draft, Summary};

pub struct Stages<Stage, Change>(BTreeMap<Stage, Vec<(String, Change, Summary)>>);

impl<Stage, Change> Default for Stages<Stage, Change> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Stage: Ord, Change> Stages<Stage, Change> {
    /// Within a stage, the steps of one queue run in turn.
    pub fn add(&mut self, stage: Stage, queue: &impl ToString, change: Change, summary: Summary) {
        self.0.entry(stage).or_default().push((queue.to_string(), change, summary));
    }

    /// Takes the chosen stages out.
    pub fn write_to(&mut self, draft: &mut Draft<Change>, is_chosen: impl Fn(&Stage) -> bool) {
        for (_, steps) in self.0.extract_if(.., |stage, _| is_chosen(stage)) {
            let mut last = BTreeMap::new();
            for (queue, change, summary) in steps {
                let step = draft.change(change, summary, last.get(&queue).copied());
                last.insert(queue, step);
            }
            draft.next_stage();
        }
    }
}
