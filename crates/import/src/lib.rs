//! Turns another tool's cluster definition into a `hosts` cluster file. It touches no machine.
//!
//! A source takes keys out of its file and puts them in a `Definition`. Whatever it leaves is
//! reported by name, so nothing is dropped silently and no value is repeated.

mod ansible;
mod definition;
mod files;
mod nodes;
mod render;
mod section;
mod sources;

use std::path::Path;

use kubewright_node::Failure;

use crate::definition::Definition;

#[expect(clippy::cast_possible_truncation, reason = "it is a few thousand")]
const MAX_NODES: usize = kubewright_spec::MAX_NODES as usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Rke,
    Kubespray,
    K0sctl,
    Terraform,
}

#[derive(Debug)]
pub struct Import {
    /// A valid cluster file, with the notes as comments.
    pub text: String,
    /// What was changed, or not carried over.
    pub notes: Vec<String>,
}

pub fn import(tool: Tool, path: &Path) -> Result<Import, Failure> {
    let mut definition = Definition::default();
    match tool {
        Tool::Rke => sources::rke::read(path, &mut definition),
        Tool::Kubespray => sources::kubespray::read(path, &mut definition),
        Tool::K0sctl => sources::k0sctl::read(path, &mut definition),
        Tool::Terraform => sources::terraform::read(path, &mut definition),
    }?;
    nodes::seat(&mut definition, path)?;
    render::finish(definition, path)
}

fn wrong_kind(path: &Path, kind: &str) -> Failure {
    Failure::permanent(format!("{} is not {kind}", path.display())).with_hint(
        "`import` takes `rke`, `kubespray`, `k0sctl` or `terraform`, and then that tool's file",
    )
}
