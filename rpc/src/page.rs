//! The inspector's files. They hold nothing of any user's, so they are served without a token.

use http::{HeaderName, HeaderValue, Method, Request, header};
use jsonrpsee::server::{HttpBody, HttpResponse};

/// Nothing runs, loads or is called but the server's own, and no string can be turned into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../inspector/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "actions/abandon.js",
    "actions/answer.js",
    "actions/dialog.js",
    "actions/simple.js",
    "diagram/draw.js",
    "diagram/layers.js",
    "diagram/parse.js",
    "diagram/place.js",
    "dom.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "live.js",
    "main.js",
    "parts.js",
    "routes.js",
    "rpc.js",
    "session.js",
    "shell.js",
    "sources.js",
    "style/diagram.css",
    "style/forms.css",
    "style/layout.css",
    "style/narrow.css",
    "style/parts.css",
    "style/tables.css",
    "style/theme.css",
    "views/attention.js",
    "views/command.js",
    "views/history.js",
    "views/list.js",
    "views/lists.js",
    "views/machine.js",
    "views/panels.js",
    "views/sign-in.js",
    "views/stand-ins.js",
    "views/task.js",
];

/// The file that a request is for. A WebSocket's handshake is a GET too, and is for none.
pub(crate) fn file_for<B>(request: &Request<B>) -> Option<HttpResponse> {
    let is_fetch = [Method::GET, Method::HEAD].contains(request.method());
    let path = request.uri().path().strip_prefix('/').filter(|_| is_fetch)?;
    if request.headers().get(header::UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return None;
    }
    let (name, text) = FILES.iter().find(|(name, _)| *name == if path.is_empty() { "index.html" } else { path })?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some(respond(media_type, *text))
}

pub(crate) fn respond(media_type: &'static str, body: impl Into<HttpBody>) -> HttpResponse {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    let mut response = HttpResponse::new(body.into());
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
