//! A node that downloads its own software, from mirrors on the bastion.
//!
//! They are laid out as upstream is, and hold the packaged programs and images under its names.

use kubewright_lab::hosts::System;
use kubewright_lab::{docker, eventually};

use super::{FIRST_APPLY, Site};
use crate::{assert_contains, assert_settled};

const VERSION: &str = "1.33.4";
const KUBELET: &str = "dl.k8s.io/release/v1.33.4/bin/linux/amd64/kubelet";

#[test]
fn soak_a_node_installs_from_mirrors_and_refuses_a_file_that_has_changed() {
    let site = Site::start("mirror", &[("solo", System::Debian12)]);
    let (user, rack) = (&site.user, &site.rack);
    let (front, back) = (rack.bastion().0, rack.bastion_behind());
    let keys = |artifacts: &str| {
        let hosts = site.hosts(&["solo"]);
        site.set_keys(&format!(
            "kubernetes: {{version: {VERSION}}}\ncontrolPlane: {{{hosts}}}\n{artifacts}"
        ));
    };
    keys("");
    user.kubewright("bundle --source packages").output();
    user.write("fill.py", include_str!("fill_mirrors.py"));
    let registry = user.run("sh", &["-c", "command -v docker-registry"]).output();
    for file in [user.path("kubewright-bundle.tar"), user.path("fill.py"), registry.trim().into()] {
        docker::run(&[
            "cp",
            &file.to_string_lossy(),
            &format!("{}:/srv", rack.container("bastion")),
        ])
        .output();
    }
    rack.on(
        "bastion",
        &format!("cd /srv; front={front} back={back}\n{}", include_str!("serve_mirrors.sh")),
    )
    .output();
    let ports = "for port in 5000 5001 8080; do curl -s http://127.0.0.1:$port; done";
    eventually(|| rack.on("bastion", ports).result());
    rack.on("bastion", "cd /srv; python3 fill.py").output();
    user.write("registry.crt", &rack.on("bastion", "cat /srv/registry.crt").output());
    user.write("password", "\u{feff}it's \"$(secret)\"\r\n");

    // The node has no route to the file server's address, so it must use the proxy.
    keys(&format!(
        "\
artifacts: {{mirrors: {{files: 'http://{front}:8080', images: '{back}:5001/k8s'}}}}
nodeDefaults:
  proxy: {{url: 'http://{back}:8080', except: [{back}]}}
  trustedCertificates: [registry.crt]
  registries: {{registry.k8s.io: {{username: node, password: {{file: password}}}}}}
"
    ));
    rack.on("bastion", &format!("cd /srv/files; cp {KUBELET} ../kubelet; echo >>{KUBELET}"))
        .output();
    user.assert_fails(FIRST_APPLY, &["software solo", KUBELET, "SHA-256"]);
    // The checksum is pinned by now, so a new one beside the file does not help.
    rack.on(
        "bastion",
        &format!("cd /srv/files; sha256sum {KUBELET} | cut -c-64 >{KUBELET}.sha256"),
    )
    .output();
    user.assert_fails("apply --yes", &[KUBELET, "SHA-256"]);
    rack.on("solo", "test ! -e /usr/local/bin/kubelet").output();

    rack.on("bastion", &format!("cd /srv/files; mv ../kubelet {KUBELET}")).output();
    user.apply();
    assert_settled(user);
    let _tunnel = site.tunnel(user, "solo");
    // A new kubelet lists its static pods in the API some time after they serve.
    eventually(|| user.kubectl(&["get", "pod", "-nkube-system", "kube-apiserver-solo"]).result());
    let images = user.kubectl(&["get", "pods", "-A", "-ojsonpath={..image}"]).output();
    assert_contains(&images, &format!("registry.k8s.io/kube-apiserver:v{VERSION}"));
    assert_contains(&images, "registry.k8s.io/coredns/coredns:v1.12.0");
}
