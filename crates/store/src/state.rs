//! The state document, and the rules for writing it.

use age::DecryptError;
use kubewright_node::ClusterKeys;
use kubewright_plan::Record;
use serde::{Deserialize, Serialize};

use crate::{Error, UserKey};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u64 = 1;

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

#[derive(Debug)]
struct Loaded {
    state: State,
    document: Document,
    bytes: Vec<u8>,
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
        let document = parse(&bytes, &place)?;
        if document.cluster.name != name {
            return Err(Error::OtherCluster { place, found: document.cluster.name });
        }
        let keys = decrypt(&document, &key()?, place)?;
        let state = State { record: document.cluster.clone(), keys };
        Ok(Self { backend, loaded: Some(Loaded { state, document, bytes }) })
    }

    pub fn state(&self) -> Option<&State> {
        self.loaded.as_ref().map(|loaded| &loaded.state)
    }

    pub fn record(&self) -> Option<&Record> {
        self.state().map(|state| &state.record)
    }

    /// Stores a new cluster. It fails if there is state, so keys are written once and never again.
    pub async fn create(&mut self, state: State, key: &UserKey) -> Result<(), Error> {
        let document = Document {
            format: FORMAT,
            cluster: state.record.clone(),
            recipients: key.recipients().to_vec(),
            secrets: key.encrypt(&to_json(&state.keys))?,
        };
        let bytes = to_json(&document);
        self.backend.replace(None, Some(&bytes)).await?;
        self.loaded = Some(Loaded { state, document, bytes });
        Ok(())
    }

    pub async fn update(&mut self, change: impl FnOnce(&mut Record)) -> Result<(), Error> {
        let loaded = self.loaded.as_mut().ok_or_else(|| Error::Conflict(self.backend.place()))?;
        let mut document = Document { format: FORMAT, ..loaded.document.clone() };
        change(&mut document.cluster);
        if document.cluster != loaded.document.cluster {
            let bytes = to_json(&document);
            self.backend.replace(Some(&loaded.bytes), Some(&bytes)).await?;
            loaded.state.record.clone_from(&document.cluster);
            (loaded.document, loaded.bytes) = (document, bytes);
        }
        Ok(())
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

fn decrypt(document: &Document, key: &UserKey, place: String) -> Result<ClusterKeys, Error> {
    match key.decrypt(&document.secrets) {
        // The parser's own message could quote a key.
        Ok(plaintext) => serde_json::from_slice(&plaintext).map_err(|_| Error::Damaged {
            place,
            cause: "its secrets are not a cluster's keys".to_owned(),
        }),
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
