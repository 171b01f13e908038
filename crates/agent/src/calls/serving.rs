//! The self-signed certificates with which the kubelet, the controller manager and the scheduler
//! serve. Each would make its own from two RSA keys, which is most of the work of its start.

use anyhow::Result;
use kubewright_node::NodeConfig;

use crate::disk::{self, PRIVATE, PUBLIC};
use crate::paths;
use crate::probe::services::SystemPod;

pub(super) fn make_missing_certificates(config: &NodeConfig) -> Result<()> {
    make_unless_present(paths::KUBELET_PKI, "kubelet", &[config.name.as_str()])?;
    if config.control_plane.is_some() {
        for pod in [SystemPod::ControllerManager, SystemPod::Scheduler] {
            let folder = format!("{}/{}", paths::SERVING_CERTIFICATES, pod.name());
            make_unless_present(&folder, pod.name(), &["localhost", "127.0.0.1"])?;
        }
    }
    Ok(())
}

fn make_unless_present(folder: &str, component: &str, names: &[&str]) -> Result<()> {
    let [certificate, key] = ["crt", "key"].map(|kind| format!("{folder}/{component}.{kind}"));
    if !disk::exists(&certificate)? {
        let made = rcgen::generate_simple_self_signed(
            names.iter().copied().map(str::to_owned).collect::<Vec<_>>(),
        )?;
        disk::write(key, made.signing_key.serialize_pem().as_bytes(), PRIVATE)?;
        disk::write(certificate, made.cert.pem().as_bytes(), PUBLIC)?;
    }
    Ok(())
}
