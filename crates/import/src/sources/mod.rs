//! One reader for each tool.

pub(crate) mod k0sctl;
pub(crate) mod kubespray;
pub(crate) mod rke;
pub(crate) mod terraform;
