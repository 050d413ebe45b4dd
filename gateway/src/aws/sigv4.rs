//! Checks Signature Version 4, in a header or in a presigned URL.

use std::borrow::Cow;

use hmac::{Hmac, KeyInit, Mac};
use http::header::{AUTHORIZATION, DATE};
use jiff::Timestamp;
use parking_lot::RwLock;
use percent_encoding::utf8_percent_encode;
use sha2::{Digest, Sha256};

use super::error::{self as errors, Result};
use crate::form::{Pairs, RESERVED};
use crate::identity::{Credential, Principal, SKEW_SECONDS};
use crate::server::{Request, parse_http_date};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const LONGEST_PRESIGNED_SECONDS: i64 = 7 * 86_400;
const MOST_SIGNED_HEADERS: usize = 100;
const MOST_CACHED_SCOPES: usize = 16;

/// One access key's signing keys by scope. Deriving one takes four HMACs.
#[derive(Default)]
pub struct SigningKeys(RwLock<Vec<(String, Hmac<Sha256>)>>);

pub struct Signature<'a> {
    key_id: &'a str,
    /// `date/region/service/aws4_request`.
    scope: &'a str,
    region: &'a str,
    service: &'a str,
    signed_headers: &'a str,
    value: &'a str,
    /// As it is signed, as in `20270102T070000Z`.
    timestamp: Cow<'a, str>,
    signed_at: Timestamp,
    /// Present in a presigned URL.
    lifetime_seconds: Option<i64>,
    session_token: Option<&'a str>,
}

fn incomplete<T>(reason: &str) -> Result<T> {
    Err(errors::INCOMPLETE_SIGNATURE.because(reason))
}

fn invalid<T>(reason: impl Into<String>) -> Result<T> {
    Err(errors::BAD_SIGNATURE.because(reason))
}

impl<'a> Signature<'a> {
    /// `None` if the request is not signed at all.
    pub fn find(request: &'a Request, query: &'a Pairs) -> Result<Option<Self>> {
        let parameter =
            |wanted: &str| query.iter().find(|(name, _)| name == wanted).map(|(_, value)| &**value);
        let (algorithm, [credential, signed_headers, value], date, lifetime_seconds) =
            match (request.head.headers.get(AUTHORIZATION), parameter("X-Amz-Algorithm")) {
                (None, None) => return Ok(None),
                (Some(_), Some(_)) => {
                    return incomplete("A request is signed in its headers or in its query, not in both.");
                }
                (Some(header), None) => {
                    let (algorithm, fields) =
                        header.to_str().ok().and_then(|text| text.split_once(' ')).unwrap_or_default();
                    let mut fields = fields.split(',').map(str::trim_ascii);
                    let fields = [(); 3].map(|()| fields.next());
                    let field = |prefix| fields.iter().find_map(|field| (*field)?.strip_prefix(prefix));
                    let date = request.header("x-amz-date").or_else(|| request.header(DATE));
                    (algorithm, ["Credential=", "SignedHeaders=", "Signature="].map(field), date, None)
                }
                (None, Some(algorithm)) => {
                    let lifetime =
                        parameter("X-Amz-Expires").map_or(Some(SKEW_SECONDS), |text| text.parse().ok());
                    if !lifetime.is_some_and(|seconds| (1..=LONGEST_PRESIGNED_SECONDS).contains(&seconds)) {
                        return incomplete("X-Amz-Expires must be from 1 to 604800 seconds.");
                    }
                    let fields =
                        ["X-Amz-Credential", "X-Amz-SignedHeaders", "X-Amz-Signature"].map(parameter);
                    (algorithm, fields, parameter("X-Amz-Date"), lifetime)
                }
            };
        let (ALGORITHM, Some(credential), Some(signed_headers), Some(value)) =
            (algorithm, credential, signed_headers, value)
        else {
            return incomplete(
                "A signature needs the algorithm AWS4-HMAC-SHA256, a Credential, SignedHeaders and a Signature.",
            );
        };
        let Some((timestamp, signed_at)) = date.and_then(parse_date) else {
            return incomplete("A signed request needs an X-Amz-Date such as 20270102T070000Z.");
        };
        let (key_id, scope) = credential.split_once('/').unwrap_or_default();
        let mut parts = scope.split('/');
        let [Some(day), Some(region), Some(service), Some("aws4_request"), None] =
            [(); 5].map(|()| parts.next())
        else {
            return incomplete("A Credential has the form key/date/region/service/aws4_request.");
        };
        if day != &timestamp[..8] {
            return invalid("The date in the Credential's scope is not the date of the request.");
        }
        let session_token =
            request.header("x-amz-security-token").or_else(|| parameter("X-Amz-Security-Token"));
        Ok(Some(Self {
            key_id,
            scope,
            region,
            service,
            signed_headers,
            value,
            timestamp,
            signed_at,
            lifetime_seconds,
            session_token,
        }))
    }

