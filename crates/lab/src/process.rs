//! Runs programs, and waits for conditions.

use std::io::{BufRead as _, BufReader, Write as _};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::Cluster;

/// Longer than any wait in the product, so that its own error shows first.
const SILENCE: Duration = Duration::from_mins(15);
const PATIENCE: Duration = Duration::from_mins(4);
const POLL: Duration = Duration::from_millis(200);

#[derive(Debug, Default)]
pub struct Ended {
    pub command: String,
    /// Absent after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub peak_bytes: u64,
    /// The peak less the program's own code, of which a debug build has three times as much.
    pub peak_data_bytes: u64,
}

impl Ended {
    /// Fails unless the program has ended with this status.
    #[track_caller]
    #[expect(clippy::return_self_not_must_use, reason = "the check is worth making alone")]
    pub fn with_code(self, code: i32) -> Self {
        let Self { command, stdout, stderr, .. } = &self;
        assert_eq!(self.code, Some(code), "{command}\n{stdout}\n{stderr}");
        self
    }

    #[track_caller]
    pub fn output(self) -> String {
        self.with_code(0).stdout
    }

    /// Fails if a release build takes this much. A debug build's data is held to 40 % of it.
    #[track_caller]
    #[expect(clippy::print_stderr, reason = "the figure is for the docs")]
    pub fn assert_takes_less(&self, megabytes: u64) {
        let [all, data] = [self.peak_bytes, self.peak_data_bytes].map(|bytes| bytes / 1_000_000);
        eprintln!("it took {all} MB, of which {data} MB are data");
        let is_release = Cluster::binary().parent().is_some_and(|own| own.ends_with("release"));
        assert!(data > 0 && if is_release { all < megabytes } else { data < megabytes * 2 / 5 });
    }

    pub fn result(self) -> Result<String, String> {
        if self.code == Some(0) { Ok(self.stdout) } else { Err(self.stdout + &self.stderr) }
    }
}

/// A program that is killed when this is dropped.
pub struct Running {
    child: Child,
    stdout: Option<JoinHandle<String>>,
    stderr: Receiver<String>,
    so_far: Ended,
}

impl Running {
    pub fn start(command: &mut Command, input: &str) -> Self {
        let text = format!("{command:?}");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{text}: {error}"));
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            let lines = BufReader::new(stderr.expect("it is piped")).lines();
            lines.map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let stdout = std::thread::spawn(|| {
            std::io::read_to_string(stdout.expect("it is piped")).expect("the output is text")
        });
        stdin.expect("it is piped").write_all(input.as_bytes()).expect("it takes its input");
        let so_far = Ended { command: text, ..Ended::default() };
        Self { child, stdout: Some(stdout), stderr: lines, so_far }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("it is our child").is_some()
    }

    /// Reads standard error up to a line that holds this text.
    #[track_caller]
    pub fn await_line(&mut self, text: &str) {
        while let Some(line) = self.next_line() {
            if line.contains(text) {
                return;
            }
        }
        panic!("it ended before {text:?}:\n{}", self.so_far.stderr);
    }

    /// Kills it once that is so. Gives how it ended, if it does before.
    pub fn kill_when(mut self, is_due: impl Fn() -> bool) -> Option<Ended> {
        while !is_due() {
            if self.has_ended() {
                return Some(self.wait());
            }
            std::thread::sleep(Duration::from_millis(30));
        }
        self.signal("KILL");
        None
    }

    /// Takes a name such as `KILL`.
    pub fn signal(self, name: &str) -> Ended {
        let arguments = ["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()];
        Self::start(Command::new("sh").args(arguments), "").wait().output();
        self.wait()
    }

    pub fn wait(mut self) -> Ended {
        while self.next_line().is_some() {}
        let stdout = self.stdout.take().and_then(|reader| reader.join().ok());
        Ended {
            code: self.child.wait().expect("it is our child").code(),
            stdout: stdout.expect("the output is read"),
            ..std::mem::take(&mut self.so_far)
        }
    }

    fn next_line(&mut self) -> Option<String> {
        let since = Instant::now();
        loop {
            if let Some((peak, code)) = self.memory() {
                self.so_far.peak_bytes = peak;
                self.so_far.peak_data_bytes =
                    self.so_far.peak_data_bytes.max(peak.saturating_sub(code));
            }
            match self.stderr.recv_timeout(POLL) {
                Ok(line) => {
                    self.so_far.stderr.extend([&line, "\n"]);
                    return Some(line);
                }
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {
                    assert!(since.elapsed() < SILENCE, "it hangs: {:?}", self.so_far);
                }
            }
        }
    }

    /// The kernel's own high-water mark of resident memory, so that sampling misses no peak, and
    /// how much is mapped from files.
    fn memory(&self) -> Option<(u64, u64)> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        let bytes = |name| {
            let line = status.lines().find_map(|line| line.strip_prefix(name))?;
            Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
        };
        bytes("VmHWM:").zip(bytes("RssFile:"))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Tries until it works. In the end it fails with the last reason.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let since = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(reason) => assert!(since.elapsed() < PATIENCE, "waited in vain: {reason}"),
        }
        std::thread::sleep(POLL);
    }
}
