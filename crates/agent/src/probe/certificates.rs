//! The expiry of a control plane's certificates.

use std::path::Path;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use kubewright_node::Certificate;

use crate::paths::PKI;

pub(crate) fn first_expiry() -> Result<Option<Certificate>> {
    let mut certificates = Vec::new();
    for entry in fs_err::read_dir(PKI)?.chain(fs_err::read_dir(format!("{PKI}/etcd"))?) {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "crt") {
            certificates.push(Certificate {
                name: path.strip_prefix(PKI)?.with_extension("").display().to_string(),
                expires: expiry(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?,
            });
        }
    }
    Ok(certificates
        .into_iter()
        .min_by_key(|certificate| (certificate.expires, certificate.name.clone())))
}

fn expiry(path: &Path) -> Result<Timestamp> {
    let bytes = fs_err::read(path)?;
    let pem = x509_parser::pem::Pem::read(std::io::Cursor::new(bytes))?.0;
    Ok(Timestamp::from_second(pem.parse_x509()?.validity().not_after.timestamp())?)
}
