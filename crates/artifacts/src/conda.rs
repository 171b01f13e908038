//! Binaries out of pinned conda-forge packages. There is no solver and no environment.

use std::collections::BTreeSet;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use kubewright_spec::versions::CondaPackage;
use rattler_conda_types::package::CondaArchiveType;
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use rattler_package_streaming::{ExtractError, read, seek};

use crate::{Download, Error};

/// Where conda-forge publishes `package`.
pub fn package_download(package: &CondaPackage) -> Download {
    let config = ChannelConfig::default_with_root_dir(PathBuf::new());
    let folder = Channel::from_name("conda-forge", &config).platform_url(Subdir::Linux64);
    let url = folder.join(package.file).expect("a pinned file name is a relative URL");
    Download { url: url.into(), sha256: package.sha256.to_owned() }
}

/// Writes `bin/NAME` to `folder/NAME` for each of `names`, from the first package that has it.
pub fn extract_binaries(packages: &[PathBuf], names: &[&str], folder: &Path) -> Result<(), Error> {
    let mut wanted: BTreeSet<&str> = names.iter().copied().collect();
    for package in packages {
        extract_from_package(package, &mut wanted, folder).map_err(|error| match error {
            ExtractError::IoError(error) if error.kind() == io::ErrorKind::StorageFull => {
                Error::Io(error)
            }
            source => Error::Unpack { package: package.clone(), source: Box::new(source) },
        })?;
    }
    wanted.first().map_or(Ok(()), |name| Err(Error::MissingBinary((*name).to_owned())))
}

fn extract_from_package(
    package: &Path,
    wanted: &mut BTreeSet<&str>,
    folder: &Path,
) -> Result<(), ExtractError> {
    let mut file = BufReader::new(fs_err::File::open(package)?);
    // Files in the cache have no extension to go by.
    let mut magic = [0; 4];
    file.read_exact(&mut magic)?;
    file.rewind()?;
    match CondaArchiveType::try_from_magic_bytes(magic) {
        Some(CondaArchiveType::Conda) => {
            Ok(extract_from_tar(seek::stream_conda_content(file)?, wanted, folder)?)
        }
        Some(CondaArchiveType::TarBz2) => {
            Ok(extract_from_tar(read::stream_tar_bz2(file), wanted, folder)?)
        }
        None => Err(ExtractError::UnsupportedArchiveType),
    }
}

fn extract_from_tar(
    mut archive: tar::Archive<impl Read>,
    wanted: &mut BTreeSet<&str>,
    folder: &Path,
) -> io::Result<()> {
    for entry in archive.entries()? {
        let mut entry = entry?;
        if !entry.header().entry_type().is_file() {
            continue;
        }
        let path = entry.path()?;
        let name = path.strip_prefix("bin").ok().and_then(Path::to_str);
        if let Some(name) = name.and_then(|name| wanted.take(name)) {
            let mut file = BufWriter::new(fs_err::File::create(folder.join(name))?);
            io::copy(&mut entry, &mut file)?;
            file.flush()?;
        }
    }
    Ok(())
}
