#![cfg(test)]

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use kubewright_artifacts::{Image, ImageArchive};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The mode and content of each entry.
fn unpack(tar: &[u8]) -> BTreeMap<String, (u32, Vec<u8>)> {
    let mut entries = BTreeMap::new();
    for entry in tar::Archive::new(tar).entries().unwrap() {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        let path = entry.path().unwrap().display().to_string();
        entries.insert(path, (entry.header().mode().unwrap(), content));
    }
    entries
}

#[test]
fn images_share_a_layer_whose_digest_is_in_their_configs() {
    let folder = tempfile::tempdir().unwrap();
    let (program, target) = (folder.path().join("program"), folder.path().join("images.tar"));
    std::fs::write(&program, "machine code").unwrap();
    let mut archive = ImageArchive::create(&target).unwrap();
    let layer = archive.add_executable_layer(&program, Path::new("usr/bin/tool")).unwrap();
    let names = ["example.test/a:1", "example.test/b:2"];
    for name in names {
        let (name, layers) = (name.to_owned(), vec![&layer]);
        archive
            .add_image(&Image { name, layers, entrypoint: &["tool"], ..Image::default() })
            .unwrap();
    }
    archive.finish().unwrap();

    let entries = unpack(&std::fs::read(target).unwrap());
    let content = |name: &Value| entries[name.as_str().unwrap()].1.as_slice();
    let manifest: Value = serde_json::from_slice(&entries["manifest.json"].1).unwrap();
    assert_eq!(manifest[0]["Layers"], manifest[1]["Layers"]);
    let layer = content(&manifest[0]["Layers"][0]);
    let expected = [("usr", ""), ("usr/bin", ""), ("usr/bin/tool", "machine code")];
    let expected = expected.map(|(path, text)| (path.to_owned(), (0o755, text.into())));
    assert_eq!(unpack(layer), expected.into());

    let digest = format!("sha256:{}", hex::encode(Sha256::digest(layer)));
    for (index, name) in names.into_iter().enumerate() {
        assert_eq!(manifest[index]["RepoTags"], json!([name]));
        let config: Value = serde_json::from_slice(content(&manifest[index]["Config"])).unwrap();
        assert_eq!(config["rootfs"]["diff_ids"], json!([digest]));
        assert_eq!(config["config"]["Entrypoint"], json!(["tool"]));
    }
}
