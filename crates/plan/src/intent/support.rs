//! Which keys of the cluster file are honoured. Every other key is refused, so none is ignored.

use std::path::Path;

use kubewright_node::{Login, Secret};
use kubewright_spec::{Addons, Credentials, KeyPath, NetworkPlugin, Segment};

use super::Reader;

/// Keys are written with dots, and each stands for all below it. `NODE.` stands for
/// `nodeDefaults.`, `controlPlane.` and `pools.*.`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Capabilities {
    /// Honoured by this provider, beside the keys that work on every provider.
    pub honoured: &'static [&'static str],
    /// They will never mean anything on this provider.
    pub meaningless: &'static [&'static str],
    /// The agent installs the nodes' software, since no image brings it.
    pub blank_machines: bool,
    /// Groups launch its machines, which join from the cluster's own bucket.
    pub joins_by_itself: bool,
    /// The keys that only a cloud can honour are meaningless too.
    pub outside_clouds: bool,
}

impl Capabilities {
    pub(super) fn honours(&self, key: &str) -> bool {
        self.honoured.contains(&key)
    }
}

const CONTROLLER_KEY: &str = "addons.cloudController.credentials";

const EVERYWHERE: &[&str] = &[
    "version",
    "name",
    "protect",
    "provider",
    "state",
    "backup",
    "upgrade",
    "addons",
    "rancher",
    "artifacts.source",
    "artifacts.agent",
    "kubernetes",
    "network.pods",
    "network.services",
    "network.plugin",
    "access.api.names",
    "controlPlane.count",
    "controlPlane.schedulable",
    "pools.*.count",
    "NODE.labels",
    "NODE.taints",
    "NODE.files",
    "hooks.*.name",
    "hooks.*.when",
    "hooks.*.roles",
    "hooks.*.pools",
    "hooks.*.script",
];

const ON_CLOUDS: &[&str] = &[
    "tags",
    "network.routeServices",
    "controlPlane.subnet",
    "controlPlane.firstAddress",
    "pools.*.autoscale",
    "pools.*.spot",
    "NODE.machine",
    "NODE.image",
    "NODE.bakeImage",
    "NODE.disk",
    "NODE.zones",
    "NODE.publicAddress",
    "NODE.securityGroups",
    "NODE.iam",
    "NODE.tags",
    "NODE.cloudInit",
];

const ON_BLANK_MACHINES: &[&str] = &[
    "artifacts.bundle",
    "artifacts.mirrors",
    "NODE.proxy",
    "NODE.trustedCertificates",
    "NODE.registries",
    "NODE.bootCommands",
];

/// A user's file here would replace one of ours or of kubeadm's, or be replaced by it.
const MANAGED_PATHS: &[&str] = &[
    "/etc/kubewright",
    "/var/lib/kubewright",
    "/var/lib/etcd",
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/pki",
    "/etc/containerd/config.toml",
    "/etc/cni/net.d/10-kubewright.conflist",
    "/etc/systemd/system/kubelet.service",
    "/etc/systemd/system/kubewright-agent.service",
    "/etc/systemd/system/kubewright-proxy.service",
    "/etc/kubernetes/pki",
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/super-admin.conf",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/controller-manager.conf",
    "/etc/kubernetes/scheduler.conf",
    "/etc/kubernetes/manifests/etcd.yaml",
    "/etc/kubernetes/manifests/kube-apiserver.yaml",
    "/etc/kubernetes/manifests/kube-controller-manager.yaml",
    "/etc/kubernetes/manifests/kube-scheduler.yaml",
    kubewright_node::AGENT_PATH,
];

