//! The stand-in for Rancher. The test plays its agent, with the token that reached the cluster.

use kubewright_lab::rancher::{Call, Mishap, Rancher};
use kubewright_lab::{Cluster, eventually};

use super::{KEYS, planned};
use crate::{assert_contains, assert_destroyed, assert_settled};

const TOKEN: &str = "-ogo-template={{range .items}}{{.data.token | base64decode}}{{end}}";

pub(super) fn register_and_destroy(cluster: &mut Cluster) {
    let rancher = Rancher::start();
    rancher.add_foreign_cluster("theirs");
    cluster.write("rancher.pem", &rancher.authority());
    let keys = format!(
        "url: '{}', token: {{env: TOKEN}}, trustedCertificates: [rancher.pem]",
        rancher.url()
    );
    cluster.set_keys(&format!("{KEYS}rancher: {{{keys}}}"));
    assert_contains(&cluster.kubewright("plan").with_code(0).stderr, "TOKEN is empty or not set");
    cluster.variables.push(("TOKEN", rancher.token()));
    assert_contains(&planned(cluster).concat(), "create rancher-cluster");

    rancher.spoil(Call::CreateCluster, Mishap::LostReply, 1);
    let running = cluster.start("apply --yes");
    let agents_token = eventually(|| {
        cluster
            .kubectl(&[
                "-ncattle-system",
                "wait",
                "--for=condition=Available",
                "deployment",
                "--all",
            ])
            .result()?;
        cluster.kubectl(&["-ncattle-system", "get", "secrets", TOKEN]).result()
    });
    rancher.agent_connects(&agents_token);
    let ended = running.wait().with_code(0);
    let address = rancher.manifest_secret(&cluster.name).expect("it is registered");
    for secret in [rancher.token(), address, agents_token] {
        assert!(!ended.stderr.contains(&secret) && !ended.stdout.contains(&secret));
    }
    assert_eq!(rancher.clusters().len(), 2);
    assert_settled(cluster);

    rancher.spoil(Call::DeleteCluster, Mishap::Status(401), 1);
    assert_contains(&cluster.kubewright("destroy --yes").with_code(1).stderr, "take `rancher` out");
    assert_destroyed(cluster);
    assert_eq!(rancher.clusters(), ["theirs"]);
}
