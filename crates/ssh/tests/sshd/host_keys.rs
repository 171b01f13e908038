//! `known_hosts` and pins.

use kubewright_ssh::Error;

use crate::lab::{Lab, assert_says, greet};

const KNOWN_HOSTS: &str = ".ssh/known_hosts";

#[tokio::test]
async fn an_unknown_key_gets_no_login_until_it_is_pinned() {
    let lab = Lab::new();
    lab.write(KNOWN_HOSTS, "");
    let (bastion, host, ssh) = (lab.sshd(""), lab.sshd(""), lab.ssh());
    let route = ssh.route(&lab.at(host), Some(&lab.at(bastion))).unwrap();
    for (port, name) in [(bastion, "of the bastion 127"), (host, "of 127")] {
        let error = greet(&ssh, &route).await.unwrap_err();
        assert_says(&error, &[name]);
        let Error::UnknownHostKey { hop, key } = error else { panic!("{error}") };
        assert_eq!((hop.port, ssh.key_of(&hop), lab.logged(port, "publickey")), (port, None, 0));
        assert_eq!(format!("{key} host\n"), lab.read("host.pub"));
        assert!(lab.tool("ssh-keygen", &["-lf", "host.pub"]).contains(&key.fingerprint()));
        ssh.pin(&hop, key);
    }
    greet(&ssh, &route).await.unwrap();
    assert_eq!(ssh.key_of(&route.target), Some(lab.host_key("host")));
    assert_eq!(lab.read(KNOWN_HOSTS), "");
}

#[tokio::test]
async fn a_replaced_machine_is_accepted_by_its_pin_and_an_unexplained_key_is_not() {
    let lab = Lab::new();
    lab.key("old", "-t ed25519", "");
    let (port, ssh) = (lab.sshd(""), lab.ssh());
    lab.write(KNOWN_HOSTS, &format!("# mine\n[127.0.0.1]:{port} {}", lab.read("old.pub")));
    let route = ssh.route(&lab.at(port), None).unwrap();
    let error = greet(&ssh, &route).await.unwrap_err();
    assert_says(&error, &["has changed", "line 2 of", &lab.host_key("host").fingerprint()]);
    assert_eq!(lab.logged(port, "publickey"), 0);

    ssh.pin(&route.target, lab.host_key("host"));
    greet(&ssh, &route).await.unwrap();
    // A pin binds a connection that is open, too.
    ssh.pin(&route.target, lab.host_key("old"));
    assert_says(&greet(&ssh, &route).await.unwrap_err(), &["has changed", "the cluster's state"]);
}

#[tokio::test]
async fn a_host_shows_the_type_of_key_that_is_known_or_pinned() {
    let lab = Lab::new();
    lab.key("ecdsa", "-t ecdsa", "");
    lab.key("rsa", "-t rsa -b 2048", "");
    let (port, plain) = (lab.sshd("HostKey @/ecdsa\nHostKey @/rsa"), lab.sshd(""));
    for (known, pinned) in [("ecdsa", "rsa"), ("rsa", "ecdsa")] {
        lab.write(KNOWN_HOSTS, &format!("[127.0.0.1]:* {}", lab.host_key(known)));
        let ssh = lab.ssh();
        let route = ssh.route(&lab.at(port), None).unwrap();
        greet(&ssh, &route).await.unwrap();
        assert_eq!(ssh.key_of(&route.target), Some(lab.host_key(known)));
        ssh.pin(&route.target, lab.host_key(pinned));
        greet(&ssh, &route).await.unwrap();
        assert_eq!(ssh.key_of(&route.target), Some(lab.host_key(pinned)));
        assert!(matches!(lab.visit(&lab.at(plain)).await, Err(Error::ChangedHostKey { .. })));
    }
}

#[tokio::test]
async fn known_hosts_is_read_as_openssh_reads_it() {
    let lab = Lab::new();
    let (port, key, other) = (lab.sshd(""), lab.host_key("host"), lab.host_key("user"));
    let name = format!("[127.0.0.1]:{port}");
    for (text, verdict) in [
        (format!("\u{feff}a,{name}\t{key} a comment\r\nnonsense\r\n"), "known"),
        (format!("{name} {other}\n[127.0.0.?]:* {key}"), "known"),
        (format!("*,!{name} {key}"), "not known"),
        (format!("#a,{name} {key}\n[127.0.0.1]:1 {key}\n127.0.0.1 {other}"), "not known"),
        (format!("@cert-authority * {key}"), "not known"),
        (format!("{name} {key}\n@revoked * {key}"), "revoked by line 2"),
    ] {
        lab.write(KNOWN_HOSTS, &text);
        match lab.visit(&lab.at(port)).await {
            Ok(()) => assert_eq!(verdict, "known", "{text}"),
            Err(error) => assert_says(&error, &[&format!(" is {verdict}")]),
        }
    }
    lab.write(KNOWN_HOSTS, &format!("{name} {key}\n"));
    lab.tool("ssh-keygen", &["-Hf", KNOWN_HOSTS]);
    assert!(lab.read(KNOWN_HOSTS).starts_with("|1|"));
    lab.visit(&lab.at(port)).await.unwrap();
}

#[tokio::test]
async fn the_config_names_other_files_and_an_alias() {
    let lab = Lab::new();
    let (target, key) = (lab.at(lab.sshd("")), lab.host_key("host"));
    lab.write(".ssh/config", "UserKnownHostsFile /dev/null \"~/my hosts\"\nHostKeyAlias node\n");
    assert!(matches!(lab.visit(&target).await, Err(Error::UnknownHostKey { .. })));
    for file in ["my hosts", "system_known_hosts"] {
        lab.write(file, &format!("node {key}\n"));
        lab.visit(&target).await.unwrap();
        lab.write(file, "");
    }
}
