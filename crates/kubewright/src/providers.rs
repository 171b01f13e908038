//! The providers that are built, and the way to each.

use kubewright_local::{Local, Resources};
use kubewright_plan::Inventory;
use kubewright_spec::{ClusterFile, KeyPath, Problem, ProviderKind, Spec};
use object::Architecture;

use crate::agent_binary::Platform;
use crate::error::Result;
use crate::home;

pub(crate) use kubewright_local::KEYS;

pub(crate) const NODE_PLATFORM: Platform =
    Platform { cpu: Architecture::X86_64, glibc: kubewright_local::GLIBC };

/// Also refuses state kept elsewhere: a command that ignored that key would find no cluster.
pub(crate) fn check_built(file: &ClusterFile) -> Result<(), Vec<Problem>> {
    let kind = file.spec.provider.kind();
    let state = KeyPath::from(["state", "url"]);
    let problem = if kind != ProviderKind::Local {
        let key = KeyPath::from(["provider", kind.as_str()]);
        let message = format!("the {kind} provider is not built yet");
        file.problem(&key, message, "this version runs clusters on `local` alone")
    } else if file.keys().contains(&state) {
        let hint = "remove it; the state is kept in `.kubewright/` beside the cluster file";
        file.problem(&state, format!("`{state}` is not built yet"), hint)
    } else {
        return Ok(());
    };
    Err(vec![problem])
}

pub(crate) async fn connect(spec: &Spec) -> Result<Local> {
    Ok(Local::connect(spec, home::cache()?).await?)
}

/// What a provider that holds nothing would show.
pub(crate) fn empty() -> Inventory<Resources> {
    Inventory::of(Resources::default())
}
