//! Which keys are offered to a host, and in what order.

use std::rc::Rc;

use russh::client::AuthResult;
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{AgentAuthError, SendError, Signer};
use tokio::net::UnixStream;

use crate::connection::Connection;
use crate::key_file::{KeyFile, KeyFiles};
use crate::patience::within;
use crate::{Environment, Error, Hop};

const DEFAULT_FILES: [&str; 5] =
    ["id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"];
/// Leaves time to confirm a signature, or to touch a security key.
const LOGIN_SECONDS: u32 = 30;
const AGENT_SECONDS: u32 = 5;
/// How many of the agent's other keys go before a named key that needs its passphrase. Hardened
/// hosts hang up at the third refusal.
const SPARE_TRIES: usize = 2;

type Agent = AgentClient<UnixStream>;

enum Candidate {
    Agent(Box<AgentIdentity>),
    File(Rc<KeyFile>),
}

enum Answer {
    Accepted,
    Refused,
    /// With a note for the list of what was tried.
    Failed(&'static str),
    Unusable(Error),
    HungUp,
}

pub(crate) async fn log_in(
    connection: &mut Connection,
    hop: &Hop,
    environment: &Environment,
    key_files: &KeyFiles,
) -> Result<(), Error> {
    let mut login = Login { connection, hop, environment, agent: None, tried: Vec::new() };
    let held = login.ask_agent().await;
    let files = if hop.keys.is_empty() {
        let defaults = DEFAULT_FILES.iter().map(|name| environment.home.join(".ssh").join(name));
        defaults.filter(|path| path.exists()).map(|path| key_files.get(&path)).collect()
    } else {
        hop.keys.iter().map(|path| key_files.get(path)).collect()
    };
    within(LOGIN_SECONDS, login.offer_all(candidates(hop, files, held))).await.unwrap_or_else(
        || Err(Error::TimedOut { hop: hop.clone(), doing: "logging in", seconds: LOGIN_SECONDS }),
    )
}

/// The files come first, from the agent where it holds them, and those that need a passphrase late.
fn candidates(hop: &Hop, files: Vec<Rc<KeyFile>>, mut held: Vec<AgentIdentity>) -> Vec<Candidate> {
    let from_agent = |identity| Candidate::Agent(Box::new(identity));
    let (mut order, mut locked) = (Vec::new(), Vec::new());
    for file in files {
        let public = file.public.as_ref().map(PublicKey::key_data);
        let before = order.len();
        let same = held.extract_if(.., |identity| Some(identity.public_key().key_data()) == public);
        order.extend(same.map(from_agent));
        if order.len() == before {
            if file.is_locked() { &mut locked } else { &mut order }.push(Candidate::File(file));
        }
    }
    if hop.settings.identities_only {
        held.clear();
    }
    let early =
        if hop.keys.is_empty() { held.len() } else { SPARE_TRIES.saturating_sub(order.len()) };
    let mut others = held.into_iter().map(from_agent);
    order.extend(others.by_ref().take(early));
    order.into_iter().chain(locked).chain(others).collect()
}

struct Login<'a> {
    connection: &'a mut Connection,
    hop: &'a Hop,
    environment: &'a Environment,
    agent: Option<Agent>,
    tried: Vec<String>,
}

