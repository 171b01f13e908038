//! Words, input, output and sudo.

use futures::future::join_all;
use kubewright_node::{Failure, FailureKind};
use kubewright_ssh::{Destination, Error, Output};
use tokio::io::{AsyncReadExt as _, empty, repeat};

use crate::lab::{Lab, appears, assert_says, greet, shell};

const SUDO: &str = r#"echo 'sudo: unable to resolve host' >&2
[ "$1 $2" = '-n --' ] && shift 2 && BY_SUDO=yes exec "$@""#;

fn as_user(lab: &Lab, port: u16, user: &str) -> Destination {
    Destination { user: Some(user.to_owned()), ..lab.at(port) }
}

#[tokio::test]
async fn words_arrive_as_text_and_login_noise_does_not() {
    let lab = Lab::new();
    lab.script("sudo", SUDO);
    lab.script("odd", r#"printf 'Welcome! %s' "$*"; echo oops >&2; exec /bin/sh "$@""#);
    let (port, ssh) = (lab.sshd(""), lab.ssh());
    let words = [
        "a b",
        "it's",
        "\"q\"",
        "$(echo x)",
        "`id`",
        "$HOME",
        "*",
        "",
        "~",
        "a\\\nb",
        "!é;#",
        "-n",
    ];
    let script = r#"printf '%s|' "$BY_SUDO" "$@"; printf bad >&2; exit 3"#;
    let command = [&["/bin/sh", "-c", script, "sh"], &words[..]].concat();
    for user in ["root", "deploy", "basher", "odd"] {
        let route = ssh.route(&as_user(&lab, port, user), None).unwrap();
        let by_sudo = if user == "root" { "" } else { "yes" };
        let stdout = format!("{by_sudo}|{}|", words.join("|")).into_bytes();
        let output = ssh.run(&route, &command, empty()).await.unwrap();
        assert_eq!(output, Output { status: 3, stdout, stderr: b"bad".to_vec() }, "{user}");
    }
}

#[tokio::test]
async fn a_failing_program_is_an_output_and_no_error() {
    let lab = Lab::new();
    lab.script("sudo", SUDO);
    let ssh = lab.ssh();
    let route = ssh.route(&as_user(&lab, lab.sshd(""), "deploy"), None).unwrap();
    assert_eq!(ssh.run(&route, &["missing"], empty()).await.unwrap().status, 127);
    assert_eq!(shell(&ssh, &route, "kill -9 $$").await.unwrap().status, 137);
    let mimic = "echo 'sudo: a password is required' >&2; exit 1";
    assert_eq!(shell(&ssh, &route, mimic).await.unwrap().status, 1);
    // It ends without reading an input that has no end.
    assert_eq!(ssh.run(&route, &["sleep", "0.1"], repeat(0)).await.unwrap().status, 0);

    let flood = shell(&ssh, &route, "head -c 40000000 /dev/zero; printf end").await.unwrap().stdout;
    assert!(flood.len() == 16 << 20 && flood.ends_with(b"end"));
}

#[tokio::test]
async fn each_refusal_of_sudo_has_its_own_error() {
    let lab = Lab::new();
    let (port, ssh) = (lab.sshd(""), lab.ssh());
    let route = ssh.route(&as_user(&lab, port, "deploy"), None).unwrap();
    assert!(matches!(greet(&ssh, &route).await, Err(Error::SudoMissing { .. })));
    for (said, expected) in [
        ("sudo: a password is required", "wants a password from deploy"),
        ("sudo-rs: interactive authentication is required", "wants a password from deploy"),
        ("deploy is not in the sudoers file.", "does not let deploy be root: deploy is not in"),
        ("Sorry, user deploy is not allowed to execute", "does not let deploy be root"),
        ("sudo: sorry, you must have a tty to run sudo", "status 1: sudo: sorry, you must have"),
    ] {
        lab.script("sudo", &format!("echo '{said}' >&2; exit 1"));
        let error = greet(&ssh, &route).await.unwrap_err();
        assert_says(&error, &[&format!("127.0.0.1:{port}"), expected]);
        let failure = Failure::from(error);
        assert!(failure.kind == FailureKind::Permanent && failure.hint.is_some());
    }
}

#[tokio::test]
async fn a_login_that_runs_something_else_is_no_success() {
    let lab = Lab::new();
    let port = lab.sshd("ForceCommand echo Please login as the user debian");
    assert_says(&lab.visit(&lab.at(port)).await.unwrap_err(), &["as root", "the user debian"]);
}

#[tokio::test]
async fn large_inputs_pass_a_bastion_side_by_side() {
    let lab = Lab::new();
    let ssh = lab.ssh();
    let route = ssh.route(&lab.at(lab.sshd("")), Some(&lab.at(lab.sshd("")))).unwrap();
    let bytes: Vec<u8> = (0..=250).cycle().take(20_000_000).collect();
    std::fs::write(lab.path("sent"), &bytes).unwrap();
    let expected = shell(&ssh, &route, "cksum < sent").await.unwrap();
    let command = ["/bin/sh", "-c", "head -c 20000000 | cksum"];
    for output in join_all((0..3).map(|_| ssh.run(&route, &command, bytes.as_slice()))).await {
        assert_eq!(output.unwrap(), expected);
    }
}

#[tokio::test]
async fn an_input_that_cannot_be_read_is_an_error() {
    let lab = Lab::new();
    let ssh = lab.ssh();
    let route = ssh.route(&lab.at(lab.sshd("")), None).unwrap();
    let folder = tokio::fs::File::open(lab.path("bin")).await.unwrap();
    let error = ssh.run(&route, &["cat"], b"some".chain(folder)).await.unwrap_err();
    assert_says(&error, &["cannot read the input", "Is a directory"]);
}

#[tokio::test]
async fn input_stays_open_until_the_call_is_dropped() {
    let lab = Lab::new();
    let (port, ssh) = (lab.sshd(""), lab.ssh());
    let route = ssh.route(&lab.at(port), None).unwrap();
    let command = ["/bin/sh", "-c", "read -r line; : > \"$line\"; cat; : > ended"];
    let meanwhile = async {
        appears(&lab.path("started")).await;
        shell(&ssh, &route, "sleep 0.2").await.unwrap();
        assert!(!lab.path("ended").exists());
    };
    tokio::select! {
        early = ssh.run(&route, &command, &b"started\n"[..]) => panic!("it ended: {early:?}"),
        () = meanwhile => {}
    }
    appears(&lab.path("ended")).await;
    greet(&ssh, &route).await.unwrap();
    assert_eq!(lab.logged(port, "Accepted publickey"), 1);
}

#[tokio::test]
async fn programs_that_outlive_their_calls_take_no_session_from_others() {
    let lab = Lab::new();
    let ssh = lab.ssh();
    let route = ssh.route(&lab.at(lab.sshd("MaxSessions 2")), None).unwrap();
    for name in ["one", "two"] {
        // It runs until the lab's folder is removed.
        let script = format!(": > {name}; while [ -e {name} ]; do sleep 0.1; done");
        let started = lab.path(name);
        tokio::select! {
            early = shell(&ssh, &route, &script) => panic!("it ended: {early:?}"),
            () = appears(&started) => {}
        }
    }
    greet(&ssh, &route).await.unwrap();
}
