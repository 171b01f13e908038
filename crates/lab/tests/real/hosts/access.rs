//! Logins, host keys and the preflight. No test here gets as far as Kubernetes.

use kubewright_lab::hosts::System::{Debian12, Debian13};
use kubewright_lab::{Cluster, Running, eventually};

use super::{FIRST_APPLY, Site, json};
use crate::assert_contains;

const CLAIM: &str = "apply --yes --until infrastructure";
const IS_FREE: &str = "test ! -e /var/lib/kubewright";

fn pair(name: &str) -> (Site, String) {
    let site = Site::start(name, &[("one", Debian13), ("two", Debian12)]);
    let keys = format!(
        "artifacts: {{source: packages}}\nkubernetes: {{version: 1.34.3}}\n\
         controlPlane: {{{}}}\npools: {{workers: {{{}}}}}\n",
        site.hosts(&["one"]),
        site.hosts(&["two"]),
    );
    site.set_keys(&keys);
    let file = site.file(&keys);
    (site, file)
}

#[test]
fn a_bastion_works_with_an_agent_and_no_key_file_or_with_a_passphrase() {
    let (mut site, file) = pair("agent");
    let socket = site.user.path("agent.sock").to_string_lossy().into_owned();
    let _agent = Running::start(site.user.command("ssh-agent").args(["-D", "-a", &socket]), "");
    site.user
        .run("ssh-keygen", &["-p", "-P", "", "-N", "open sesame", "-f", "bastion.key"])
        .output();
    site.user.assert_fails("plan --waive host-key", &["bastion.key needs a passphrase"]);
    site.user.variables = vec![("KUBEWRIGHT_SSH_PASSPHRASE", "open sesame".to_owned())];
    site.user.kubewright("plan --waive host-key").output();

    site.user.variables = vec![("SSH_AUTH_SOCK", socket)];
    let user = &site.user;
    user.run("ssh-keygen", &["-p", "-P", "open sesame", "-N", "", "-f", "bastion.key"]).output();
    eventually(|| user.run("ssh-add", &["bastion.key"]).result());
    let lines = file.lines().filter(|line| !line.contains("key:"));
    user.write("cluster.yaml", &lines.collect::<Vec<_>>().join("\n"));
    user.assert_fails("plan --waive host-key", &["one: ", "two: ", "refused the login of admin"]);
    user.run("ssh-add", &["host.key"]).output();
    user.run("rm", &["host.key", "bastion.key", "host.key.pub", "bastion.key.pub"]).output();
    user.kubewright(&format!("{CLAIM} --waive host-key")).output();
    assert_eq!(user.kubewright("ssh two hostname").output(), "two\n");
}

#[test]
fn a_replaced_machine_is_accepted_and_an_unexplained_host_key_is_refused() {
    let (site, _) = pair("keys");
    let (user, rack) = (&site.user, &site.rack);
    user.assert_fails(CLAIM, &["the bastion", "is not known", "infrastructure --waive host-key`"]);

    // On a terminal: the bastion's key, the hosts' keys, and then the plan.
    let line = format!("'{}' apply --until infrastructure", Cluster::binary().display());
    let answering = |answers| {
        Running::start(user.command("script").args(["-qec", &line, "/dev/null"]), answers).wait()
    };
    answering("y\nn\n").with_code(1);
    rack.on("two", IS_FREE).output();
    let shown = answering("y\ny\ny\n").output();
    let fingerprint =
        rack.on("two", "ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key | cut -d' ' -f2");
    assert_contains(&shown, fingerprint.output().trim());

    for host in ["two", "bastion"] {
        rack.change_host_key(host);
        let waiver = format!("--waive changed-host-key:{host}");
        user.assert_fails(&format!("{CLAIM} --waive host-key"), &["has changed", &waiver]);
        user.assert_fails("destroy --yes", &["has changed"]);
        user.kubewright("ssh two true").with_code(255);
        user.kubewright(&format!("{CLAIM} {waiver}")).output();
        assert_eq!(json(user, CLAIM, 0)["changes"], serde_json::json!([]));
        user.kubewright("ssh two true").output();
    }

    // Once we have let a machine go, its old key binds nobody.
    user.kubewright("destroy --yes").output();
    rack.on("two", IS_FREE).output();
    rack.change_host_key("two");
    user.kubewright("plan --waive host-key --out plan.json").output();
    user.kubewright("apply --plan plan.json --until infrastructure").output();
}

#[test]
fn unfit_hosts_are_named_together_and_another_clusters_are_left_alone() {
    let (site, file) = pair("unfit");
    let (user, rack) = (&site.user, &site.rack);
    rack.on(
        "one",
        "mv /etc/sudoers.d/admin /root; echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/admin",
    )
    .output();
    rack.on("two", "systemctl stop ssh").output();
    user.assert_fails(FIRST_APPLY, &["one: sudo on", "wants a password", "two: cannot reach"]);
    rack.on(
        "one",
        "mv /root/admin /etc/sudoers.d; systemd-run python3 -m http.server -d /srv 2379",
    )
    .output();
    eventually(|| rack.on("one", "curl -sf http://127.0.0.1:2379").result());
    let id = rack.on("one", "cat /etc/machine-id").output();
    rack.on("two", &format!("systemctl start ssh; mkdir -p /etc/cni/net.d; echo x >/etc/cni/net.d/old; printf '{id}' >/root/id; mount --bind /root/id /etc/machine-id")).output();
    let waivers =
        "--waive machine-id:one --waive ports:one --waive machine-id:two --waive files:two";
    user.assert_fails(FIRST_APPLY, &["2379/tcp", "/etc/cni/net.d", waivers]);
    rack.on("one", IS_FREE).output();
    assert!(!user.path(".kubewright").exists());
    user.kubewright(&format!("{CLAIM} --waive host-key {waivers}")).output();

    user.write("other.yaml", &file.replace(&user.name, "other"));
    let theirs = format!("one belongs to the cluster {}", user.name);
    user.assert_fails(&format!("{FIRST_APPLY} {waivers} -f other.yaml"), &[&theirs]);
    user.kubewright("destroy --yes --waive host-key -f other.yaml").output();
    rack.on("one", "test -s /var/lib/kubewright/claim.json").output();

    rack.on("two", "cd /var/lib/kubewright; mkdir uploads; mount -t tmpfs -o size=1m none uploads")
        .output();
    user.assert_fails("apply --yes", &["cannot save", "on two", "No space left on device"]);
    rack.on("two", "umount /var/lib/kubewright/uploads").output();
    user.kubewright("destroy --yes").output();
    rack.on("two", IS_FREE).output();
}
