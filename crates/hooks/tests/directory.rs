//! What neither OpenSSH nor Ansible could take as text is refused by name.

use kubewright_hooks::{Directory, Login, Node};
use kubewright_node::{NodeName, Role};

fn directory(edit: fn(&mut Node)) -> Directory {
    let login = Login {
        host: "192.0.2.10".into(),
        port: 22,
        user: "admin".into(),
        keys: Vec::new(),
        host_key: "ssh-ed25519 AAAA a comment".into(),
    };
    let mut node = Node {
        name: NodeName::new("disk-a"),
        role: Role::Worker,
        pool: Some("fast-disks".into()),
        private_address: [10, 0, 0, 20].into(),
        jump: Some(login.clone()),
        login,
    };
    edit(&mut node);
    Directory { cluster: "rack".into(), nodes: vec![node] }
}

#[track_caller]
fn assert_refused(edit: fn(&mut Node), why: &str) {
    let directory = directory(edit);
    for failure in [directory.ssh_config().err(), directory.inventory().err()] {
        let cause = failure.expect("it is refused").cause;
        assert_eq!(cause, format!("cannot tell OpenSSH the way to disk-a: its {why}"));
    }
}

#[test]
fn text_that_would_be_evaluated_is_refused() {
    assert_refused(|node| node.login.user = "$(id)".into(), r#"user is "$(id)""#);
    assert_refused(|node| node.login.user = "{{ a }}".into(), r#"user is "{{ a }}""#);
    assert_refused(|node| node.login.user = "100%".into(), r#"user is "100%""#);
    assert_refused(|node| node.login.host = "-oProxy".into(), r#"address is "-oProxy""#);
    assert_refused(|node| node.login.keys = vec!["/${A}".into()], r#"key file is "/${A}""#);
    assert_refused(|node| node.login.keys = vec!["/a\nb".into()], r#"key file is "/a\nb""#);
    assert_refused(|node| node.login.host_key = "ssh-ed25519".into(), r#"host key is """#);
    assert_refused(
        |node| node.jump.as_mut().unwrap().host = "a b".into(),
        r#"bastion's address is "a b""#,
    );
}

#[test]
fn a_node_may_not_have_a_groups_name() {
    let failure = directory(|node| node.name = NodeName::new("workers")).inventory().unwrap_err();
    assert_eq!(failure.cause, "the node workers has the name of one of Ansible's groups");
}

#[test]
fn the_config_speaks_of_its_own_nodes_alone() {
    let config = directory(|_| ()).ssh_config().unwrap();
    let heads: Vec<_> = config.lines().filter(|line| !line.starts_with(' ')).collect();
    assert_eq!(heads, ["Host disk-a rack.disk-a"]);
}
