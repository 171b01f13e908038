//! Small clusters, through the other ways in and the other operations.

use kubewright_lab::cloud::Faults;
use kubewright_lab::eventually;
use serde_json::{Value, json};

use super::Site;
use crate::{assert_contains, assert_settled, restore_after_a_loss, stage};

fn keys(version: &str, machine: &str, via: &str) -> String {
    format!(
        "\
kubernetes: {{version: {version}}}
access:
  api: {{from: [198.51.100.0/24]}}
  ssh: {{via: {via}, from: [198.51.100.0/24]}}
nodeDefaults: {{image: lab-image, machine: m1.small}}
controlPlane: {{count: 1}}
pools: {{web: {{count: 1, machine: {machine}}}}}
addons: {{cloudController: false, storage: false}}
backup: {{url: 'file:///var/backups/kubewright'}}
"
    )
}

fn delete(site: &Site, server: &str) {
    let path = format!("/v2.1/servers/{}", site.id(server));
    site.project.call("DELETE", "compute", &path, &Value::Null);
    eventually(|| match site.project.try_call("GET", "compute", &path, &Value::Null) {
        Ok(_) => Err("it is still there".to_owned()),
        Err(_) => Ok(()),
    });
}

#[test]
fn soak_behind_a_bastion_a_cluster_is_upgraded_rolled_mended_and_restored() {
    let site = &Site::start("ops");
    let user = &site.user;
    site.set_keys(&keys("1.33.4", "m1.small", "bastion"));
    stage("apply", || {
        user.kubewright("apply --yes --until infrastructure").output();
        kill_at_each_write_of_a_greeting(site);
        user.apply();
    });
    site.connect();
    stage("upgrade and roll", || {
        site.set_keys(&keys("1.34.3", "m1.medium", "bastion"));
        let said = user.kubewright("apply --yes").with_code(1).stderr;
        assert_contains(&said, "--allow-destroy");
        user.kubewright("apply --yes --allow-destroy").output();
        assert_eq!(site.server("web-1")["flavor"]["original_name"], "m1.medium");
        assert_settled(user);
    });
    stage("losses", || {
        delete(site, "bastion");
        delete(site, "web-1");
        let path = format!("/v2.1/servers/{}/action", site.id("control-plane-1"));
        site.project.call("POST", "compute", &path, &json!({"os-stop": null}));
        eventually(|| {
            (site.server("control-plane-1")["status"] == "SHUTOFF")
                .then_some(())
                .ok_or("it runs".into())
        });
        user.apply();
        user.await_healthy();
        assert_settled(user);
    });
    stage("restore", || {
        let container = site.project.container(&site.id("control-plane-1"));
        restore_after_a_loss(user, &container, || delete(site, "control-plane-1"));
    });
    site.assert_destroyed();
}

/// Once the bastion's own key is noted, and once its first key is no longer trusted.
fn kill_at_each_write_of_a_greeting(site: &Site) {
    for _ in 0..2 {
        site.project.set_faults(&Faults { stall: Some(1), ..Faults::default() });
        let ended = site.user.start("apply --yes").kill_when(|| site.project.has_stalled());
        assert_eq!(ended.map(|own| own.stderr), None);
    }
    site.project.set_faults(&Faults::default());
}

#[test]
fn soak_without_octavia_a_cluster_works_and_moves_to_a_load_balancer() {
    let site = &Site::start("bare");
    site.project
        .set_faults(&Faults { hidden_services: vec!["load-balancer"], ..Faults::default() });
    site.set_keys(&keys("1.34.3", "m1.small", "direct"));
    assert_contains(&site.user.apply().stderr, "no Octavia");
    site.connect();
    assert_settled(&site.user);

    site.project.set_faults(&Faults::default());
    site.user.apply();
    assert_contains(&site.user.kubewright("kubeconfig").output(), &site.floating_ip("api"));
    site.connect();
    site.assert_destroyed();
}
