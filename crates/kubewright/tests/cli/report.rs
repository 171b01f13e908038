//! What a reviewer gets: `report`, and `plan -o markdown`.

use crate::hosts::hosts_with;
use crate::{FILE, User};

const HOSTILE: &str = "\
version: 1
name: demo
provider: {openstack: {externalNetwork: public}}
kubernetes: {version: 1.34.3}
access: {ssh: {from: [0.0.0.0/0]}}
nodeDefaults: {image: debian, machine: '<img/src=x>|`@all'}
";

impl User {
    fn page(&self) -> String {
        assert_eq!(self.run("report --offline --out page.html", 0).stdout, "");
        self.read("page.html")
    }
}

#[test]
fn each_provider_has_a_page_offline_with_no_made_up_address() {
    let cases = [
        (User::with_file(FILE), ["control-plane-1", "no security groups"]),
        (hosts_with(""), ["192.0.2.20", "no security groups"]),
        #[cfg(feature = "aws")]
        (
            User::with_file(include_str!("../../../../examples/aws-rancher.yaml")),
            ["<h3>us-east-1c</h3>", "443 → 6443"],
        ),
        (
            User::with_file(include_str!("../../../../examples/openstack.yaml")),
            ["Public load balancer", "198.51.100.0/24"],
        ),
        (
            User::with_file(include_str!("../../../../examples/outscale-private.yaml")),
            ["Private subnet", "To control planes"],
        ),
    ];
    for (user, parts) in cases {
        let page = user.page();
        for part in parts.into_iter().chain(["default-src 'none'", " changes</b>"]) {
            assert!(page.contains(part), "{part:?} is not in:\n{page}");
        }
        for part in ["240.0.", "<script", r#"id="health""#] {
            assert!(!page.contains(part), "{part:?} is in:\n{page}");
        }
    }
}

#[test]
fn a_refused_plan_is_shown_and_a_secret_is_not() {
    let page = hosts_with("artifacts: {bundle: lost.tar}").page();
    assert!(page.contains("Refused") && page.contains("lost.tar"), "{page}");

    let user = hosts_with(
        "nodeDefaults: {registries: {ghcr.io: {username: a, password: {file: password}}}}",
    );
    user.write("password", "hunter2");
    assert!(!user.page().contains("hunter2"));
}

#[test]
fn hostile_text_stays_text() {
    let user = User::with_file(HOSTILE);
    let page = user.page();
    assert!(page.contains("&lt;img/src=x&gt;|`@all") && !page.contains("<img"), "{page}");
    let comment = user.run("plan --offline -o markdown", 0).stdout;
    assert!(comment.contains("<code>&#60;img/src=x&#62;&#124;&#96;@all</code>"), "{comment}");
}

#[test]
fn a_report_replaces_only_another() {
    let user = User::with_file(FILE);
    for path in ["cluster.yaml", "."] {
        user.fails(&format!("report --offline --out {path}"), &["exists and is not a report"]);
    }
    user.fails("report --offline --out lost/page.html", &["cannot write lost/page.html"]);
    assert_eq!(user.read("cluster.yaml"), FILE);

    let first = user.page();
    user.fails("report --out page.html", &["cannot reach Docker"]);
    assert_eq!(user.read("page.html"), first);
    user.write("cluster.yaml", FILE.replace("demo", "other"));
    assert!(user.page().contains("<h1>other</h1>"));
    assert_eq!(fs_err::read_dir(user.path("")).unwrap().count(), 2);
}

#[test]
fn only_plan_prints_markdown() {
    let user = User::with_file(HOSTILE);
    let comment = user.run("plan --offline -o markdown --detailed-exitcode", 2).stdout;
    let (in_sight, folded) = comment.split_once("<details>").unwrap();
    for part in [
        "changes to the cluster demo: 0 disruptive, 0 destructive.**\n",
        "\n**This widens exposure:** the internet to the bastion on tcp 22",
        "\n- **Warning:** SSH is open to the internet",
    ] {
        assert!(in_sight.contains(part), "{part:?} is not in:\n{comment}");
    }
    assert!(folded.contains("\n| create | machine | control-plane-1 |"), "{comment}");
    assert!(user.run("status -o markdown", 1).stderr.contains("invalid value 'markdown'"));
}
