//! A typed range of keys.

use std::marker::PhantomData;

use serde::{
    Serialize,
    de::{DeserializeOwned, value::UnitDeserializer},
};

use crate::{Key, KeyBytes, Result, SecretKey, Space, StoreError};

/// Anything that can be stored in a table.
pub trait Value: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Value for T {}

/// Maps `K` to `V`. A table whose `V` is `()` is an index: it has keys and no values.
pub struct Table<K, V> {
    pub(crate) space: Space,
    tag: u8,
    types: PhantomData<fn(K) -> V>,
}

impl<K: Key, V: Value> Table<K, V> {
    /// The table whose keys begin with `tag`, which is unique in the store. Tag 0 and those from 240 are the store's own.
    pub const fn new(tag: u8, space: Space) -> Self {
        Self { space, tag, types: PhantomData }
    }

    /// The bytes of a whole key, or of its first parts.
    pub(crate) fn encode_key(&self, parts: &impl Key) -> KeyBytes {
        let mut bytes = KeyBytes::new();
        bytes.push(self.tag);
        parts.write(&mut bytes);
        bytes
    }

    pub(crate) fn decode_key(&self, bytes: &[u8]) -> Result<K> {
        let key = bytes.get(1..).and_then(|mut parts| K::read(&mut parts).filter(|_| parts.is_empty()));
        key.ok_or_else(|| StoreError::Damaged(format!("a key of table {} is malformed", self.tag)))
    }

    pub(crate) fn decode_value(&self, secret: &SecretKey, key: &[u8], bytes: &[u8]) -> Result<V> {
        if is_bare::<V>() {
            V::deserialize(UnitDeserializer::new())
                .map_err(|error: serde::de::value::Error| StoreError::Damaged(error.to_string()))
        } else {
            secret.open(key, bytes)
        }
    }
}

/// Whether rows of this type are keys alone.
pub(crate) fn is_bare<V: 'static>() -> bool {
    std::any::TypeId::of::<V>() == std::any::TypeId::of::<()>()
}
