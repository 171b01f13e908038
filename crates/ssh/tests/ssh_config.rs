//! Routes from `~/.ssh/config`, with no network.

use std::fs;
use std::path::Path;

use kubewright_ssh::{Destination, Environment, Error, Route, Ssh};
use tempfile::TempDir;

fn home(files: &[(&str, &str)]) -> TempDir {
    let home = TempDir::new().expect("a folder");
    fs::create_dir_all(home.path().join(".ssh/conf.d")).expect("a folder");
    for (name, text) in files {
        fs::write(home.path().join(".ssh").join(name), text).expect("a file");
    }
    home
}

fn at(address: &str) -> Destination {
    Destination { address: address.to_owned(), port: None, user: None, key: None }
}

fn route(home: &Path, target: &Destination, bastion: Option<&Destination>) -> Result<Route, Error> {
    let environment = Environment {
        home: home.to_owned(),
        user: "me".to_owned(),
        agent: None,
        system_known_hosts: None,
        passphrase: Box::new(|_| None),
    };
    Ssh::new(environment).route(target, bastion)
}

/// The hops as `user@host:port`, or the error.
fn way(config: &str, address: &str) -> String {
    shown(route(home(&[("config", config)]).path(), &at(address), None))
}

fn shown(route: Result<Route, Error>) -> String {
    match route {
        Ok(Route { target, jump }) => {
            let hops = jump.into_iter().chain([target]);
            hops.map(|hop| format!("{}@{}", hop.user, hop.endpoint())).collect::<Vec<_>>().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn no_config_means_openssh_defaults() {
    assert_eq!(shown(route(home(&[]).path(), &at("fd00::1"), None)), "me@[fd00::1]:22");
}

#[test]
fn the_cluster_file_wins_and_the_config_fills_in() {
    let config = "\u{feff}Include conf.d/*\r\nHost *\r\n  User late\r\n  AddKeysToAgent confirm\r\n  \
                  IdentityFile ~/.ssh/missing\r\n";
    let nodes = "Host node-* !node-9\n HostName %h.example.com\n Port=2222\n User ops\n \
                 IdentityFile \"%d/.ssh/key of %r\"\n";
    let home = home(&[("config", config), ("conf.d/nodes", nodes), ("key of ops", "")]);
    let found = route(home.path(), &at("node-1"), None).unwrap();
    assert_eq!(found.target.keys, [home.path().join(".ssh/key of ops")]);
    assert_eq!(shown(Ok(found)), "ops@node-1.example.com:2222");
    assert_eq!(shown(route(home.path(), &at("node-9"), None)), "late@node-9:22");

    let (port, user, key) = (Some(23), Some("root".to_owned()), Some("/key".into()));
    let found = route(home.path(), &Destination { port, user, key, ..at("node-1") }, None).unwrap();
    assert_eq!(found.target.keys, [Path::new("/key")]);
    assert_eq!(shown(Ok(found)), "root@node-1.example.com:23");
}

#[test]
fn a_proxy_jump_is_looked_up_like_a_host() {
    let gate = "Host gate\n HostName 192.0.2.1\n User guard\n Port 2200\nHost a\n ProxyJump";
    assert_eq!(way(&format!("{gate} gate"), "a"), "guard@192.0.2.1:2200 me@a:22");
    assert_eq!(way(&format!("{gate} x@gate:23"), "a"), "x@192.0.2.1:23 me@a:22");
    assert_eq!(way(&format!("{gate} ssh://[fd00::1]:23"), "a"), "me@[fd00::1]:23 me@a:22");
    assert_eq!(way(&format!("{gate} [fd00::1]"), "a"), "me@[fd00::1]:22 me@a:22");
    assert_eq!(way(&format!("{gate} none\nHost *\n ProxyCommand nc %h %p"), "a"), "me@a:22");
    assert!(way(&format!("{gate} gate:x"), "a").contains("gate:x is not [user@]host[:port]"));
}

#[test]
fn what_cannot_be_followed_is_refused_by_name() {
    for (config, cause) in [
        ("Host a\n ProxyCommand nc %h %p", "a ProxyCommand applies to a"),
        ("Host a\n ProxyJump b,c", "ProxyJump b,c applies to a"),
        ("Host a\n ProxyJump b\nHost b\n ProxyJump c", "bastion b has a ProxyJump of its own"),
        ("Host a\n ProxyJump b\nHost b\n ProxyCommand nc %h %p", "a ProxyCommand applies to b"),
        ("Host b\nMatch exec \"test host b\"\n ProxyJump c", "the ProxyJump on line 3 may apply"),
        ("Host a\n HostName b\nMatch host b,c\n Port 23", "the Port on line 4 may apply"),
        ("Port many", "expected port number"),
    ] {
        let refusal = way(config, "a");
        assert!(refusal.contains(cause) && refusal.contains(".ssh/config for a"), "{refusal}");
    }
}

#[test]
fn a_bastion_in_the_cluster_file_overrides_the_proxy() {
    let config = "Match host a exec true\n ProxyJump c\nHost a\n ProxyCommand nc %h %p";
    let home = home(&[("config", config)]);
    assert_eq!(shown(route(home.path(), &at("a"), Some(&at("b")))), "me@b:22 me@a:22");
}

#[test]
fn a_match_block_leaks_into_no_other() {
    let config = "Host a\n User ops\nMatch host *.dev !exec up\n User other\n ProxyCommand x\n\
                  Match all\n Port 23";
    assert_eq!(way(config, "a"), "ops@a:23");
    assert_eq!(way("Host a\n ProxyJump none\nMatch exec up\n ProxyCommand x", "a"), "me@a:22");

    let included = "Host b\n Port 23\nMatch host a\n ProxyCommand x";
    let home = home(&[("config", "Include more"), ("more", included)]);
    for address in ["a", "b"] {
        let refusal = shown(route(home.path(), &at(address), None));
        assert!(refusal.contains("an included file has a Match block"), "{refusal}");
    }
}
