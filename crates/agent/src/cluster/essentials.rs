//! kube-proxy and CoreDNS: kubeadm's manifests, adjusted and applied.

use std::time::Duration;

use anyhow::{Context as _, Result};
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use kube::Api;
use kubewright_node::{Addon, ControlPlane, Dns, Failure, Release};
use serde_json::{Value, json};

use super::{SYSTEM, admin, apply, await_object};
use crate::logs::PodLog;
use crate::render::kubeadm::without_expansion;
use crate::{disk, paths, process, wait};

/// On the workload's pod template, so that a change also replaces the pods.
pub(super) const DIGEST_ANNOTATION: &str = "kubewright/digest";

const CONTAINER: &str = "/spec/template/spec/containers/0";

/// A node that is down holds a rollout up for good, so the wait for one ends without an error.
const ROLLOUT: Duration = Duration::from_mins(1);

pub(crate) async fn install(addon: Addon) -> Result<()> {
    let config = disk::config()?;
    let phase = [
        "init",
        "phase",
        "addon",
        &addon.to_string(),
        "--print-manifest",
        "--config",
        paths::KUBEADM_CONFIG,
    ];
    let mut manifests = manifests_in(&process::run("kubeadm", &phase).await?.stdout)?;
    let position = manifests.iter().position(|manifest| manifest.pointer(CONTAINER).is_some());
    let mut workload = manifests.remove(position.context("kubeadm printed no workload")?);
    workload["spec"]["template"]["metadata"]["annotations"][DIGEST_ANNOTATION] =
        json!(config.addon_digest(addon));

    let control_plane = config.control_plane.as_ref().context("the node is not a control plane")?;
    match addon {
        Addon::KubeProxy => add_kube_proxy_flags(control_plane, &mut workload),
        Addon::Coredns => {
            adjust_coredns(&control_plane.dns, &mut workload);
            fit_corefile(&config.release, &mut manifests);
        }
    }
    for manifest in &mut manifests {
        // kubeadm gives the Service one for the sake of its own updates.
        manifest["metadata"]["resourceVersion"].take();
    }

    let client = admin().await?;
    try_join_all(manifests.into_iter().map(|manifest| apply(&client, manifest))).await?;
    let (daemons, name) = (Api::<DaemonSet>::namespaced(client.clone(), SYSTEM), addon.to_string());
    let rolls = addon == Addon::KubeProxy && daemons.get_opt(&name).await?.is_some();
    // The workload goes last: its digest says that the add-on is complete.
    apply(&client, workload).await?;
    if rolls {
        // Or the command would end between two nodes' turns, and the next would be found without it.
        let rollout = Box::pin(await_object("the rollout", daemons, &name, has_rolled_out));
        let _ = wait::within("the rollout", ROLLOUT, rollout).await;
    }
    Ok(())
}

fn has_rolled_out(daemons: &DaemonSet) -> bool {
    daemons.status.as_ref().is_some_and(|status| {
        let all = Some(status.desired_number_scheduled);
        status.observed_generation >= daemons.metadata.generation
            && (status.updated_number_scheduled, status.number_available) == (all, all)
    })
}

/// Notes on patches come first, and the separator before a patched workload lacks its line break.
fn manifests_in(printed: &str) -> Result<Vec<Value>> {
    let (_, documents) = printed.split_once("---").context("kubeadm printed no manifest")?;
    Ok(serde_saphyr::from_multiple(&documents.replace("\n---", "\n---\n"))?)
}

fn add_kube_proxy_flags(control_plane: &ControlPlane, workload: &mut Value) {
    let pod = &mut workload["spec"]["template"]["spec"];
    let users = control_plane.kube_proxy.arguments.iter();
    if let Some(command) = pod["containers"][0]["command"].as_array_mut() {
        command.extend(
            users.map(|flag| json!(without_expansion(&format!("--{}={}", flag.name, flag.value)))),
        );
    }
}

fn adjust_coredns(dns: &Dns, workload: &mut Value) {
    workload["spec"]["replicas"] = json!(dns.replicas);
    let replicas = workload["spec"]["selector"].clone();
    let pod = &mut workload["spec"]["template"]["spec"];
    // kubeadm only prefers this, so all replicas would land on the first node that is Ready.
    let apart = json!({"labelSelector": replicas, "topologyKey": "kubernetes.io/hostname"});
    pod["affinity"]["podAntiAffinity"] =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": [apart]});
    if let Some(tolerations) = pod["tolerations"].as_array_mut() {
        tolerations.extend(dns.tolerations.iter().map(|taint| json!(taint)));
    }
    // With the default of 10 s, a pod that could answer stays out of the Service for that long.
    let probe = &mut pod["containers"][0]["readinessProbe"];
    probe["periodSeconds"] = json!(1);
    probe["failureThreshold"] = json!(10);
}

fn fit_corefile(release: &Release, manifests: &mut [Value]) {
    if release.coredns_tag.starts_with("v1.8.") {
        for corefile in
            manifests.iter_mut().filter_map(|manifest| manifest.pointer_mut("/data/Corefile"))
        {
            // This version does not know the cache's `disable` option.
            let lines = corefile.as_str().unwrap_or_default().split_inclusive('\n');
            *corefile = json!(
                lines.filter(|line| !line.trim_start().starts_with("disable ")).collect::<String>()
            );
        }
    }
}

pub(super) fn has_ready_pod(deployment: &Deployment) -> bool {
    deployment.status.as_ref().and_then(|status| status.ready_replicas).unwrap_or(0) > 0
}

pub(crate) async fn await_dns() -> Result<()> {
    let api = Api::namespaced(admin().await?, SYSTEM);
    let name = Addon::Coredns.to_string();
    let Err(error) = await_object("a ready CoreDNS pod", api, &name, has_ready_pod).await else {
        return Ok(());
    };
    let Some(log) = PodLog::latest("coredns") else {
        let hint = "`kubectl describe pods --namespace kube-system` says why";
        return Err(error.downcast::<Failure>()?.with_hint(hint).into());
    };
    Err(error.downcast::<Failure>()?.with_log(log.tail()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollout_ends_once_every_node_runs_the_newest_pod() {
        let is_done = |seen: u32, updated: u32, available: u32| {
            let status = json!({"observedGeneration": seen, "desiredNumberScheduled": 3,
                "updatedNumberScheduled": updated, "numberAvailable": available});
            let daemons = json!({"metadata": {"generation": 2}, "status": status});
            has_rolled_out(&serde_json::from_value(daemons).unwrap())
        };
        assert!(is_done(2, 3, 3));
        assert!(!is_done(1, 3, 3) && !is_done(2, 2, 3) && !is_done(2, 3, 2));
    }

    #[test]
    fn a_manifest_may_begin_on_the_line_of_any_separator() {
        let printed = "[patches] Reading patches\n---kind: A\n---\nkind: B\ndata: |-\n  ---x\n\n\
                       ---kind: C\n";
        assert_eq!(
            manifests_in(printed).unwrap(),
            [json!({"kind": "A"}), json!({"kind": "B", "data": "---x"}), json!({"kind": "C"})]
        );
    }
}
