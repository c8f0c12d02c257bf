//! An HTTP proxy to one server.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// Its tunnels end when it is dropped.
pub struct Tunnels {
    pub url: String,
    pub requests: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Tunnels {
    pub async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::default();
        let log = Arc::clone(&requests);
        let task = tokio::spawn(async move {
            let mut open = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                open.spawn(Self::relay(client, server, Arc::clone(&log)));
            }
        });
        Self {
            url,
            requests,
            _task: AbortOnDropHandle::new(task),
        }
    }

    async fn relay(
        client: TcpStream,
        server: SocketAddr,
        log: Arc<Mutex<Vec<String>>>,
    ) -> std::io::Result<(u64, u64)> {
        let mut client = BufReader::new(client);
        let mut request = String::new();
        while client.read_line(&mut request).await? > "\r\n".len() {}
        log.lock().unwrap().push(request);
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await
    }
}
