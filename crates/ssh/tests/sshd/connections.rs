//! Reuse, fan-out, bastions, and networks that fail.

use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use kubewright_node::{Failure, FailureKind};
use kubewright_ssh::{Destination, Error};
use tokio::io::{AsyncReadExt as _, repeat};
use tokio::net::{TcpListener, TcpSocket};

use crate::lab::{Lab, appears, assert_says, greet, shell};
use crate::relay::{Fault, Relay};

#[tokio::test]
async fn fifty_calls_share_one_connection_to_each_hop() {
    let lab = Lab::new();
    let (bastion, hosts) = (lab.sshd(""), [lab.sshd("MaxSessions 8"), lab.sshd("MaxSessions 2")]);
    let ssh = lab.ssh();
    let routes = hosts.map(|host| ssh.route(&lab.at(host), Some(&lab.at(bastion))).unwrap());
    try_join_all(routes.iter().cycle().take(100).map(|route| greet(&ssh, route))).await.unwrap();
    for port in [bastion, hosts[0], hosts[1]] {
        assert_eq!(lab.logged(port, "Connection from"), 1);
    }
    assert_eq!(lab.logged(hosts[0], "no more sessions"), 0);
}

#[tokio::test]
async fn handshakes_stay_below_max_startups() {
    let lab = Lab::new();
    let (port, ssh) = (lab.sshd("MaxStartups 10"), lab.ssh());
    let relays = join_all((0..20).map(|_| Relay::to(port))).await;
    let routes: Vec<_> = relays.iter().map(|r| ssh.route(&lab.at(r.port), None).unwrap()).collect();
    try_join_all(routes.iter().map(|route| greet(&ssh, route))).await.unwrap();
}

#[tokio::test]
async fn callers_share_a_failed_attempt_and_the_next_one_tries_again() {
    let lab = Lab::new();
    let (port, ssh) = (lab.sshd(""), lab.ssh());
    let route = ssh.route(&lab.at(port), None).unwrap();
    lab.authorize(&[]);
    for result in join_all((0..10).map(|_| greet(&ssh, &route))).await {
        assert!(matches!(result, Err(Error::KeyRefused { .. })));
    }
    assert_eq!(lab.logged(port, "Connection from"), 1);
    lab.authorize(&["user"]);
    greet(&ssh, &route).await.unwrap();
}

#[tokio::test]
async fn a_cut_leaves_the_outcome_unknown_and_the_next_call_reconnects() {
    let lab = Lab::new();
    let (near, far) = (Relay::to(lab.sshd("")).await, Relay::to(lab.sshd("")).await);
    let ssh = lab.ssh();
    let route = ssh.route(&lab.at(far.port), Some(&lab.at(near.port))).unwrap();
    for (relay, name) in [(&near, "near"), (&far, "far")] {
        let script = format!(": > {name}; cat; : > {name}-ended");
        let cut = async {
            appears(&lab.path(name)).await;
            relay.suffer(Fault::Cut);
        };
        let error = tokio::join!(shell(&ssh, &route, &script), cut).0.unwrap_err();
        assert_says(&error, &[&format!("lost the connection to 127.0.0.1:{}", far.port)]);
        assert_eq!(error.to_string().contains("bastion"), name == "near", "{error}");
        assert_eq!(Failure::from(error).kind, FailureKind::OutcomeUnknown);
        appears(&lab.path(&format!("{name}-ended"))).await;
        greet(&ssh, &route).await.unwrap();

        relay.suffer(Fault::Cut);
        greet(&ssh, &route).await.unwrap();
    }
}

