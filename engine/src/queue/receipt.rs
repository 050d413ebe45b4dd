//! Receipts: a message's lease, signed for one queue, in characters that are safe in any URL.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::prelude::*;
use uuid::Uuid;

use super::Band;
use crate::Keyring;

const FIELDS_LEN: usize = 29;
const MAC_LEN: usize = 16;
/// A multiple of three, so that the text has no padding and no spare bits.
const RECEIPT_LEN: usize = FIELDS_LEN + MAC_LEN;

/// All that is needed to find and lock a received message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lease {
    pub id: Uuid,
    pub version: i32,
    pub band: Band,
    pub group_key: Option<i64>,
}

impl Lease {
    pub fn to_receipt(self, keyring: &Keyring, queue_id: i64) -> String {
        let mut bytes = [0; RECEIPT_LEN];
        bytes[..16].copy_from_slice(self.id.as_bytes());
        bytes[16..20].copy_from_slice(&self.version.to_be_bytes());
        bytes[20..28].copy_from_slice(&self.group_key.unwrap_or(0).to_be_bytes());
        bytes[28] = self.band.index() as u8;
        let mac = mac(keyring, queue_id, &bytes[..FIELDS_LEN]);
        bytes[FIELDS_LEN..].copy_from_slice(&mac);
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    pub fn from_receipt(receipt: &str, keyring: &Keyring, queue_id: i64) -> Option<Self> {
        let mut bytes = [0; RECEIPT_LEN];
        BASE64_URL_SAFE_NO_PAD
            .decode_slice(receipt, &mut bytes)
            .ok()
            .filter(|length| *length == RECEIPT_LEN)?;
        verify_slices_are_equal(&mac(keyring, queue_id, &bytes[..FIELDS_LEN]), &bytes[FIELDS_LEN..]).ok()?;
        let band = Band::from_index(bytes[28]);
        Some(Self {
            id: Uuid::from_bytes(*bytes.first_chunk()?),
            version: i32::from_be_bytes(*bytes[16..].first_chunk()?),
            band,
            group_key: band.is_grouped().then_some(i64::from_be_bytes(*bytes[20..].first_chunk()?)),
        })
    }
}

fn mac(keyring: &Keyring, queue_id: i64, fields: &[u8]) -> [u8; MAC_LEN] {
    keyring.short_digest("receipt", &[&queue_id.to_be_bytes(), fields])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::keyring::tests::keyring;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_receipt_works_only_unaltered_and_on_its_queue(
            id: u128, version: i32, key: i64, band in 0..32u8, at in 0..60usize, other in "[A-Za-z0-9_-]",
        ) {
            let band = Band::from_index(band);
            let lease = Lease { id: Uuid::from_u128(id), version, band, group_key: band.is_grouped().then_some(key) };
            let receipt = lease.to_receipt(&keyring(), 1);
            prop_assert_eq!(Lease::from_receipt(&receipt, &keyring(), 1), Some(lease));
            prop_assert_eq!(Lease::from_receipt(&receipt, &keyring(), 2), None);
            prop_assert_eq!(Lease::from_receipt(&receipt[..at], &keyring(), 1), None);
            let mut altered = receipt.clone();
            altered.replace_range(at..=at, &other);
            prop_assert_eq!(Lease::from_receipt(&altered, &keyring(), 1).is_some(), altered == receipt);
        }

        #[test]
        fn other_text_is_no_receipt(text: String) {
            prop_assert_eq!(Lease::from_receipt(&text, &keyring(), 1), None);
        }
    }
}
