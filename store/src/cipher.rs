//! Encryption and keyed hashes.
//!
//! A sealed value is `ciphertext ‖ tag ‖ salt ‖ counter`. Each [`Sealer`] draws a random 128-bit salt and
//! derives an AES-256-GCM key from it, so a nonce is a mere counter and no count of commits wears out the key.

use std::fmt;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Result, StoreError};

const SALT_BYTES: usize = 16;
const COUNTER_BYTES: usize = 4;

/// 256 secret bits. Every use derives its own key from them.
#[derive(Clone, Serialize, Deserialize)]
pub struct SecretKey([u8; 32]);

impl SecretKey {
    /// A new key from the operating system's randomness.
    pub fn generate() -> Self {
        Self(rand::random())
    }

    /// A key of known bytes.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// Reads 64 hexadecimal digits.
    pub fn from_hex(digits: &[u8]) -> Option<Self> {
        blake3::Hash::from_hex(digits).ok().map(|hash| Self(hash.into()))
    }

    /// The key as 64 hexadecimal digits.
    pub fn to_hex(&self) -> String {
        blake3::Hash::from(self.0).to_string()
    }

    /// An independent key for `purpose` and `parts`. Where one part ends and the next begins counts.
    pub fn derive(&self, purpose: &str, parts: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        Self(hasher.finalize().into())
    }

    /// A keyed hash that stands for `parts` where they must not be readable.
    pub fn digest(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 16] {
        let hash = self.derive(purpose, parts).0;
        std::array::from_fn(|index| hash[index])
    }

    /// A value that can be kept in the clear, to tell this key from a wrong one.
    pub(crate) fn check(&self) -> String {
        self.derive("key check", &[]).to_hex()
    }

    /// Starts sealing values under a fresh salt.
    pub fn sealer(&self) -> Result<Sealer> {
        let salt = rand::random();
        Ok(Sealer { cipher: self.cipher(&salt)?, salt, sealed: 0 })
    }

    /// Decrypts and decodes what was sealed for `place`.
    pub fn open<T: DeserializeOwned>(&self, place: &[u8], sealed: &[u8]) -> Result<T> {
        let forged = || StoreError::Damaged("a value fails its authentication".into());
        let (rest, counter) = sealed.split_last_chunk::<COUNTER_BYTES>().ok_or_else(forged)?;
        let (ciphertext, salt) = rest.split_last_chunk::<SALT_BYTES>().ok_or_else(forged)?;
        let mut buffer = ciphertext.to_vec();
        let plain = self.cipher(salt)?.open_in_place(nonce(*counter), Aad::from(place), &mut buffer);
        rmp_serde::from_slice(plain.map_err(|_| forged())?)
            .map_err(|error| StoreError::Damaged(format!("a value cannot be decoded ({error})")))
    }

    fn cipher(&self, salt: &[u8; SALT_BYTES]) -> Result<LessSafeKey> {
        let key = UnboundKey::new(&AES_256_GCM, &self.derive("seal", &[salt]).0).map_err(unsealable)?;
        Ok(LessSafeKey::new(key))
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretKey(..)")
    }
}

/// Seals a run of values, such as those of one commit.
pub struct Sealer {
    cipher: LessSafeKey,
    salt: [u8; SALT_BYTES],
    sealed: u32,
}

impl Sealer {
    /// Encodes `value` as MessagePack with named fields and encrypts it, so that it opens only at `place`.
    pub fn seal(&mut self, place: &[u8], value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
        let mut sealed = Vec::new();
        self.seal_onto(&mut sealed, place, value).map(|()| sealed)
    }

    pub(crate) fn seal_onto(
        &mut self,
        bytes: &mut Vec<u8>,
        place: &[u8],
        value: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        let (counter, start) = (self.sealed.to_le_bytes(), bytes.len());
        self.sealed = self.sealed.checked_add(1).ok_or_else(|| unsealable("too many values under one salt"))?;
        rmp_serde::encode::write_named(bytes, value).map_err(unsealable)?;
        let tag = self.cipher.seal_in_place_separate_tag(nonce(counter), Aad::from(place), &mut bytes[start..]);
        [tag.map_err(unsealable)?.as_ref(), &self.salt, &counter].iter().for_each(|part| bytes.extend_from_slice(part));
        Ok(())
    }
}

fn nonce(counter: [u8; COUNTER_BYTES]) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..COUNTER_BYTES].copy_from_slice(&counter);
    Nonce::assume_unique_for_key(nonce)
}

fn unsealable(error: impl ToString) -> StoreError {
    StoreError::Unencodable(error.to_string())
}
