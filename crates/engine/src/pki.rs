//! Makes a cluster's id, keys and tokens, and certificates for its users.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::{SignedDuration, Timestamp};
use kubewright_node::{Authority, ClusterId, ClusterKeys, JoinToken, Secret};
use rand::distr::{Alphanumeric, SampleString as _};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, Error, ExtendedKeyUsagePurpose,
    IsCa, Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use time::OffsetDateTime;

/// As long as kubeadm's own.
pub const AUTHORITY_LIFE: SignedDuration = SignedDuration::from_hours(3650 * 24);

/// A node's clock may be behind ours.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

fn random_word(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length).to_ascii_lowercase()
}

pub(crate) fn cluster_id() -> ClusterId {
    ClusterId::new(random_word(20))
}

pub(crate) fn join_token() -> JoinToken {
    JoinToken::from_words(random_word)
}

fn key_pair() -> Result<KeyPair, Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn certificate(
    name: &str,
    now: Timestamp,
    life: SignedDuration,
) -> Result<CertificateParams, Error> {
    let at = |offset: SignedDuration| {
        OffsetDateTime::from_unix_timestamp(now.as_second().saturating_add(offset.as_secs()))
            .map_err(|_| Error::Time)
    };
    let mut params = CertificateParams::default();
    (params.not_before, params.not_after) = (at(-BACKDATE)?, at(life)?);
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

fn authority(name: &str, now: Timestamp) -> Result<Authority, Error> {
    let mut params = certificate(name, now, AUTHORITY_LIFE)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    let key = key_pair()?;
    Ok(Authority {
        certificate: params.self_signed(&key)?.pem(),
        key: Secret::new(key.serialize_pem()),
    })
}

pub(crate) fn cluster_keys(now: Timestamp) -> Result<ClusterKeys, Error> {
    let service_accounts = key_pair()?;
    Ok(ClusterKeys {
        kubernetes: authority("kubernetes", now)?,
        front_proxy: authority("front-proxy-ca", now)?,
        etcd: authority("etcd-ca", now)?,
        service_account_key: Secret::new(service_accounts.serialize_pem()),
        service_account_public_key: service_accounts.public_key_pem(),
        encryption_key: Secret::new(BASE64_STANDARD.encode(rand::random::<[u8; 32]>())),
    })
}

/// A certificate and its key, in PEM.
#[derive(Debug)]
pub struct ClientCertificate {
    pub certificate: String,
    pub key: Secret,
}

pub fn client_certificate(
    authority: &Authority,
    user: &str,
    group: Option<&str>,
    now: Timestamp,
    life: SignedDuration,
) -> Result<ClientCertificate, Error> {
    let mut params = certificate(user, now, life)?;
    if let Some(group) = group {
        params.distinguished_name.push(DnType::OrganizationName, group);
    }
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let issuer = Issuer::from_ca_cert_pem(
        &authority.certificate,
        KeyPair::from_pem(authority.key.expose())?,
    )?;
    let key = key_pair()?;
    Ok(ClientCertificate {
        certificate: params.signed_by(&key, &issuer)?.pem(),
        key: Secret::new(key.serialize_pem()),
    })
}
