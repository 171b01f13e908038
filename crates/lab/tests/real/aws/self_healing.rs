//! Three control planes and two workers, which then look after themselves.

use std::collections::BTreeSet;

use kubewright_lab::cloud::{Call, Source};
use kubewright_lab::eventually;
use serde_json::{Value, json};

use super::{Site, text};
use crate::{
    assert_contains, assert_page_is_served, assert_settled, exposure, stage, start_web_and_client,
};

const CONTROL_PLANE: &str = "control-plane";
const POOL: &str = "pool-web";

fn keys(proxy: &str) -> String {
    format!(
        "\
kubernetes: {{version: 1.34.3}}
access:
  api: {{exposure: public, port: 443, from: [198.51.100.0/24]}}
  ssh: {{via: bastion, from: [198.51.100.0/24]}}
  ingress: {{ports: [80], from: [0.0.0.0/0], loadBalancer: true}}
  rules: [{{ports: [9100], from: [control-plane], to: ['pool:web']}}]
controlPlane: {{count: 3}}
pools:
  web:
    autoscale: {{min: 2, max: 3}}
    proxy: {{url: '{proxy}'}}
    labels: {{tier: front}}
    cloudInit: more.yaml
backup: {{every: 30s, keep: 2}}
hooks:
  - {{name: early, when: before-join, pools: [web], script: early.sh}}
  - {{name: late, when: after-ready, pools: [web], script: late.sh}}
"
    )
}

#[test]
fn a_cluster_comes_up_and_heals_with_no_command_running() {
    let site = &Site::start("heal");
    let user = &site.user;
    site.set_keys(&keys(site.aws.proxy_url()));
    user.write("more.yaml", "#cloud-config\nruncmd: ['echo cloud-init ü >>/srv/order']\n");
    user.write("early.sh", "test ! -e /etc/kubernetes/kubelet.conf && echo early >>/srv/order");
    user.write("late.sh", "test -e /etc/kubernetes/kubelet.conf && echo late >>/srv/order");
    stage("apply", || drop(user.apply()));
    stage("checks", || {
        workers_go_through_the_proxy(site);
        assert_settled(user);
        a_plan_is_cheap(site);
        site.connect();
        let workers = site.ids(POOL);
        start_web_and_client(user, [Some(&workers[0]), Some(&workers[1])]);
        only_what_is_asked_for_can_be_reached(site);
        exposure::assert_agrees(
            user,
            |id, script| site.aws.on(id, script),
            |from, to, port| site.aws.probe(from, to, port),
        );
        a_worker_can_read_the_token_and_no_key_or_backup(site);
        the_report_shows_the_live_cluster(site);
    });
    stage("healing", || {
        let (control_planes, workers) = (site.ids(CONTROL_PLANE), site.ids(POOL));
        a_month_passes(site);
        let group = site.instances(POOL)[0]["Tags"].as_array().and_then(|tags| {
            tags.iter()
                .find(|tag| tag["Key"] == "aws:autoscaling:groupName")
                .map(|tag| tag["Value"].clone())
        });
        site.call(
            "autoscaling",
            "SetDesiredCapacity",
            &json!({"AutoScalingGroupName": group, "DesiredCapacity": 3}),
        );
        site.terminate(&control_planes[0]);
        let (control_plane, worker) =
            (site.newcomer(CONTROL_PLANE, &control_planes), site.newcomer(POOL, &workers));
        site.await_nodes([site.ids(CONTROL_PLANE), site.ids(POOL)].concat());
        the_new_worker_is_like_the_others(site, &worker);
        every_node_learns_of_the_new_control_plane(site, &control_plane, &workers[0]);
        eventually(|| objects(site, "backups/").pop().ok_or("there is no backup".to_owned()));
    });
    stage("settling", || {
        assert_page_is_served(user);
        eventually(|| user.kubewright("plan --detailed-exitcode").result());
        assert_settled(user);
        let etcd = &user.status(0)["etcd"];
        assert_eq!([&etcd["members"], &etcd["healthyMembers"]], [3, 3]);
    });
    stage("destroy", || {
        user.kubewright("destroy --yes").output();
        let left = site.gained();
        assert!(
            left.len() > 1
                && left.iter().all(|line| line.contains("bucket") || line.contains("/backups/")),
            "{left:#?}"
        );
        assert_contains(&user.kubewright("backup list").output(), "s3://kubewright-");
    });
}

fn objects(site: &Site, prefix: &str) -> Vec<String> {
    let found =
        site.call("s3", "ListObjectsV2", &json!({"Bucket": site.bucket(), "Prefix": prefix}));
    found["Contents"].as_array().into_iter().flatten().map(|object| text(&object["Key"])).collect()
}

fn workers_go_through_the_proxy(site: &Site) {
    let (workers, calls) = (site.ids(POOL), site.aws.take_calls());
    let own: Vec<_> = calls.iter().filter(|call| workers.contains(&call.caller)).collect();
    assert!(own.len() > 10 && own.iter().all(|call| call.through_proxy), "{own:#?}");
}

fn a_plan_is_cheap(site: &Site) {
    site.aws.take_calls();
    site.user.kubewright("plan --detailed-exitcode").with_code(0).assert_takes_less(80);
    let calls: Vec<Call> =
        site.aws.take_calls().into_iter().filter(|call| call.caller == "operator").collect();
    assert!(calls.len() <= 45, "{calls:#?}");
}

