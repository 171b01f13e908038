//! The private example: a baked image, a bastion, and pods and Services that the cloud routes.

use kubewright_lab::cloud::Source;
use kubewright_lab::{docker, eventually};
use serde_json::json;

use super::{Site, example};
use crate::{
    assert_contains, assert_page_is_served, assert_settled, exposure, set_keys_with_bundle, stage,
    start_web_and_client, text,
};

const MORE: &str = "\
  bakeImage: true
  registries: {registry.example: {username: me, password: {env: REGISTRY_PASSWORD}}}
";
const PASSWORD: &str = "planted-password";

fn keys() -> String {
    let file = example(include_str!("../../../../../examples/outscale-private.yaml"));
    file.replace("bakeImage: true\n", MORE)
        + "hooks: [{name: stamp, when: bake, script: stamp.sh}]\n"
}

#[test]
fn nodes_boot_from_a_baked_image_and_pods_follow_the_clouds_routes() {
    let mut site = Site::start("bake", &keys());
    site.user.variables.push(("REGISTRY_PASSWORD", PASSWORD.to_owned()));
    let (site, user) = (&site, &site.user);
    user.write(
        "stamp.sh",
        "test -x /usr/local/bin/kubelet && echo \"$KUBEWRIGHT_NODE\" >>/etc/baked",
    );
    stage("apply", || drop(user.apply()));
    stage("checks", || {
        assert_settled(user);
        site.connect();
        the_image_has_the_software_and_no_identity(site);
        site.assert_routes(&["control-plane-1", "workers-1", "workers-2"]);
        start_web_and_client(user, [Some("workers-2"), Some("control-plane-1")]);
        packets_follow_only_the_routes(site);
        only_what_is_asked_for_can_be_reached(site);
        exposure::assert_agrees(
            user,
            |name, script| site.account.on(&site.id(name), script),
            |from, to, port| site.account.probe(from, to, port),
        );
    });
    stage("a new worker", || {
        let (images, old) = (site.images(), site.id("workers-1"));
        user.kubewright("replace workers-1 --yes").output();
        assert_ne!(site.id("workers-1"), old);
        assert_eq!(site.images(), images);
        site.assert_routes(&["control-plane-1", "workers-1", "workers-2"]);
        services_answer_in_the_net(site);
        assert_settled(user);
    });
    stage("destroy", || site.assert_destroyed());
}

fn the_image_has_the_software_and_no_identity(site: &Site) {
    let [image] = &site.images()[..] else { panic!("all nodes share one image") };
    let script = format!(
        "wc -l </etc/baked; wc -c </etc/machine-id; ls /etc/ssh/*key* /home/outscale/.ssh/*; \
         grep -rlE -- '-----BEGIN.* PRIVATE KEY|{PASSWORD}|auth =' /etc /root /home /var/lib/cloud /var/lib/kubewright /var/log; true"
    );
    let name = site.account.docker_image(image);
    assert_eq!(
        docker::run(&["run", "--rm", "--network=none", "--entrypoint=sh", &name, "-c", &script])
            .output(),
        "1\n0\n"
    );
    let on = |node, script| site.account.on(&site.id(node), script).output();
    assert_eq!(site.vm("workers-1")["ImageId"], *image);
    assert_contains(
        &on("workers-1", "cat /etc/baked /etc/containerd/config.toml"),
        "registry.example",
    );
    for script in ["cat /etc/machine-id", "cat /etc/ssh/ssh_host_ed25519_key.pub"] {
        assert_ne!(on("workers-1", script), on("workers-2", script));
    }
    assert_contains(&site.vm("workers-1")["Tags"].to_string(), "OscK8sClusterID/");
}

fn packets_follow_only_the_routes(site: &Site) {
    let (user, range) = (&site.user, site.pod_range("workers-2"));
    let pod = user.kubectl(&["get", "pod", "web", "-ojsonpath={.status.podIP}"]).output();
    let other = site.id("workers-1");
    assert!(site.account.probe(Source::Machine(&other), &pod, 8080));
    assert!(
        site.account.on(&other, "ip link show kubewright").result().is_err(),
        "there is no tunnel"
    );
    for table in site.all("RouteTable", &json!({"TagKeys": ["kubewright.owner"]})) {
        site.account.call(
            "DeleteRoute",
            &json!({"RouteTableId": table["RouteTableId"], "DestinationIpRange": range}),
        );
    }
    assert!(!site.account.probe(Source::Machine(&other), &pod, 8080));
    assert_contains(&user.apply().stderr, "route workers-2");
    assert_page_is_served(user);
}

fn services_answer_in_the_net(site: &Site) {
    let service =
        site.user.kubectl(&["get", "service", "web", "-ojsonpath={.spec.clusterIP}"]).output();
    let bastion = site.id("bastion");
    eventually(|| {
        site.account
            .probe(Source::Machine(&bastion), &service, 80)
            .then_some(())
            .ok_or("no answer".to_owned())
    });
}

fn only_what_is_asked_for_can_be_reached(site: &Site) {
    services_answer_in_the_net(site);
    let ids = ["bastion", "workers-1"].map(|name| site.id(name));
    let [from_bastion, from_worker] = [&ids[0], &ids[1]].map(|id| Source::Machine(id));
    let [control_plane, bastion] = [("control-plane-1", "PrivateIp"), ("bastion", "PublicIp")]
        .map(|(name, key)| text(&site.vm(name)[key]));
    let api = text(&site.all("LoadBalancer", &json!({}))[0]["DnsName"]);
    let cases = [
        (Source::Operator, &api, 6443, true),
        (Source::Stranger, &api, 6443, false),
        (from_worker, &api, 6443, true),
        (Source::Stranger, &bastion, 22, false),
        (from_worker, &control_plane, 2379, false),
        (from_bastion, &control_plane, 22, true),
        (from_bastion, &control_plane, 10250, false),
    ];
    for (from, to, port, is_open) in cases {
        assert_eq!(site.account.probe(from, to, port), is_open, "from {from:?} to {to}:{port}");
    }
}

#[test]
fn soak_a_new_bake_hook_rolls_the_nodes_and_the_old_image_goes() {
    let keys = keys().replace(MORE, "bakeImage: true\n").replace("count: 2", "count: 1");
    let site = &Site::start("roll", &keys);
    let user = &site.user;
    user.write("stamp.sh", "echo first >/etc/baked");
    user.apply();
    let old = site.images();
    user.write("stamp.yaml", "- hosts: all\n  become: true\n  gather_facts: false\n  tasks: [{copy: {dest: /etc/baked, content: second}}]\n");
    // The old nodes are still reached as the old user.
    let keys = keys.replace("via: bastion", "via: bastion, user: deploy");
    set_keys_with_bundle(user, &keys.replace("script: stamp.sh", "ansible: stamp.yaml"));
    user.kubewright("apply --yes --allow-destroy").output();
    assert!(site.images().len() == 1 && site.images() != old);
    assert_eq!(site.all("Snapshot", &json!({"TagKeys": ["kubewright.owner"]})).len(), 1);
    assert_eq!(site.account.on(&site.id("control-plane-1"), "cat /etc/baked").output(), "second");
    site.connect();
    site.assert_routes(&["control-plane-1", "workers-1"]);
    assert_settled(user);
    site.assert_destroyed();
}
