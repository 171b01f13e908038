//! A cluster file in a folder of its own, and the tools that reach its cluster.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{BUSYBOX, Ended, Running, assert_contains, docker, eventually};

/// Names the built command. `cargo xtask` sets it.
const BINARY: &str = "KUBEWRIGHT_BIN";

/// When set, a test that fails leaves its cluster and its folder to be looked at.
const KEEP: &str = "KUBEWRIGHT_KEEP";

pub(crate) fn is_kept() -> bool {
    std::thread::panicking() && std::env::var_os(KEEP).is_some()
}

pub struct Cluster {
    pub name: String,
    /// For every program that is run in its folder.
    pub variables: Vec<(&'static str, String)>,
    /// The words that run a program within a cloud's lab, if the cluster is in one.
    pub(crate) enter: Vec<String>,
    folder: TempDir,
}

impl Cluster {
    /// `keys` are all but the name, the provider and the artifacts. Nothing is applied yet.
    pub fn new(name: &str, keys: &str) -> Self {
        let cluster = Self::without_file(name);
        cluster.set_keys(keys);
        cluster
    }

    pub fn without_file(name: &str) -> Self {
        let name = format!("lab{}-{name}", std::process::id());
        let folder = TempDir::new().expect("a temporary folder");
        Self { name, variables: Vec::new(), enter: Vec::new(), folder }
    }

    pub fn set_keys(&self, keys: &str) {
        let head = "provider: {local: {isolated: true}}\nartifacts: {source: packages}";
        self.write("cluster.yaml", &format!("version: 1\nname: {}\n{head}\n{keys}", self.name));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).expect("the folder takes files");
    }

    /// A program in the cluster's folder, with none of the user's keys or kubeconfigs in reach.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut words = self.enter.iter().map(Path::new).chain([program.as_ref()]);
        let mut command = Command::new(words.next().expect("there is the program"));
        command.args(words);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if ["KUBEWRIGHT_", "AWS_", "OS_", "OSC_", "SSH_", "ANSIBLE_", "TF_"]
                .iter()
                .any(|start| text.starts_with(start))
                // This machine's proxy cannot be reached from a cloud's lab.
                || !self.enter.is_empty() && text.to_lowercase().ends_with("_proxy")
            {
                command.env_remove(&name);
            }
        }
        // Downloads are the one thing that clusters share with the user.
        let usual = || std::env::home_dir().expect("HOME is set").join(".cache").into();
        command
            .current_dir(&self.folder)
            .env("XDG_CACHE_HOME", std::env::var_os("XDG_CACHE_HOME").unwrap_or_else(usual))
            .env("HOME", self.folder.path())
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env("KUBECONFIG", self.path("kubeconfig"))
            .env("KUBECACHEDIR", self.path("kubectl-cache"))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .envs(self.variables.iter().cloned());
        command
    }

    pub fn binary() -> PathBuf {
        std::env::var_os(BINARY).unwrap_or_else(|| panic!("{BINARY} is not set")).into()
    }

    pub fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Ended {
        Running::start(self.command(program).args(arguments), "").wait()
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(self.command(Self::binary()).args(arguments.split(' ')), "")
    }

    pub fn kubewright(&self, arguments: &str) -> Ended {
        self.start(arguments).wait()
    }

    #[track_caller]
    pub fn apply(&self) -> Ended {
        self.kubewright("apply --yes").with_code(0)
    }

    /// The command fails, and says all of these.
    #[track_caller]
    pub fn assert_fails(&self, arguments: &str, parts: &[&str]) {
        let said = self.kubewright(arguments).with_code(1).stderr;
        for part in parts {
            assert_contains(&said, part);
        }
    }

    #[track_caller]
    pub fn status(&self, code: i32) -> Value {
        let text = self.kubewright("status -o json").with_code(code).stdout;
        serde_json::from_str(&text).expect("status prints JSON")
    }

    /// Gets a kubeconfig, and the kubectl of the cluster's own version.
    pub fn connect(&self) {
        self.connect_with_kubectl_of(&self.container("control-plane-1"));
    }

    pub fn connect_with_kubectl_of(&self, container: &str) {
        self.write("kubeconfig", &self.kubewright("kubeconfig").output());
        let source = format!("{container}:/usr/local/bin/kubectl");
        docker::run(&["cp", &source, &self.path("kubectl").to_string_lossy()]).output();
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Ended {
        self.run(self.path("kubectl"), arguments)
    }

    /// Starts a busybox pod that runs a script, on this node or wherever it is scheduled.
    pub fn run_pod(&self, name: &str, node: Option<&str>, script: &str) {
        let spec = serde_json::json!({"spec": {"nodeName": node}});
        let (image, overrides) = (format!("--image={BUSYBOX}"), format!("--overrides={spec}"));
        let create = ["run", name, &image, &overrides, "--command", "--", "sh", "-c", script];
        self.kubectl(&create).output();
        self.kubectl(&["wait", "--for=condition=Ready", "--timeout=3m", "pod", name]).output();
    }

    pub fn label(&self) -> String {
        format!("kubewright.cluster={}", self.name)
    }

    pub fn container(&self, node: &str) -> String {
        format!("kubewright_{}_{node}", self.name)
    }

    /// Runs a shell script on a node, as root.
    pub fn on(&self, node: &str, script: &str) -> Ended {
        docker::run(&["exec", &self.container(node), "sh", "-ec", script])
    }

    pub fn await_healthy(&self) {
        eventually(|| self.kubewright("status").result());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if is_kept() {
            return self.folder.disable_cleanup(true);
        }
        // In a cloud the machines are the lab's.
        if self.enter.is_empty() {
            docker::remove_labelled(&self.label());
        }
    }
}
