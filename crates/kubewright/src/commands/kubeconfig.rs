//! `kubeconfig`. The certificate is signed here, so it needs no running node.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use kubewright_engine::{Provider as _, pki};
use kubewright_plan::Infrastructure as _;
use serde_json::json;

use crate::args::Kubeconfig;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::{providers, show};

const ADMIN: &str = "kubewright-admin";
/// Unlike `system:masters`, this group has its rights from a binding that can be taken away.
const ADMINS: &str = "kubeadm:cluster-admins";

pub(super) async fn print(project: &Project, options: &Kubeconfig) -> Result<()> {
    let store = project.store().await?;
    let state = store.state().ok_or_else(|| project.no_state())?;
    let (name, authority) = (&state.record.name, &state.keys.kubernetes);
    let (user, group) = match &options.user {
        Some(user) => (user.as_str(), options.group.as_deref()),
        None => (ADMIN, Some(ADMINS)),
    };
    let life = options.ttl.to_std().try_into().ok().filter(|life| *life <= pki::AUTHORITY_LIFE);
    let life = life.ok_or_else(|| {
        Error::new(format!("a certificate for {} would outlive its authority", options.ttl))
            .hint(format!("give `--ttl` at most {}d", pki::AUTHORITY_LIFE.as_hours() / 24))
    })?;
    let client = pki::client_certificate(authority, user, group, Timestamp::now(), life)
        .map_err(|error| Error::new("cannot sign the certificate").because(error))?;

    let provider = providers::connect(project.spec()).await?;
    let api = provider.observe(Some(&state.record.id)).await?.api().ok_or_else(|| {
        Error::new(format!("the API of {name} has no address yet")).hint("run `kubewright apply`")
    })?;

    // Names that stay apart when several kubeconfigs are merged.
    let login = format!("{user}@{name}");
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {
            "server": api.url(),
            "certificate-authority-data": BASE64_STANDARD.encode(&authority.certificate),
        }}],
        "users": [{"name": login, "user": {
            "client-certificate-data": BASE64_STANDARD.encode(&client.certificate),
            "client-key-data": BASE64_STANDARD.encode(client.key.expose()),
        }}],
        "contexts": [{"name": login, "context": {"cluster": name, "user": login}}],
        "current-context": login,
    });
    show::report(options.reporting, &kubeconfig, |kubeconfig| {
        serde_saphyr::to_string(kubeconfig).expect("JSON is YAML")
    })
}
