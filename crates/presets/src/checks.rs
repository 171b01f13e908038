//! Presets that cannot work with the rest of the file, and those that would surprise.

use kubewright_spec::{OutscaleMode, Provider, ProviderKind, Spec};

use crate::Kind;
use crate::kind::{has_login, is_cloud};
use crate::recipes::{OUTSCALE_SECRET, ingress_ports};

/// Those of SSH, etcd, the API server, the nodes' proxy for it, and the kubelet.
const NODES_OWN_PORTS: [u16; 6] = [22, 2379, 2380, 6443, 7443, 10250];
const GIVE_A_KEY: &str = "give the key of an EIM user in `addons.cloudController.credentials`";

/// Each with a message and a hint.
pub fn objections(spec: &Spec) -> Vec<(Kind, String, String)> {
    let asked = Kind::ALL.into_iter().filter(|kind| kind.switch(spec) == Some(true));
    let found = asked.filter_map(|kind| {
        let (message, hint) = objection(kind, spec)?;
        Some((kind, message, hint.to_owned()))
    });
    found.collect()
}

fn objection(kind: Kind, spec: &Spec) -> Option<(String, &'static str)> {
    let provider = spec.provider.kind();
    if !kind.exists_on(provider) {
        let message =
            format!("`addons.{}` is not supported on the {provider} provider", kind.key());
        return Some((message, "remove it; `addons.charts` installs any other chart"));
    }
    match kind {
        Kind::CloudController if provider == ProviderKind::Outscale && !has_login(spec) => Some((
            "the controller on Outscale needs a key of its own, and nodes would wait for it"
                .to_owned(),
            GIVE_A_KEY,
        )),
        Kind::Autoscaler if spec.pools.values().all(|pool| pool.autoscale.is_none()) => Some((
            "the autoscaler has no pool to scale".to_owned(),
            "give a pool `autoscale` in place of `count`, or remove this",
        )),
        Kind::Traefik => {
            let port = ingress_ports(spec).into_iter().find(|own| NODES_OWN_PORTS.contains(own))?;
            let message = format!("Traefik would take port {port} from the nodes, which need it");
            Some((message, "choose another in `access.ingress.ports`"))
        }
        _ => None,
    }
}

pub fn cautions(spec: &Spec) -> Vec<String> {
    let mut found = match &spec.provider {
        Provider::Aws(_) => on_aws(spec),
        Provider::Outscale(own) => on_outscale(spec, own.mode),
        _ => Vec::new(),
    };
    let settings = spec.control_plane_settings();
    let trusts_more = settings.trusted_certificates.is_some_and(|paths| !paths.is_empty());
    if calls_the_cloud(spec) && settings.proxy.url.is_some() && trusts_more {
        found.push(
            "the presets that call the cloud use the proxy, but not `trustedCertificates`; if it \
             opens TLS, exempt the cloud's API from that"
                .to_owned(),
        );
    }
    let ingress = &spec.access.ingress;
    if Kind::Traefik.is_on(spec) && is_cloud(spec.provider.kind()) && ingress.from.is_empty() {
        found.push("`access.ingress.from` admits nobody to Traefik".to_owned());
    }
    found
}

fn calls_the_cloud(spec: &Spec) -> bool {
    [Kind::CloudController, Kind::Storage, Kind::Autoscaler].iter().any(|kind| kind.is_on(spec))
}

fn on_aws(spec: &Spec) -> Vec<String> {
    let mut found = Vec::new();
    if calls_the_cloud(spec) && spec.control_plane_settings().iam.instance_profile.is_some() {
        found.push(
            "the control planes' `iam.instanceProfile` needs the presets' rights, which \
             docs/presets.md lists"
                .to_owned(),
        );
    }
    if Kind::Storage.is_on(spec)
        && !Kind::CloudController.is_on(spec)
        && spec.control_planes_schedulable()
    {
        found.push(
            "without `addons.cloudController`, pods on the control planes get no volumes"
                .to_owned(),
        );
    }
    found
}

fn on_outscale(spec: &Spec, mode: OutscaleMode) -> Vec<String> {
    let mut found = Vec::new();
    if has_login(spec) {
        if mode == OutscaleMode::PublicCloud {
            found.push("in the public cloud, Services get no load balancers".to_owned());
        }
        return found;
    }
    if Kind::CloudController.switch(spec).is_none() {
        let volumes =
            if Kind::Storage.switch(spec).is_none() { " and claims no volumes" } else { "" };
        found.push(format!(
            "the cloud's controller has no key, so Services get no load balancers{volumes}; \
             {GIVE_A_KEY}, or set `addons.cloudController: false`"
        ));
    }
    if Kind::Storage.is_on(spec) {
        found.push(format!(
            "claims get volumes only while your Secret kube-system/{OUTSCALE_SECRET} has an \
             `access_key` and a `secret_key`"
        ));
    }
    found
}
