//! The user's own files: the age key and the cache of downloads.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use kubewright_store::{KEY_VARIABLE, KeySource};

use crate::error::{Error, Result};

fn folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy().map_err(|error| Error::new(error).hint("set HOME"))
}

pub(crate) fn key_source() -> Result<KeySource> {
    // CI systems give an unset secret as an empty variable.
    let variable = std::env::var_os(KEY_VARIABLE).filter(|text| !text.is_empty());
    Ok(KeySource {
        variable: variable.map(|text| text.to_string_lossy().as_ref().into()),
        file: folders()?.config_dir().join("kubewright/age.key"),
    })
}

pub(crate) fn cache() -> Result<PathBuf> {
    Ok(folders()?.cache_dir().join("kubewright"))
}
