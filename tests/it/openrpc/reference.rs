//! Writes an OpenRPC document as Markdown.

use std::collections::BTreeMap;

use serde_json::Value;

const HEAD: &str = "# RPC reference

`scripts/write-reference` makes this page from what `rpc.discover` returns. [JSON-RPC](rpc.md) says how to call.
Every method also takes `userId`, and a name with `?` may be left out.
";

pub fn page(document: &Value) -> String {
    let methods: BTreeMap<_, _> = items(&document["methods"]).map(|method| (text(&method["name"]), method)).collect();
    let index = methods.iter().map(|(name, method)| [link(name), prose(&method["summary"])]);
    let mut page = format!("{HEAD}{}", table(["method", "what it does"], index));

    let mut errors: Vec<_> = members(&document["components"]["errors"]).map(|(_, error)| error).collect();
    errors.sort_by_key(|error| error["code"].as_i64());
    let errors = errors.iter().map(|error| [error["code"].to_string(), prose(&error["message"]), kind(&error["data"])]);
    page += &format!("\n## Errors\n{}\n## Methods\n", table(["number", "meaning", "data"], errors));

    for (name, method) in methods {
        page +=
            &format!("\n### {name}\n\n{} Result: {}.", prose(&method["summary"]), kind(&method["result"]["schema"]));
        if let Some(sent) = method.get("x-notification") {
            let (name, result) = (text(&sent["name"]), kind(&sent["schema"]));
            page += &format!(" A `{name}` notification has `subscription`, and a {result} as `result`.");
        }
        let params = items(&method["params"]).filter(|param| param["name"] != "userId").map(|param| {
            [
                field(text(&param["name"]), param["required"] == true),
                kind(&param["schema"]),
                prose(&param["description"]),
            ]
        });
        page += &format!("\n{}", table(["parameter", "type", "meaning"], params));
    }
    page += "\n## Types\n";
    for (name, schema) in members(&document["components"]["schemas"]).collect::<BTreeMap<_, _>>() {
        page += &format!("\n### {name}\n\n{}", definition(schema));
    }
    page
}

fn definition(schema: &Value) -> String {
    let rows = fields(schema).map(|(name, member)| [name, kind(member), prose(&member["description"])]);
    let choices = choices(schema).map(|choice| [kind(choice), prose(&choice["description"])]);
    let tables = table(["field", "type", "meaning"], rows) + &table(["one of", "meaning"], choices);
    let form = if tables.is_empty() { format!("Type: {}.", kind(schema)) } else { String::new() };
    format!("{}\n{tables}", format!("{} {form}", prose(&schema["description"])).trim())
}

/// A type in a few words.
fn kind(schema: &Value) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        return link(reference.rsplit('/').next().unwrap());
    }
    let constants = schema.get("const").into_iter().chain(items(&schema["enum"])).map(|value| format!("`{value}`"));
    let mut kinds: Vec<_> = constants.chain(choices(schema).chain(items(&schema["allOf"])).map(kind)).collect();
    if kinds.is_empty() {
        let names = schema["type"].as_str().into_iter().chain(items(&schema["type"]).map(text));
        kinds = names.map(|name| plain_kind(name, schema)).collect();
    }
    if kinds.is_empty() { "any JSON".into() } else { kinds.join(" or ") }
}

fn plain_kind(name: &str, schema: &Value) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match (name, &schema["items"], &schema["additionalProperties"]) {
        ("array", Value::Array(each), _) => format!("({})", joined(each.iter().map(kind).collect())),
        ("array", item, _) => format!("list of {}", kind(item)),
        ("object", ..) if schema.get("properties").is_some() => {
            format!(
                "{{{}}}",
                joined(fields(schema).map(|(name, member)| format!("{name}: {}", kind(member))).collect())
            )
        }
        ("object", _, value @ Value::Object(_)) => format!("map of {}", kind(value)),
        ("string", ..) if schema["format"] == "date-time" => "RFC 3339 string".into(),
        _ => name.into(),
    }
}

/// The required ones first, and otherwise by name, whichever order the JSON library keeps.
fn fields(schema: &Value) -> impl Iterator<Item = (String, &Value)> {
    let is_required = |name: &str| items(&schema["required"]).any(|required| required == name);
    let sorted: BTreeMap<_, _> =
        members(&schema["properties"]).map(|(name, member)| ((!is_required(name), name), member)).collect();
    sorted.into_iter().map(|((is_optional, name), member)| (field(name, !is_optional), member))
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["oneOf"]).chain(items(&schema["anyOf"]))
}

fn field(name: &str, is_required: bool) -> String {
    format!("`{name}{}`", if is_required { "" } else { "?" })
}

fn link(name: &str) -> String {
    format!("[`{name}`](#{})", name.to_lowercase().replace('.', ""))
}

/// A doc comment on one line, without its links to Rust items.
fn prose(comment: &Value) -> String {
    let line = text(comment).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut parts = line.split("](");
    let first = parts.next().unwrap();
    let line =
        parts.fold(first.to_owned(), |line, part| line + "]" + part.split_once(')').map_or(part, |(_, rest)| rest));
    // Odd parts are code, where brackets are meant.
    let parts = line.split('`').enumerate();
    parts
        .map(|(index, part)| if index % 2 == 0 { part.replace(['[', ']'], "") } else { part.into() })
        .collect::<Vec<_>>()
        .join("`")
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String =
        rows.map(|row| "| ".to_owned() + &row.map(|cell| cell.replace('|', "\\|")).join(" | ") + " |\n").collect();
    if rows.is_empty() { rows } else { format!("\n| {} |\n|{}\n{rows}", head.join(" | "), "---|".repeat(N)) }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member))
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}