impl Login<'_> {
    async fn ask_agent(&mut self) -> Vec<AgentIdentity> {
        let Some(socket) = &self.hop.settings.agent else { return Vec::new() };
        let asking = async {
            let mut agent = Agent::connect_uds(socket).await?;
            agent.request_identities().await.map(|held| (agent, held))
        };
        let cause = match within(AGENT_SECONDS, asking).await {
            Some(Ok((agent, held))) => {
                self.agent = Some(agent);
                return held;
            }
            Some(Err(error)) => error.to_string(),
            None => "it does not answer".to_owned(),
        };
        self.tried.push(format!("the agent at {} ({cause})", socket.display()));
        Vec::new()
    }

    async fn offer_all(&mut self, candidates: Vec<Candidate>) -> Result<(), Error> {
        // A file that we could not use explains more than the refusal of other keys does.
        let mut unusable = None;
        for candidate in candidates {
            let (answer, name) = match &candidate {
                Candidate::Agent(identity) => (self.offer_held(identity).await, describe(identity)),
                Candidate::File(file) => {
                    (self.offer_file(file).await, file.path.display().to_string())
                }
            };
            match answer {
                Answer::Accepted => return Ok(()),
                Answer::Refused => self.tried.push(name),
                Answer::Failed(note) => self.tried.push(format!("{name} ({note})")),
                Answer::Unusable(Error::BadKeyFile { cause, .. }) if self.hop.keys.is_empty() => {
                    self.tried.push(format!("{name} ({cause})"));
                }
                Answer::Unusable(error) => unusable = unusable.or(Some(error)),
                Answer::HungUp => {
                    let cause = self.connection.ended().await;
                    if !cause.contains("Too many authentication failures") {
                        let cause = format!("{cause} during the login");
                        return Err(Error::Unreachable { hop: self.hop.clone(), cause });
                    }
                    self.tried.push(format!("{name} (and then it allowed no more tries)"));
                    break;
                }
            }
        }
        let tried = std::mem::take(&mut self.tried);
        Err(unusable.unwrap_or_else(|| Error::KeyRefused { hop: self.hop.clone(), tried }))
    }

    async fn offer_held(&mut self, identity: &AgentIdentity) -> Answer {
        let agent = self.agent.as_mut().expect("the identity came from the agent");
        let (handle, user) = (&mut self.connection.handle, &self.hop.user);
        let hash = hash_for(&identity.public_key());
        let offered = match identity.clone() {
            AgentIdentity::PublicKey { key, .. } => {
                handle.authenticate_publickey_with(user, key, hash, agent).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                handle.authenticate_certificate_with(user, certificate, hash, agent).await
            }
        };
        match offered {
            Err(AgentAuthError::Key(_)) => Answer::Failed("the agent did not sign"),
            offered => answer(offered.ok()),
        }
    }

    async fn offer_file(&mut self, file: &KeyFile) -> Answer {
        let (handle, user) = (&mut self.connection.handle, &self.hop.user);
        // Nobody is asked to unlock a key that the host would refuse.
        if let Some(public) = file.public.as_ref().filter(|_| file.is_locked())
            && let Ok(refusal) = handle
                .authenticate_publickey_with(user, public.clone(), hash_for(public), &mut NoSigner)
                .await
        {
            return answer(Some(refusal));
        }
        match file.private(self.hop, self.environment) {
            Ok(key) => {
                let hash = hash_for(key.public_key());
                let key = PrivateKeyWithHashAlg::new(key, hash);
                answer(handle.authenticate_publickey(user, key).await.ok())
            }
            Err(error) => Answer::Unusable(error),
        }
    }
}

fn answer(result: Option<AuthResult>) -> Answer {
    match result {
        Some(AuthResult::Success) => Answer::Accepted,
        Some(AuthResult::Failure { partial_success: true, .. }) => {
            Answer::Failed("accepted, but the host wants a second factor")
        }
        Some(AuthResult::Failure { remaining_methods, .. }) if !remaining_methods.is_empty() => {
            Answer::Refused
        }
        _ => Answer::HungUp,
    }
}

/// Every server that has left SHA-1 behind takes SHA-256.
fn hash_for(key: &PublicKey) -> Option<HashAlg> {
    key.key_data().is_rsa().then_some(HashAlg::Sha256)
}

fn describe(identity: &AgentIdentity) -> String {
    let fingerprint = identity.public_key().fingerprint(HashAlg::Sha256);
    format!("the agent's key {fingerprint} {}", identity.comment()).trim_end().to_owned()
}

/// Is asked to sign only if the host would take the key, and declines.
struct NoSigner;

impl Signer for NoSigner {
    type Error = SendError;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        _: Option<HashAlg>,
        _: Vec<u8>,
    ) -> Result<Vec<u8>, Self::Error> {
        Err(SendError {})
    }
}
