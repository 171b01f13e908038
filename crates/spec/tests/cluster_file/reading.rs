//! Encodings, YAML's own features and mistakes, and the limits.

use std::fmt::Write;

use kubewright_spec::{MAX_DEPTH, MAX_FILE_BYTES};

use crate::{EVERY_KEY, MINIMAL, changed, problems, refused, spec, with};

#[test]
fn ordinary_spellings_give_the_same_spec() {
    let clean = with("protect: true\npools:\n  a:\n    count: 3\n  b:\n    count: 3");
    let variants = [
        format!("---\n{clean}"),
        format!("%YAML 1.2\n---\n{clean}...\n"),
        format!("{clean}---\n"),
        format!("x-anything: [{{at: all}}]\n{clean}"),
        format!("{clean}network:\nhooks: ~\n"),
        format!("{}{clean}", "# A long preamble.\n".repeat(500)),
        clean.replace("1.34.3", "v1.34.3"),
        clean.replace("1.34.3", "'1.34.3'"),
        clean.replace("count: 3", "count: \"3\""),
        clean.replace("true", "yes"),
        clean.replace("true", "\"true\""),
        clean.replace("{local: {}}", "\n  local:"),
        with("protect: true\npools: {a: &pool {count: 3}, b: *pool}"),
        with(
            "protect: true\nx-p: &p {count: 1}\nx-q: &q {count: 3}\npools: {a: {<<: *p, count: 3}, b: {<<: [*q, *p]}}",
        ),
    ];
    for variant in variants {
        assert_eq!(spec(&variant), spec(&clean), "{variant}");
    }
}

#[test]
fn a_file_saved_on_windows_gives_the_same_spec_and_lines() {
    let windows = |source: &str| format!("\u{feff}{}", source.replace('\n', "\r\n"));
    assert_eq!(spec(&windows(EVERY_KEY)), spec(EVERY_KEY));
    let wrong = with("protect: perhaps").replace("version: 1\n", "version: one\n");
    assert_eq!(problems(windows(&wrong)), problems(&wrong));
}

#[test]
fn other_encodings_are_refused() {
    let utf16 =
        format!("\u{feff}{MINIMAL}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    refused(utf16, 1, "not UTF-8", "save it as UTF-8");
    refused([MINIMAL.as_bytes(), b"# caf\xe9\n"].concat(), 5, "not UTF-8", "save it as UTF-8");
}

#[test]
fn an_empty_file_or_another_kind_gets_one_message() {
    for empty in ["", "\n\n", "# nothing yet\n", "---\n"] {
        refused(empty, 1, "empty", "kubewright init");
    }
    for other in [
        "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n",
        "version: '3'\nservices: {web: {image: nginx}}\n",
        "- hosts: all\n",
        "Some notes.\n",
    ] {
        refused(other, 1, "not a kubewright cluster file", "kubewright init");
    }
}

#[test]
fn a_newer_format_hides_the_keys_that_it_added() {
    refused(changed("version: 1\n", "version: 2\nnovelty: 1\n"), 1, "newer", "upgrade kubewright");
    refused(changed("version: 1\n", "version: 0\n"), 1, "out of range", "`1`");
}

#[test]
fn broken_yaml_is_explained() {
    refused(with("network:\n\tplugin: none"), 6, "tabs", "spaces");
    refused(with("network:\n  plugin: none\n\tpods: 10.1.0.0/16"), 7, "tabs", "spaces");
    refused(
        with("network:\n    plugin: none\n  pods: 10.1.0.0/16"),
        7,
        "invalid YAML",
        "indentation",
    );
    refused(changed("name: ", "name:\u{a0}"), 2, "no-break space", "ordinary spaces");
    refused(with("tags: {a: b"), 5, "invalid YAML", "brackets");
    refused(with("network: *shared"), 5, "no anchor", "`&name`");
    refused(with("x-a: &a [*a]"), 5, "its own anchor", "`x-`");
    refused(with("protect: !env PROTECT"), 5, "tags", "remove the tag");
    refused(changed("demo", "{{ cluster }}"), 2, "plain text", "template");
}

#[test]
fn a_second_document_is_refused() {
    refused(with("---\nprotect: true"), 6, "more than one YAML document", "`---`");
}

#[test]
fn duplicate_keys_are_refused_along_with_other_mistakes() {
    refused(with("name: other"), 5, "duplicate key `name`", "line 2");
    refused(with("network: {<<: {plugin: none, plugin: vxlan}}"), 5, "duplicate key", "remove one");
    let found = problems(with("tags: {a: b, a: c}\nprotect: perhaps\nname: other"));
    assert_eq!(found.iter().map(|problem| problem.line).collect::<Vec<_>>(), [5, 6, 7]);
}

#[test]
fn the_size_limit_is_exact() {
    let mut source = with("#").trim_end().to_owned();
    source.push_str(&" ".repeat(MAX_FILE_BYTES - source.len()));
    assert_eq!(spec(&source), spec(MINIMAL));
    refused(source + " ", 1, "larger than 1 MiB", "cluster file");
}

#[test]
fn alias_bombs_are_refused() {
    let mut laughs = with("x-0: &a0 [ha]");
    for level in 1..=9 {
        let aliases = format!("*a{}, ", level - 1).repeat(10);
        writeln!(laughs, "x-{level}: &a{level} [{aliases}]").unwrap();
    }
    let long_text =
        with(&format!("x-a: &a {}\nx-b: [{}]", "a".repeat(100_000), "*a, ".repeat(10_000)));
    for bomb in [laughs, long_text] {
        let found = problems(bomb);
        assert!(found[0].message.contains("aliases expanded") && found[0].line > 4, "{found:?}");
    }
}

#[test]
fn a_huge_key_above_many_values_is_refused() {
    let values = format!("{{? {} : [{}]}}", "k".repeat(500_000), "1,".repeat(50_000));
    refused(
        with(&format!("addons: {{traefik: {{values: {values}}}}}")),
        1,
        "8 MiB of text",
        "fewer",
    );
}

#[test]
fn the_nesting_limit_is_exact() {
    let nested =
        |depth: usize| with(&format!("x-a: {}{}", "[".repeat(depth - 1), "]".repeat(depth - 1)));
    assert_eq!(spec(&nested(MAX_DEPTH)), spec(MINIMAL));
    refused(nested(MAX_DEPTH + 1), 5, "nested more than 32 deep", "files");
    refused(nested(100_000), 5, "nested more than 32 deep", "files");
}

#[test]
fn the_largest_cluster_fits_within_the_limits() {
    let mut source = crate::on_hosts(
        "x-login: &login {user: debian, port: 22}
network: {pods: 10.64.0.0/11}
controlPlane: {hosts: [{name: first, address: first.lan}]}
pools:
  all:
    hosts:",
    );
    for host in 1..5000 {
        let private = format!("172.16.{}.{}", host / 256, host % 256);
        writeln!(
            source,
            "    - {{<<: *login, name: n{host}, address: n{host}.lan, privateAddress: {private}}}"
        )
        .unwrap();
    }
    assert_eq!(spec(&source).pools.values().next().unwrap().max_count(), 4999);
}