#[tokio::test]
async fn silence_is_noticed_at_every_stage() {
    let lab = Lab::new();
    let (port, ssh) = (lab.sshd(""), lab.ssh());
    let route_to = |port| ssh.route(&lab.at(port), None).unwrap();
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let in_handshake = async {
        let error = greet(&ssh, &route_to(mute.local_addr().unwrap().port())).await.unwrap_err();
        assert_says(&error, &["timed out after 10 s in the SSH handshake"]);
        assert_eq!(Failure::from(error).kind, FailureKind::Transient);
    };
    let while_idle = async {
        let relay = Relay::to(port).await;
        greet(&ssh, &route_to(relay.port)).await.unwrap();
        relay.suffer(Fault::Silence);
        greet(&ssh, &route_to(relay.port)).await.unwrap();
    };
    let while_running = async |name: &str, uploads: u64, behind_bastion: bool| {
        let relay = Relay::to(port).await;
        let route =
            ssh.route(&lab.at(relay.port), behind_bastion.then_some(&lab.at(port))).unwrap();
        // Together, six windows hold more than the sockets do.
        let names = [1, 2, 3, 4, 5, 6].map(|number| format!("{name}-{number}"));
        let call = async |name: &String| {
            let command = ["/bin/sh", "-c", r#": > "$0"; cat > /dev/null"#, name];
            let error = ssh.run(&route, &command, repeat(0).take(uploads)).await.unwrap_err();
            assert_says(&error, &["lost the connection", "stopped answering"]);
        };
        let silence = async {
            for name in &names {
                appears(&lab.path(name)).await;
            }
            relay.suffer(Fault::Silence);
        };
        tokio::join!(join_all(names.iter().map(call)), silence);
    };
    let start = Instant::now();
    tokio::join!(
        in_handshake,
        while_idle,
        while_running("quiet", 0, false),
        while_running("upload", u64::MAX, false),
        while_running("tunnel", u64::MAX, true),
    );
    assert!(start.elapsed() < Duration::from_secs(30), "{:?}", start.elapsed());
}

#[tokio::test]
async fn errors_say_which_hop_failed() {
    let lab = Lab::new();
    let (open, strict) = (lab.sshd(""), lab.sshd("AllowTcpForwarding no"));
    // Bound and not listening, so that the port is ours and refuses.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = socket.local_addr().unwrap().port();
    let (transient, permanent) = (FailureKind::Transient, FailureKind::Permanent);
    let [open_at, strict_at, closed_at] = [open, strict, closed].map(|p| format!("127.0.0.1:{p}"));
    for (bastion, target, kind, cause) in [
        (None, closed, transient, format!("cannot reach {closed_at}: Connection refused")),
        (Some(closed), open, transient, format!("cannot reach the bastion {closed_at}: Conn")),
        (Some(open), closed, transient, format!("{closed_at}: the bastion {open_at} cannot conn")),
        (Some(strict), open, permanent, format!("bastion {strict_at} forbids forwarding to")),
    ] {
        let ssh = lab.ssh();
        let route = ssh.route(&lab.at(target), bastion.map(|port| lab.at(port)).as_ref()).unwrap();
        let error = greet(&ssh, &route).await.unwrap_err();
        assert_says(&error, &[&cause]);
        assert_eq!(Failure::from(error).kind, kind);
    }
}

#[tokio::test]
async fn a_bastion_has_its_own_user_port_and_key_from_the_config() {
    let lab = Lab::new();
    lab.key("gate", "-t ecdsa", "");
    let bastion = lab.sshd("AuthorizedKeysFile @/gate.pub\nAllowUsers deploy\nMaxSessions 0");
    let host = lab.sshd("AllowUsers root");
    let config = format!(
        "Host node\n Port {host}\n ProxyJump gate\n IdentityFile ~/user\n\
         Host gate\n Port {bastion}\n User deploy\n IdentityFile ~/gate\n\
         Host *\n HostName 127.0.0.1\n"
    );
    lab.write(".ssh/config", &config);
    let node = Destination { address: "node".to_owned(), port: None, user: None, key: None };
    lab.visit(&node).await.unwrap();
    assert_eq!(lab.logged(bastion, "Accepted publickey for deploy"), 1);
}

#[tokio::test]
async fn a_host_with_only_fips_algorithms_works() {
    let lab = Lab::new();
    let port = lab.sshd("KexAlgorithms ecdh-sha2-nistp256\nCiphers aes256-ctr\nMACs hmac-sha2-256");
    lab.visit(&lab.at(port)).await.unwrap();
    let port = lab.sshd("Ciphers aes128-cbc");
    assert!(matches!(lab.visit(&lab.at(port)).await, Err(Error::Incompatible { .. })));
}
