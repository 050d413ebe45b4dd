//! Tokens of outside OpenID Connect issuers, checked against the keys that they publish.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::outbound::GuardedClient;

const FETCH_DEADLINE: Duration = Duration::from_secs(4);
/// An unknown key id causes a fetch no more often than this.
const SHORTEST_GAP: Duration = Duration::from_secs(3);
/// A withdrawn key stops working within this time.
const REFRESH_AFTER: Duration = Duration::from_secs(300);
/// While the issuer cannot be reached, its last keys serve for this long.
const KEPT_FOR: Duration = Duration::from_secs(3600);
const MOST_ISSUERS: usize = 2000;
const MOST_KEYS: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum IssuerError {
    #[error("the issuer's keys cannot be fetched: {0}")]
    Unreachable(String),
    #[error("it has expired")]
    Expired,
    #[error("{0}")]
    Invalid(&'static str),
}

pub fn check_issuer_url(issuer: &str) -> Result<(), String> {
    let uri =
        issuer.parse::<http::Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    match uri {
        Some(uri) if uri.query().is_none() && !issuer.contains(['#', '@']) => Ok(()),
        _ => Err("an issuer is an https URL with no query, fragment or user".into()),
    }
}

type Keys = Arc<Vec<(Option<String>, DecodingKey)>>;

#[derive(Default)]
struct KeySet {
    fetched: Option<(Instant, Keys)>,
    tried_at: Option<Instant>,
    last_error: String,
}

pub struct Issuers {
    client: GuardedClient,
    sets: Mutex<HashMap<String, Arc<tokio::sync::Mutex<KeySet>>>>,
}

impl Issuers {
    pub fn new(client: GuardedClient) -> Self {
        Self { client, sets: Mutex::default() }
    }

    /// Returns the token's subject and all its claims. `issuer` is never taken from the token.
    pub async fn verify(
        &self,
        issuer: &str,
        audience: &str,
        token: &str,
    ) -> Result<(String, Value), IssuerError> {
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| IssuerError::Invalid("it is not a JWT"))?;
        let stated: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).unwrap_or_default();
        if stated["iss"] != issuer {
            return Err(IssuerError::Invalid("it comes from another issuer"));
        }
        let keys = self.keys(issuer, header.kid.as_ref()).await?;
        let mut refusal = IssuerError::Invalid("it is not signed by any of the issuer's keys");
        for (_, key) in keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid) {
            let mut validation = Validation::new_for_family(key.family());
            validation.set_issuer(&[issuer]);
            validation.set_audience(&[audience]);
            validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
            (validation.validate_nbf, validation.leeway) = (true, 30);
            refusal = match jsonwebtoken::decode::<Value>(token, key, &validation) {
                Ok(data) => return Ok((data.claims["sub"].as_str().unwrap_or_default().into(), data.claims)),
                Err(error) => match error.kind() {
                    ErrorKind::ExpiredSignature => IssuerError::Expired,
                    ErrorKind::ImmatureSignature => IssuerError::Invalid("it is not valid yet"),
                    ErrorKind::InvalidAudience => IssuerError::Invalid("it is for another audience"),
                    ErrorKind::MissingRequiredClaim(_) => {
                        IssuerError::Invalid("it lacks one of exp, iss, aud and sub")
                    }
                    _ => refusal,
                },
            };
        }
        Err(refusal)
    }

    async fn keys(&self, issuer: &str, wanted: Option<&String>) -> Result<Keys, IssuerError> {
        let set = {
            let mut sets = self.sets.lock();
            if sets.len() >= MOST_ISSUERS && !sets.contains_key(issuer) {
                sets.retain(|_, _| rand::random());
            }
            sets.entry(issuer.into()).or_default().clone()
        };
        let mut set = set.lock_owned().await;
        let is_enough = |(at, keys): &(Instant, Keys)| {
            at.elapsed() < REFRESH_AFTER
                && (wanted.is_none() || keys.iter().any(|(id, _)| id.as_ref() == wanted))
        };
        if !set.fetched.as_ref().is_some_and(is_enough)
            && set.tried_at.is_none_or(|at| at.elapsed() > SHORTEST_GAP)
        {
            // In a task, or a stranger could keep every fetch from finishing by hanging up.
            let (fetcher, issuer) = (Fetcher(self.client.clone()), issuer.to_owned());
            let fetch = tokio::spawn(async move {
                match fetcher.fetch(&issuer).await {
                    Ok(keys) => set.fetched = Some((Instant::now(), keys)),
                    Err(error) => set.last_error = error,
                }
                set.tried_at = Some(Instant::now());
                set
            });
            set = fetch.await.map_err(|error| IssuerError::Unreachable(error.to_string()))?;
        }
        let usable = set.fetched.as_ref().filter(|(at, _)| at.elapsed() < KEPT_FOR);
        usable.map(|(_, keys)| keys.clone()).ok_or_else(|| IssuerError::Unreachable(set.last_error.clone()))
    }
}

struct Fetcher(GuardedClient);

impl Fetcher {
    async fn fetch(&self, issuer: &str) -> Result<Keys, String> {
        let discovery =
            self.get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))).await?;
        if discovery["issuer"] != issuer {
            return Err("its discovery document names another issuer".into());
        }
        let set =
            self.get(discovery["jwks_uri"].as_str().ok_or("its discovery document has no jwks_uri")?).await?;
        // A set may hold keys of kinds that are not known here. A symmetric key in public is no secret.
        let usable = |key: &Value| {
            let jwk = Jwk::deserialize(key)
                .ok()
                .filter(|jwk| jwk.common.public_key_use != Some(PublicKeyUse::Encryption))?;
            let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            Some((jwk.common.key_id, key))
        };
        Ok(Arc::new(
            set["keys"].as_array().into_iter().flatten().filter_map(usable).take(MOST_KEYS).collect(),
        ))
    }

    async fn get(&self, url: &str) -> Result<Value, String> {
        let request =
            http::Request::get(url).header("accept", "application/json").header("user-agent", "postern");
        let request = request.body(Default::default()).map_err(|_| "it is not a URL")?;
        let response = self.0.send(request, FETCH_DEADLINE).await.map_err(|error| error.to_string())?;
        if response.status() != http::StatusCode::OK {
            return Err(format!("it answered with status {}", response.status().as_u16()));
        }
        serde_json::from_slice(response.body()).map_err(|_| "its reply is not JSON".into())
    }
}
