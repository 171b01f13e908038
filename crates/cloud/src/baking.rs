//! Baked images. An oven, a temporary machine, is given the software and the `bake` hooks, and is
//! then sealed. A cloud only has to launch it, and to make an image of its disk.

use std::net::Ipv4Addr;

use kubewright_node::{Failure, NodeName};
use kubewright_plan::{Draft, Intent, Oven, PinnedImage, Recipe, Seat, StepId, Summary, Verb};

use crate::Reach;

/// The name of the ovens' security group.
pub const OVENS: &str = "bake";
/// The tag that tells how far the sealing of an oven has come.
pub const SEAL_KEY: &str = "kubewright.seal";
pub const SEALING: &str = "begun";
pub const SEALED: &str = "done";
const HASH_LENGTH: usize = 16;
const SCRIPT: &str = include_str!("../scripts/seal.sh");

/// Unlike a node's, the name has no dash.
pub fn is_oven(machine: &str) -> bool {
    machine.split_once('.').is_some_and(|(start, _)| start == OVENS)
}

/// The image that a seat's machines boot from.
#[derive(Debug, Clone)]
pub struct Bake {
    /// Of the image and of its oven: the hash of its contents.
    pub name: NodeName,
    pub recipe: Recipe,
    pub seat: Seat,
    pub base: PinnedImage,
}

impl Bake {
    /// Absent without `bakeImage`.
    pub fn of(intent: &Intent, seat: &Seat, base: &PinnedImage) -> Option<Self> {
        seat.settings(&intent.spec).bake_image.filter(|is_on| *is_on)?;
        let recipe = intent.recipe(seat, base)?;
        let name = NodeName::new(format!("{OVENS}.{}", &recipe.contents.as_str()[..HASH_LENGTH]));
        Some(Self { name, recipe, seat: seat.clone(), base: base.clone() })
    }

    /// The step that fills its oven. The address is absent while that is yet to be made.
    pub fn propose<Change>(
        &self,
        intent: &Intent,
        address: Option<Ipv4Addr>,
        draft: &mut Draft<Change>,
    ) -> StepId {
        let hooks =
            intent.bake_hooks(&self.seat).map(|hook| format!("the hook {}", hook.version.name));
        let software = format!("Kubernetes {}", intent.spec.kubernetes.version);
        let contents: Vec<_> =
            [software, "containerd".to_owned()].into_iter().chain(hooks).collect();
        let summary =
            Summary::new(Verb::Create, "software", &self.name).with_detail(contents.join(", "));
        let (name, seat, cpu) = (self.name.clone(), self.seat.clone(), self.base.cpu);
        draft.bake(
            Oven { name, address: address.unwrap_or(Ipv4Addr::UNSPECIFIED), seat, cpu },
            summary,
        )
    }
}

impl Reach {
    /// It cannot be reached afterwards, so one whose sealing was cut short is thrown away.
    pub async fn seal(&self, oven: &NodeName, user: &str) -> Result<(), Failure> {
        let output =
            self.exec(oven, &["sh", "-c", SCRIPT, "seal", user], tokio::io::empty()).await?;
        if output.status == 0 {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Failure::permanent(format!("cannot clear the identity of {oven}: {}", said.trim())))
    }
}
