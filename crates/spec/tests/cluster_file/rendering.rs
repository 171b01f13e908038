//! How problems are shown, and that no secret is.

use serde_json::json;

use crate::{problems, refused, with};

fn rendered(source: &str) -> String {
    let texts: Vec<_> =
        problems(source).iter().map(|p| p.render("cluster.yaml", source.as_bytes())).collect();
    texts.join("\n")
}

#[test]
fn a_problem_quotes_its_line() {
    let expected = "\
error: unknown key `plugn` in `network`
 --> cluster.yaml:6:3
  |
6 |   plugn: none
  |   ^^^^^ network.plugn
hint: did you mean `plugin`?";
    let source = with("network:\n  plugn: none");
    assert_eq!(rendered(&source), expected);
    assert_eq!(rendered(&format!("\u{feff}{}", source.replace('\n', "\r\n"))), expected);
}

#[test]
fn columns_count_characters() {
    assert!(rendered(&with("tags: {é日: [a], b: [c]}")).contains("cluster.yaml:5:17\n"));
}

#[test]
fn a_problem_is_data_too() {
    let expected = json!([{
        "line": 5,
        "column": 11,
        "key": "network.plugn",
        "message": "unknown key `plugn` in `network`",
        "hint": "did you mean `plugin`?",
    }]);
    assert_eq!(json!(problems(with("network: {plugn: none}"))), expected);
}

#[test]
fn an_inline_secret_is_refused() {
    let source = with("rancher:\n  url: https://a.example\n  token: hunter2");
    refused(source, 7, "`rancher.token` must refer to a secret", "`{env: NAME}` or `{file: PATH}`");
    refused(with("state: {recipients: [AGE-SECRET-KEY-1X]}"), 5, "public half", "key show");
    refused(with("access: {ssh: {key: '-----BEGIN PRIVATE KEY-----'}}"), 5, "private key", "path");
}

#[test]
fn no_secret_is_ever_repeated() {
    let rancher = |rest: &str| format!("rancher:\n  url: https://a.example\n  {rest}");
    for lines in [
        rancher("token: hunter2"),
        rancher("token:\n    hunter2"),
        rancher("token: |\n    hunter2"),
        rancher("token: {hunter2}"),
        rancher("token: [hunter2]"),
        rancher("token:\n    value: hunter2"),
        rancher("token:\n    env: hunter2!"),
        rancher("token:\n    env: A\n    file: hunter2"),
        rancher("token: 'hunter2"),
        rancher("token:\n    'hunter2"),
        rancher("token: *hunter2"),
        rancher("token: !hunter2"),
        rancher("token: hunter2\n  token: hunter2"),
        rancher("tokn: hunter2"),
        format!("x-it: &it hunter2\n{}", rancher("token: *it")),
        "rancher: {tokn: hunter2, url: wrong}".into(),
        "backup: {credentials: hunter2, keep: wrong}".into(),
        "backup:\n  credentials:\n    access_key: hunter2\n    secret-key: hunter2".into(),
        "nodeDefaults: {registries: {a.example: {password: hunter2}}}".into(),
        "nodeDefaults: {proxy: {url: 'socks://me:hunter2@a.example'}}".into(),
        "state:\n  recipients:\n    - AGE-SECRET-KEY-hunter2".into(),
        "access:\n  ssh:\n    key: |\n      -----BEGIN PRIVATE KEY-----\n      hunter2".into(),
    ] {
        let source = with(&lines);
        let shown = format!("{}\n{}", rendered(&source), json!(problems(&source)));
        assert!(shown.contains("cluster.yaml:") && !shown.contains("hunter2"), "{shown}");
    }
}
