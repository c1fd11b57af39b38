//! Reads a fuzzer's bytes as damage to something valid, so that no corpus has to follow the stored formats.

/// Each edit is a place (two bytes), how much to remove and how much to insert (a byte each), and what to insert.
pub fn damaged(valid: &[u8], mut edits: &[u8]) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    while let Some((&[low, high, removed, inserted], rest)) = edits.split_first_chunk() {
        let start = usize::from(u16::from_le_bytes([low, high])) % (bytes.len() + 1);
        let end = (start + usize::from(removed)).min(bytes.len());
        let (insertion, rest) = rest.split_at(usize::from(inserted).min(rest.len()));
        bytes.splice(start..end, insertion.iter().copied());
        edits = rest;
    }
    bytes
}
