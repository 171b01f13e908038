//! Node objects.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, Taint as ApiTaint};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt as _};
use kubewright_node::{KubernetesNode, Marks, NodeName, Taint, UNINITIALIZED};
use serde_json::{Map, Value, json};

use super::{admin, await_object, client};
use crate::paths;

/// Holds the marks that we last set, so that we can take them away and leave those of others.
const OUR_MARKS: &str = "kubewright/marks";

/// We have asked the cloud's controller to initialise a Node that is older than it.
const INTRODUCED: &str = "kubewright/introduced";
/// Every cloud's controller sets it.
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

/// The node controller lifts this a moment after the node reports Ready.
const NOT_READY: &str = "node.kubernetes.io/not-ready";

fn taints(node: &Node) -> impl Iterator<Item = &ApiTaint> {
    node.spec.iter().flat_map(|spec| spec.taints.iter().flatten())
}

fn plain(taint: &ApiTaint) -> Taint {
    Taint {
        key: taint.key.clone(),
        value: taint.value.clone().unwrap_or_default(),
        effect: taint.effect.clone(),
    }
}

pub(crate) fn pod_range(node: &Node) -> Option<ipnet::Ipv4Net> {
    node.spec.as_ref()?.pod_cidr.as_ref()?.parse().ok()
}

pub(super) fn describe(node: &Node) -> KubernetesNode {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let version = node.status.as_ref().and_then(|status| status.node_info.as_ref());
    let ours = node.annotations().get(OUR_MARKS).and_then(|text| serde_json::from_str(text).ok());
    KubernetesNode {
        ready: conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
        version: version
            .map(|info| info.kubelet_version.trim_start_matches('v').to_owned())
            .unwrap_or_default(),
        marks: Marks { labels: node.labels().clone(), taints: taints(node).map(plain).collect() },
        our_marks: ours.unwrap_or_default(),
        drained: node.annotations().contains_key(super::drain::DRAINED),
        is_introduced: node.labels().contains_key(INSTANCE_TYPE)
            || node.annotations().contains_key(INTRODUCED),
        pods: pod_range(node),
    }
}

pub(crate) async fn mark(name: &NodeName, wanted: &Marks) -> Result<()> {
    patch(name, |node| marks_patch(node, wanted)).await
}

pub(crate) async fn set_uninitialized(name: &NodeName, is_set: bool) -> Result<()> {
    patch(name, |node| {
        let others =
            taints(node).filter(|taint| taint.key != UNINITIALIZED).map(|taint| json!(taint));
        let own =
            is_set.then(|| json!({"key": UNINITIALIZED, "value": "true", "effect": "NoSchedule"}));
        let annotations = json!({INTRODUCED: is_set.then_some("true")});
        Ok(json!({
            "metadata": {"resourceVersion": node.resource_version(), "annotations": annotations},
            "spec": {"taints": others.chain(own).collect::<Value>()},
        }))
    })
    .await
}

async fn patch(name: &NodeName, change: impl Fn(&Node) -> Result<Value>) -> Result<()> {
    let api: Api<Node> = Api::all(admin().await?);
    loop {
        let node =
            await_object(&format!("{name} to register"), api.clone(), name.as_str(), |_| true)
                .await?;
        match api.patch(name.as_str(), &PatchParams::default(), &Patch::Merge(change(&node)?)).await
        {
            // A new Node is busy: the kubelet and two controllers write to it.
            Err(kube::Error::Api(status)) if status.is_conflict() => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
}

fn marks_patch(node: &Node, wanted: &Marks) -> Result<Value> {
    let KubernetesNode { marks, our_marks, .. } = describe(node);
    let next = marks.changed(&our_marks, wanted);
    let labels: Map<String, Value> = our_marks
        .labels
        .keys()
        .chain(wanted.labels.keys())
        .map(|key| (key.clone(), json!(next.labels.get(key))))
        .collect();
    // A taint that stays keeps the time at which it was added, from which evictions count.
    let as_it_is =
        |taint: &Taint| taints(node).find(|live| plain(live) == *taint).map(|live| json!(live));
    let taints: Value =
        next.taints.iter().map(|taint| as_it_is(taint).unwrap_or_else(|| json!(taint))).collect();
    Ok(json!({
        "metadata": {
            "resourceVersion": node.resource_version(),
            "labels": labels,
            "annotations": {OUR_MARKS: serde_json::to_string(wanted)?},
        },
        "spec": {"taints": taints},
    }))
}

pub(crate) async fn forget(name: &NodeName) -> Result<()> {
    match Api::<Node>::all(admin().await?).delete(name.as_str(), &DeleteParams::default()).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        outcome => Ok(outcome.map(drop)?),
    }
}

/// With the kubelet's own credentials, which are all that a worker has.
pub(crate) async fn await_own_readiness(name: &NodeName) -> Result<()> {
    let nodes = Api::all(client(paths::KUBELET_KUBECONFIG).await?);
    let what = format!("{name} to be Ready");
    await_object(&what, nodes, name.as_str(), |node| describe(node).ready).await.map(drop)
}

/// From the API server's cache.
pub(crate) async fn list() -> Result<BTreeMap<NodeName, KubernetesNode>> {
    let nodes = Api::<Node>::all(admin().await?).list(&ListParams::default().match_any()).await?;
    Ok(nodes.iter().map(|node| (NodeName::new(node.name_any()), describe(node))).collect())
}

pub(crate) async fn await_schedulable(name: &NodeName) -> Result<()> {
    let api = Api::all(admin().await?);
    let is_ready =
        |node: &Node| describe(node).ready && taints(node).all(|taint| taint.key != NOT_READY);
    let what = format!("{name} to be Ready");
    if describe(&await_object(&what, api.clone(), name.as_str(), is_ready).await?)
        .awaits_cloud_controller()
    {
        let what = format!("the cloud's controller to initialise {name}");
        await_object(&what, api, name.as_str(), |node| !describe(node).awaits_cloud_controller())
            .await?;
    }
    Ok(())
}