    pub fn key_id(&self) -> &str {
        self.key_id
    }

    pub fn region(&self) -> &str {
        self.region
    }

    pub fn service(&self) -> &str {
        self.service
    }

    pub fn session_token(&self) -> Option<&str> {
        self.session_token
    }

    pub fn verify(&self, request: &Request, query: &Pairs, body: &[u8], principal: &Principal) -> Result<()> {
        let cache = match &principal.credential {
            Credential::Key(key) => Some(&key.signing_keys),
            _ => None,
        };
        self.check_time(Timestamp::now())?;
        self.check_value(request, query, body, principal.secret()?, cache)
    }

    fn check_time(&self, now: Timestamp) -> Result<()> {
        let age = now.as_second() - self.signed_at.as_second();
        let signed_at = self.signed_at;
        if age > self.lifetime_seconds.unwrap_or(SKEW_SECONDS) {
            return invalid(format!(
                "Signature expired: it was made at {signed_at}, and the time is now {now:.0}."
            ));
        } else if age < -SKEW_SECONDS {
            return invalid(format!(
                "Signature not yet current: it is dated {signed_at}, and the time is now {now:.0}."
            ));
        }
        Ok(())
    }

    fn check_value(
        &self,
        request: &Request,
        query: &Pairs,
        body: &[u8],
        secret: &str,
        cache: Option<&SigningKeys>,
    ) -> Result<()> {
        let mut text = self.canonical_request(request, query, body)?;
        let canonical_hash = sha256_hex(&text);
        text.clear();
        for line in [ALGORITHM, &self.timestamp, self.scope] {
            push_line(&mut text, line.as_bytes());
        }
        text.extend_from_slice(&canonical_hash);

        let cached = cache.and_then(|keys| {
            keys.0.read().iter().find(|(scope, _)| scope == self.scope).map(|(_, key)| key.clone())
        });
        let key = cached.clone().unwrap_or_else(|| {
            let signed_at = self.signed_at.try_into().expect("the system clock spans 1970 to 9999");
            let bytes =
                aws_sigv4::sign::v4::generate_signing_key(secret, signed_at, self.region, self.service);
            Hmac::new_from_slice(bytes.as_ref()).expect("HMAC takes any key")
        });
        let mut given = [0; 32];
        // The comparison takes constant time.
        if hex::decode_to_slice(self.value, &mut given).is_err()
            || key.clone().chain_update(&text).verify_slice(&given).is_err()
        {
            return invalid(
                "The request signature we calculated does not match the signature you provided. Check your secret access key and signing method.",
            );
        }
        // Only after a good signature, so that strangers cannot fill the cache.
        if let Some(mut keys) = cache.filter(|_| cached.is_none()).map(|keys| keys.0.write()) {
            keys.truncate(MOST_CACHED_SCOPES - 1);
            keys.insert(0, (self.scope.into(), key));
        }
        Ok(())
    }

