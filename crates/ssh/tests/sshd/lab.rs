//! Servers, an agent and a home folder that belong to one test.
//!
//! The servers' users exist only in a file that `nss_wrapper` shows to sshd. All have the test's uid.

use std::cell::{Cell, RefCell};
use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use kubewright_ssh::{Destination, Environment, Error, HostKey, Output, Route, Ssh};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Lab {
    folder: TempDir,
    children: RefCell<Vec<Child>>,
    pub(crate) passphrase: Rc<Cell<Option<&'static str>>>,
    pub(crate) asked: Rc<Cell<usize>>,
}

impl Lab {
    /// Servers show the key `host`, which is known for every port, and take the key `user`.
    pub(crate) fn new() -> Self {
        let lab = Self {
            folder: TempDir::new().expect("a folder"),
            children: RefCell::default(),
            passphrase: Rc::default(),
            asked: Rc::default(),
        };
        for folder in [".ssh", "bin"] {
            fs::create_dir(lab.path(folder)).expect("a folder");
        }
        for tool in ["env", "head", "cat", "sleep", "cksum"] {
            let found = which::which(tool).expect("coreutils");
            symlink(found, lab.path("bin").join(tool)).expect("a link");
        }
        let owner = lab.folder.path().metadata().expect("metadata");
        let (uid, gid, home) = (owner.uid(), owner.gid(), lab.folder.path().display());
        if uid == 0 {
            fs::create_dir_all("/run/sshd").expect("the empty folder that sshd wants as root");
        }
        let users = [("root", "/bin/sh"), ("deploy", "/bin/sh"), ("basher", "/bin/bash")]
            .map(|(user, shell)| format!("{user}:*:{uid}:{gid}::{home}:{shell}\n"));
        let others = format!("odd:*:{uid}:{gid}::{home}:{home}/bin/odd\nsshd:*:65534:65534::/:/\n");
        lab.write("passwd", &(users.concat() + &others));
        lab.write("group", &format!("users:x:{gid}:\n"));
        lab.write("shadow", "");
        lab.key("host", "-t ed25519", "");
        lab.key("user", "-t ed25519", "");
        lab.authorize(&["user"]);
        lab.write(".ssh/known_hosts", &format!("[127.0.0.1]:* {}", lab.read("host.pub")));
        lab
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).expect("a file");
    }

    /// A program on the PATH of the servers' sessions.
    pub(crate) fn script(&self, name: &str, body: &str) {
        let name = format!("bin/{name}");
        self.write(&name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(&name), Permissions::from_mode(0o755)).expect("a mode");
    }

    /// Runs one of OpenSSH's tools, and gives what it printed.
    pub(crate) fn tool(&self, program: &str, arguments: &[&str]) -> String {
        let output = (Command::new(program).args(arguments).current_dir(self.folder.path()))
            .env("SSH_AUTH_SOCK", self.path("agent"))
            .output()
            .expect("OpenSSH's client is installed");
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub(crate) fn key(&self, name: &str, options: &str, passphrase: &str) {
        let fixed = ["-q", "-a", "1", "-C", name, "-f", name, "-N", passphrase];
        self.tool("ssh-keygen", &fixed.into_iter().chain(options.split(' ')).collect::<Vec<_>>());
    }

    pub(crate) fn host_key(&self, name: &str) -> HostKey {
        self.read(&format!("{name}.pub")).parse().expect("a public key")
    }

    pub(crate) fn authorize(&self, keys: &[&str]) {
        let keys: Vec<_> = keys.iter().map(|key| self.read(&format!("{key}.pub"))).collect();
        self.write("authorized_keys", &keys.concat());
    }

    pub(crate) fn agent(&self, keys: &[&str]) {
        let mut agent = Command::new("ssh-agent");
        agent.args(["-D", "-a"]).arg(self.path("agent")).stdout(Stdio::null());
        self.children.borrow_mut().push(agent.spawn().expect("ssh-agent is installed"));
        wait_until(|| std::os::unix::net::UnixStream::connect(self.path("agent")).is_ok());
        self.tool("ssh-add", keys);
    }

    /// Starts a server and gives its port. In `settings`, `@` stands for this lab's folder.
    pub(crate) fn sshd(&self, settings: &str) -> u16 {
        let sshd = which::which("sshd").unwrap_or_else(|_| "/usr/sbin/sshd".into());
        loop {
            let free = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr());
            let port = free.expect("a port").port();
            let (config, log) = (format!("{port}.conf"), format!("{port}.log"));
            let text = format!(
                "{settings}\nListenAddress 127.0.0.1:{port}\nHostKey @/host\nPidFile none\n\
                 AuthorizedKeysFile @/authorized_keys\nStrictModes no\nUsePAM no\n\
                 PermitRootLogin yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
                 LogLevel VERBOSE\nSetEnv PATH=@/bin\n"
            );
            self.write(&config, &text.replace("@/", &self.path("").to_string_lossy()));
            let mut child = (Command::new(&sshd).args(["-D", "-e", "-f"]).arg(self.path(&config)))
                .env("LD_PRELOAD", "libnss_wrapper.so")
                .env("NSS_WRAPPER_PASSWD", self.path("passwd"))
                .env("NSS_WRAPPER_GROUP", self.path("group"))
                .env("NSS_WRAPPER_SHADOW", self.path("shadow"))
                .stderr(File::create(self.path(&log)).expect("a log"))
                .spawn()
                .expect("sshd is installed");
            let listens = || self.read(&log).contains("Server listening");
            wait_until(|| listens() || !matches!(child.try_wait(), Ok(None)));
            self.children.borrow_mut().push(child);
            let said = self.read(&log);
            assert!(!said.contains("cannot be preloaded"), "nss_wrapper is not installed");
            if listens() {
                return port;
            }
            assert!(said.contains("Address already in use"), "sshd: {said}");
        }
    }

    /// How often the server on this port has logged the phrase.
    pub(crate) fn logged(&self, port: u16, phrase: &str) -> usize {
        self.read(&format!("{port}.log")).matches(phrase).count()
    }

    pub(crate) fn ssh(&self) -> Ssh {
        let (passphrase, asked) = (Rc::clone(&self.passphrase), Rc::clone(&self.asked));
        Ssh::new(Environment {
            passphrase: Box::new(move |_| {
                asked.update(|times| times + 1);
                passphrase.get().map(Into::into)
            }),
            ..self.environment()
        })
    }

    pub(crate) fn environment(&self) -> Environment {
        Environment {
            home: self.folder.path().to_owned(),
            user: "root".to_owned(),
            agent: Some(self.path("agent")).filter(|socket| socket.exists()),
            system_known_hosts: Some(self.path("system_known_hosts")),
            passphrase: Box::new(|_| None),
        }
    }

    /// As root, with the key `user`.
    pub(crate) fn at(&self, port: u16) -> Destination {
        self.with_key(port, Some("user"))
    }

    pub(crate) fn with_key(&self, port: u16, key: Option<&str>) -> Destination {
        let key = key.map(|key| self.path(key));
        Destination { address: "127.0.0.1".to_owned(), port: Some(port), user: None, key }
    }

    /// Logs in afresh, and runs a program.
    pub(crate) async fn visit(&self, target: &Destination) -> Result<(), Error> {
        let ssh = self.ssh();
        greet(&ssh, &ssh.route(target, None)?).await
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        for child in self.children.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "a server did not start");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) async fn appears(file: &Path) {
    let start = Instant::now();
    while !file.exists() {
        assert!(start.elapsed() < PATIENCE, "{} did not appear", file.display());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub(crate) async fn shell(ssh: &Ssh, route: &Route, script: &str) -> Result<Output, Error> {
    ssh.run(route, &["/bin/sh", "-c", script], tokio::io::empty()).await
}

pub(crate) async fn greet(ssh: &Ssh, route: &Route) -> Result<(), Error> {
    let output = shell(ssh, route, "echo hello").await?;
    assert_eq!(output, Output { status: 0, stdout: b"hello\n".to_vec(), stderr: Vec::new() });
    Ok(())
}

#[track_caller]
pub(crate) fn assert_says(error: &Error, phrases: &[&str]) {
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
    }
}
