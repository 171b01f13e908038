//! Container images written straight from files, in the format of `docker save`.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};
use tar::{Builder, EntryType};

use crate::digest::Hashing;
use crate::tar_entry::{append_bytes, tar_header};

/// A layer that is already in an [`ImageArchive`]. Several images may share it.
#[derive(Debug, Clone)]
pub struct Layer {
    entry: String,
    sha256: String,
}

/// A `linux/amd64` image.
#[derive(Debug, Clone, Default)]
pub struct Image<'a> {
    /// The full name, with registry and tag.
    pub name: String,
    /// Lowest first.
    pub layers: Vec<&'a Layer>,
    pub entrypoint: &'a [&'a str],
    pub command: &'a [&'a str],
    /// `UID:GID`, or root when absent.
    pub user: Option<&'a str>,
}

/// A tar file of images for `ctr images import`. The same files always give the same bytes.
pub struct ImageArchive {
    tar: Builder<BufWriter<fs_err::File>>,
    layers: usize,
    manifest: Vec<Value>,
}

impl ImageArchive {
    pub fn create(path: &Path) -> io::Result<Self> {
        let tar = Builder::new(BufWriter::new(fs_err::File::create(path)?));
        Ok(Self { tar, layers: 0, manifest: Vec::new() })
    }

    /// Adds an uncompressed tar file as a layer.
    pub fn add_tar_layer(&mut self, tar: &Path) -> io::Result<Layer> {
        self.add_layer(|layer| io::copy(&mut fs_err::File::open(tar)?, layer).map(drop))
    }

    /// Adds a layer that holds `source` as the executable `target`, a path with no leading slash.
    pub fn add_executable_layer(&mut self, source: &Path, target: &Path) -> io::Result<Layer> {
        self.add_layer(|layer| {
            let mut tar = Builder::new(layer);
            let mut folders: Vec<_> = target.ancestors().skip(1).collect();
            folders.retain(|folder| !folder.as_os_str().is_empty());
            for folder in folders.into_iter().rev() {
                tar.append_data(
                    &mut tar_header(EntryType::Directory, 0o755, 0),
                    folder,
                    io::empty(),
                )?;
            }
            let file = fs_err::File::open(source)?;
            let size = file.metadata()?.len();
            tar.append_data(&mut tar_header(EntryType::Regular, 0o755, size), target, file)?;
            tar.finish()
        })
    }

    pub fn add_image(&mut self, image: &Image) -> io::Result<()> {
        let layers = || image.layers.iter();
        let diff_ids: Vec<_> = layers().map(|layer| format!("sha256:{}", layer.sha256)).collect();
        let config = json!({
            "architecture": "amd64",
            "os": "linux",
            "config": {
                "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
                "Entrypoint": image.entrypoint,
                "Cmd": image.command,
                "User": image.user.unwrap_or_default(),
                "WorkingDir": "/",
            },
            "rootfs": {"type": "layers", "diff_ids": diff_ids},
        });
        let entry = format!("config-{}.json", self.manifest.len());
        self.add_json(&entry, &config)?;
        let entries: Vec<_> = layers().map(|layer| &layer.entry).collect();
        self.manifest.push(json!({"Config": entry, "RepoTags": [image.name], "Layers": entries}));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let manifest = Value::Array(std::mem::take(&mut self.manifest));
        self.add_json("manifest.json", &manifest)?;
        self.tar.into_inner()?.flush()
    }

    /// Entries are numbered, not named by digest, so a layer is hashed and written in one pass.
    fn add_layer(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Layer> {
        let entry = format!("layer-{}.tar", self.layers);
        self.layers += 1;
        let mut header = tar_header(EntryType::Regular, 0o644, 0);
        let mut hashing = Hashing::new(self.tar.append_writer(&mut header, &entry)?);
        write(&mut hashing)?;
        let (writer, sha256) = hashing.finish();
        writer.finish()?;
        Ok(Layer { entry, sha256 })
    }

    fn add_json(&mut self, entry: &str, value: &Value) -> io::Result<()> {
        append_bytes(&mut self.tar, entry, value.to_string().as_bytes())
    }
}