    fn canonical_request(&self, request: &Request, query: &Pairs, body: &[u8]) -> Result<Vec<u8>> {
        let names: Vec<_> = self.signed_headers.splitn(MOST_SIGNED_HEADERS + 1, ';').collect();
        // An unsigned target would let whoever sees one request turn it into any action.
        let must_sign = |name: &str| name == "host" || request.head.headers.contains_key(name);
        if let Some(name) =
            ["host", "x-amz-target"].into_iter().find(|name| !names.contains(name) && must_sign(name))
        {
            return incomplete(&format!("'{name}' must be one of the SignedHeaders."));
        } else if names.len() > MOST_SIGNED_HEADERS || !names.is_sorted_by(|a, b| a < b) {
            return incomplete("SignedHeaders must be at most 100 distinct names, in order.");
        }
        let body_hash = sha256_hex(body);
        if request
            .head
            .headers
            .get("x-amz-content-sha256")
            .is_some_and(|stated| stated.as_bytes() != body_hash)
        {
            return invalid("x-amz-content-sha256 is not the SHA-256 of the body.");
        }

        let mut text = Vec::with_capacity(512);
        push_line(&mut text, request.head.method.as_str().as_bytes());
        push_line(&mut text, canonical_path(request.head.uri.path()).as_bytes());
        push_line(&mut text, canonical_query(query).as_bytes());
        for name in names {
            text.extend_from_slice(name.as_bytes());
            text.push(b':');
            if name == "host" {
                text.extend_from_slice(request.host().as_bytes());
            } else {
                for (index, value) in request.head.headers.get_all(name).iter().enumerate() {
                    text.extend_from_slice(if index > 0 { b"," } else { b"" });
                    push_collapsed(&mut text, value.as_bytes());
                }
            }
            text.push(b'\n');
        }
        text.push(b'\n');
        push_line(&mut text, self.signed_headers.as_bytes());
        text.extend_from_slice(&body_hash);
        Ok(text)
    }
}

fn parse_date(text: &str) -> Option<(Cow<'_, str>, Timestamp)> {
    const FORMAT: &str = "%Y%m%dT%H%M%SZ";
    let is_compact = text.len() == 16 && text.is_ascii() && text.ends_with('Z') && text.as_bytes()[8] == b'T';
    let (timestamp, at) = if is_compact {
        (text.into(), text.parse().ok()?)
    } else {
        let at = parse_http_date(text)?;
        (at.strftime(FORMAT).to_string().into(), at)
    };
    (at >= Timestamp::UNIX_EPOCH).then_some((timestamp, at))
}

fn sha256_hex(bytes: &[u8]) -> [u8; 64] {
    let mut hex = [0; 64];
    hex::encode_to_slice(Sha256::digest(bytes), &mut hex).expect("32 bytes make 64 digits");
    hex
}

fn push_line(text: &mut Vec<u8>, line: &[u8]) {
    text.extend_from_slice(line);
    text.push(b'\n');
}

fn push_collapsed(text: &mut Vec<u8>, value: &[u8]) {
    for (index, word) in value.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).enumerate() {
        text.extend_from_slice(if index > 0 { b" " } else { b"" });
        text.extend_from_slice(word);
    }
}

/// Normalised, and encoded a second time, as for every service but S3.
fn canonical_path(path: &str) -> Cow<'_, str> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(utf8_percent_encode(segment, RESERVED).to_string()),
        }
    }
    if segments.is_empty() {
        return "/".into();
    }
    format!("/{}{}", segments.join("/"), if path.ends_with('/') { "/" } else { "" }).into()
}

