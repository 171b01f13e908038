//! `plan`, and saved plans.

use crate::{FILE, User};

#[test]
fn the_examples_offline_plan_needs_no_docker_and_writes_nothing() {
    let user = User::with_file(include_str!("../../../../examples/local.yaml"));
    let plan = user.json("plan --offline -o json --detailed-exitcode", 2);
    let of_kind = |kind: &str| -> Vec<String> {
        let changes = plan["changes"].as_array().unwrap().iter();
        let text = |change: &serde_json::Value| format!("{} {}", change["action"], change["name"]);
        changes.filter(|change| change["kind"] == kind).map(text).collect()
    };
    assert_eq!(of_kind("machine").len(), 5);
    assert_eq!(of_kind("load-balancer"), [r#""create" "kubewright_demo_api""#]);
    let printed = user.run("plan --offline", 0);
    assert!(printed.stdout.ends_with("to the cluster demo: 0 disruptive, 0 destructive.\n"));
    assert_eq!(printed.stderr, "warning: the vxlan pod network enforces no NetworkPolicy\n");
    assert_eq!(fs_err::read_dir(user.path("")).unwrap().count(), 1);
}

#[test]
fn without_docker_nothing_is_made_and_the_error_says_so() {
    let user = User::with_file(FILE);
    for command in ["plan", "apply --yes", "destroy --yes"] {
        user.fails(command, &["cannot reach Docker", "start Docker"]);
    }
    assert_eq!(fs_err::read_dir(user.path("")).unwrap().count(), 1);
}

#[test]
fn backups_that_could_not_be_taken_or_kept_are_refused() {
    let cases = [
        ("{keep: 3}", "needs a `url`"),
        ("{url: 's3://bucket/prefix'}", "set `backup.credentials`"),
        ("{url: 'file://backups'}", "need a full path"),
        ("{url: 'file:///var/lib/etcd/backups'}", "folders that kubewright empties"),
        ("{url: 'file:///srv', region: eu-west-1}", "a folder takes no"),
        ("{url: 'file:///srv', every: 5s}", "at least 30 s apart"),
    ];
    for (backup, cause) in cases {
        let user = User::with_file(format!("{FILE}backup: {backup}\n"));
        user.fails("plan --offline", &[cause, "cluster.yaml:7"]);
    }
}

#[test]
fn a_saved_plan_of_format_1_is_read_and_a_newer_or_damaged_one_is_refused() {
    let (user, saved) = (User::with_file(FILE), include_str!("format-1/plan.json"));
    let cases = [
        (saved.to_owned(), "cannot reach Docker"),
        (saved.replace(r#""format": 1"#, r#""format": 2"#), "upgrade kubewright"),
        (saved[..saved.len() / 2].to_owned(), "is not a saved plan"),
    ];
    for (text, outcome) in cases {
        user.write("plan.json", text);
        user.fails("apply --plan plan.json", &[outcome]);
    }
}
