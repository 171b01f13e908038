//! The node's systemd units.

use std::fmt::Write as _;
use std::path::PathBuf;

use kubewright_node::depot::LAUNCHED_LABEL;
use kubewright_node::{AGENT_PATH, HostKind, NodeConfig};

use crate::paths::{self, KUBELET_CONFIG};

pub(crate) const CONTAINERD: &str = "containerd";
pub(crate) const KUBELET: &str = "kubelet";
pub(crate) const PROXY: &str = "kubewright-proxy";
pub(crate) const AGENT: &str = "kubewright-agent";

pub(crate) fn path(unit: &str) -> PathBuf {
    format!("{}/{unit}.service", paths::UNITS).into()
}

pub(crate) fn all(config: &NodeConfig) -> [(&'static str, String); 3] {
    [
        (
            PROXY,
            unit(
                "Proxy to the Kubernetes API servers",
                "",
                &format!("ExecStart={AGENT_PATH} proxy"),
            ),
        ),
        (AGENT, unit("kubewright node agent", "", &format!("ExecStart={AGENT_PATH} service"))),
        (KUBELET, kubelet(config)),
    ]
}

fn unit(description: &str, conditions: &str, service: &str) -> String {
    format!(
        "[Unit]\nDescription={description}\nAfter=network.target\nStartLimitIntervalSec=0\n{conditions}\n\
         [Service]\n{service}\nRestart=always\nRestartSec=1\n\n\
         [Install]\nWantedBy=multi-user.target\n"
    )
}

/// Its shims outlive it, so a restart leaves the pods running.
pub(crate) fn containerd(host: HostKind) -> String {
    let limits = match host {
        HostKind::Machine => "\nOOMScoreAdjust=-999\nLimitNOFILE=1048576",
        HostKind::Container => "",
    };
    let service = format!(
        "Type=notify\nEnvironmentFile={}\nExecStart=/usr/local/bin/containerd\nDelegate=yes\n\
         KillMode=process\nTasksMax=infinity{limits}",
        paths::PROXY_VARIABLES
    );
    unit("containerd container runtime", "", &service)
}

/// The user's flags are here and not in kubeadm's flags file, which cannot hold spaces or quotes.
fn kubelet(config: &NodeConfig) -> String {
    let mut start = format!(
        "ExecStart=/usr/local/bin/kubelet --config={KUBELET_CONFIG} --kubeconfig={} \
         --bootstrap-kubeconfig={} --node-ip={} --node-labels={LAUNCHED_LABEL}=true \
         $KUBELET_KUBEADM_ARGS",
        paths::KUBELET_KUBECONFIG,
        paths::BOOTSTRAP_KUBECONFIG,
        config.address,
    );
    if let Some(id) = &config.provider_id {
        let _ = write!(start, " {}", quote(&format!("--provider-id={id}")));
    }
    for argument in &config.kubelet.arguments {
        let _ = write!(start, " {}", quote(&format!("--{}={}", argument.name, argument.value)));
    }
    unit(
        "Kubernetes kubelet",
        &format!(
            "After=containerd.service {PROXY}.service\nWants=containerd.service\n\
             ConditionPathExists={KUBELET_CONFIG}\n"
        ),
        &format!("EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\n{start}"),
    )
}

/// One word of a command line, safe from systemd's variables, specifiers and escapes.
fn quote(word: &str) -> String {
    let mut quoted = String::from('"');
    for character in word.chars() {
        match character {
            '$' | '%' => quoted.extend([character; 2]),
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_ascii_control() => {
                let _ = write!(quoted, "\\x{:02x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_stays_text_for_systemd() {
        assert_eq!(
            quote("--a=b \"c\" $(d) 5% \\ \nExecStart=x"),
            r#""--a=b \"c\" $$(d) 5%% \\ \x0aExecStart=x""#
        );
    }
}
