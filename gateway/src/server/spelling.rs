//! The letter case of header names, which hyper neither shows nor takes. HTTP/2 has none.

use std::io::Cursor;

use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Request, Response};

impl Request {
    /// A header's name as the client wrote it, if that is known.
    pub fn spelling_of<'a>(&'a self, name: &'a str) -> &'a str {
        let names = self
            .raw_start
            .split(|byte| *byte == b'\n')
            .filter_map(|line| line.split(|byte| *byte == b':').next());
        let found = names.into_iter().find(|written| written.eq_ignore_ascii_case(name.as_bytes()));
        found.and_then(|written| std::str::from_utf8(written).ok()).unwrap_or(name)
    }
}

/// Has these header names written as they are spelt here.
///
/// Hyper keeps the spelling of a message that it has parsed, in a private extension that it honours
/// when writing. So it is given such a message to parse, over a connection in memory.
pub async fn spell_headers(response: &mut Response, names: &[String]) {
    let (near, mut far) = tokio::io::duplex(64 << 10);
    let lines: String = names.iter().map(|name| format!("{name}:\r\n")).collect();
    let reply = async {
        far.read_u8().await?;
        far.write_all_buf(&mut Cursor::new(format!("HTTP/1.1 204 \r\n{lines}\r\n"))).await
    };
    let parse = async {
        let mut builder = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) =
            builder.preserve_header_case(true).handshake(TokioIo::new(near)).await?;
        tokio::spawn(connection);
        sender.send_request(http::Request::new(Empty::<bytes::Bytes>::new())).await
    };
    if let (Ok(()), Ok(parsed)) = tokio::join!(reply, parse) {
        *response.extensions_mut() = parsed.into_parts().0.extensions;
        // The reason phrase belongs to the stand-in.
        response.extensions_mut().remove::<hyper::ext::ReasonPhrase>();
    }
}
