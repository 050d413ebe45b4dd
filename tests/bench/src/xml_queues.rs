//! Thin MNS and Azure clients that sign every request. They take one message a call.

use anyhow::{Result, ensure};
use aws_lc_rs::hmac;
use base64::prelude::*;
use uuid::Uuid;

use crate::http::{Connection, between};
use crate::load::Delivery;
use crate::server::Access;

pub struct XmlQueues {
    connection: Connection,
    access: Access,
    is_azure: bool,
    key: hmac::Key,
    /// The second, and its text.
    date: (i64, String),
}

impl XmlQueues {
    pub async fn open(access: &Access, is_azure: bool) -> Result<Self> {
        let key = match is_azure {
            true => hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(&access.secret)?),
            false => hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, access.secret.as_bytes()),
        };
        Ok(Self {
            connection: Connection::open(&access.address).await?,
            access: access.clone(),
            is_azure,
            key,
            date: (0, String::new()),
        })
    }

    /// `path` follows the queue's name, and `parameter` is the query, if there is one.
    pub async fn call(
        &mut self,
        method: &str,
        queue: &str,
        path: &str,
        parameter: Option<(&str, &str)>,
        body: &str,
    ) -> Result<&str> {
        let now = jiff::Timestamp::now();
        if self.date.0 != now.as_second() {
            self.date = (now.as_second(), now.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string());
        }
        let (Access { address, account, key_id, .. }, date) = (&self.access, &*self.date.1);
        let resource = ["/", if self.is_azure { account } else { "queues" }, "/", queue, path].concat();
        let query = parameter.map(|(name, value)| ["?", name, "=", value].concat()).unwrap_or_default();
        let length = body.len().to_string();
        let (text, headers) = if self.is_azure {
            let signed_query =
                parameter.map(|(name, value)| ["\n", name, ":", value].concat()).unwrap_or_default();
            let start =
                [method, "\n\n\n", length.trim_start_matches('0'), "\n\n\n\n\n\n\n\n\nx-ms-date:", date];
            let text =
                [&start[..], &["\nx-ms-version:2026-10-06\n/", account, &resource, &signed_query]].concat();
            (
                text.concat(),
                ["x-ms-date:", date, "\r\nx-ms-version:2026-10-06\r\nauthorization:SharedKey ", account],
            )
        } else {
            let text = [method, "\n\n\n", date, "\nx-mns-version:2015-06-06\n", &resource, &query].concat();
            (text, ["date:", date, "\r\nx-mns-version:2015-06-06\r\nauthorization:MNS ", key_id])
        };
        let signature = BASE64_STANDARD.encode(hmac::sign(&self.key, text.as_bytes()));
        let line = [method, " ", &resource, &query, " HTTP/1.1\r\nhost:", address, "\r\n"];
        let request =
            [&line[..], &headers, &[":", &signature, "\r\ncontent-length:", &length, "\r\n\r\n", body]]
                .concat();
        let (status, reply) = self.connection.exchange(request.concat().as_bytes()).await?;
        ensure!(
            status < 300 || (method == "GET" && reply.contains("MessageNotExist")),
            "{method} failed: {reply}"
        );
        Ok(reply)
    }

    pub async fn send(&mut self, queue: &str, body: &str) -> Result<Vec<Uuid>> {
        let document = match self.is_azure {
            true => ["<QueueMessage><MessageText>", body, "</MessageText></QueueMessage>"].concat(),
            false => ["<Message><MessageBody>", body, "</MessageBody></Message>"].concat(),
        };
        between(self.call("POST", queue, "/messages", None, &document).await?, "<MessageId>", '<')
            .map(|id| Ok(id.parse()?))
            .collect()
    }

    pub async fn receive(&mut self, queue: &str) -> Result<Vec<Delivery>> {
        let receipt = if self.is_azure { "<PopReceipt>" } else { "<ReceiptHandle>" };
        Delivery::all_in(self.call("GET", queue, "/messages", None, "").await?, ("<MessageId>", receipt, '<'))
    }

    pub async fn delete(&mut self, queue: &str, Delivery { id, receipt }: &Delivery) -> Result<()> {
        let (path, name) = if self.is_azure {
            (format!("/messages/{id}"), "popreceipt")
        } else {
            ("/messages".into(), "ReceiptHandle")
        };
        self.call("DELETE", queue, &path, Some((name, receipt)), "").await.map(drop)
    }
}
