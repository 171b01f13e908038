//! Headless Chromium, driven by its debugging protocol over a pair of pipes.

use std::io::{BufRead as _, BufReader, Write as _};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// Chromium reads from descriptor 3 and writes to 4. If it hangs, `timeout` ends the test.
const LAUNCH: &str = r#"exec timeout 600 chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#;
const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    // The sandbox does not start as root, or in most containers. The pages are our own.
    "--no-sandbox",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--hide-scrollbars",
    "--no-first-run",
];

pub(crate) struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
}

impl Browser {
    pub(crate) fn start(home: &Path) -> Self {
        let mut process = Command::new("sh")
            .args(["-c", LAUNCH, "sh"])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", home.join("profile").display()))
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", home)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("a shell starts");
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut browser = Self { process, replies, session: None, calls: 0, events: Vec::new() };
        let tab = browser.call("Target.createTarget", &json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", &attach)["sessionId"].take());
        for domain in ["Page", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), &json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).expect("the pipe can be read");
        assert_eq!(bytes.pop(), Some(0), "Chromium has ended; is `chromium` installed?");
        serde_json::from_slice(&bytes).expect("it sends JSON")
    }

    pub(crate) fn call(&mut self, method: &str, parameters: &Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let pipe = self.process.stdin.as_mut().expect("it is piped");
        write!(pipe, "{request}\0").expect("Chromium runs; is `chromium` installed?");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    pub(crate) fn open(&mut self, url: &str) {
        self.events.clear();
        self.call("Page.navigate", &json!({"url": url}));
        // The blank page may tell of its own load late.
        while !self.has_loaded(url) {
            let event = self.receive();
            self.events.push(event);
        }
    }

    fn has_loaded(&self, url: &str) -> bool {
        let mut since =
            self.events.iter().skip_while(|event| event["params"]["frame"]["url"] != url);
        since.any(|event| event["method"] == "Page.loadEventFired")
    }

    /// One value from each event of this kind, since the page was opened.
    pub(crate) fn seen(&self, method: &str, pointer: &str) -> Vec<&str> {
        let events = self.events.iter().filter(|event| event["method"] == method);
        events.filter_map(|event| event.pointer(pointer)?.as_str()).collect()
    }
}

impl Drop for Browser {
    /// Waiting closes its pipe, and at that Chromium ends.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
