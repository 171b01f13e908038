//! The state document, and the rules for writing it.

use std::collections::BTreeSet;
use std::io::Write as _;
use std::sync::Arc;

use age::DecryptError;
use age::armor::{ArmoredWriter, Format};
use kubewright_node::{ClusterKeys, encryptor};
use kubewright_plan::Record;
use serde::{Deserialize, Serialize};

use crate::{Error, UserKey};

/// The newest format that this version reads, and the one that it writes.
pub(crate) const FORMAT: u64 = 1;

/// A place that holds one document.
pub trait Backend {
    /// Names the place in errors.
    fn place(&self) -> String;

    fn read(&self) -> impl Future<Output = Result<Option<Vec<u8>>, Error>>;

    /// Writes `next`, or removes the document if there is none, atomically, and only if the
    /// document is still `expected`.
    fn replace(
        &self,
        expected: Option<&[u8]>,
        next: Option<&[u8]>,
    ) -> impl Future<Output = Result<(), Error>>;

    /// Fails unless this writer surely still holds the lock.
    fn check_lock(&self) -> Result<(), Error> {
        Ok(())
    }
}

#[derive(Debug, Clone)]
pub struct State {
    pub record: Record,
    pub keys: ClusterKeys,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Document {
    format: u64,
    cluster: Record,
    /// The public keys that can decrypt `secrets`.
    recipients: Vec<String>,
    secrets: String,
}

/// What `secrets` decrypts to.
#[derive(Serialize, Deserialize)]
struct Secrets {
    #[serde(flatten)]
    keys: ClusterKeys,
    /// Whoever can write the document could add a key to the list outside, and wait for the next
    /// encryption. They cannot add it to this copy.
    recipients: Option<Vec<String>>,
}

#[derive(Debug)]
struct Loaded {
    state: Arc<State>,
    document: Document,
    bytes: Vec<u8>,
    /// The public half of the key that opened or created it.
    own_recipients: Vec<String>,
}

impl Loaded {
    async fn write(&mut self, backend: &impl Backend, document: Document) -> Result<(), Error> {
        let bytes = to_json(&document);
        backend.replace(Some(&self.bytes), Some(&bytes)).await?;
        self.state =
            Arc::new(State { record: document.cluster.clone(), keys: self.state.keys.clone() });
        (self.document, self.bytes) = (document, bytes);
        Ok(())
    }
}

/// The state of one cluster. The caller holds the backend's lock for as long as it writes.
#[derive(Debug)]
pub struct Store<B> {
    backend: B,
    loaded: Option<Loaded>,
}

impl<B: Backend> Store<B> {
    /// `key` is asked for only if there is state to decrypt.
    pub async fn open(
        backend: B,
        name: &str,
        key: impl FnOnce() -> Result<UserKey, Error>,
    ) -> Result<Self, Error> {
        let Some(bytes) = backend.read().await? else { return Ok(Self { backend, loaded: None }) };
        let place = backend.place();
        let mut document = parse(&bytes, &place)?;
        if document.cluster.name != name {
            return Err(Error::OtherCluster { place, found: document.cluster.name });
        }
        let key = key()?;
        let keys = decrypt(&document, &key, place)?;
        document.cluster.readers = document.recipients.iter().cloned().collect();
        document.cluster.ssh_seed = Some(keys.ssh_seed());
        let state = Arc::new(State { record: document.cluster.clone(), keys });
        let own_recipients = key.recipients().to_vec();
        Ok(Self { backend, loaded: Some(Loaded { state, document, bytes, own_recipients }) })
    }

    pub fn state(&self) -> Option<&State> {
        self.loaded.as_ref().map(|loaded| &*loaded.state)
    }

    /// As it is now, with no copy: the record of a large cluster is large.
    pub fn shared_state(&self) -> Option<Arc<State>> {
        self.loaded.as_ref().map(|loaded| Arc::clone(&loaded.state))
    }

    pub fn record(&self) -> Option<&Record> {
        self.state().map(|state| &state.record)
    }

    /// The public keys of all who can decrypt the state.
    pub fn recipients(&self) -> &[String] {
        self.loaded.as_ref().map_or(&[], |loaded| &loaded.document.recipients)
    }

    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Stores a new cluster. It fails if there is state, so keys are written once and never again.
    pub async fn create(&mut self, state: State, key: &UserKey) -> Result<(), Error> {
        let own_recipients = key.recipients().to_vec();
        let document = seal(state.clone(), &own_recipients)?;
        let state = Arc::new(State { record: document.cluster.clone(), ..state });
        let bytes = to_json(&document);
        self.backend.replace(None, Some(&bytes)).await?;
        self.loaded = Some(Loaded { state, document, bytes, own_recipients });
        Ok(())
    }

