//! Asks Ansible's check mode what the playbooks would change on nodes that have had them.

use kubewright_node::NodeName;
use kubewright_plan::{HookBody, Intent};
use kubewright_spec::HookStage;
use kubewright_store::Backend;

use crate::{Engine, Error, Provider, observe};

impl<P: Provider, B: Backend + Clone> Engine<'_, P, B> {
    /// Later plans run a hook again where it has drifted, once.
    pub async fn check_hooks(&self, intent: &Intent) -> Result<(), Error> {
        let Some(record) = self.record().await else { return Ok(()) };
        let inventory = observe(self.provider, Some(&record)).await?;
        let intent = &intent.with_roster(inventory.roster(&intent.spec));
        for hook in intent.hooks.iter().filter(|hook| hook.stage != HookStage::Bake) {
            let (HookBody::Playbook(playbook), name) = (&hook.body, &hook.version.name) else {
                continue;
            };
            let has_had = |node: &&NodeName| {
                inventory.report(node).is_some_and(|report| report.has_had(&hook.version))
            };
            let nodes: Vec<_> = intent.nodes_of(hook).filter(has_had).cloned().collect();
            let failed = |source| Error::HookCheck { hook: name.clone(), source };
            let directory = self.provider.directory(&record).map_err(failed)?;
            let outcomes = kubewright_hooks::check(playbook, &directory, &nodes).await;
            for (node, outcome) in outcomes.map_err(failed)? {
                let tasks = outcome.map_err(failed)?;
                if !tasks.is_empty() {
                    self.hook_drift.borrow_mut().insert((name.clone(), node), tasks);
                }
            }
        }
        Ok(())
    }
}
