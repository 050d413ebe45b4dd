//! A thin SQS client that signs every request. Bodies and receipts need no escaping.

use std::fmt::Write;

use anyhow::{Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use uuid::Uuid;

use crate::http::{Connection, between};
use crate::load::Delivery;
use crate::server::Access;

pub struct Sqs {
    connection: Connection,
    access: Access,
    query: bool,
    /// The second, its timestamp, the scope and the signing key.
    signing: Option<(i64, String, String, hmac::Key)>,
}

type Fields<'a> = Vec<(&'static str, &'a str)>;

impl Sqs {
    pub async fn open(access: &Access, query: bool) -> Result<Self> {
        Ok(Self {
            connection: Connection::open(&access.address).await?,
            access: access.clone(),
            query,
            signing: None,
        })
    }

    pub async fn try_call(&mut self, action: &str, body: &str) -> Result<(u16, &str)> {
        let now = jiff::Timestamp::now();
        let Access { address, region, key_id, secret } = &self.access;
        self.signing.take_if(|(second, ..)| *second != now.as_second());
        let (_, time, scope, key) = self.signing.get_or_insert_with(|| {
            let key = aws_sigv4::sign::v4::generate_signing_key(secret, now.into(), region, "sqs");
            let scope = format!("{}/{region}/sqs/aws4_request", now.strftime("%Y%m%d"));
            (
                now.as_second(),
                now.strftime("%Y%m%dT%H%M%SZ").to_string(),
                scope,
                hmac::Key::new(hmac::HMAC_SHA256, key.as_ref()),
            )
        });
        let (names, headers) = if body.starts_with('{') {
            let headers = format!(
                "content-type:application/x-amz-json-1.0\nhost:{address}\nx-amz-date:{time}\nx-amz-target:AmazonSQS.{action}\n"
            );
            ("content-type;host;x-amz-date;x-amz-target", headers)
        } else {
            (
                "content-type;host;x-amz-date",
                format!(
                    "content-type:application/x-www-form-urlencoded\nhost:{address}\nx-amz-date:{time}\n"
                ),
            )
        };
        let hash = |text: &str| hex::encode(digest(&SHA256, text.as_bytes()));
        let canonical = hash(&["POST\n/\n\n", &headers, "\n", names, "\n", &hash(body)].concat());
        let signature =
            hex::encode(hmac::sign(key, ["AWS4-HMAC-SHA256", time, scope, &canonical].join("\n").as_bytes()));
        let mut request = String::with_capacity(body.len() + 512);
        request.push_str("POST / HTTP/1.1\r\n");
        headers.lines().for_each(|line| request.extend([line, "\r\n"]));
        request.extend([
            "authorization:AWS4-HMAC-SHA256 Credential=",
            key_id,
            "/",
            scope,
            ", SignedHeaders=",
            names,
        ]);
        write!(request, ", Signature={signature}\r\ncontent-length:{}\r\n\r\n{body}", body.len())?;
        self.connection.exchange(request.as_bytes()).await
    }

    pub async fn call(&mut self, action: &str, body: &str) -> Result<&str> {
        let (status, reply) = self.try_call(action, body).await?;
        ensure!(status == 200 && !reply.contains("SenderFault"), "{action} failed: {reply}");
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
    fn marks(&self) -> [&'static str; 3] {
        if self.query {
            ["<MessageId>", "<ReceiptHandle>", "<"]
        } else {
            [r#""MessageId":""#, r#""ReceiptHandle":""#, "\""]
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
        let [id, _, end] = self.marks();
        between(self.call_with("SendMessage", queue, entries.collect()).await?, id, end)
            .map(|id| Ok(id.parse()?))
            .collect()
    }

    pub async fn receive(&mut self, queue: &str, most: usize) -> Result<Vec<Delivery>> {
        let [id, receipt, end] = self.marks();
        let reply = self
            .call_with("ReceiveMessage", queue, vec![vec![("MaxNumberOfMessages", &most.to_string())]])
            .await?;
        between(reply, id, end)
            .zip(between(reply, receipt, end))
            .map(|(id, receipt)| Ok(Delivery { id: id.parse()?, receipt: receipt.into() }))
            .collect()
    }

    pub async fn delete(&mut self, queue: &str, deliveries: &[Delivery]) -> Result<()> {
        let entries = deliveries.iter().map(|delivery| vec![("ReceiptHandle", &*delivery.receipt)]).collect();
        self.call_with("DeleteMessage", queue, entries).await.map(drop)
    }
}