    pub async fn update(&mut self, change: impl FnOnce(&mut Record)) -> Result<(), Error> {
        let loaded = self.loaded.as_mut().ok_or_else(|| Error::Conflict(self.backend.place()))?;
        let mut document = Document { format: FORMAT, ..loaded.document.clone() };
        change(&mut document.cluster);
        if document.cluster != loaded.document.cluster {
            loaded.write(&self.backend, document).await?;
        }
        Ok(())
    }

    /// Encrypts the secrets again, now that `state.recipients` is `listed`. A key is dropped only
    /// if it was listed before and is not the one in use, so nobody locks out the cluster's creator
    /// by accident, or themselves.
    pub async fn reencrypt(&mut self, listed: BTreeSet<String>) -> Result<(), Error> {
        let loaded = self.loaded.as_mut().ok_or_else(|| Error::Conflict(self.backend.place()))?;
        let mut state = State::clone(&loaded.state);
        let listed_before = std::mem::replace(&mut state.record.recipients, listed);
        let mut unlisted = loaded.document.recipients.clone();
        unlisted.retain(|key| !listed_before.contains(key) || loaded.own_recipients.contains(key));
        loaded.write(&self.backend, seal(state, &unlisted)?).await
    }

    pub async fn erase(&mut self) -> Result<(), Error> {
        self.backend
            .replace(self.loaded.as_ref().map(|loaded| loaded.bytes.as_slice()), None)
            .await?;
        self.loaded = None;
        Ok(())
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value)
        .expect("the state has text keys and serialises without I/O");
    bytes.push(b'\n');
    bytes
}

fn parse(bytes: &[u8], place: &str) -> Result<Document, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let damaged = |error: serde_json::Error| Error::Damaged {
        place: place.to_owned(),
        cause: error.to_string(),
    };
    // A newer format may have changed everything else, so its number is read alone.
    let Versioned { format } = serde_json::from_slice(bytes).map_err(damaged)?;
    if format > FORMAT {
        return Err(Error::NewerFormat { place: place.to_owned(), found: format });
    }
    serde_json::from_slice(bytes).map_err(damaged)
}

/// Encrypts to the record's recipients and to `others`.
fn seal(State { mut record, keys }: State, others: &[String]) -> Result<Document, Error> {
    let all: BTreeSet<_> = record.recipients.iter().chain(others).cloned().collect();
    record.readers.clone_from(&all);
    record.ssh_seed = Some(keys.ssh_seed());
    let recipients = Vec::from_iter(all);
    let plaintext = to_json(&Secrets { keys, recipients: Some(recipients.clone()) });
    let secrets = encrypt(&recipients, &plaintext)?;
    Ok(Document { format: FORMAT, cluster: record, recipients, secrets })
}

fn encrypt(recipients: &[String], plaintext: &[u8]) -> Result<String, Error> {
    let armored = ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?;
    let mut writer = encryptor(recipients).map_err(Error::BadRecipient)?.wrap_output(armored)?;
    writer.write_all(plaintext)?;
    Ok(String::from_utf8_lossy(&writer.finish()?.finish()?).into_owned())
}

fn decrypt(document: &Document, key: &UserKey, place: String) -> Result<ClusterKeys, Error> {
    match key.decrypt(&document.secrets) {
        Ok(plaintext) => {
            let cause = match serde_json::from_slice(&plaintext) {
                Ok(Secrets { recipients: Some(sealed), .. }) if sealed != document.recipients => {
                    "its recipients are not those that its secrets were encrypted to"
                }
                Ok(Secrets { keys, .. }) => return Ok(keys),
                // The parser's own message could quote a key.
                Err(_) => "its secrets are not a cluster's keys",
            };
            Err(Error::Damaged { place, cause: cause.to_owned() })
        }
        Err(DecryptError::NoMatchingKeys) => Err(Error::WrongKey {
            place,
            key: key.origin().to_owned(),
            recipients: document.recipients.clone(),
        }),
        Err(error) => Err(Error::Damaged {
            place,
            cause: format!("its secrets cannot be decrypted: {error}"),
        }),
    }
}
