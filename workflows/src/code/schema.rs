//! The schema that an answer must meet.

use schemars::{
    JsonSchema, Schema,
    transform::{RecursiveTransform, Transform},
};

pub(super) fn of<T: JsonSchema>() -> Schema {
    let mut schema = schemars::schema_for!(T);
    RecursiveTransform(bound_integer).transform(&mut schema);
    schema
}

/// schemars names the range of the wider integers only as a format, which no validator checks.
fn bound_integer(schema: &mut Schema) {
    let (minimum, maximum): (i64, u64) = match schema.get("format").and_then(|format| format.as_str()) {
        Some("int32") => (i32::MIN.into(), i32::MAX as u64),
        Some("uint32") => (0, u32::MAX.into()),
        Some("int64") => (i64::MIN, i64::MAX as u64),
        Some("uint64") => (0, u64::MAX),
        Some("int") => (isize::MIN as i64, isize::MAX as u64),
        Some("uint") => (0, usize::MAX as u64),
        _ => return,
    };
    let keywords = schema.ensure_object();
    keywords.entry("minimum").or_insert(minimum.into());
    keywords.entry("maximum").or_insert(maximum.into());
}
