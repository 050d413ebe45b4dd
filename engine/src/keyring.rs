//! Encryption at rest, and the keyed digests behind receipts and deduplication.
//!
//! Data keys live in the control database, wrapped by a master key that does not. Each hour's data is
//! sealed under its own key, derived from the newest active data key, which keeps random nonces far
//! from colliding.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::RwLock;
use sha2::Sha256;

use crate::{AccountId, Error, Result};

/// The first byte of stored data.
pub(crate) const PLAIN: u8 = 0;
const SEALED: u8 = 1;
/// The format byte, the data key's id and the hour.
const LABEL_LEN: usize = 7;
/// The nonce follows the label, and doubles as the payload's id.
pub(crate) const HEADER_LEN: usize = LABEL_LEN + NONCE_LEN;
const MOST_CACHED_KEYS: usize = 1024;

pub(crate) type KeyBytes = [u8; 32];

fn mac(key: &KeyBytes) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes any key")
}

fn derive(key: &KeyBytes, purpose: &[u8]) -> KeyBytes {
    mac(key).chain_update(purpose).finalize().into_bytes().into()
}

fn cipher(key: &KeyBytes, purpose: &[u8]) -> RandomizedNonceKey {
    RandomizedNonceKey::new(&AES_256_GCM_SIV, &derive(key, purpose)).expect("the key has 32 bytes")
}

/// Encrypts `buffer` in place from `start` on, and writes the nonce just before that.
fn encrypt(key: &RandomizedNonceKey, context: &[u8], buffer: &mut Vec<u8>, start: usize) {
    let (nonce, tag) = key
        .seal_in_place_separate_tag(Aad::from(context), &mut buffer[start..])
        .expect("the input is under 64 GiB");
    buffer[start - NONCE_LEN..start].copy_from_slice(nonce.as_ref());
    buffer.extend_from_slice(tag.as_ref());
}

fn decrypt<'a>(key: &RandomizedNonceKey, context: &[u8], nonce_and_data: &'a mut [u8]) -> Option<&'a [u8]> {
    let (nonce, data) = nonce_and_data.split_first_chunk_mut::<NONCE_LEN>()?;
    Some(key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), data).ok()?)
}

#[derive(Clone, PartialEq)]
pub struct MasterKey(KeyBytes);

impl MasterKey {
    pub fn generate() -> Self {
        Self(rand::random())
    }

    pub fn to_base64(&self) -> String {
        BASE64_STANDARD.encode(self.0)
    }

    /// Names the key without revealing it.
    pub fn id(&self) -> String {
        hex::encode(&derive(&self.0, b"id")[..8])
    }

    /// A secret for another use, which ends when this master key is retired.
    pub fn derive(&self, purpose: &str) -> KeyBytes {
        derive(&self.0, format!("derived {purpose}").as_bytes())
    }

    pub(crate) fn wrap(&self, id: i16, data_key: &KeyBytes) -> Vec<u8> {
        let mut buffer = [&[0; NONCE_LEN][..], data_key].concat();
        encrypt(&cipher(&self.0, b"wrap"), &id.to_be_bytes(), &mut buffer, NONCE_LEN);
        buffer
    }

    pub(crate) fn unwrap(&self, id: i16, mut wrapped: Vec<u8>) -> Option<KeyBytes> {
        decrypt(&cipher(&self.0, b"wrap"), &id.to_be_bytes(), &mut wrapped)?.try_into().ok()
    }
}

