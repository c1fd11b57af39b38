//! Keys as bytes. No key is a prefix of another of its type, so a tuple's first parts select a range.

use smallvec::SmallVec;
use smol_str::SmolStr;

/// An encoded key. Most fit without an allocation.
pub type KeyBytes = SmallVec<[u8; 32]>;

/// Something that can be part of a key. Keys are not encrypted, so users' text goes in only as a digest.
pub trait Key: Sized {
    /// Appends the encoding.
    fn write(&self, bytes: &mut KeyBytes);

    /// Takes one encoding off the front.
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

impl Key for () {
    fn write(&self, _: &mut KeyBytes) {}

    fn read(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }
}

/// The count of significant bytes, then those bytes. It is short and sorts as the numbers do.
impl Key for u64 {
    fn write(&self, bytes: &mut KeyBytes) {
        let zeros = self.leading_zeros() as usize / 8;
        bytes.push(8 - zeros as u8);
        self.to_be_bytes().into_iter().skip(zeros).for_each(|digit| bytes.push(digit));
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let length = usize::from(*bytes.split_off_first()?);
        let digits = bytes.split_off(..length).filter(|digits| digits.len() <= 8)?;
        Some(digits.iter().fold(0, |number, &digit| number << 8 | u64::from(digit)))
    }
}

impl<const N: usize> Key for [u8; N] {
    fn write(&self, bytes: &mut KeyBytes) {
        bytes.extend_from_slice(self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        bytes.split_off(..N)?.try_into().ok()
    }
}

/// A name from the code, such as a kind or a state. Each byte is raised by one, which UTF-8 has room for, so
/// that a zero can end it and a name sorts before those that it begins, as strings do.
impl Key for SmolStr {
    fn write(&self, bytes: &mut KeyBytes) {
        bytes.extend(self.bytes().map(|byte| byte + 1));
        bytes.push(0);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let length = bytes.iter().position(|&byte| byte == 0)?;
        let name: KeyBytes = bytes.split_off(..=length)?.iter().take(length).map(|byte| byte - 1).collect();
        str::from_utf8(&name).ok().map(Self::new)
    }
}

macro_rules! tuple_key {
    ($($part:ident . $index:tt),+) => {
        impl<$($part: Key),+> Key for ($($part,)+) {
            fn write(&self, bytes: &mut KeyBytes) {
                $(self.$index.write(bytes);)+
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($part::read(bytes)?,)+))
            }
        }
    };
}

tuple_key!(A.0, B.1);
tuple_key!(A.0, B.1, C.2);
tuple_key!(A.0, B.1, C.2, D.3);
tuple_key!(A.0, B.1, C.2, D.3, E.4);
