//! Describes the cluster as its API shows it.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::core::v1::{ConfigMap, Node, PodTemplateSpec};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::ListParams;
use kube::{Api, ResourceExt as _};
use kubewright_node::{Addon, BackupLog, ClusterReport, Digest, Fact, NodeName};

use super::essentials::{DIGEST_ANNOTATION, has_ready_pod};
use super::setup::MARKER;
use super::{SYSTEM, admin, nodes};
use crate::{addons, backups, disk, probe, wait};

pub(crate) async fn survey() -> Result<ClusterReport> {
    let cluster = wait::within("the API server", Duration::from_secs(30), Box::pin(read_cluster()));
    let cluster = cluster.await?;
    let installed = probe::fact(addons::survey().await);
    Ok(ClusterReport { installed, ..cluster })
}

async fn read_cluster() -> Result<ClusterReport> {
    let client = admin().await?;
    let marker = Api::<ConfigMap>::namespaced(client.clone(), SYSTEM).get_opt(MARKER).await?;
    let kube_proxy =
        Api::<DaemonSet>::namespaced(client.clone(), SYSTEM).get_opt("kube-proxy").await?;
    let coredns = Api::<Deployment>::namespaced(client.clone(), SYSTEM).get_opt("coredns").await?;
    let policies = Api::<NetworkPolicy>::all(client.clone())
        .list_metadata(&ListParams::default().limit(1))
        .await?;
    let nodes = Api::<Node>::all(client).list(&ListParams::default()).await?;

    let dns_ready = coredns.as_ref().is_some_and(has_ready_pod);
    let templates = [
        (Addon::KubeProxy, kube_proxy.and_then(|set| set.spec).map(|spec| spec.template)),
        (Addon::Coredns, coredns.and_then(|deployment| deployment.spec).map(|spec| spec.template)),
    ];
    Ok(ClusterReport {
        set_up: marker.and_then(|marker| marker.data?.remove("digest")).map(Digest::new),
        nodes: nodes
            .iter()
            .map(|node| (NodeName::new(node.name_any()), nodes::describe(node)))
            .collect(),
        addons: templates
            .into_iter()
            .filter_map(|(addon, template)| Some((addon, digest(template?)?)))
            .collect(),
        installed: Fact::Absent,
        dns_ready,
        has_network_policies: !policies.items.is_empty(),
        backups: backups::log(&disk::config()?).await.unwrap_or_else(|error| BackupLog {
            newest: None,
            failure: Some(format!("cannot read the log of backups: {error:#}")),
        }),
    })
}

fn digest(template: PodTemplateSpec) -> Option<Digest> {
    template.metadata?.annotations?.remove(DIGEST_ANNOTATION).map(Digest::new)
}
