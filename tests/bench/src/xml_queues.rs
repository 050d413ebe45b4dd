//! Thin MNS, RocketMQ and Azure clients that sign every request. They take one message a call.

use anyhow::{Result, ensure};
use aws_lc_rs::hmac;
use base64::prelude::*;
use uuid::Uuid;

use crate::http::{Connection, between};
use crate::load::Delivery;
use crate::server::Access;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Mns,
    /// Its queue is a stream's group `g0`.
    Rocketmq,
    Azure,
}

pub struct XmlQueues {
    connection: Connection,
    access: Access,
    dialect: Dialect,
    key: hmac::Key,
    /// The second, and its text.
    date: (i64, String),
}

impl XmlQueues {
    pub async fn open(access: &Access, dialect: Dialect) -> Result<Self> {
        let key = match dialect == Dialect::Azure {
            true => hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(&access.secret)?),
            false => hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, access.secret.as_bytes()),
        };
        Ok(Self {
            connection: Connection::open(access).await?,
            access: access.clone(),
            dialect,
            key,
            date: (0, String::new()),
        })
    }

    /// The parameters of `target` are in order, and need no escaping.
    pub async fn call(&mut self, method: &str, target: &str, body: &str) -> Result<&str> {
        let now = jiff::Timestamp::now();
        if self.date.0 != now.as_second() {
            self.date = (now.as_second(), now.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string());
        }
        let (Access { address, account, key_id, .. }, date) = (&self.access, &*self.date.1);
        let length = body.len().to_string();
        let alibaba = |version, scheme| {
            ([method, "\n\n\n", date, version, target].concat(), ["date:", date, scheme, key_id])
        };
        let (text, headers) = match self.dialect {
            Dialect::Mns => {
                alibaba("\nx-mns-version:2015-06-06\n", "\r\nx-mns-version:2015-06-06\r\nauthorization:MNS ")
            }
            Dialect::Rocketmq => {
                alibaba("\nx-mq-version:2015-06-06\n", "\r\nx-mq-version:2015-06-06\r\nauthorization:MQ ")
            }
            Dialect::Azure => {
                let start =
                    [method, "\n\n\n", length.trim_start_matches('0'), "\n\n\n\n\n\n\n\n\nx-ms-date:", date];
                let resource = target.replace(['?', '&'], "\n").replace('=', ":");
                (
                    [&start[..], &["\nx-ms-version:2026-10-06\n/", account, &resource]].concat().concat(),
                    ["x-ms-date:", date, "\r\nx-ms-version:2026-10-06\r\nauthorization:SharedKey ", account],
                )
            }
        };
        let signature = BASE64_STANDARD.encode(hmac::sign(&self.key, text.as_bytes()));
        let line = [method, " ", target, " HTTP/1.1\r\nhost:", address, "\r\n"];
        let request =
            [&line[..], &headers, &[":", &signature, "\r\ncontent-length:", &length, "\r\n\r\n", body]]
                .concat();
        let (status, reply) = self.connection.exchange(request.concat().as_bytes()).await?;
        ensure!(
            status < 300 || (method == "GET" && reply.contains("MessageNotExist")),
            "{method} {target} failed: {reply}"
        );
        Ok(reply)
    }

    fn messages_of(&self, queue: &str) -> String {
        match self.dialect {
            Dialect::Azure => ["/", &self.access.account, "/", queue, "/messages"].concat(),
            Dialect::Mns => ["/queues/", queue, "/messages"].concat(),
            Dialect::Rocketmq => ["/topics/", queue, "/messages?consumer=g0"].concat(),
        }
    }

    pub async fn send(&mut self, queue: &str, body: &str) -> Result<Vec<Uuid>> {
        let document = match self.dialect == Dialect::Azure {
            true => ["<QueueMessage><MessageText>", body, "</MessageText></QueueMessage>"].concat(),
            false => ["<Message><MessageBody>", body, "</MessageBody></Message>"].concat(),
        };
        between(self.call("POST", &self.messages_of(queue), &document).await?, "<MessageId>", '<')
            .map(|id| Ok(id.parse()?))
            .collect()
    }

    pub async fn receive(&mut self, queue: &str) -> Result<Vec<Delivery>> {
        let receipt = if self.dialect == Dialect::Azure { "<PopReceipt>" } else { "<ReceiptHandle>" };
        Delivery::all_in(self.call("GET", &self.messages_of(queue), "").await?, ("<MessageId>", receipt, '<'))
    }

    pub async fn delete(&mut self, queue: &str, Delivery { id, receipt }: &Delivery) -> Result<()> {
        let (rest, body) = match self.dialect {
            Dialect::Azure => (format!("/{id}?popreceipt={receipt}"), String::new()),
            Dialect::Mns => (format!("?ReceiptHandle={receipt}"), String::new()),
            Dialect::Rocketmq => (
                String::new(),
                format!("<ReceiptHandles><ReceiptHandle>{receipt}</ReceiptHandle></ReceiptHandles>"),
            ),
        };
        self.call("DELETE", &(self.messages_of(queue) + &rest), &body).await.map(drop)
    }
}
