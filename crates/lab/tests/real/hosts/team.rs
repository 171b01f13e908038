//! Two people, one cluster, and its state in a bucket.

use kubewright_lab::Cluster;
use kubewright_lab::hosts::System;
use kubewright_lab::s3::S3;

use super::{FIRST_APPLY, Site, json};
use crate::assert_settled;

#[test]
fn soak_a_second_user_operates_the_cluster_through_the_bucket() {
    let (s3, mut site) = (S3::start(), Site::start("team", &[("solo", System::Debian13)]));
    let mut second = Cluster::without_file("team");
    for user in [&mut site.user, &mut second] {
        user.variables.push(("AWS_ACCESS_KEY_ID", S3::ACCESS_KEY.to_owned()));
        user.variables.push(("AWS_SECRET_ACCESS_KEY", S3::SECRET_KEY.to_owned()));
    }
    let (first, second) = (&site.user, &second);
    for key in ["host.key", "bastion.key"] {
        std::fs::copy(first.path(key), second.path(key)).unwrap();
    }
    let share = |recipients: &str, labels: &str| {
        let file = site.file(&format!(
            "artifacts: {{source: packages}}\nkubernetes: {{version: 1.34.3}}\n\
             state: {{url: 's3://{}/team', endpoint: '{}', recipients: [{recipients}]}}\n\
             controlPlane: {{labels: {{{labels}}}, {}}}\n",
            S3::BUCKET,
            s3.endpoint(),
            site.hosts(&["solo"]),
        ));
        first.write("cluster.yaml", &file);
        second.write("cluster.yaml", &file);
    };
    let public = second.kubewright("key generate").output();
    share("", "");

    let mut apply = first.start(FIRST_APPLY);
    apply.await_line("create claim solo: done");
    second.assert_fails("apply --yes", &["locked", &format!("pid {}", apply.id())]);
    apply.wait().output();
    second.assert_fails("status", &["key"]);

    share(public.trim(), "");
    assert_eq!(json(first, "apply --yes", 0)["changes"][0]["kind"], "recipients");
    assert_settled(second);
    share(public.trim(), "by: second");
    second.apply();
    let _tunnel = site.tunnel(second, "solo");
    assert_eq!(
        second.kubectl(&["get", "nodes", "-l", "by=second", "-oname"]).output(),
        "node/solo\n"
    );
    assert_settled(first);

    second.kubewright("destroy --yes").output();
    assert_eq!(s3.keys("team"), [""; 0]);
    assert!(!first.path(".kubewright").exists() && !second.path(".kubewright").exists());
}
