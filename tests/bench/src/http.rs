//! As little HTTP/1.1 as the benchmark needs, so that the client takes little of the machine.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use crate::server::Access;

pub struct Connection {
    stream: Either<TcpStream, Box<TlsStream<TcpStream>>>,
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn open(access: &Access) -> Result<Self> {
        let stream = TcpStream::connect(&access.address).await?;
        stream.set_nodelay(true)?;
        let stream = match access.tls.clone().map(TlsConnector::from) {
            Some(tls) => Either::Right(Box::new(tls.connect("127.0.0.1".try_into()?, stream).await?)),
            None => Either::Left(stream),
        };
        Ok(Self { stream, buffer: Vec::with_capacity(16 << 10) })
    }

    /// Returns the status and the body.
    pub async fn exchange(&mut self, request: &[u8]) -> Result<(u16, &str)> {
        self.stream.write_all(request).await?;
        self.stream.flush().await?;
        self.buffer.clear();
        let head_length = loop {
            self.read_more().await?;
            if let Some(at) = memchr::memmem::find(&self.buffer, b"\r\n\r\n") {
                break at + 4;
            }
        };
        let head = std::str::from_utf8(&self.buffer[..head_length])?;
        let status = head.get(9..12).context("no status")?.parse()?;
        let length: usize = between(head, "content-length: ", '\r').next().unwrap_or("0").parse()?;
        self.buffer.reserve(length);
        while self.buffer.len() < head_length + length {
            self.read_more().await?;
        }
        Ok((status, std::str::from_utf8(&self.buffer[head_length..])?))
    }

    async fn read_more(&mut self) -> Result<()> {
        ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the gateway closed the connection");
        Ok(())
    }
}

/// Each piece of text that follows `start`, up to `end`.
pub fn between<'a>(text: &'a str, start: &'a str, end: char) -> impl Iterator<Item = &'a str> {
    memchr::memmem::find_iter(text.as_bytes(), start)
        .filter_map(move |at| Some(text[at + start.len()..].split_once(end)?.0))
}