fn the_report_shows_the_live_cluster(site: &Site) {
    site.user.kubewright("report --out page.html").output();
    let page = std::fs::read_to_string(site.user.path("page.html")).expect("it was written");
    let bastion = text(&site.instances("bastion")[0]["PublicIpAddress"]);
    for part in ["5 of 5 nodes ready", "3 of 3 members healthy", "apiserver", "every 30s", &bastion]
    {
        assert_contains(&page, part);
    }
    assert!(!page.contains("PRIVATE KEY") && !page.contains("AGE-SECRET-KEY"));
}

fn only_what_is_asked_for_can_be_reached(site: &Site) {
    let Site { aws, user, .. } = site;
    let (control_plane, worker) = (&site.instances(CONTROL_PLANE)[0], &site.instances(POOL)[0]);
    let [control_plane_id, worker_id] = [control_plane, worker].map(|own| text(&own["InstanceId"]));
    let [control_plane, worker] = [control_plane, worker].map(|own| text(&own["PrivateIpAddress"]));
    for port in [80, 9100, 9101] {
        aws.on(&worker_id, &format!("systemd-run python3 -m http.server {port}")).output();
    }
    let [api, web] = ["-api", "-web"].map(|end| site.balancer_host(end));
    let bastion = text(&site.instances("bastion")[0]["PublicIpAddress"]);
    eventually(|| user.run("curl", &["-fsS", &format!("http://{web}/")]).result());
    let (from_control_plane, from_worker) =
        (Source::Machine(&control_plane_id), Source::Machine(&worker_id));
    let cases = [
        (Source::Operator, &api, 443, true),
        (Source::Stranger, &api, 443, false),
        (from_worker, &api, 443, true),
        (Source::Operator, &bastion, 22, true),
        (Source::Stranger, &bastion, 22, false),
        (Source::Stranger, &web, 80, true),
        (from_worker, &control_plane, 6443, true),
        (from_worker, &control_plane, 2379, false),
        (from_control_plane, &worker, 9100, true),
        (from_control_plane, &worker, 9101, false),
    ];
    for (from, to, port, is_open) in cases {
        assert_eq!(aws.probe(from, to, port), is_open, "from {from:?} to {to}:{port}");
    }
    assert_eq!(user.kubewright(&format!("ssh {worker_id} -- whoami")).output(), "ubuntu\n");
}

fn a_worker_can_read_the_token_and_no_key_or_backup(site: &Site) {
    let backup =
        eventually(|| objects(site, "backups/").pop().ok_or("there is no backup".to_owned()));
    let [worker, other] = &site.ids(POOL)[..] else { panic!("there are two workers") };
    // The boot script has the functions that call S3 with the machine's role.
    let as_worker = |call: &str| {
        let script = "sed '/^if home=/,$d' /var/lib/cloud/scripts/per-boot/*";
        let metadata = "export $(systemctl show-environment | grep ^AWS_EC2)";
        site.aws.on(worker, &format!("{metadata}; eval \"$({script})\"; learn; s3 {call}")).result()
    };
    assert_contains(&as_worker("bulletin").expect("it may"), "token");
    assert!(!as_worker("charters/pool-web").expect("it may").contains("PRIVATE KEY"));
    let others_key =
        objects(site, "hosts/").into_iter().find(|key| key.contains(other)).expect("it has one");
    let put = "-X PUT -H 'Content-Length: 0'";
    let denied = [
        "charters/control-plane".to_owned(),
        backup,
        format!("bulletin {put}"),
        format!("{} {put}", others_key.replace(':', "%3A")),
    ];
    for call in denied {
        assert_contains(&as_worker(&call).expect_err("it may not"), "403");
    }
}

/// The posted token is long past, and the cluster has dropped it.
fn a_month_passes(site: &Site) {
    let object = json!({"Bucket": site.bucket(), "Key": "bulletin"});
    let mut posted: Value =
        text(&site.call("s3", "GetObject", &object)["Body"]).parse().expect("it is JSON");
    posted["expires"] = json!("2026-01-01T00:00:00Z");
    let tokens = "--field-selector=type=bootstrap.kubernetes.io/token";
    assert_contains(
        &site.user.kubectl(&["delete", "secrets", "-nkube-system", tokens]).output(),
        "deleted",
    );
    site.call(
        "s3",
        "PutObject",
        &json!({"Bucket": site.bucket(), "Key": "bulletin", "Body": posted.to_string()}),
    );
}

fn the_new_worker_is_like_the_others(site: &Site, worker: &str) {
    let path = "-ojsonpath={.metadata.labels['tier','kubewright/launched']} {.spec.providerID}";
    let found =
        site.instances(POOL).into_iter().find(|own| own["InstanceId"] == worker).expect("it runs");
    let wanted =
        format!("front true aws:///{}/{worker}", text(&found["Placement"]["AvailabilityZone"]));
    let is = |wanted: &str, found: String| (found == wanted).then_some(()).ok_or(found);
    eventually(|| is(&wanted, site.user.kubectl(&["get", "node", worker, path]).result()?));
    eventually(|| {
        is("cloud-init ü\nearly\nlate\n", site.aws.on(worker, "cat /srv/order").result()?)
    });
}

fn every_node_learns_of_the_new_control_plane(site: &Site, control_plane: &str, worker: &str) {
    let address = |own: &Value| text(&own["PrivateIpAddress"]);
    let wanted: BTreeSet<_> = site.instances(CONTROL_PLANE).iter().map(address).collect();
    for node in [control_plane, worker] {
        eventually(|| {
            let file = site.aws.on(node, "cat /etc/kubewright/api-servers.json").result()?;
            let known: BTreeSet<String> = serde_json::from_str(&file).expect("it is a list");
            (known == wanted).then_some(()).ok_or(format!("{node} has {known:?}, not {wanted:?}"))
        });
    }
}
