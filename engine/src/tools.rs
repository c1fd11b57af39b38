//! What a running command may ask of the machine that submitted it.

use std::pin::Pin;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Attempt, Engine, Json, Result};

/// The outcome of a method of [`Tools`], once it is ready.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// The tools of the commands of one kind of machine. The `engine` that they are given acts for the attempt's owner,
/// without the host grant.
pub trait Tools: Send + Sync + 'static {
    /// Those that this attempt may call. A runner may ask before the attempt has `started`.
    fn list<'a>(&'a self, engine: Engine, attempt: &'a Attempt) -> Pending<'a, Vec<ToolSpec>>;

    /// Calls one. The attempt may end at any moment, so whatever changes something
    /// [checks it](crate::Lookup::at_work) in the same transaction.
    fn call<'a>(&'a self, engine: Engine, attempt: &'a Attempt, name: &'a str, arguments: Json) -> Pending<'a, Json>;
}

/// An attempt's tools.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolList {
    /// All of them.
    pub items: Vec<ToolSpec>,
}

/// A tool as an agent is told of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolSpec {
    /// What it is called by.
    pub name: SmolStr,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Json,
}

impl ToolSpec {
    /// A tool whose arguments are an `A`.
    pub fn new<A: JsonSchema>(name: impl Into<SmolStr>, description: impl Into<String>) -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<A>();
        let input_schema = Json::encode(&schema).unwrap_or_else(|_| Json::null());
        Self { name: name.into(), description: description.into(), input_schema }
    }
}
