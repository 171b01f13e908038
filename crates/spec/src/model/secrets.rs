//! References to secrets. The file never holds a secret itself.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::{SECRET_TITLE, exactly_one_key};
use crate::values::formats::{LocalPath, VariableName};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = SECRET_TITLE, transform = exactly_one_key, extend("examples" = [{"env": "NAME"}]))]
pub enum SecretRef {
    /// The environment variable that holds the secret.
    Env(#[schemars(with = "VariableName")] String),
    /// The file that holds the secret.
    File(#[schemars(with = "LocalPath")] PathBuf),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// The id of the key.
    pub access_key: SecretRef,
    /// The secret part of the key.
    pub secret_key: SecretRef,
}
