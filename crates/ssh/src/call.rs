//! Runs one program: feeds it, and collects what it prints.

use std::convert::Infallible;

use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use tokio::io::{AsyncRead, AsyncReadExt as _};

use crate::command::{MARK, refusal};
use crate::session::{Parts, Session, Stage};
use crate::{Error, Hop, Output};

const CHUNK: usize = 256 << 10;
const OUTPUT_CAP: usize = 16 << 20;

pub(crate) async fn run(
    hop: &Hop,
    mut session: Session,
    line: String,
    input: impl AsyncRead + Unpin,
) -> Result<Output, Error> {
    let Parts { connection, reader, writer, stage, .. } = session.parts();
    if writer.exec(true, line).await.is_err() {
        return Err(Error::Unreachable { hop: hop.clone(), cause: connection.ended().await });
    }
    *stage = Stage::Running;
    let lost = |cause| Error::ConnectionLost { hop: hop.clone(), cause };
    let (mut stdout, mut stderr) = (Capture::default(), Capture::default());
    let end = tokio::select! {
        biased;
        end = collect(reader, &mut stdout, &mut stderr) => end,
        _ = connection.ended() => End::Lost,
        Err(error) = feed(writer, input) => {
            return Err(Error::Input { hop: hop.clone(), cause: error.to_string() });
        }
    };
    let status = match end {
        End::Lost => return Err(lost(connection.ended().await)),
        End::Denied => {
            *stage = Stage::Idle;
            let cause = "sshd runs no commands".to_owned();
            return Err(Error::NotStarted { hop: hop.clone(), cause });
        }
        End::Closed(status) => {
            *stage = Stage::Closed;
            status.ok_or_else(|| lost("sshd gave no exit status".to_owned()))?
        }
    };
    if !stdout.marked {
        let printed = [stdout.bytes, stderr.bytes].join(&b'\n');
        return Err(refusal(hop, status, &String::from_utf8_lossy(&printed)));
    }
    Ok(Output { status, stdout: stdout.finish(), stderr: stderr.finish() })
}

/// Sends no end of input, which tells the program that its caller is gone.
async fn feed(
    writer: &ChannelWriteHalf<Msg>,
    mut input: impl AsyncRead + Unpin,
) -> std::io::Result<Infallible> {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK);
        // If the channel takes no more, its reader learns why.
        if input.read_buf(&mut chunk).await? == 0 || writer.data_bytes(chunk).await.is_err() {
            return std::future::pending().await;
        }
    }
}

enum End {
    Closed(Option<i64>),
    Denied,
    Lost,
}

async fn collect(reader: &mut ChannelReadHalf, stdout: &mut Capture, stderr: &mut Capture) -> End {
    let mut status = None;
    while let Some(message) = reader.wait().await {
        match message {
            ChannelMsg::Data { data } => stdout.push(&data),
            ChannelMsg::ExtendedData { data, .. } => stderr.push(&data),
            ChannelMsg::ExitStatus { exit_status } => status = Some(exit_status.into()),
            ChannelMsg::ExitSignal { signal_name, .. } => status = Some(128 + number(&signal_name)),
            ChannelMsg::Failure => return End::Denied,
            ChannelMsg::Close => return End::Closed(status),
            _ => {}
        }
    }
    End::Lost
}

/// Linux's. For a signal with no name in SSH, the status comes to 255.
fn number(signal: &Sig) -> i64 {
    match signal {
        Sig::HUP => 1,
        Sig::INT => 2,
        Sig::QUIT => 3,
        Sig::ILL => 4,
        Sig::ABRT => 6,
        Sig::FPE => 8,
        Sig::KILL => 9,
        Sig::USR1 => 10,
        Sig::SEGV => 11,
        Sig::PIPE => 13,
        Sig::ALRM => 14,
        Sig::TERM => 15,
        Sig::Custom(_) => 127,
    }
}

/// What follows the mark, or until that has come, what precedes it.
#[derive(Default)]
struct Capture {
    bytes: Vec<u8>,
    marked: bool,
}

impl Capture {
    fn push(&mut self, data: &[u8]) {
        let searched = self.bytes.len().saturating_sub(MARK.len());
        self.bytes.extend_from_slice(data);
        if !self.marked
            && let Some(at) = self.bytes[searched..].windows(MARK.len()).position(|w| w == MARK)
        {
            self.bytes.drain(..searched + at + MARK.len());
            self.marked = true;
        }
        if self.bytes.len() > 2 * OUTPUT_CAP {
            self.cut();
        }
    }

    fn cut(&mut self) {
        self.bytes.drain(..self.bytes.len().saturating_sub(OUTPUT_CAP));
    }

    fn finish(mut self) -> Vec<u8> {
        self.cut();
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_mark_counts_however_it_is_split() {
        let printed = [b"Welcome!\n", MARK, b"one", MARK, b"two"].concat();
        for size in 1..=printed.len() {
            let mut capture = Capture::default();
            printed.chunks(size).for_each(|chunk| capture.push(chunk));
            assert_eq!(capture.finish(), [b"one", MARK, b"two"].concat());
        }
    }
}