fn patterns(keys: &[&'static str]) -> Vec<Vec<&'static str>> {
    let sections = |key: &'static str| match key.strip_prefix("NODE.") {
        Some(rest) => {
            ["nodeDefaults", "controlPlane", "pools.*"].map(|section| vec![section, rest]).to_vec()
        }
        None => vec![vec![key]],
    };
    let split =
        |parts: Vec<&'static str>| parts.into_iter().flat_map(|part| part.split('.')).collect();
    keys.iter().copied().flat_map(sections).map(split).collect()
}

/// Whether the key is the pattern, lies below it, or is a section on the way to it.
fn is_on_path(key: &KeyPath, pattern: &[&str]) -> bool {
    let matches = |(segment, &part): (&Segment, &&str)| {
        part == "*" || matches!(segment, Segment::Key(name) if name == part)
    };
    key.segments().iter().zip(pattern).all(matches)
}

pub(super) fn check_keys(reader: &mut Reader<'_>, provider: &Capabilities) {
    let prepared = if provider.blank_machines { ON_BLANK_MACHINES } else { &[] };
    let honoured = patterns(&[EVERYWHERE, prepared, provider.honoured].concat());
    let of_clouds = if provider.outside_clouds { ON_CLOUDS } else { &[] };
    let meaningless = patterns(&[of_clouds, provider.meaningless].concat());
    let kind = reader.file.spec.provider.kind();
    let mut refused: Option<&KeyPath> = None;
    for key in reader.file.keys() {
        let is_told = refused.is_some_and(|section| key.starts_with(section));
        if is_told || honoured.iter().any(|pattern| is_on_path(key, pattern)) {
            continue;
        }
        refused = Some(key);
        if meaningless.iter().any(|pattern| is_on_path(key, pattern)) {
            reader.refuse(
                key,
                format!("`{key}` is not supported on the {kind} provider"),
                "remove it",
            );
        } else {
            reader.refuse(
                key,
                format!("`{key}` is not built yet on the {kind} provider"),
                "remove it; this version cannot honour it",
            );
        }
    }

    if controller_key(&reader.file.spec.addons).is_some() && !provider.honours(CONTROLLER_KEY) {
        let message = format!("the {kind} provider takes no key for a cloud's controller");
        reader.refuse(
            &KeyPath::from(["addons", "cloudController", "credentials"]),
            message,
            "remove it",
        );
    }

    let plugin = reader.file.spec.network.plugin;
    if reader.file.spec.network.route_services
        && plugin != NetworkPlugin::CloudRoutes
        && provider.honours("network.routeServices")
    {
        let key = KeyPath::from(["network", "routeServices"]);
        reader.refuse(
            &key,
            "`routeServices` needs `plugin: cloud-routes`",
            "set that, or remove this",
        );
    }
    if plugin == NetworkPlugin::CloudRoutes && !provider.honours("network.routeServices") {
        let why = if provider.outside_clouds { "not supported" } else { "not built yet" };
        let message = format!("the {plugin} pod network is {why} on the {kind} provider");
        reader.refuse(
            &KeyPath::from(["network", "plugin"]),
            message,
            "use another, such as `vxlan`",
        );
    }
}

fn controller_key(addons: &Addons) -> Option<&Credentials> {
    addons.cloud_controller.as_ref()?.settings()?.credentials.as_ref()
}

pub(super) fn controller_login(reader: &mut Reader<'_>) -> Option<Login> {
    let (key, secret) = (controller_key(&reader.file.spec.addons)?, reader.inputs.secret);
    let login = secret(&key.access_key).and_then(|username| {
        Ok(Login { username, password: Secret::new(secret(&key.secret_key)?) })
    });
    let refuse = |error: &std::io::Error| {
        let message = format!("cannot get the key of the cloud's controller: {error}");
        let key = KeyPath::from(["addons", "cloudController", "credentials"]);
        reader.refuse(&key, message, "the control planes need it, so `plan` does too");
    };
    login.inspect_err(refuse).ok()
}

pub(super) fn check_file_path(reader: &mut Reader<'_>, key: &KeyPath, path: &Path) {
    let clashes =
        |managed: &&&str| path.starts_with(managed) || Path::new(managed).starts_with(path);
    if let Some(managed) = MANAGED_PATHS.iter().find(clashes) {
        reader.refuse(
            key,
            format!("kubewright and kubeadm manage {managed}"),
            "choose another path",
        );
    }
}
