//! Three nodes and a bastion, each an sshd with keys of its own, and a folder for playbooks.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;

use kubewright_hooks::{Directory, Login, Node};
use kubewright_node::{NodeName, Role};
use tempfile::TempDir;

/// Means something to a shell, to OpenSSH and to Jinja.
const ODD: &str = r#"it's "a" 100%h \ #$(false) {{ 1 + 1 }} {% if {#"#;

/// All of the user's that could get in the way, and nothing outside the folder.
const CONFIG: &str = "\
[defaults]
host_key_checking = False
stdout_callback = minimal
callback_result_format = yaml
force_color = True
verbosity = 3
display_ok_hosts = False
transport = paramiko
gathering = explicit
interpreter_python = /usr/bin/python3
home = FOLDER/home
local_tmp = FOLDER/home/local
remote_tmp = FOLDER/home/remote
[inventory]
enable_plugins = ini
[privilege_escalation]
become_allow_same_user = True
become_exe = FOLDER/sudo
[ssh_connection]
ssh_args = -o StrictHostKeyChecking=no -o ControlMaster=auto -o ControlPersist=1h
ssh_executable = FOLDER/ssh
sftp_executable = FOLDER/sftp
transfer_method = sftp
";

pub(crate) struct Bench {
    folder: TempDir,
    pub(crate) directory: Directory,
    /// Each open connection holds it, as do the bench and its four listeners.
    holders: Arc<()>,
}

impl Bench {
    /// `cp` is reached directly, and `w1` and `w2` through the bastion.
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let directory = Directory { cluster: "demo".into(), nodes: Vec::new() };
        let mut bench = Self { folder, directory, holders: Arc::default() };
        fs_err::create_dir(bench.path(ODD)).expect("a folder");
        bench.write("ansible.cfg", &CONFIG.replace("FOLDER", &bench.folder().to_string_lossy()));
        bench.write_program("sudo", r#"shift 5; BECAME=yes exec "$@""#);
        for program in ["ssh", "sftp"] {
            bench.write_program(program, &format!(r#"unset SSH_AUTH_SOCK; exec {program} "$@""#));
        }
        // An sshd of root's needs it, and only its service makes it.
        let _ = fs_err::create_dir_all("/run/sshd");

        let bastion = bench.serve("bastion", "ecdsa");
        let nodes =
            [("cp", None, "ed25519"), ("w1", Some("big-disks"), "rsa"), ("w2", Some("b"), "ecdsa")];
        for (number, (name, pool, pinned)) in (1..).zip(nodes) {
            let node = Node {
                name: NodeName::new(name),
                role: if pool.is_some() { Role::Worker } else { Role::ControlPlane },
                pool: pool.map(str::to_owned),
                private_address: [10, 0, 0, number].into(),
                login: bench.serve(name, pinned),
                jump: pool.map(|_| bastion.clone()),
            };
            bench.directory.nodes.push(node);
        }
        bench
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        fs_err::write(self.path(name), text).expect("the folder takes files");
        self.path(name)
    }

    pub(crate) fn connections(&self) -> usize {
        Arc::strong_count(&self.holders) - 5
    }

    /// A sound key of this type that no server has.
    pub(crate) fn strange_key(&self, kind: &str) -> String {
        make_key(&self.path(&format!("strange-{kind}")), kind)
    }

    fn write_program(&self, name: &str, script: &str) {
        let path = self.write(name, &format!("#!/bin/sh\n{script}\n"));
        fs_err::set_permissions(path, std::fs::Permissions::from_mode(0o755)).expect("it is ours");
    }

    /// It also has an Ed25519 key, which OpenSSH would prefer to the pinned one.
    fn serve(&self, name: &str, pinned: &str) -> Login {
        let home = self.path(name);
        fs_err::create_dir(&home).expect("a folder");
        let key = self.path(ODD).join(name);
        fs_err::write(home.join("authorized"), make_key(&key, "ed25519")).expect("a file");
        let host_key = make_key(&home.join("pinned"), pinned);
        make_key(&home.join("spare"), "ed25519");
        let config = format!(
            "HostKey {0}/pinned\nHostKey {0}/spare\nAuthorizedKeysFile {0}/authorized\n\
             AuthenticationMethods publickey\nStrictModes no\nPermitUserRC no\n\
             Subsystem sftp internal-sftp\nSetEnv HOME={0} NODE={name}\n",
            home.display()
        );
        let config = self.write(&format!("{name}/sshd_config"), &config);

        let sshd =
            which::which("sshd").or(which::which("/usr/sbin/sshd")).expect("sshd is installed");
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let port = listener.local_addr().expect("it is bound").port();
        let holders = Arc::clone(&self.holders);
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok).map(OwnedFd::from) {
                let mut command = Command::new(&sshd);
                command.args(["-i", "-e", "-f"]).arg(&config).stderr(Stdio::null());
                command.stdin(stream.try_clone().expect("a copy")).stdout(stream);
                let (mut server, holder) = (command.spawn().expect("sshd"), Arc::clone(&holders));
                std::thread::spawn(move || drop((server.wait(), holder)));
            }
        });
        let user = whoami::username().expect("we have a name");
        Login { host: "127.0.0.1".into(), port, user, keys: vec![key], host_key }
    }
}

/// Returns the public key.
fn make_key(path: &Path, kind: &str) -> String {
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-N", "", "-t", kind, "-f"]).arg(path);
    stdout(&finish(keygen.args((kind == "rsa").then_some("-b2048"))));
    fs_err::read_to_string(path.with_extension("pub")).expect("ssh-keygen has written it")
}

pub(crate) fn finish(command: &mut Command) -> Output {
    command.env_remove("SSH_AUTH_SOCK").output().expect("the program is installed")
}

#[track_caller]
pub(crate) fn stdout(output: &Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
