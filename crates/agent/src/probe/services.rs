//! Which of a node's units and system pods do not answer, and why.

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use kubewright_node::{API_SERVER_PORT, Failure, NodeConfig, Role};
use reqwest::Client;

use super::{ApiProbe, TIMEOUT, answers, obstacles};
use crate::etcd::{self, Gateway};
use crate::logs::{self, PodLog};
use crate::process::{self, systemctl};
use crate::render::units::{AGENT, CONTAINERD, KUBELET, PROXY};
use crate::{disk, wait};

pub(crate) const UNITS: [&str; 4] = [CONTAINERD, KUBELET, PROXY, AGENT];

const UNIT_START: Duration = Duration::from_secs(30);
const CRASH_LOOP_CHECK: Duration = Duration::from_secs(3);

/// More restarts than this during one wait are a crash loop. One or two can come from a slow peer.
const TOLERATED_RESTARTS: u32 = 2;

/// In the order in which each needs the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SystemPod {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    KubeProxy,
}

impl SystemPod {
    pub(crate) const CONTROL_PLANE: [Self; 4] =
        [Self::Etcd, Self::ApiServer, Self::ControllerManager, Self::Scheduler];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::KubeProxy => "kube-proxy",
        }
    }

    pub(crate) fn health_port(self) -> u16 {
        match self {
            Self::Etcd => etcd::PORT,
            Self::ApiServer => API_SERVER_PORT,
            Self::ControllerManager => 10257,
            Self::Scheduler => 10259,
            Self::KubeProxy => 10256,
        }
    }
}

pub(crate) struct Services<'a> {
    config: &'a NodeConfig,
    pods: Vec<SystemPod>,
    api: ApiProbe,
    self_signed: Client,
}

impl<'a> Services<'a> {
    pub(crate) fn of(config: &'a NodeConfig) -> Result<Self> {
        // The controller manager and the scheduler make up their own certificates, on loopback.
        let self_signed = Client::builder()
            .no_proxy()
            .timeout(TIMEOUT)
            .danger_accept_invalid_certs(true)
            .build()?;
        let mut pods = match config.role() {
            Role::ControlPlane => SystemPod::CONTROL_PLANE.to_vec(),
            Role::Worker => Vec::new(),
        };
        // Add-ons come after the commit point.
        pods.extend(disk::phase()?.is_live().then_some(SystemPod::KubeProxy));
        Ok(Self { config, pods, api: ApiProbe::new()?, self_signed })
    }

    #[must_use]
    pub(crate) fn without(mut self, pod: SystemPod) -> Self {
        self.pods.retain(|other| *other != pod);
        self
    }

    async fn pod_answers(&self, pod: SystemPod) -> bool {
        let port = pod.health_port();
        match pod {
            SystemPod::Etcd => match Gateway::new() {
                Ok(gateway) => gateway.is_healthy(etcd::OWN).await,
                Err(_) => false,
            },
            SystemPod::ApiServer => self.api.is_ready((self.config.address, port).into()).await,
            SystemPod::ControllerManager | SystemPod::Scheduler => {
                answers(&self.self_signed, &format!("https://127.0.0.1:{port}/healthz")).await
            }
            SystemPod::KubeProxy => {
                answers(&self.self_signed, &format!("http://127.0.0.1:{port}/livez")).await
            }
        }
    }

