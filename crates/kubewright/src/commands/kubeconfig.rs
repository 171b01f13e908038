//! `kubeconfig`. The certificate is signed here, so it needs no running node.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::Timestamp;
use kubewright_engine::{Provider as _, pki};
use kubewright_node::API_SERVER_PORT;
use kubewright_plan::{ApiEndpoint, Infrastructure as _};
use serde_json::{Value, json};

use crate::args::Kubeconfig;
use crate::error::{Error, Result};
use crate::project::Project;
use crate::providers::with_provider;
use crate::{providers, show};

const ADMIN: &str = "kubewright-admin";
/// Unlike `system:masters`, this group has its rights from a binding that can be taken away.
const ADMINS: &str = "kubeadm:cluster-admins";

pub(super) async fn print(project: &Project, options: &Kubeconfig) -> Result<()> {
    let store = project.store().await?;
    let state = store.state().ok_or_else(|| project.no_state(&store))?;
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

    let connection = providers::connect(project).await?;
    let api = with_provider!(connection, |provider| async {
        provider.observe(Some(&state.record)).await.map(|infrastructure| infrastructure.api())
    })?;
    let api = api.ok_or_else(|| {
        Error::new(format!("the API of {name} has no address yet")).hint("run `kubewright apply`")
    })?;

    // Names that stay apart when several kubeconfigs are merged.
    let login = format!("{user}@{name}");
    let (mut clusters, mut contexts) = (Vec::new(), Vec::new());
    for (server, mut cluster) in servers(name, &api) {
        cluster["certificate-authority-data"] =
            BASE64_STANDARD.encode(&authority.certificate).into();
        contexts.push(json!({"name": format!("{user}@{server}"), "context": {"cluster": server, "user": login}}));
        clusters.push(json!({"name": server, "cluster": cluster}));
    }
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": clusters,
        "users": [{"name": login, "user": {
            "client-certificate-data": BASE64_STANDARD.encode(&client.certificate),
            "client-key-data": BASE64_STANDARD.encode(client.key.expose()),
        }}],
        "current-context": contexts[0]["name"],
        "contexts": contexts,
    });
    show::report(options.reporting, &kubeconfig, show::to_yaml)
}

/// The load balancer if there is one, and then each control plane, those that answer first.
fn servers(name: &str, api: &ApiEndpoint) -> Vec<(String, Value)> {
    let balancer = api.is_balanced.then(|| (name.to_owned(), json!({"server": api.url()})));
    let control_planes = api.control_planes.iter().map(|(node, host)| {
        // Every API server's certificate has this name, so a tunnel or a NAT address works too.
        let server = ApiEndpoint::url_of(host, API_SERVER_PORT);
        (format!("{name}.{node}"), json!({"server": server, "tls-server-name": "kubernetes"}))
    });
    balancer.into_iter().chain(control_planes).collect()
}
