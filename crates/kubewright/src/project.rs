//! A cluster file on disk, with the files that it names.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kubewright_spec::{ClusterFile, MAX_FILE_BYTES, Problem, SecretRef, Spec};

use crate::error::{Error, Result};
use crate::{home, providers};

/// The text of a cluster file, valid or not.
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
}

/// One byte past the limit shows that a file is too large, however large it is.
fn read_bounded(file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::File::open(path).and_then(read_bounded).map_err(|error| {
            Error::new(format!("cannot read {}: {error}", path.display())).hint(
                "name the cluster file with `-f FILE`; `kubewright init --provider local` writes one",
            )
        })?;
        Ok(Self { path: path.to_owned(), bytes })
    }

    pub(crate) fn explain(&self, problems: &[Problem]) -> Error {
        let name = self.path.to_string_lossy();
        Error::several(problems.iter().map(|problem| problem.render(&name, &self.bytes)))
    }
}

pub(crate) struct Project {
    pub(crate) source: Source,
    pub(crate) file: ClusterFile,
}

impl Project {
    /// Fails unless the file is valid and its provider is built.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        let file = kubewright_spec::parse(&source.bytes)
            .and_then(|file| providers::check_built(&file).map(|()| file))
            .map_err(|problems| source.explain(&problems))?;
        Ok(Self { source, file })
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.file.spec
    }

    pub(crate) fn folder(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }

    /// The full path of a file that the cluster file names.
    pub(crate) fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        match path.strip_prefix("~") {
            Ok(rest) => Ok(etcetera::home_dir().map_err(io::Error::other)?.join(rest)),
            Err(_) => std::path::absolute(self.folder().join(path)),
        }
    }

    pub(crate) fn read_named(&self, path: &Path) -> io::Result<Vec<u8>> {
        let bytes = read_bounded(std::fs::File::open(self.resolve(path)?)?)?;
        if bytes.len() > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(io::Error::other(format!("it is larger than {limit} MiB")));
        }
        Ok(bytes)
    }

    /// Without the byte order mark and the line end that an editor adds.
    pub(crate) fn secret(&self, secret: &SecretRef) -> io::Result<String> {
        let (name, bytes) = match secret {
            SecretRef::Env(name) => (
                format!("the variable {name}"),
                Ok(home::variable(name).unwrap_or_default().into_encoded_bytes()),
            ),
            SecretRef::File(path) => (path.display().to_string(), self.read_named(path)),
        };
        let bytes =
            bytes.map_err(|error| io::Error::other(format!("cannot read {name}: {error}")))?;
        match str::from_utf8(&bytes)
            .map(|text| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
        {
            Ok("") => Err(io::Error::other(format!("{name} is empty or not set"))),
            Ok(text) if !text.contains('\0') => Ok(text.to_owned()),
            _ => Err(io::Error::other(format!("{name} is not UTF-8 text"))),
        }
    }
}