    /// The names of all that is down.
    pub(crate) async fn down(&self) -> Result<Vec<&'static str>> {
        let pods = &self.pods;
        let (units, answers) =
            tokio::join!(inactive_units(), join_all(pods.iter().map(|&pod| self.pod_answers(pod))));
        let silent =
            pods.iter().zip(answers).filter(|(_, answers)| !answers).map(|(pod, _)| pod.name());
        Ok(units?.into_iter().chain(silent).collect())
    }

    /// A wait for `pod`, whose failure carries the log of the component that is to blame.
    pub(crate) async fn unless_crashing(
        &self,
        pod: SystemPod,
        wait: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let outcome = tokio::select! {
            outcome = wait => outcome,
            failure = self.first_crash_loop() => return Err(failure.into()),
            obstacle = Box::pin(obstacles::lasting_isolation(self.config)) => {
                return Err(Failure::from(obstacle).into());
            }
        };
        let Err(error) = outcome else { return Ok(()) };
        let log = match PodLog::latest(pod.name()) {
            Some(log) => log.tail(),
            None => logs::of_unit(KUBELET).await,
        };
        Err(Failure::permanent(error.to_string()).with_log(log).into())
    }

    pub(crate) async fn await_one(&self, pod: SystemPod) -> Result<()> {
        let answers = async || Ok(self.pod_answers(pod).await);
        self.unless_crashing(pod, wait::until(pod.name(), wait::START, answers)).await
    }

    /// systemd calls a kubelet active that is about to reject its flags.
    pub(crate) async fn await_kubelet(&self) -> Result<()> {
        let port =
            self.config.kubelet.config.get("healthzPort").and_then(serde_json::Value::as_u64);
        let url = format!("http://127.0.0.1:{}/healthz", port.unwrap_or(10248));
        let answers = async || Ok(port == Some(0) || answers(&self.self_signed, &url).await);
        tokio::select! {
            outcome = wait::until("the kubelet", wait::START, answers) => outcome,
            failure = self.first_crash_loop() => Err(failure.into()),
        }
    }

    /// Waits until nothing is down.
    pub(crate) async fn await_all(&self) -> Result<()> {
        for &pod in &self.pods {
            self.await_one(pod).await?;
        }
        let active = async || Ok(inactive_units().await?.is_empty());
        let outcome = wait::until("the node's units", UNIT_START, active).await;
        if outcome.is_err()
            && let Some(unit) = inactive_units().await?.first()
        {
            let failure = Failure::permanent(format!("{unit} is not running"));
            return Err(failure.with_log(logs::of_unit(unit).await).into());
        }
        outcome
    }

    async fn first_crash_loop(&self) -> Failure {
        let latest = |pod: &SystemPod| PodLog::latest(pod.name());
        // Most waits are over before this, and need no count.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let pods_before: Vec<u32> =
            self.pods.iter().map(|pod| latest(pod).map_or(0, |log| log.restarts)).collect();
        let kubelet_before = kubelet_restarts().await;
        loop {
            tokio::time::sleep(CRASH_LOOP_CHECK).await;
            if kubelet_restarts().await > kubelet_before + TOLERATED_RESTARTS {
                return Failure::permanent("the kubelet keeps exiting")
                    .with_log(logs::of_unit(KUBELET).await);
            }
            for (pod, before) in self.pods.iter().zip(&pods_before) {
                if let Some(log) =
                    latest(pod).filter(|log| log.restarts > before + TOLERATED_RESTARTS)
                {
                    return Failure::permanent(format!("{} keeps exiting", pod.name()))
                        .with_log(log.tail());
                }
            }
        }
    }
}

async fn inactive_units() -> Result<Vec<&'static str>> {
    units_where(|state| state != Some("active")).await
}

/// Not those that systemd is still trying to start.
pub(crate) async fn stopped_units() -> Result<Vec<&'static str>> {
    units_where(|state| matches!(state, Some("inactive" | "failed"))).await
}

async fn units_where(is_meant: impl Fn(Option<&str>) -> bool) -> Result<Vec<&'static str>> {
    // Its exit status says only that some unit is active. Until systemd is up, it prints no states.
    let output = process::command("systemctl").arg("is-active").args(UNITS).output().await?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut states = text.lines();
    Ok(UNITS.into_iter().filter(|_| is_meant(states.next())).collect())
}

async fn kubelet_restarts() -> u32 {
    let output = systemctl(&["show", "--property=NRestarts", "--value", KUBELET]).await;
    output.ok().and_then(|output| output.stdout.trim().parse().ok()).unwrap_or(0)
}
