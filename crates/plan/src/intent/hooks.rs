//! The user's playbooks and scripts.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kubewright_node::{Digest, HookVersion, Secret};
use kubewright_spec::{HookStage, KeyPath, Role};

use super::Reader;
use crate::Seat;

#[derive(Debug, Clone)]
pub struct Hook {
    pub version: HookVersion,
    pub stage: HookStage,
    pub body: HookBody,
    pub(crate) seats: BTreeSet<Seat>,
}

#[derive(Debug, Clone)]
pub enum HookBody {
    Script(Secret),
    Playbook(PathBuf),
}

pub(super) fn read(reader: &mut Reader<'_>) -> Vec<Hook> {
    let spec = &reader.file.spec;
    let mut hooks = Vec::new();
    for (index, hook) in spec.hooks.iter().enumerate() {
        let key = KeyPath::from(["hooks"]).index(index);
        let Some((body, digest)) = body(reader, &key, hook) else { continue };
        let takes =
            |role| hook.roles.contains(&role) || (hook.roles.is_empty() && hook.pools.is_empty());
        let pools =
            spec.pools.keys().filter(|pool| takes(Role::Worker) || hook.pools.contains(pool));
        let seats: BTreeSet<_> = pools
            .map(|pool| Seat::Pool(pool.to_string()))
            .chain(takes(Role::ControlPlane).then_some(Seat::ControlPlane))
            .collect();
        let is_baked = |seat: &Seat| seat.settings(spec).bake_image == Some(true);
        if hook.when == HookStage::Bake && !seats.iter().any(is_baked) {
            let message = "this hook would never run, since none of its nodes has `bakeImage`";
            reader.refuse(&key.key("when"), message, "set `bakeImage: true`, or use `before-join`");
        }
        let version = HookVersion { name: hook.name.clone(), digest };
        hooks.push(Hook { version, stage: hook.when, body, seats });
    }
    hooks
}

fn body(
    reader: &mut Reader<'_>,
    key: &KeyPath,
    hook: &kubewright_spec::Hook,
) -> Option<(HookBody, Digest)> {
    if let Some(path) = &hook.script {
        let script = reader.text(&key.key("script"), path)?;
        let digest = Digest::of_bytes(script.as_bytes());
        return Some((HookBody::Script(Secret::new(script)), digest));
    }
    let path = hook.ansible.as_ref()?;
    let found = (reader.inputs.playbook)(path);
    let (path, digest) = reader.readable(&key.key("ansible"), path, found)?;
    Some((HookBody::Playbook(path), digest))
}
