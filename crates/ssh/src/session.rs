//! A channel for one program, and its place among the few that sshd gives a connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::connection::Connection;
use crate::patience::within;
use crate::{Error, Hop};

/// Below sshd's `MaxSessions` of 10.
const SLOTS: usize = 8;
/// How long a program has to end, once its caller is gone.
const GRACE_SECONDS: u32 = 2;

pub(crate) struct Slots {
    free: Arc<Semaphore>,
    total: AtomicUsize,
}

impl Slots {
    pub(crate) fn new() -> Self {
        Self { free: Arc::new(Semaphore::new(SLOTS)), total: AtomicUsize::new(SLOTS) }
    }

    /// Running programs go on, and new ones need a new connection.
    pub(crate) fn are_retired(&self) -> bool {
        self.free.is_closed()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Idle,
    Running,
    Closed,
}

/// Dropping it ends the program's input and closes the channel.
pub(crate) struct Session(Option<Parts>);

pub(crate) struct Parts {
    pub(crate) connection: Arc<Connection>,
    pub(crate) reader: ChannelReadHalf,
    pub(crate) writer: ChannelWriteHalf<Msg>,
    pub(crate) stage: Stage,
    _slot: OwnedSemaphorePermit,
}

impl Session {
    /// None: the caller should ask again.
    pub(crate) async fn open(
        hop: &Hop,
        connection: Arc<Connection>,
    ) -> Result<Option<Self>, Error> {
        let Ok(slot) = Arc::clone(&connection.slots.free).acquire_owned().await else {
            return Ok(None);
        };
        let hop = hop.clone();
        // A task of its own, so that a channel is closed even if its caller left while it opened.
        let opening = tokio::spawn(async move {
            let opened = tokio::select! {
                opened = connection.handle.channel_open_session() => opened,
                _ = connection.ended() => Err(russh::Error::Disconnect),
            };
            match opened {
                Ok(channel) => Ok(Some(Self::new(connection, channel, slot))),
                Err(russh::Error::ChannelOpenFailure(_)) => {
                    // This sshd has a lower `MaxSessions`.
                    if connection.slots.total.fetch_sub(1, Ordering::Relaxed) > 1 {
                        slot.forget();
                        return Ok(None);
                    }
                    connection.slots.free.close();
                    Err(Error::NotStarted { hop, cause: "sshd opens no session".to_owned() })
                }
                Err(_) => Err(Error::Unreachable { hop, cause: connection.ended().await }),
            }
        });
        opening.await.expect("the task is never aborted, and does not panic")
    }

    fn new(connection: Arc<Connection>, channel: Channel<Msg>, slot: OwnedSemaphorePermit) -> Self {
        let (reader, writer) = channel.split();
        Self(Some(Parts { connection, reader, writer, stage: Stage::Idle, _slot: slot }))
    }

    pub(crate) fn parts(&mut self) -> &mut Parts {
        self.0.as_mut().expect("only the drop takes the parts")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // With no runtime, the connection is gone as well.
        if let (Some(parts), Ok(runtime)) = (self.0.take(), runtime::Handle::try_current()) {
            runtime.spawn(parts.release());
        }
    }
}

impl Parts {
    /// Holds our slot until sshd has freed its own. Sends fail only on a dead connection.
    async fn release(mut self) {
        match self.stage {
            Stage::Closed => {}
            Stage::Idle => drop(self.writer.close().await),
            Stage::Running => {
                let ended = async {
                    let _ = self.writer.eof().await;
                    while !matches!(self.reader.wait().await, None | Some(ChannelMsg::Close)) {}
                };
                if within(GRACE_SECONDS, ended).await.is_none() {
                    // sshd counts the session until its program ends, which we would not hear of.
                    self.connection.slots.free.close();
                    let _ = self.writer.close().await;
                }
            }
        }
        // sshd frees a closed channel only after it has handled all that arrived with the close.
        let _ = self.connection.handle.send_ping().await;
    }
}
