//! Reads tar files, bundles and the OCI image layout, with none of the crate's own code.

use std::collections::BTreeMap;
use std::io::Read;

use kubewright_artifacts::Bundle;
use kubewright_node::{Digest, Part};
use serde_json::Value;

pub(crate) fn bytes_of(bundle: &Bundle, part: &Part) -> Vec<u8> {
    let (file, offset, length) = bundle.locate(part).unwrap();
    let [offset, length] = [offset, length].map(|number| usize::try_from(number).unwrap());
    std::fs::read(file).unwrap()[offset..][..length].to_vec()
}

/// The name and layers of each image, found as containerd finds them.
pub(crate) fn images_of(oci_layout: &[u8]) -> Vec<(String, Vec<Vec<u8>>)> {
    let mut entries = BTreeMap::new();
    for entry in tar::Archive::new(oci_layout).entries().unwrap() {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        let path = entry.path().unwrap().display().to_string();
        assert!(entries.insert(path, content).is_none(), "an entry is there twice");
    }
    let json = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    let blob = |descriptor: &Value| {
        let sha256 = descriptor["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap();
        let blob = entries[&format!("blobs/sha256/{sha256}")].clone();
        assert_eq!(Digest::of_bytes(&blob).as_str(), sha256);
        assert_eq!(descriptor["size"], blob.len());
        blob
    };
    assert_eq!(json(&entries["oci-layout"])["imageLayoutVersion"], "1.0.0");
    let index = json(&entries["index.json"]);
    let images = index["manifests"].as_array().unwrap().iter().map(|image| {
        let manifest = json(&blob(image));
        assert_eq!(image["mediaType"], manifest["mediaType"]);
        assert_eq!(json(&blob(&manifest["config"]))["os"], "linux");
        let name = image["annotations"]["io.containerd.image.name"].as_str().unwrap();
        (name.to_owned(), manifest["layers"].as_array().unwrap().iter().map(blob).collect())
    });
    images.collect()
}
