//! OTLP's JSON encoding. Ids are hex, enums are numbers, and 64-bit integers are strings.

use quittance::{CommandSpan, CommandState, Timestamp};
use serde_json::{Value, json};

const KIND_INTERNAL: u8 = 1;
const STATUS_UNSET: u8 = 0;
const STATUS_ERROR: u8 = 2;

/// An `ExportTraceServiceRequest`.
pub fn request(service_name: &str, spans: &[CommandSpan]) -> Value {
    let scope = json!({ "name": "quittance", "version": env!("CARGO_PKG_VERSION") });
    json!({ "resourceSpans": [{
        "resource": { "attributes": [text("service.name", service_name)] },
        "scopeSpans": [{ "scope": scope, "spans": spans.iter().map(span).collect::<Value>() }],
    }] })
}

fn span(span: &CommandSpan) -> Value {
    let nanos = |at: Timestamp| at.unix_ms().saturating_mul(1_000_000).to_string();
    let is_error = matches!(span.state, CommandState::Failed | CommandState::Abandoned);
    json!({
        "traceId": span.context.trace_hex(),
        "spanId": span.context.span_hex(),
        "parentSpanId": span.parent.map(|parent| parent.span_hex()).unwrap_or_default(),
        "name": span.runtime,
        "kind": KIND_INTERNAL,
        "startTimeUnixNano": nanos(span.accepted_at),
        "endTimeUnixNano": nanos(span.finished_at),
        "status": { "code": if is_error { STATUS_ERROR } else { STATUS_UNSET } },
        "attributes": [
            text("quittance.user_id", &span.owner.to_string()),
            text("quittance.task_id", span.task_id.as_str()),
            text("quittance.command_id", span.command_id.as_str()),
            text("quittance.state", span.state.name()),
            { "key": "quittance.attempts", "value": { "intValue": span.generation.to_string() } },
        ],
    })
}

fn text(key: &str, value: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": value } })
}
