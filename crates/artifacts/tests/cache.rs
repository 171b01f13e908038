//! The cache against a scripted server on loopback.
#![cfg(test)]

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use kubewright_artifacts::{Cache, Download, Error};
use sha2::{Digest, Sha256};
use tempfile::tempdir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

const CONTENT: &str = "the whole file";

#[derive(Clone, Copy)]
enum Reply {
    Body(&'static str),
    Status(u16),
    CutShort,
    Stall,
}

struct Server {
    download: Download,
    requests: Arc<AtomicUsize>,
}

impl Server {
    /// Gives each reply once, then the right content for ever.
    async fn start(replies: &'static [Reply]) -> Self {
        #[expect(deprecated, reason = "ring is the one TLS provider of the workspace")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&requests);
        tokio::spawn(async move {
            let mut stalled = Vec::new();
            loop {
                let (mut socket, _) = listener.accept().await.unwrap();
                let mut request = BufReader::new(&mut socket).lines();
                while request.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
                let reply = replies.get(counter.fetch_add(1, Ordering::SeqCst));
                let (status, length, body) = match *reply.unwrap_or(&Reply::Body(CONTENT)) {
                    Reply::Body(body) => (200, body.len(), body),
                    Reply::Status(status) => (status, 0, ""),
                    Reply::CutShort | Reply::Stall => (200, CONTENT.len(), &CONTENT[..3]),
                };
                let response =
                    format!("HTTP/1.1 {status} \r\ncontent-length: {length}\r\n\r\n{body}");
                socket.write_all(response.as_bytes()).await.unwrap();
                if matches!(reply, Some(Reply::Stall)) {
                    stalled.push(socket);
                }
            }
        });
        Self { download: Download { url, sha256: sha256(CONTENT) }, requests }
    }

    fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// The content of every file in the cache but the locks.
fn contents(cache_dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(cache_dir.join("downloads")).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_none_or(|extension| extension != "lock"))
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect()
}

#[tokio::test]
async fn two_users_at_once_share_one_download() {
    let (server, folder) = (Server::start(&[]).await, tempdir().unwrap());
    let (first, second) = (Cache::new(folder.path()), Cache::new(folder.path()));
    let paths = tokio::try_join!(first.fetch(&server.download), second.fetch(&server.download));
    let (first, second) = paths.unwrap();
    assert_eq!(first, second);
    assert_eq!(std::fs::read_to_string(first).unwrap(), CONTENT);
    assert_eq!(server.requests(), 1);
}

#[tokio::test]
async fn a_corrupt_file_is_fetched_again_and_a_killed_download_is_cleared() {
    let (server, folder) = (Server::start(&[]).await, tempdir().unwrap());
    let cache = Cache::new(folder.path());
    let path = cache.fetch(&server.download).await.unwrap();
    std::fs::write(&path, "rotten").unwrap();
    std::fs::write(path.with_extension("partial"), "a long beginning of something").unwrap();
    cache.fetch(&server.download).await.unwrap();
    assert_eq!(contents(folder.path()), [CONTENT]);
}

#[tokio::test]
async fn transient_failures_are_retried() {
    let server = Server::start(&[Reply::Status(503), Reply::CutShort]).await;
    let folder = tempdir().unwrap();
    Cache::new(folder.path()).fetch(&server.download).await.unwrap();
    assert_eq!(contents(folder.path()), [CONTENT]);
    assert_eq!(server.requests(), 3);
}

#[tokio::test]
async fn a_missing_file_is_not_retried() {
    let (server, folder) = (Server::start(&[Reply::Status(404)]).await, tempdir().unwrap());
    let error = Cache::new(folder.path()).fetch(&server.download).await.unwrap_err();
    assert_eq!(error.to_string(), format!("cannot download {}", server.download.url));
    assert_eq!(server.requests(), 1);
}

#[tokio::test]
async fn a_bad_download_is_discarded_and_both_checksums_are_named() {
    let (server, folder) = (Server::start(&[Reply::Body("other")]).await, tempdir().unwrap());
    let message = Cache::new(folder.path()).fetch(&server.download).await.unwrap_err().to_string();
    assert!(message.contains(&sha256(CONTENT)) && message.contains(&sha256("other")), "{message}");
    assert!(contents(folder.path()).is_empty());
}

#[tokio::test]
async fn a_cancelled_download_leaves_nothing_and_frees_its_lock() {
    let (server, folder) = (Server::start(&[Reply::Stall]).await, tempdir().unwrap());
    let cache = Cache::new(folder.path());
    let partial = folder.path().join("downloads").join(sha256(CONTENT)).with_extension("partial");
    let begun = async {
        while !partial.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        result = cache.fetch(&server.download) => panic!("the download ended: {result:?}"),
        () = begun => {}
    }
    assert!(contents(folder.path()).is_empty());
    cache.fetch(&server.download).await.unwrap();
}

#[tokio::test]
async fn a_malformed_checksum_never_becomes_a_path() {
    let (server, folder) = (Server::start(&[]).await, tempdir().unwrap());
    for sha256 in ["", "abcd", "../elsewhere"] {
        let download = Download { sha256: sha256.to_owned(), ..server.download.clone() };
        let result = Cache::new(folder.path()).fetch(&download).await;
        assert!(matches!(result, Err(Error::MalformedChecksum(_))), "{result:?}");
    }
}
