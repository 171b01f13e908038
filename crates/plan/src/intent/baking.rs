//! What goes into a seat's baked image.

use kubewright_node::{Digest, HostKind, NodeConfig};
use kubewright_spec::HookStage;

use super::{Hook, Intent};
use crate::{Oven, PinnedImage, Record, Seat};

#[derive(Debug, Clone)]
pub struct Recipe {
    /// Of all that the image holds. Seats with the same share one.
    pub contents: Digest,
    /// Of what a node cannot be given later. An upgrade changes only `contents`, and so replaces no machine.
    pub lineage: Digest,
}

impl Intent {
    pub fn bake_hooks<'a>(&'a self, seat: &'a Seat) -> impl Iterator<Item = &'a Hook> {
        self.hooks.iter().filter(|hook| hook.stage == HookStage::Bake && hook.seats.contains(seat))
    }

    /// Absent for a seat that the file does not have.
    pub fn recipe(&self, seat: &Seat, base: &PinnedImage) -> Option<Recipe> {
        let hooks: Vec<_> = self.bake_hooks(seat).map(|hook| &hook.version.digest).collect();
        let lineage = Digest::of(&(&base.id, hooks));
        let software = (&self.spec.kubernetes.version, self.offered_release());
        let (commands, user) =
            (&self.seats.get(seat)?.system.boot_commands, &self.spec.access.ssh.user);
        Some(Recipe { contents: Digest::of(&(&lineage, software, commands, user)), lineage })
    }

    pub fn oven_config(&self, record: &Record, oven: &Oven, host: HostKind) -> NodeConfig {
        let (name, address) = (oven.name.clone(), oven.address);
        NodeConfig { name, address, host, ..self.system_config(record, &oven.seat) }
    }
}
