//! A manifest's schema, compiled.

use jsonschema::{PatternOptions, Validator};
use quittance_engine::{Error, Json, Result, limits::check_depth, without_position};
use serde_json::Value;

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

pub(super) struct Schema {
    validator: Validator,
    /// The fields that it requires at the top.
    pub required: Vec<String>,
}

impl Schema {
    /// What it checks comes from strangers, so patterns must run in linear time. Nothing is fetched.
    pub fn compile(field: &str, schema: &Json) -> Result<Self> {
        let schema = value(field, schema)?;
        if schema.get("$schema").is_some_and(|named| named.as_str().map(|it| it.trim_end_matches('#')) != Some(DIALECT))
        {
            return Err(Error::bad_request(format!("{field} has a $schema other than {DIALECT}")));
        }
        let options = jsonschema::draft202012::options().offline().with_pattern_options(PatternOptions::regex());
        let validator = options.build(&schema).map_err(|error| {
            Error::bad_request(format!("{field} is not a self-contained JSON Schema 2020-12: {error}"))
        })?;
        let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
        Ok(Self { validator, required: required.filter_map(Value::as_str).map(String::from).collect() })
    }

    /// The error says where the fault is, and shows no value.
    pub fn check(&self, field: &str, json: &Json) -> Result<Value> {
        let value = value(field, json)?;
        if let Err(error) = self.validator.validate(&value) {
            let (place, fault) = (error.instance_path(), error.masked());
            return Err(Error::bad_request(format!("{field}{place} does not fit its schema: {fault}")));
        }
        Ok(value)
    }
}

fn value(field: &str, json: &Json) -> Result<Value> {
    check_depth(field, json)?;
    json.decode().map_err(|error| Error::bad_request(format!("{field} cannot be read: {}", without_position(&error))))
}
