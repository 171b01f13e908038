//! The config and the inventory, in a user's own hands.

use std::path::Path;
use std::process::{Command, Output};

use crate::bench::{Bench, finish, stdout};

fn ssh(config: &Path, arguments: &[&str]) -> Output {
    finish(Command::new("ssh").current_dir("/").arg("-F").arg(config).args(arguments))
}

fn write_config(bench: &Bench) -> std::path::PathBuf {
    bench.write("my $(config)", &bench.directory.ssh_config().expect("a config"))
}

#[test]
fn openssh_reaches_each_node_by_both_names_and_from_a_lax_config() {
    let bench = Bench::new();
    let config = write_config(&bench);
    let lax = "Host *\n  StrictHostKeyChecking no\n  User nobody\n  Port 1\n";
    let outer = bench.write("outer", &format!("Include \"{}\"\n{lax}", config.display()));
    for node in ["cp", "w1", "w2"] {
        assert_eq!(stdout(&ssh(&config, &[node, "echo $NODE"])).trim(), node);
        assert_eq!(stdout(&ssh(&outer, &[&format!("demo.{node}"), "echo $NODE"])).trim(), node);
    }
    let other = stdout(&ssh(&outer, &["-G", "other"]));
    assert!(other.contains("user nobody\n") && !other.contains("demo"), "{other}");
}

#[test]
fn openssh_refuses_another_key_on_a_node_or_on_the_bastion() {
    let mut bench = Bench::new();
    let strange = bench.strange_key("ecdsa");
    bench.directory.nodes[1].jump.as_mut().unwrap().host_key.clone_from(&strange);
    bench.directory.nodes[2].login.host_key = strange;
    let config = write_config(&bench);
    for (node, culprit) in [("w1", "demo-bastion"), ("w2", "demo.w2")] {
        let output = ssh(&config, &[node, "true"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains(&format!("Host key for {culprit} has changed")), "{said}");
        assert_eq!(output.status.code(), Some(255));
    }
}

#[test]
fn a_domains_user_stays_text() {
    let mut bench = Bench::new();
    bench.directory.nodes[0].login.user = r"CORP\ann lee$".into();
    assert!(stdout(&ssh(&write_config(&bench), &["-G", "cp"])).contains("user CORP\\ann lee$\n"));
}

#[test]
fn ansible_takes_the_inventory_as_yaml_and_as_json() {
    let mut bench = Bench::new();
    let ansible = |bench: &Bench, inventory: &Path, pattern: &str| {
        let script = "echo $NODE {{ kubewright_cluster }} {{ kubewright_role }} \
            {{ kubewright_pool or 'none' }} {{ kubewright_private_address }} {{ group_names | join(',') }}";
        let mut ansible = Command::new("ansible");
        ansible.current_dir(bench.folder()).env("ANSIBLE_INVENTORY_ENABLED", "yaml");
        ansible.env("ANSIBLE_SSH_CONTROL_PATH_DIR", bench.path("cp")).env("ANSIBLE_VERBOSITY", "0");
        finish(ansible.args([pattern, "-c", "ssh", "-m", "raw", "-a", script, "-i"]).arg(inventory))
    };
    let inventory = bench.directory.inventory().unwrap();
    let yaml = bench.write("hosts.yaml", &serde_saphyr::to_string(&inventory).unwrap());
    let said = stdout(&ansible(&bench, &yaml, "all"));
    for line in [
        "cp demo control-plane none 10.0.0.1 control_plane",
        "w1 demo worker big-disks 10.0.0.2 pool_big_disks,workers",
        "w2 demo worker b 10.0.0.3 pool_b,workers",
    ] {
        assert!(said.contains(line), "{said}");
    }

    // The connections above are still open, and must not vouch for another key.
    assert!(bench.connections() > 0);
    bench.directory.nodes[2].login.host_key = bench.strange_key("ecdsa");
    let json = bench.write("hosts.json", &bench.directory.inventory().unwrap().to_string());
    let said = String::from_utf8(ansible(&bench, &json, "workers").stdout).unwrap();
    assert!(said.contains("w1 demo") && !said.contains("w2 demo"), "{said}");
    assert!(said.contains("w2 | UNREACHABLE"), "{said}");

    for socket in fs_err::read_dir(bench.path("cp")).unwrap() {
        ssh(
            Path::new("/dev/null"),
            &["-Oexit", "-S", socket.unwrap().path().to_str().unwrap(), "x"],
        );
    }
}
