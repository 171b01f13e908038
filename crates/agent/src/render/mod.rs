//! Turns a node's configuration into the contents of its files. Nothing here does I/O.

pub(crate) mod api_server;
pub(crate) mod kubeadm;
pub(crate) mod system;
pub(crate) mod units;

use std::path::PathBuf;

use anyhow::Result;
use kubewright_node::{Credentials, NodeConfig};

use crate::disk::{PRIVATE, PUBLIC};
use crate::paths::{self, PKI};

pub(crate) struct ManagedFile {
    pub(crate) path: PathBuf,
    pub(crate) contents: Vec<u8>,
    pub(crate) mode: u32,
}

fn file(path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>, mode: u32) -> ManagedFile {
    ManagedFile { path: path.into(), contents: contents.into(), mode }
}

/// Every file that we own on a node. kubeadm owns the manifests and the leaf certificates.
pub(crate) fn files(config: &NodeConfig, credentials: &Credentials) -> Result<Vec<ManagedFile>> {
    let mut files =
        vec![file(paths::API_SERVERS, serde_json::to_vec(&config.api_servers)?, PUBLIC)];
    for (unit, text) in units::all(config) {
        files.push(file(units::path(unit), text, PUBLIC));
    }
    for users in &config.files {
        files.push(file(&users.path, users.contents()?, users.mode));
    }
    if let Some(control_plane) = &config.control_plane {
        files.push(file(paths::KUBEADM_CONFIG, kubeadm::init(config, control_plane), PRIVATE));
        let etcd_patch = format!("{}/etcd+strategic.json", paths::KUBEADM_PATCHES);
        files.push(file(etcd_patch, kubeadm::etcd_patch(&control_plane.etcd), PRIVATE));
        files.push(file(
            paths::AUDIT_POLICY,
            api_server::audit_policy(&control_plane.audit),
            PRIVATE,
        ));
    }
    match credentials {
        Credentials::Worker { ca_certificate } => {
            files.push(file(paths::CA_CERTIFICATE, ca_certificate.as_str(), PUBLIC));
        }
        Credentials::ControlPlane(keys) => {
            for (name, authority) in [
                ("ca", &keys.kubernetes),
                ("front-proxy-ca", &keys.front_proxy),
                ("etcd/ca", &keys.etcd),
            ] {
                files.push(file(
                    format!("{PKI}/{name}.crt"),
                    authority.certificate.as_str(),
                    PUBLIC,
                ));
                files.push(file(format!("{PKI}/{name}.key"), authority.key.expose(), PRIVATE));
            }
            files.push(file(format!("{PKI}/sa.key"), keys.service_account_key.expose(), PRIVATE));
            files.push(file(
                format!("{PKI}/sa.pub"),
                keys.service_account_public_key.as_str(),
                PRIVATE,
            ));
            files.push(file(
                paths::ENCRYPTION_CONFIG,
                api_server::encryption(&keys.encryption_key),
                PRIVATE,
            ));
        }
    }
    Ok(files)
}
