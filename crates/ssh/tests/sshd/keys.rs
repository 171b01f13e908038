//! Key files, passphrases and the agent.

use std::fs;
use std::time::Duration;

use futures::future::try_join_all;
use kubewright_ssh::{Environment, Error, Ssh};

use crate::lab::{Lab, assert_says, greet};

const PHRASE: &str = "open sesame";

/// Starts an agent with ten keys that no server takes, and then these.
fn crowded_agent(lab: &Lab, last: &[&str]) {
    let names: Vec<_> = (0..10).map(|number| format!("stranger-{number}")).collect();
    for name in &names {
        lab.key(name, "-t ed25519", "");
    }
    lab.agent(&[&names.iter().map(String::as_str).collect::<Vec<_>>(), last].concat());
}

#[tokio::test]
async fn key_files_work_in_each_format_however_they_were_saved() {
    let lab = Lab::new();
    let port = lab.sshd("");
    lab.passphrase.set(Some(PHRASE));
    let formats = [
        ("-t ed25519", PHRASE),
        ("-t ecdsa -b 384", ""),
        ("-t ecdsa -m PEM", ""),
        ("-t ecdsa -m PKCS8", PHRASE),
        ("-t rsa -b 2048", ""),
        ("-t rsa -b 2048 -m PEM", ""),
        ("-t rsa -b 2048 -m PEM", PHRASE),
        ("-t rsa -b 2048 -m PKCS8", ""),
    ];
    for (number, (options, passphrase)) in formats.into_iter().enumerate() {
        let name = format!("key-{number}");
        lab.key(&name, options, passphrase);
        lab.authorize(&[&name]);
        lab.write("saved", &format!("\u{feff}{}\r\n", lab.read(&name).replace('\n', "\r\n")));
        let visit = lab.visit(&lab.with_key(port, Some("saved"))).await;
        assert!(visit.is_ok(), "{options}: {visit:?}");
        assert_eq!(lab.asked.take(), usize::from(!passphrase.is_empty()), "{options}");
    }
}

#[tokio::test]
async fn a_file_that_is_no_private_key_is_named_with_the_cause() {
    let lab = Lab::new();
    let port = lab.sshd("");
    lab.key("old", "-t ecdsa -m PEM", PHRASE);
    for (file, cause) in [
        ("user.pub", "it is a public key"),
        ("absent", "No such file"),
        ("passwd", "it is not a private key"),
        ("old", "`ssh-keygen -p` converts it"),
    ] {
        let error = lab.visit(&lab.with_key(port, Some(file))).await.unwrap_err();
        assert_says(&error, &[&format!("127.0.0.1:{port}"), file, cause]);
    }
}

#[tokio::test]
async fn a_passphrase_is_asked_once_for_all_hosts_and_only_if_it_would_help() {
    let lab = Lab::new();
    lab.key("locked", "-t ed25519", PHRASE);
    let targets = [lab.sshd(""), lab.sshd("")].map(|port| lab.with_key(port, Some("locked")));
    assert!(matches!(lab.visit(&targets[0]).await, Err(Error::KeyRefused { .. })));
    assert_eq!(lab.asked.get(), 0);

    lab.authorize(&["locked"]);
    for (given, cause) in
        [(None, "needs a passphrase"), (Some("no"), "is wrong"), (Some(PHRASE), "")]
    {
        lab.passphrase.set(given);
        let ssh = lab.ssh();
        for target in &targets {
            match greet(&ssh, &ssh.route(target, None).unwrap()).await {
                Ok(()) => assert_eq!(given, Some(PHRASE)),
                Err(error) if given == Some(PHRASE) => panic!("{error}"),
                Err(error) => assert_says(&error, &["locked", cause]),
            }
        }
        assert_eq!(lab.asked.take(), 1);
    }

    lab.authorize(&["locked", "user"]);
    lab.agent(&["user"]);
    lab.visit(&targets[0]).await.unwrap();
    assert_eq!(lab.asked.get(), 0);
}

