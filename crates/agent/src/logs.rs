//! The ends of logs, for errors that say why.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use kubewright_node::LogTail;

use crate::{paths, process};

const LINES: usize = 15;
const LINE_LENGTH: usize = 400;

/// Writes to the agent's own log, which is the journal when it runs as a unit.
#[expect(clippy::print_stderr, reason = "systemd collects standard error")]
pub(crate) fn note(message: impl Display) {
    eprintln!("{message}");
}

pub(crate) fn tail<'a>(source: &str, lines: impl DoubleEndedIterator<Item = &'a str>) -> LogTail {
    let last = lines.rev().filter(|line| !line.trim().is_empty()).take(LINES);
    let mut lines: Vec<String> =
        last.map(|line| line.chars().take(LINE_LENGTH).collect()).collect();
    lines.reverse();
    LogTail { source: source.to_owned(), lines }
}

pub(crate) async fn of_unit(unit: &str) -> LogTail {
    match process::run(
        "journalctl",
        &["--unit", unit, "--lines", "50", "--output", "cat", "--no-pager"],
    )
    .await
    {
        Ok(output) => tail(unit, output.stdout.lines()),
        Err(error) => tail(unit, format!("the log cannot be read: {error:#}").lines()),
    }
}

/// The log of one run of a system pod.
pub(crate) struct PodLog {
    component: &'static str,
    pub(crate) restarts: u32,
    path: PathBuf,
}

impl PodLog {
    /// The latest run that has written something.
    pub(crate) fn latest(component: &'static str) -> Option<Self> {
        Self::latest_in(Path::new(paths::POD_LOGS), component)
    }

    fn latest_in(root: &Path, component: &'static str) -> Option<Self> {
        let prefix = format!("kube-system_{component}-");
        let pods = std::fs::read_dir(root).ok()?.flatten();
        pods.filter(|pod| pod.file_name().to_string_lossy().starts_with(&prefix))
            .flat_map(|pod| {
                std::fs::read_dir(pod.path().join(component)).into_iter().flatten().flatten()
            })
            .filter(|log| log.metadata().is_ok_and(|metadata| metadata.len() > 0))
            .filter_map(|log| {
                let restarts = log.file_name().to_str()?.strip_suffix(".log")?.parse().ok()?;
                Some(Self { component, restarts, path: log.path() })
            })
            .max_by_key(|log| log.restarts)
    }

    pub(crate) fn tail(&self) -> LogTail {
        let bytes = fs_err::read(&self.path).unwrap_or_else(|error| error.to_string().into_bytes());
        let text = String::from_utf8_lossy(&bytes);
        // The runtime puts a time, a stream and a tag before each line.
        let lines = text.lines().map(|line| line.splitn(4, ' ').nth(3).unwrap_or_default());
        // Some components follow a bad flag with pages of usage, which would push the cause out.
        let before_usage: Vec<_> = lines.take_while(|line| !line.starts_with("Usage:")).collect();
        tail(self.component, before_usage.into_iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_run_with_output_is_shown_without_its_usage_text() {
        let root = tempfile::tempdir().unwrap();
        let write = |run: u32, text: &str| {
            let path = root.path().join(format!("kube-system_etcd-n1_uid/etcd/{run}.log"));
            crate::disk::write(path, text.as_bytes(), 0o600).unwrap();
        };
        write(9, "t stderr F old\n");
        write(
            10,
            "t stderr F flag provided but not defined: -x\nt stderr F Usage:\nt stderr F more\n",
        );
        write(11, "");

        let log = PodLog::latest_in(root.path(), "etcd").unwrap();
        assert_eq!(log.restarts, 10);
        assert_eq!(log.tail().lines, ["flag provided but not defined: -x"]);
    }
}
