//! A thin SQS client that signs every request. Bodies and receipts need no escaping.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::http::{Connection, between};
use crate::load::Delivery;
use crate::server::Access;

pub struct Sqs {
    connection: Connection,
    access: Access,
    query: bool,
    templates: Vec<Template>,
}

/// The part of a request and its signature that stays the same for one action within one second.
struct Template {
    action: String,
    second: i64,
    head: String,
    canonical: Sha256,
    to_sign: Hmac<Sha256>,
}

impl Template {
    fn new(access: &Access, action: &str, service: &str, is_json: bool, now: jiff::Timestamp) -> Self {
        let Access { address, region, key_id, secret, .. } = access;
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{region}/{service}/aws4_request", &time[..8]);
        let content_type = if is_json { "x-amz-json-1.0" } else { "x-www-form-urlencoded" };
        let mut headers =
            format!("content-type:application/{content_type}\nhost:{address}\nx-amz-date:{time}\n");
        let mut names = String::from("content-type;host;x-amz-date");
        if is_json {
            headers += &format!("x-amz-target:AmazonSQS.{action}\n");
            names += ";x-amz-target";
        }
        let signed_at = now.try_into().expect("it was read from the system clock");
        let key = aws_sigv4::sign::v4::generate_signing_key(secret, signed_at, region, service);
        let key = Hmac::new_from_slice(key.as_ref()).expect("HMAC takes any key");
        Self {
            action: action.into(),
            second: now.as_second(),
            head: format!(
                "POST / HTTP/1.1\r\n{}authorization: AWS4-HMAC-SHA256 Credential={key_id}/{scope}, \
                 SignedHeaders={names}, Signature=",
                headers.replace('\n', "\r\n")
            ),
            canonical: Sha256::new_with_prefix(format!("POST\n/\n\n{headers}\n{names}\n")),
            to_sign: key.chain_update(format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n")),
        }
    }
}

type Fields<'a> = Vec<(&'static str, &'a str)>;

impl Sqs {
    pub async fn open(access: &Access, query: bool) -> Result<Self> {
        Ok(Self {
            connection: Connection::open(access).await?,
            access: access.clone(),
            query,
            templates: Vec::new(),
        })
    }

    pub async fn try_call(&mut self, action: &str, body: &str) -> Result<(u16, &str)> {
        let now = jiff::Timestamp::now();
        self.templates.retain(|template| template.second == now.as_second());
        let is_json = body.starts_with('{');
        if !self.templates.iter().any(|template| template.action == action) {
            // A client that speaks JSON to SQS sends forms only to SNS.
            let service = if is_json || self.query { "sqs" } else { "sns" };
            self.templates.push(Template::new(&self.access, action, service, is_json, now));
        }
        let template =
            self.templates.iter().find(|template| template.action == action).context("just added")?;
        let hex = |digest: sha2::digest::Output<Sha256>| hex::const_encode::<32, false>(&digest.into());
        let canonical = template.canonical.clone().chain_update(hex(Sha256::digest(body)).as_str());
        let signature = template.to_sign.clone().chain_update(hex(canonical.finalize()).as_str());
        let signature = hex(signature.finalize().into_bytes());
        let length = body.len().to_string();
        let request = [&template.head, signature.as_str(), "\r\ncontent-length: ", &length, "\r\n\r\n", body];
        self.connection.exchange(request.concat().as_bytes()).await
    }

    pub async fn call(&mut self, action: &str, body: &str) -> Result<&str> {
        let (status, reply) = self.try_call(action, body).await?;
        ensure!(status == 200, "{action} failed: {reply}");
        Ok(reply)
    }

    /// One entry goes by the single action, and more by the batch action.
    async fn call_with(&mut self, action: &str, queue: &str, entries: Vec<Fields<'_>>) -> Result<&str> {
        let is_batch = entries.len() > 1;
        let action = [action, if is_batch { "Batch" } else { "" }].concat();
        let mut body = String::with_capacity(512);
        if self.query {
            body.extend(["Action=", &action, "&Version=2012-11-05&QueueUrl=", queue]);
            for (index, fields) in (1..).zip(entries) {
                let prefix = if is_batch { format!("&{action}RequestEntry.{index}.") } else { "&".into() };
                if is_batch {
                    write!(body, "{prefix}Id={index}")?;
                }
                fields.into_iter().for_each(|(name, value)| body.extend([&prefix, name, "=", value]));
            }
        } else {
            body.extend([r#"{"QueueUrl":""#, queue, r#"""#]);
            for (index, fields) in entries.into_iter().enumerate() {
                if is_batch {
                    write!(body, r#"{}{{"Id":"{index}""#, if index == 0 { r#","Entries":["# } else { "}," })?;
                }
                for (name, value) in fields {
                    let quote = if name == "MaxNumberOfMessages" { "" } else { "\"" };
                    body.extend([",\"", name, "\":", quote, value, quote]);
                }
            }
            body.push_str(if is_batch { "}]}" } else { "}" });
        }
        self.call(&action, &body).await
    }

    /// The opening and closing marks of a reply's id and receipt.
    fn marks(&self) -> (&'static str, &'static str, char) {
        if self.query {
            ("<MessageId>", "<ReceiptHandle>", '<')
        } else {
            (r#""MessageId":""#, r#""ReceiptHandle":""#, '"')
        }
    }

    pub async fn send(&mut self, queue: &str, bodies: &[&str], group: Option<&str>) -> Result<Vec<Uuid>> {
        let keys: Vec<_> =
            bodies.iter().map(|_| group.map(|_| format!("{:x}", rand::random::<u128>()))).collect();
        let entries = bodies.iter().zip(&keys).map(|(body, key)| {
            let ordering = group
                .zip(key.as_deref())
                .map(|(group, key)| [("MessageGroupId", group), ("MessageDeduplicationId", key)]);
            [("MessageBody", *body)].into_iter().chain(ordering.into_iter().flatten()).collect()
        });
        let (id, _, end) = self.marks();
        between(self.call_with("SendMessage", queue, entries.collect()).await?, id, end)
            .map(|id| Ok(id.parse()?))
            .collect()
    }

    /// To SNS, with the attribute `kind` set to 0.
    pub async fn publish(&mut self, topic: &str, body: &str) -> Result<()> {
        let entry = "&MessageAttributes.entry.1.";
        let kind =
            [entry, "Name=kind", entry, "Value.DataType=String", entry, "Value.StringValue=0"].concat();
        self.call("Publish", &["Action=Publish&TopicArn=", topic, &kind, "&Message=", body].concat())
            .await
            .map(drop)
    }

    pub async fn receive(&mut self, queue: &str, most: usize) -> Result<Vec<Delivery>> {
        let marks = self.marks();
        let reply = self
            .call_with("ReceiveMessage", queue, vec![vec![("MaxNumberOfMessages", &most.to_string())]])
            .await?;
        Delivery::all_in(reply, marks)
    }

    pub async fn delete(&mut self, queue: &str, deliveries: &[Delivery]) -> Result<()> {
        let entries = deliveries.iter().map(|delivery| vec![("ReceiptHandle", &*delivery.receipt)]).collect();
        self.call_with("DeleteMessage", queue, entries).await.map(drop)
    }
}
