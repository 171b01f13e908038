//! The official addresses of a node's files, and the names of its images.

use kubewright_node::addons::TOOLS;
use kubewright_node::{Cpu, Form};
use kubewright_spec::versions::{HELM, UpstreamRelease};

/// Its addresses are `HOST/PATH`.
pub(super) struct File {
    pub(super) name: String,
    pub(super) checksums: String,
    pub(super) form: Form,
}

pub(super) fn of(kubernetes: &str, versions: &UpstreamRelease, cpu: Cpu) -> Vec<File> {
    let UpstreamRelease { containerd, runc, cni_plugins, .. } = *versions;
    let release = |project, version| format!("github.com/{project}/releases/download/v{version}");
    let program = |path: &str| Form::Program { path: path.to_owned() };
    let archive = |folder: &str| Form::Archive { folder: folder.to_owned() };
    let beside =
        |name: String, suffix, form| File { checksums: format!("{name}.{suffix}"), name, form };

    let mut files = Vec::from(["kubeadm", "kubelet", "kubectl"].map(|name| {
        let address = format!("dl.k8s.io/release/v{kubernetes}/bin/linux/{cpu}/{name}");
        beside(address, "sha256", program(&format!("/usr/local/bin/{name}")))
    }));

    // The static build, which runs on any glibc. Its files are in `bin`.
    let folder = release("containerd/containerd", containerd);
    let address = format!("{folder}/containerd-static-{containerd}-linux-{cpu}.tar.gz");
    files.push(beside(address, "sha256sum", archive("/usr/local")));

    let folder = release("opencontainers/runc", runc);
    files.push(File {
        name: format!("{folder}/runc.{cpu}"),
        checksums: format!("{folder}/runc.sha256sum"),
        form: program("/usr/local/sbin/runc"),
    });

    let folder = release("containernetworking/plugins", cni_plugins);
    let address = format!("{folder}/cni-plugins-linux-{cpu}-v{cni_plugins}.tgz");
    files.push(beside(address, "sha256", archive("/opt/cni/bin")));
    files
}

pub(super) fn helm(cpu: Cpu) -> File {
    let name = format!("get.helm.sh/helm-v{HELM}-linux-{cpu}.tar.gz");
    File {
        checksums: format!("{name}.sha256sum"),
        name,
        form: Form::Archive { folder: TOOLS.to_owned() },
    }
}

/// The repository and tag of each image that kubeadm needs.
pub(super) fn images(kubernetes: &str, versions: &UpstreamRelease) -> [(&'static str, String); 7] {
    let tag = || format!("v{kubernetes}");
    [
        ("kube-apiserver", tag()),
        ("kube-controller-manager", tag()),
        ("kube-scheduler", tag()),
        ("kube-proxy", tag()),
        ("coredns/coredns", versions.coredns_tag.to_owned()),
        ("pause", versions.pause.to_owned()),
        ("etcd", versions.etcd_tag.to_owned()),
    ]
}
