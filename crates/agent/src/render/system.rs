//! The files of a machine that the agent prepares: containerd, its registries, and the kernel.

use std::fmt::Write as _;

use anyhow::{Context as _, Result};
use kubewright_node::{HostKind, HttpProxy, NodeConfig, System};
use reqwest::Url;
use serde_json::{Map, Value, json};

use super::{ManagedFile, file, units};
use crate::disk::{PRIVATE, PUBLIC};
use crate::paths;

const REGISTRIES: &str = "/etc/containerd/certs.d";

pub(crate) const MODULES: [&str; 2] = ["overlay", "br_netfilter"];
pub(crate) const KERNEL_SETTINGS: [(&str, &str); 3] = [
    ("net.ipv4.ip_forward", "1"),
    ("net.bridge.bridge-nf-call-iptables", "1"),
    // Each container takes one, and the default is 128.
    ("fs.inotify.max_user_instances", "8192"),
];

pub(crate) fn files(
    config: &NodeConfig,
    system: &System,
    certificate_folder: &str,
) -> Result<Vec<ManagedFile>> {
    let settings = toml::to_string(&containerd(config.host, system)?)?;
    let mut files = vec![
        file(units::path(units::CONTAINERD), units::containerd(config.host), PUBLIC),
        file("/etc/containerd/config.toml", settings, PRIVATE),
        file(paths::PROXY_VARIABLES, environment_file(&proxy_variables(config)), PRIVATE),
    ];
    for (host, registry) in &system.registries {
        if let Some(mirror) = &registry.mirror {
            let hosts = toml::to_string(&mirrored(&mirror_url(host, mirror)?))?;
            files.push(file(format!("{REGISTRIES}/{host}/hosts.toml"), hosts, PUBLIC));
        }
    }
    for (pem, number) in system.trusted_certificates.iter().zip(1..) {
        let path = format!("{certificate_folder}/kubewright-{number}.crt");
        files.push(file(path, pem.as_str(), PUBLIC));
    }
    if config.host == HostKind::Machine {
        let settings = KERNEL_SETTINGS.map(|(name, value)| format!("{name} = {value}\n"));
        files.push(file("/etc/modules-load.d/kubewright.conf", MODULES.join("\n") + "\n", PUBLIC));
        files.push(file("/etc/sysctl.d/90-kubewright.conf", settings.concat(), PUBLIC));
    }
    Ok(files)
}

fn mirror_url(registry: &str, mirror: &str) -> Result<Url> {
    Url::parse(mirror).with_context(|| format!("the mirror of {registry} is not a URL"))
}

/// Version 2, which containerd 1.7 and 2 both read.
fn containerd(host: HostKind, system: &System) -> Result<Value> {
    let mut logins = Map::new();
    for (name, registry) in &system.registries {
        let Some(login) = &registry.login else { continue };
        let server = match &registry.mirror {
            Some(mirror) => mirror_url(name, mirror)?.authority().to_owned(),
            None if name == "docker.io" => "registry-1.docker.io".to_owned(),
            None => name.clone(),
        };
        // Encoded, because containerd 1.7 cannot read every form of string that TOML has.
        logins.insert(server, json!({"auth": {"auth": login.encoded()}}));
    }
    Ok(json!({"version": 2, "plugins": {"io.containerd.grpc.v1.cri": {
        "sandbox_image": system.sandbox_image,
        "restrict_oom_score_adj": host == HostKind::Container,
        // CoreDNS binds port 53 as an ordinary user. This is the default from containerd 2 on.
        "enable_unprivileged_ports": true,
        "cni": {"bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d"},
        "containerd": {"runtimes": {"runc": {
            "runtime_type": "io.containerd.runc.v2",
            "options": {"SystemdCgroup": true},
        }}},
        "registry": {"config_path": REGISTRIES, "configs": logins},
    }}}))
}

/// A mirror's path is a prefix of the images' names, so it comes after the API's own `/v2`.
fn mirrored(mirror: &Url) -> Value {
    let path = mirror.path().trim_end_matches('/');
    let api = if path == "/v2" || path.starts_with("/v2/") { "" } else { "/v2" };
    let url = format!("{}{api}{path}", mirror.origin().ascii_serialization());
    json!({"host": {url: {"capabilities": ["pull", "resolve"], "override_path": true}}})
}

pub(crate) fn no_proxy(config: &NodeConfig, proxy: &HttpProxy) -> String {
    let (node, network) = (config.address, config.network);
    let ours = format!(
        "localhost,127.0.0.1,{node},{},{},.svc,.cluster.local",
        network.pods, network.services
    );
    // A cloud's metadata service answers only the machine itself.
    let metadata = config.provider_id.as_ref().map(|_| "169.254.169.254".to_owned());
    [&[ours], metadata.as_slice(), &proxy.except[..]].concat().join(",")
}

/// Some programs read only the upper-case names, and some only the others.
pub(crate) fn proxy_variables(config: &NodeConfig) -> Vec<(&'static str, String)> {
    let Some(proxy) = config.proxy() else {
        return Vec::new();
    };
    let urls = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
        .map(|name| (name, proxy.url.expose().to_owned()));
    let exceptions = ["NO_PROXY", "no_proxy"].map(|name| (name, no_proxy(config, proxy)));
    urls.into_iter().chain(exceptions).collect()
}

fn environment_file(variables: &[(&str, String)]) -> String {
    let mut text = String::new();
    for (name, value) in variables {
        let _ = writeln!(text, "{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
    }
    text
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine as _};
    use kubewright_node::{Login, Registry, Secret};

    use super::*;

    #[test]
    fn a_mirrors_path_follows_the_root_of_the_api() {
        for (mirror, api) in [
            ("https://m.example", "https://m.example/v2"),
            ("http://m.example:5000/k8s/", "http://m.example:5000/v2/k8s"),
            ("https://m.example/v2/k8s", "https://m.example/v2/k8s"),
        ] {
            assert_eq!(mirrored(&mirror.parse().unwrap())["host"][api]["override_path"], true);
        }
    }

    #[test]
    fn a_login_goes_to_the_server_that_is_asked_and_stays_text() {
        let password = "a\"b\n[c] $(d)";
        let registry = |mirror: Option<&str>| Registry {
            mirror: mirror.map(str::to_owned),
            login: Some(Login { username: "ci".into(), password: Secret::new(password.into()) }),
        };
        let registries = [
            ("docker.io".to_owned(), registry(None)),
            ("quay.io".to_owned(), registry(Some("https://m.example:5000/quay"))),
        ];
        let system = System { registries: registries.into(), ..System::default() };
        let text = toml::to_string(&containerd(HostKind::Machine, &system).unwrap()).unwrap();
        let read: Value = toml::from_str(&text).unwrap();
        let logins = &read["plugins"]["io.containerd.grpc.v1.cri"]["registry"]["configs"];
        for server in ["registry-1.docker.io", "m.example:5000"] {
            let pair =
                BASE64_STANDARD.decode(logins[server]["auth"]["auth"].as_str().unwrap()).unwrap();
            assert_eq!(pair, format!("ci:{password}").as_bytes());
        }
    }
}
