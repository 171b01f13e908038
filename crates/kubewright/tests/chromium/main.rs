//! The report as headless Chromium lays it out. `KUBEWRIGHT_SCREENSHOTS=FOLDER` keeps pictures.

mod browser;
mod pages;

use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::browser::Browser;

/// A name, the colour scheme, the window's width, and the most that the folded page may be high.
const WINDOWS: [(&str, &str, u64, u64); 3] =
    [("light", "light", 1200, 5000), ("dark", "dark", 1200, 5000), ("narrow", "light", 360, 9000)];

#[test]
fn the_page_is_readable_and_self_contained_at_5_nodes_and_at_500() {
    let folder = tempfile::tempdir().unwrap();
    let mut browser = Browser::start(folder.path());
    for nodes in [5, 500] {
        let both =
            [("offline", pages::offline(folder.path(), nodes)), ("live", pages::live(nodes))];
        for (kind, page) in both {
            let path = folder.path().join(format!("{kind}-{nodes}.html"));
            fs_err::write(&path, page).unwrap();
            let url = format!("file://{}", path.display());
            for (window, scheme, width, tallest) in WINDOWS {
                let name = format!("{kind}-{nodes}-{window}");
                let seen = look(&mut browser, &url, scheme, width);
                let height = seen["height"].as_u64().unwrap();
                keep_picture(&mut browser, &name, width, height);

                assert!((900..tallest).contains(&height), "{name} is {height} pixels high");
                assert_eq!(seen["isDark"], scheme == "dark", "{name}");
                assert_eq!(seen["machines"], nodes, "{name}");
                for fault in ["overflowing", "faint", "foreign"] {
                    assert_eq!(seen[fault], json!([]), "{fault} in {name}");
                }
                let text = seen["text"].as_str().unwrap();
                assert_eq!(text.contains(pages::HOSTILE), kind == "live", "{name}");
                let requests = browser.seen("Network.requestWillBeSent", "/params/request/url");
                assert_eq!(requests, [url.as_str()], "{name}");
                // All that the page's policy blocks is logged.
                let logged = browser.seen("Log.entryAdded", "/params/entry/text");
                assert!(logged.is_empty(), "{name}: {logged:?}");
            }
        }
    }
}

fn look(browser: &mut Browser, url: &str, scheme: &str, width: u64) -> Value {
    let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
    browser.call("Emulation.setDeviceMetricsOverride", &size);
    let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
    browser.call("Emulation.setEmulatedMedia", &media);
    browser.open(url);
    let script = json!({"expression": include_str!("measure.js"), "returnByValue": true});
    let mut answer = browser.call("Runtime.evaluate", &script);
    assert!(answer["exceptionDetails"].is_null(), "{answer}");
    answer["result"]["value"].take()
}

fn keep_picture(browser: &mut Browser, name: &str, width: u64, height: u64) {
    let Some(folder) = std::env::var_os("KUBEWRIGHT_SCREENSHOTS") else { return };
    let clip = json!({"x": 0, "y": 0, "width": width, "height": height, "scale": 1});
    let whole = json!({"clip": clip, "captureBeyondViewport": true});
    let picture = browser.call("Page.captureScreenshot", &whole);
    let bytes = STANDARD.decode(picture["data"].as_str().expect("it is text")).expect("base64");
    fs_err::create_dir_all(&folder).expect("the folder can be made");
    fs_err::write(Path::new(&folder).join(format!("{name}.png")), bytes)
        .expect("it can be written");
}
