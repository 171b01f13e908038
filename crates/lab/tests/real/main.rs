//! Tests on real clusters. They run one at a time, through `cargo xtask test`.

mod addons;
mod aws;
mod exposure;
mod failures;
mod highly_available;
mod hosts;
mod interruptions;
mod neighbours;
mod openstack;
mod operations;
mod outscale;

use kubewright_lab::{Cluster, assert_contains, docker, eventually, text};

/// The cluster is healthy, and a plan would do nothing.
#[track_caller]
fn assert_settled(cluster: &Cluster) {
    assert_eq!(cluster.status(0)["healthy"], true);
    let plan = cluster.kubewright("plan -o json --detailed-exitcode").output();
    let plan: serde_json::Value = serde_json::from_str(&plan).expect("plan prints JSON");
    assert_eq!(plan["changes"], serde_json::json!([]));
}

/// Starts a web server behind a Service, and a client that fetches its page by name.
fn start_web_and_client(cluster: &Cluster, [server, client]: [Option<&str>; 2]) {
    let serve = "mkdir -p /tmp/www; echo hello >/tmp/www/index.html; echo serving; \
                 exec httpd -f -p 8080 -h /tmp/www";
    cluster.run_pod("web", server, serve);
    cluster.kubectl(&["expose", "pod", "web", "--port=80", "--target-port=8080"]).output();
    cluster.run_pod("client", client, "exec sleep 9999");
    assert_page_is_served(cluster);
}

fn assert_page_is_served(cluster: &Cluster) {
    let fetch = ["exec", "client", "--", "timeout", "5", "wget", "-qO-", "http://web"];
    assert_eq!(eventually(|| cluster.kubectl(&fetch).result()), "hello\n");
}

/// Writes a file for a cloud's lab, and its bundle. `keys` are all but the name and the artifacts.
fn set_keys_with_bundle(user: &Cluster, keys: &str) {
    let head = format!("version: 1\nname: {}\nartifacts: {{bundle: bundle.tar}}", user.name);
    user.write("cluster.yaml", &format!("{head}\n{keys}"));
    // Outside the lab, where the packages can be had.
    let file = user.path("cluster.yaml").to_string_lossy().into_owned();
    Cluster::without_file("bundler")
        .kubewright(&format!("-f {file} bundle --source packages"))
        .output();
}

/// Copies one of the tests' charts into the cluster's folder.
fn copy_chart(cluster: &Cluster, name: &str) {
    let chart = format!("{}/tests/charts/{name}", env!("CARGO_MANIFEST_DIR"));
    cluster.run("cp", &["--recursive", &chart, "."]).output();
}

/// Takes a backup to the only control plane's disk and copies it off. `lose` then removes that
/// machine, and the state goes too.
fn restore_after_a_loss(user: &Cluster, container: &str, lose: impl FnOnce()) {
    eventually(|| user.kubectl(&["create", "configmap", "kept"]).result());
    user.kubewright("backup create").output();
    let folder = format!("{container}:/var/backups/kubewright");
    docker::run(&["cp", &folder, &user.path("kept").to_string_lossy()]).output();
    lose();
    std::fs::remove_dir_all(user.path(".kubewright")).expect("it is there");
    user.kubewright("restore latest --from kept --yes").output();
    eventually(|| user.kubectl(&["get", "configmap", "kept"]).result());
    user.await_healthy();
    assert_settled(user);
}

/// Nothing with the cluster's label is left, and neither is its state.
#[track_caller]
fn assert_destroyed(cluster: &Cluster) {
    cluster.kubewright("destroy --yes").output();
    assert_eq!(docker::resources(Some(&cluster.label())), []);
    assert!(!cluster.path(".kubewright").exists());
}

#[expect(clippy::print_stderr, reason = "it shows where a long test spends its time")]
fn stage(name: &str, check: impl FnOnce()) {
    let since = std::time::Instant::now();
    check();
    eprintln!("{name}: {} s", since.elapsed().as_secs());
}