#[tokio::test]
async fn a_slow_answer_times_no_other_handshake_out() {
    let lab = Lab::new();
    lab.key("locked", "-t ed25519", PHRASE);
    lab.authorize(&["locked"]);
    let passphrase = Box::new(|_: &_| {
        std::thread::sleep(Duration::from_secs(11));
        Some(PHRASE.into())
    });
    let ssh = Ssh::new(Environment { passphrase, ..lab.environment() });
    let ports = [lab.sshd(""), lab.sshd("")];
    let [first, mut second] =
        ports.map(|p| ssh.route(&lab.with_key(p, Some("locked")), None).unwrap());
    // The second server stands still until the first has taken the key.
    let late = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    second.target.port = late.local_addr().unwrap().port();
    let relay = async {
        let (mut near, _) = late.accept().await.unwrap();
        while lab.logged(ports[0], "Accepted publickey") == 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let mut far = tokio::net::TcpStream::connect(("127.0.0.1", ports[1])).await.unwrap();
        let _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
        std::future::pending::<()>().await;
    };
    tokio::select! {
        done = try_join_all([greet(&ssh, &first), greet(&ssh, &second)]) => drop(done.unwrap()),
        () = relay => {}
    }
}

#[tokio::test]
async fn a_bastion_works_with_an_agent_and_no_key_file() {
    let lab = Lab::new();
    lab.key("gate", "-t rsa -b 2048", "");
    lab.key("ca", "-t ed25519", "");
    lab.tool("ssh-keygen", &["-s", "ca", "-I", "user", "-n", "root", "user.pub"]);
    lab.agent(&["gate", "user"]);
    let bastion = lab.with_key(lab.sshd("AuthorizedKeysFile @/gate.pub"), None);
    let ssh = lab.ssh();
    for settings in ["", "AuthorizedKeysFile none\nTrustedUserCAKeys @/ca.pub"] {
        let route = ssh.route(&lab.with_key(lab.sshd(settings), None), Some(&bastion)).unwrap();
        greet(&ssh, &route).await.unwrap();
    }
}

#[tokio::test]
async fn a_named_key_gets_in_past_a_crowded_agent() {
    let lab = Lab::new();
    lab.key("plain", "-t ed25519", "");
    lab.key("locked", "-t ed25519", PHRASE);
    lab.authorize(&["user", "plain", "locked"]);
    crowded_agent(&lab, &["user"]);
    lab.tool("ssh-keygen", &["-p", "-a", "1", "-f", "user", "-P", "", "-N", PHRASE]);
    lab.passphrase.set(Some(PHRASE));
    let port = lab.sshd("MaxAuthTries 3");
    for (key, asked) in [("user", 0), ("user.pub", 0), ("plain", 0), ("locked", 1)] {
        lab.visit(&lab.with_key(port, Some(key))).await.unwrap();
        assert_eq!(lab.asked.take(), asked, "{key}");
    }
    let error = lab.visit(&lab.with_key(port, None)).await.unwrap_err();
    assert_says(&error, &["refused the login of root", "stranger-0", "allowed no more tries"]);
}

#[tokio::test]
async fn default_files_are_tried_and_a_refusal_lists_them() {
    let lab = Lab::new();
    let target = lab.with_key(lab.sshd(""), None);
    assert_says(&lab.visit(&target).await.unwrap_err(), &["there is no key in ~/.ssh"]);
    lab.write("agent", "left behind by an agent that died");
    lab.key(".ssh/id_ed25519", "-t ed25519", "");
    assert_says(&lab.visit(&target).await.unwrap_err(), &["the agent at", ".ssh/id_ed25519"]);
    fs::copy(lab.path("user"), lab.path(".ssh/id_rsa")).unwrap();
    lab.visit(&target).await.unwrap();
}

#[tokio::test]
async fn the_config_keeps_the_agent_out_or_names_another() {
    let lab = Lab::new();
    lab.agent(&["user"]);
    let target = lab.with_key(lab.sshd(""), None);
    for config in ["IdentitiesOnly yes\nIdentityFile ~/host", "IdentityAgent none"] {
        lab.write(".ssh/config", config);
        assert!(matches!(lab.visit(&target).await, Err(Error::KeyRefused { .. })), "{config}");
    }
    fs::rename(lab.path("agent"), lab.path("other")).unwrap();
    lab.write(".ssh/config", "IdentityAgent ~/other");
    lab.visit(&target).await.unwrap();
}
