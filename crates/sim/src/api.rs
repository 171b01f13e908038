//! What a simulated control plane's agent does through the Kubernetes API.

use kubewright_node::{
    Addon, Answer, ClusterReport, Fact, Failure, KubernetesNode, NodeConfig, NodeName, Reply,
    Request,
};

use crate::Cloud;
use crate::agent::Agent;
use crate::world::Data;

pub(crate) async fn answer(agent: &Agent<'_>, request: Request) -> Reply {
    let via = agent.node;
    let wait = async |node: &NodeName, condition: &dyn Fn(&KubernetesNode, bool) -> bool| {
        let is_met = |cloud: &mut Cloud| {
            let runs = cloud.machines.get(node).is_some_and(|machine| machine.running);
            let live = cloud.data_behind(via).and_then(|data| data.objects.nodes.get(node));
            live.is_some_and(|live| condition(live, runs))
        };
        agent.until(node.as_str(), is_met).await
    };
    match request {
        Request::Survey => {
            agent.scene.timeline.before("the survey").await?;
            return survey(&mut agent.cloud(), via)
                .map(Box::new)
                .map(Answer::Cluster)
                .ok_or_else(no_api);
        }
        Request::SetUp => {
            let digest = agent.machine().config.as_ref().map(NodeConfig::set_up_digest);
            write(agent, "the set-up", |data| data.objects.set_up = digest).await
        }
        Request::Snapshot => {
            agent.effect("the snapshot", |_| {}).await?;
            agent.cloud().has_snapshot = true;
            Ok(())
        }
        Request::Drain { node, .. } => drain(agent, &node).await,
        Request::Uncordon { node, version } => {
            wait(&node, &|live, _| live.version == version).await?;
            write(agent, "uncordoning", |data| set_drained(data, &node, false)).await
        }
        Request::AllowJoins(token) => {
            write(agent, "the token", |data| data.tokens.extend([token.id])).await
        }
        Request::InstallAddon(addon) => {
            let installed = (addon, agent.config().addon_digest(addon));
            write(agent, &addon.to_string(), |data| data.objects.addons.extend([installed])).await
        }
        Request::MarkNode { node, marks } => {
            wait(&node, &|_, _| true).await?;
            write(agent, &format!("marking {node}"), |data| {
                let live = data.objects.nodes.get_mut(&node).expect("it has registered");
                live.marks = live.marks.changed(&live.our_marks, &marks);
                live.our_marks = marks;
            })
            .await
        }
        Request::ForgetNode(node) => {
            write(agent, "forgetting a node", |data| drop(data.objects.nodes.remove(&node))).await
        }
        Request::AwaitNode(node) => wait(&node, &|live, runs| live.ready && runs).await,
        Request::AwaitDns => {
            agent
                .until("DNS", |cloud| {
                    cloud.data_behind(via).is_some_and(|data| has_dns(&data.objects))
                })
                .await
        }
        Request::SetUpHelm(_) => agent.effect("installing Helm", |_| {}).await,
        request => {
            write(agent, "an add-on", |data| {
                let mut installed = data.objects.installed.present().cloned().unwrap_or_default();
                crate::addons::change(&mut installed, request);
                data.objects.installed = Fact::Present(installed);
            })
            .await
        }
    }?;
    Ok(Answer::Done)
}

fn set_drained(data: &mut Data, node: &NodeName, drained: bool) {
    data.objects.nodes.get_mut(node).expect("it has registered").drained = drained;
}

async fn drain(agent: &Agent<'_>, node: &NodeName) -> Result<(), Failure> {
    write(agent, &format!("draining {node}"), |data| set_drained(data, node, true)).await?;
    let mut cloud = agent.cloud();
    let drained = cloud.objects().nodes.values().filter(|node| node.drained).count();
    cloud.most_drained_at_once = cloud.most_drained_at_once.max(drained);
    if cloud.undrainable.as_ref() == Some(node) {
        return Err(Failure::permanent("a disruption budget keeps a pod"));
    }
    cloud.history.push(format!("drain {node}"));
    Ok(())
}

fn no_api() -> Failure {
    Failure::transient("the API does not answer")
}

fn survey(cloud: &mut Cloud, via: &NodeName) -> Option<ClusterReport> {
    let mut report = cloud.data_behind(via)?.objects.clone();
    for (name, node) in &mut report.nodes {
        node.ready &= cloud.machines.get(name).is_some_and(|machine| machine.running);
    }
    report.dns_ready = has_dns(&report);
    Some(report)
}

fn has_dns(cluster: &ClusterReport) -> bool {
    [Addon::KubeProxy, Addon::Coredns].iter().all(|addon| cluster.addons.contains_key(addon))
}

async fn write(
    agent: &Agent<'_>,
    what: &str,
    change: impl FnOnce(&mut Data),
) -> Result<(), Failure> {
    assert!(agent.cloud().committed.is_some(), "{what} comes before the commit");
    let effect = || agent.cloud().data_behind(agent.node).map(change).ok_or_else(no_api);
    agent.scene.timeline.around(what, effect).await
}
