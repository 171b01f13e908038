//! Each tool's files, as people keep them.

mod k0sctl;
mod kubespray;
mod rke;
mod terraform;

use kubewright_import::{Import, Tool, import};
use serde_json::Value;

/// The first file is the one that is named.
fn try_import(tool: Tool, files: &[(&str, &str)]) -> Result<Import, String> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = |name: &str| folder.path().join("prod").join(name);
    for (name, text) in files {
        fs_err::create_dir_all(path(name).parent().expect("it has one")).expect("it can be made");
        fs_err::write(path(name), text).expect("it can be written");
    }
    import(tool, &path(files[0].0)).map_err(|failure| failure.cause)
}

fn parse(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).expect("it is YAML")
}

/// Also as Windows saves them. Every secret in these tests has HUSH in it.
#[track_caller]
fn assert_gives(tool: Tool, files: &[(&str, &str)], wanted: &str, notes: &[&str]) {
    let import = try_import(tool, files).expect("it imports");
    assert_eq!(
        parse(&import.text),
        parse(&format!("version: 1\nprovider: {{hosts: {{}}}}\n{wanted}")),
        "{}",
        import.text
    );
    assert!(
        kubewright_spec::parse(import.text.as_bytes()).is_ok() && !import.text.contains("HUSH")
    );
    for note in notes {
        assert!(
            import
                .notes
                .iter()
                .any(|own| own.contains(note) && import.text.contains(&format!("# {own}\n"))),
            "{note:?} is not in {:#?}",
            import.notes
        );
    }
    let saved: Vec<_> =
        files.iter().map(|(_, text)| format!("\u{feff}{}", text.replace('\n', "\r\n"))).collect();
    let saved: Vec<_> =
        files.iter().zip(&saved).map(|((name, _), text)| (*name, text.as_str())).collect();
    assert_eq!(try_import(tool, &saved).expect("it imports").text, import.text);
}

#[track_caller]
fn assert_refused(tool: Tool, text: &str, cause: &str) {
    let said = try_import(tool, &[("file", text)]).expect_err("it is refused");
    assert!(said.contains(cause) && !said.contains("HUSH"), "{said}");
}

#[test]
fn a_file_of_another_kind_or_past_the_limit_is_refused() {
    let files = [
        (Tool::Rke, rke::FULL),
        (Tool::Kubespray, kubespray::YAML),
        (Tool::K0sctl, k0sctl::FULL),
        (Tool::Terraform, "{\"version\": 4}"),
    ];
    for (tool, _) in files {
        for (_, text) in files.iter().filter(|own| own.0 != tool).chain(&[(tool, "")]) {
            assert_refused(tool, text, " is not ");
        }
    }
    assert_refused(Tool::Rke, &"#".repeat(2 << 20), "larger than 1 MiB");
    assert_refused(Tool::Rke, "nodes:\n  - password: HUSH\n   x: [", "is not YAML");
}