impl FromStr for MasterKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("a master key is 32 bytes in base64, as from `openssl rand -base64 32`".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unreadable {
    /// Sealed under a data key that this gateway has yet to read.
    UnknownKey,
    Corrupt,
}

pub struct Keyring {
    /// From the first data key, so that digests outlive rotation.
    digest_key: Hmac<Sha256>,
    keys: RwLock<Keys>,
}

struct Keys {
    data: BTreeMap<i16, KeyBytes>,
    active: i16,
    hourly: HashMap<[u8; LABEL_LEN], Arc<RandomizedNonceKey>>,
}

impl Keyring {
    pub(crate) fn new(data: BTreeMap<i16, KeyBytes>, active: i16) -> Result<Self> {
        let first = data.values().next().ok_or(Error::Misconfigured("there is no data key".into()))?;
        let digest_key = mac(&derive(first, b"digest"));
        Ok(Self { digest_key, keys: RwLock::new(Keys { data, active, hourly: HashMap::new() }) })
    }

    pub(crate) fn update(&self, data: BTreeMap<i16, KeyBytes>, active: i16) {
        let mut keys = self.keys.write();
        keys.data.extend(data);
        if keys.data.contains_key(&active) {
            keys.active = active;
        }
    }

    /// A keyed digest that tells its parts apart.
    pub fn digest(&self, purpose: &str, parts: &[&[u8]]) -> KeyBytes {
        let mut context = self.digest_key.clone();
        for part in [purpose.as_bytes()].iter().chain(parts) {
            context.update(&(part.len() as u32).to_be_bytes());
            context.update(part);
        }
        context.finalize().into_bytes().into()
    }

    pub(crate) fn short_digest<const N: usize>(&self, purpose: &str, parts: &[&[u8]]) -> [u8; N] {
        *self.digest(purpose, parts).first_chunk().expect("at most 32 bytes are asked for")
    }

    /// `buffer` holds `HEADER_LEN` spare bytes and then the plain text.
    pub(crate) fn seal(&self, account: AccountId, buffer: &mut Vec<u8>) {
        let hour = (jiff::Timestamp::now().as_second() / 3600) as u32;
        let mut label = [SEALED; LABEL_LEN];
        label[1..3].copy_from_slice(&self.keys.read().active.to_be_bytes());
        label[3..].copy_from_slice(&hour.to_be_bytes());
        let key = self.hourly_key(label).expect("the active key is known");
        buffer[..LABEL_LEN].copy_from_slice(&label);
        encrypt(&key, &account.to_bytes(), buffer, HEADER_LEN);
    }

    pub(crate) fn open<'a>(&self, account: AccountId, sealed: &'a mut [u8]) -> Result<&'a [u8], Unreadable> {
        let (label, rest) = sealed.split_first_chunk_mut::<LABEL_LEN>().ok_or(Unreadable::Corrupt)?;
        if label[0] != SEALED {
            return Err(Unreadable::Corrupt);
        }
        let key = self.hourly_key(*label).ok_or(Unreadable::UnknownKey)?;
        decrypt(&key, &account.to_bytes(), rest).ok_or(Unreadable::Corrupt)
    }

    fn hourly_key(&self, label: [u8; LABEL_LEN]) -> Option<Arc<RandomizedNonceKey>> {
        if let Some(key) = self.keys.read().hourly.get(&label) {
            return Some(key.clone());
        }
        let mut keys = self.keys.write();
        let key = Arc::new(cipher(keys.data.get(&i16::from_be_bytes([label[1], label[2]]))?, &label));
        if keys.hourly.len() >= MOST_CACHED_KEYS {
            keys.hourly.clear();
        }
        keys.hourly.insert(label, key.clone());
        Some(key)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn keyring() -> Keyring {
        Keyring::new([(1, [7; 32])].into(), 1).unwrap()
    }

    fn sealed(keyring: &Keyring, account: AccountId) -> Vec<u8> {
        let mut buffer = [&[0; HEADER_LEN][..], b"secret text"].concat();
        keyring.seal(account, &mut buffer);
        buffer
    }

    #[test]
    fn sealed_data_opens_only_whole_and_for_its_account() {
        let (keyring, account) = (keyring(), AccountId(1));
        let buffer = sealed(&keyring, account);
        assert_eq!(keyring.open(account, &mut buffer.clone()), Ok(&b"secret text"[..]));
        assert_eq!(keyring.open(AccountId(2), &mut buffer.clone()), Err(Unreadable::Corrupt));
        for index in 0..buffer.len() {
            let mut altered = buffer.clone();
            altered[index] ^= 1;
            assert!(keyring.open(account, &mut altered).is_err());
            assert!(keyring.open(account, &mut buffer[..index].to_vec()).is_err());
        }
    }

    #[test]
    fn rotation_keeps_old_data_and_digests() {
        let (rotated, account) = (keyring(), AccountId(1));
        let mut old = sealed(&rotated, account);
        rotated.update([(2, [9; 32])].into(), 2);
        assert!(rotated.open(account, &mut old).is_ok());
        assert_eq!(keyring().open(account, &mut sealed(&rotated, account)), Err(Unreadable::UnknownKey));
        assert_eq!(rotated.digest("a", &[b"b"]), keyring().digest("a", &[b"b"]));
    }

    #[test]
    fn digests_tell_parts_apart() {
        assert_ne!(keyring().digest("a", &[b"bc", b"d"]), keyring().digest("a", &[b"b", b"cd"]));
    }
}
