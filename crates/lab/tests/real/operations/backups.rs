//! Backups in SeaweedFS and in a folder, and what they bring back.

use kubewright_lab::s3::S3;
use kubewright_lab::{Cluster, Relay, Running, Writer, docker, eventually};
use serde_json::Value;

use super::{FIRST, assert_members, edit, repairs, upgrade};
use crate::{assert_contains, assert_destroyed, assert_settled, stage};

fn listed(cluster: &Cluster) -> Vec<Value> {
    let list: Value = serde_json::from_str(&cluster.kubewright("backup list -o json").output())
        .expect("it is JSON");
    let mut backups = list["backups"].as_array().expect("it is a list").clone();
    backups.retain(|entry| entry["kind"] == "backup");
    backups
}

fn seconds_of_day(entry: &Value) -> i32 {
    let time = entry["created"].as_str().expect("it has a time")[11..19].split(':');
    time.fold(0, |sum, part| sum * 60 + part.parse::<i32>().expect("it is a number"))
}

pub(super) fn all_is_lost_but_the_bucket_and_the_key(cluster: &Cluster) {
    let s3 = S3::start();
    let relay = Relay::start(cluster, s3.address());
    let endpoint = format!("http://{}", relay.address);
    let key = "{accessKey: {env: ACCESS}, secretKey: {env: SECRET}}";
    let url = format!("s3://{}/backups", S3::BUCKET);
    let backup = format!(
        "backup: {{url: '{url}', endpoint: '{endpoint}', credentials: {key}, every: 30s, keep: 2}}"
    );
    edit(cluster, "upgrade:", &format!("{backup}\nupgrade:"));
    let writer = Writer::start(cluster, "backup");
    cluster.apply();
    cluster.kubectl(&["create", "secret", "generic", "till", "--from-literal=code=1234"]).output();

    // Three agents look every ten seconds, and no command runs.
    let scheduled =
        eventually(|| Some(listed(cluster)).filter(|all| all.len() == 2).ok_or_else(String::new));
    let apart = (seconds_of_day(&scheduled[1]) - seconds_of_day(&scheduled[0])).rem_euclid(86_400);
    assert!(apart >= 30, "{scheduled:?}");
    writer.finish(cluster);
    let newest = cluster.kubewright("backup create").output();
    let kept = listed(cluster);
    assert!(kept.len() == 2 && kept[1]["name"] == newest.trim(), "{kept:?}");
    assert_eq!(cluster.status(0)["warnings"], serde_json::json!([]));

    let addresses = |cluster: &Cluster| cluster.status(0)["nodes"][0]["address"].clone();
    let old_address = addresses(cluster);
    let numbered = || cluster.kubectl(&["get", "configmaps", "-lwriter", "-oname"]).output();
    let written = numbered();
    assert_contains(&written, "configmap/backup-");
    drop(relay);
    docker::remove_labelled(&cluster.label());
    std::fs::remove_dir_all(cluster.path(".kubewright")).expect("there is state");
    edit(cluster, &endpoint, &s3.endpoint());
    edit(cluster, "workers: {count: 2}", "counters: {count: 1}");
    edit(cluster, "upgrade:", "network: {cidr: 10.207.3.0/24}\nupgrade:");
    cluster.kubewright("restore latest --yes").output();

    // The kubeconfig is the one from before the upgrade.
    let code = cluster.kubectl(&["get", "secret", "till", "-ojsonpath={.data.code}"]).output();
    assert_eq!(code, "MTIzNA==");
    assert_eq!(numbered(), written);
    assert!(!cluster.kubectl(&["get", "nodes", "-oname"]).output().contains("workers"));
    upgrade::await_shop(cluster);
    assert_members(cluster, 3);
    assert_ne!(addresses(cluster), old_address);

    cluster.kubewright("destroy --yes --delete-backups").output();
    assert_eq!(s3.keys("backups"), [""; 0]);
    assert_destroyed(cluster);
}

pub(super) fn lost_state_is_recovered(cluster: &Cluster) {
    cluster.kubewright("backup create").output();
    assert_contains(&cluster.kubewright("state recover").with_code(1).stderr, "never overwritten");
    for command in ["state recover", "state recover latest"] {
        std::fs::remove_dir_all(cluster.path(".kubewright")).expect("there is state");
        cluster.kubewright(command).output();
        let applied = cluster.apply().stderr;
        assert_contains(&applied, "1 change to the cluster");
        assert_settled(cluster);
    }
    cluster.connect();
    cluster.kubectl(&["get", "nodes"]).output();
}

pub(super) fn a_restore_in_place_ends_old_watches(cluster: &Cluster) {
    cluster.kubectl(&["create", "configmap", "before"]).output();
    let name = cluster.kubewright("backup create").output();
    let after = ["create", "configmap", "after", "-ojsonpath={.metadata.resourceVersion}"];
    let seen = cluster.kubectl(&after).output();
    bad_backups_change_nothing(cluster, name.trim());
    stage("lost data", || {
        repairs::lost_data_starts_no_empty_cluster_and_foreign_data_is_not_served(cluster);
    });

    cluster.kubewright(&format!("restore {} --yes", name.trim())).output();
    assert_settled(cluster);
    let names = cluster.kubectl(&["get", "configmaps", "-oname"]).output();
    assert!(names.contains("before") && !names.contains("after"), "{names}");
    let watch = format!("/api/v1/configmaps?watch=1&timeoutSeconds=5&resourceVersion={seen}");
    assert_contains(&cluster.kubectl(&["get", "--raw", &watch]).output(), r#""code":410"#);
    cluster.on(FIRST, "ls /var/lib/etcd/before-restore-*/snap/db").output();
}

fn bad_backups_change_nothing(cluster: &Cluster, name: &str) {
    let folder = format!("{}:/var/backups/kubewright", cluster.container(FIRST));
    docker::run(&["cp", &folder, &cluster.path("copies").to_string_lossy()]).output();
    let state =
        || std::fs::read(cluster.path(&format!(".kubewright/{}/state.json", cluster.name))).ok();
    let (before, restore) = (state(), ["restore", name, "--from", "copies", "--yes"]);

    let mut stranger = cluster.command(Cluster::binary());
    stranger.env("XDG_CONFIG_HOME", cluster.path("stranger"));
    Running::start(stranger.args(["key", "generate"]), "").wait().output();
    std::fs::create_dir(cluster.path("elsewhere")).expect("the folder is ours");
    std::fs::copy(cluster.path("cluster.yaml"), cluster.path("elsewhere/cluster.yaml"))
        .expect("there is a file");
    let mut stranger = cluster.command(Cluster::binary());
    stranger
        .env("XDG_CONFIG_HOME", cluster.path("stranger"))
        .args(["-f", "elsewhere/cluster.yaml"]);
    let said = Running::start(stranger.args(restore), "").wait().with_code(1).stderr;
    assert_contains(&said, "your key does not open the backup");

    cluster.run("sh", &["-c", "truncate --size=-1 copies/*"]).output();
    let said = cluster.run(Cluster::binary(), &restore).with_code(1).stderr;
    assert_contains(&said, "is damaged or cut short");
    assert_eq!(state(), before);
    cluster.kubectl(&["get", "configmap", "after"]).output();
}