fn canonical_query(query: &Pairs) -> String {
    let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let signed = query.iter().filter(|(name, _)| name != "X-Amz-Signature");
    let mut pairs: Vec<_> = signed.map(|(name, value)| (encode(name), encode(value))).collect();
    pairs.sort_unstable();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

pub fn fuzz_signature(request: &Request, query: &Pairs) -> bool {
    let Ok(Some(signature)) = Signature::find(request, query) else { return false };
    _ = signature.check_time(Timestamp::now());
    assert!(signature.check_value(request, query, b"", "secret", None).is_err(), "a signature was forged");
    true
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
    use proptest::prelude::*;

    use super::*;

    const SIGNED_AT: u64 = 1_798_873_200;

    /// Signed by AWS's own library.
    fn signed(target: &str, header: &str, body: &[u8], presigned: bool) -> Request {
        let identity = aws_credential_types::Credentials::new("KEY", "secret", None, None, "test").into();
        let mut settings = SigningSettings::default();
        if presigned {
            settings.signature_location = SignatureLocation::QueryParams;
            settings.expires_in = Some(Duration::from_secs(3600));
        }
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(SIGNED_AT);
        let params = aws_sigv4::sign::v4::SigningParams::builder()
            .identity(&identity)
            .region("r")
            .name("sqs")
            .time(time)
            .settings(settings);
        let (url, headers) = (format!("http://h:1{target}"), [("host", "h:1"), ("x-extra", header)]);
        let signable =
            SignableRequest::new("POST", &url, headers.into_iter(), SignableBody::Bytes(body)).unwrap();
        let mut request =
            http::Request::post(&url).header("host", "h:1").header("x-extra", header).body(()).unwrap();
        sign(signable, &params.build().unwrap().into())
            .unwrap()
            .into_parts()
            .0
            .apply_to_request_http1x(&mut request);
        Request::new(request.into_parts().0, [127, 0, 0, 1].into(), false, None, &[])
    }

    fn passes(request: &Request, body: &[u8], secret: &str, age: i64) -> bool {
        let query = crate::form::parse(request.head.uri.query().unwrap_or("").as_bytes()).unwrap();
        let Ok(Some(signature)) = Signature::find(request, &query) else { return false };
        signature.check_time(Timestamp::from_second(SIGNED_AT as i64 + age).unwrap()).is_ok()
            && signature.check_value(request, &query, body, secret, None).is_ok()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_the_signer_of_aws(
            path in "(/([a-z~_-]|%20|%2F){1,4}){0,3}/?",
            query in prop::collection::btree_map("[a-z.]{1,4}", any::<String>(), 0..4),
            header in "[!-~]( {0,3}[!-~]){0,5}",
            body: Vec<u8>,
            presigned: bool,
        ) {
            let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED))).collect();
            let path = if path.is_empty() { "/" } else { &path };
            let mut request = signed(&format!("{path}?{}", query.join("&")), &header, &body, presigned);
            prop_assert!(passes(&request, &body, "secret", 0));
            prop_assert!(!passes(&request, &body, "secreT", 0));
            prop_assert!(!passes(&request, &[&body[..], b" "].concat(), "secret", 0));
            request.head.headers.append("x-extra", "more".try_into().unwrap());
            prop_assert!(!passes(&request, &body, "secret", 0));
        }

        #[test]
        fn no_other_header_passes(authorization in "AWS4-HMAC-SHA256 (Credential=|SignedHeaders=|Signature=|aws4_request|20270102|[ -~])*", date in "[ -~]{0,30}") {
            let mut request = signed("/", "a", b"", false);
            request.head.headers.insert("x-amz-date", date.try_into().unwrap());
            prop_assert!(!passes(&request, b"", "secret", 0));
            let mut request = signed("/", "a", b"", false);
            request.head.headers.insert(AUTHORIZATION, authorization.try_into().unwrap());
            prop_assert!(!passes(&request, b"", "secret", 0));
        }
    }

    #[test]
    fn a_signature_holds_for_fifteen_minutes_or_as_long_as_its_url_says() {
        for (presigned, age, expected) in [
            (false, 900, true),
            (false, 901, false),
            (false, -900, true),
            (false, -901, false),
            (true, 3600, true),
            (true, 3601, false),
        ] {
            assert_eq!(
                passes(&signed("/", "a", b"", presigned), b"", "secret", age),
                expected,
                "{presigned} {age}"
            );
        }
    }
}
