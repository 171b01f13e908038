//! The user's age key.

use std::io::{BufRead, ErrorKind, Read, Write as _};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};

use age::armor::ArmoredReader;
use age::secrecy::{ExposeSecret as _, SecretString};
use age::{DecryptError, Decryptor, IdentityFile};

use crate::Error;

pub const KEY_VARIABLE: &str = "KUBEWRIGHT_AGE_KEY";

/// Where the key is: in the variable if that is set, else in the file.
#[derive(Debug)]
pub struct KeySource {
    /// The key itself, or the path of a file that holds it.
    pub variable: Option<SecretString>,
    pub file: PathBuf,
}

impl KeySource {
    pub fn load(&self) -> Result<UserKey, Error> {
        let Some(variable) = self.variable.as_ref().map(SecretString::expose_secret) else {
            return match fs_err::read_to_string(&self.file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    Err(Error::NoKey(self.file.clone()))
                }
                text => UserKey::parse(&text?, self.file.display().to_string()),
            };
        };
        // A mistyped key is not a file either, and must not show in an error about one.
        let text = if Path::new(variable).is_file() {
            &fs_err::read_to_string(variable)?
        } else {
            variable
        };
        UserKey::parse(text, KEY_VARIABLE.to_owned())
    }

    /// Makes a key in the file. It never replaces one.
    pub fn generate(&self) -> Result<UserKey, Error> {
        if self.variable.is_some() {
            return Err(Error::KeyExists(KEY_VARIABLE.to_owned()));
        }
        let folder = self.file.parent().unwrap_or(Path::new("."));
        let on_file = |error: std::io::Error| {
            std::io::Error::new(
                error.kind(),
                format!("cannot write {}: {error}", self.file.display()),
            )
        };
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(on_file)?;
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(on_file)?;
        file.write_all(UserKey::new_text().expose_secret().as_bytes())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&self.file) {
            Ok(_) => fs_err::File::open(folder)?.sync_all()?,
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => {
                return Err(Error::KeyExists(self.file.display().to_string()));
            }
            Err(failed) => return Err(on_file(failed.error).into()),
        }
        self.load()
    }
}

#[derive(Debug, Clone)]
pub struct UserKey {
    text: SecretString,
    origin: String,
    recipients: Vec<String>,
}

impl UserKey {
    /// A new key, as `age-keygen` writes it.
    #[expect(
        deprecated,
        reason = "age cannot encrypt to post-quantum keys and users' X25519 keys at once"
    )]
    pub fn new_text() -> SecretString {
        let identity = age::x25519::Identity::generate();
        format!(
            "# public key: {}\n{}\n",
            identity.to_public(),
            identity.to_string().expose_secret()
        )
        .into()
    }

    /// `origin` names the key in errors.
    pub fn parse(text: &str, origin: String) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let bad = |cause: String| Error::BadKey { key: origin.clone(), cause };
        let file =
            IdentityFile::from_buffer(text.as_bytes()).map_err(|error| bad(error.to_string()))?;
        let mut public = Vec::new();
        file.write_recipients_file(&mut public).map_err(|_| bad("it holds no key".to_owned()))?;
        let recipients = String::from_utf8_lossy(&public).lines().map(str::to_owned).collect();
        Ok(Self { text: text.into(), origin, recipients })
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The public keys.
    pub fn recipients(&self) -> &[String] {
        &self.recipients
    }

    /// Gives the plaintext of an age file. A read fails where the file is damaged or cut short.
    pub fn open<R: BufRead>(&self, sealed: R) -> Result<impl Read + use<R>, DecryptError> {
        let file = IdentityFile::from_buffer(self.text.expose_secret().as_bytes())?;
        let identities = file.into_identities()?;
        Decryptor::new_buffered(sealed)?.decrypt(identities.iter().map(|identity| &**identity as _))
    }

    pub(crate) fn decrypt(&self, armored: &str) -> Result<Vec<u8>, DecryptError> {
        let mut plaintext = Vec::new();
        self.open(ArmoredReader::new(armored.as_bytes()))?.read_to_end(&mut plaintext)?;
        Ok(plaintext)
    }
}
