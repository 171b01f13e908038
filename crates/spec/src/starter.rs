//! The files that `kubewright init` writes.

use crate::{ClusterName, ProviderKind};

/// A short, commented, valid cluster file.
pub fn starter(provider: ProviderKind, name: &ClusterName) -> String {
    let template = match provider {
        ProviderKind::Local => include_str!("starters/local.yaml"),
        ProviderKind::Hosts => include_str!("starters/hosts.yaml"),
        ProviderKind::Aws => include_str!("starters/aws.yaml"),
        ProviderKind::Openstack => include_str!("starters/openstack.yaml"),
        ProviderKind::Outscale => include_str!("starters/outscale.yaml"),
    };
    // The serializer quotes names such as `null` and `no`.
    let name = serde_saphyr::to_string(name).expect("a name is a YAML string");
    template.replacen("CLUSTER_NAME", name.trim_end(), 1)
}
