//! JSON-RPC 2.0 over HTTP and WebSocket. It only translates: every method is a typed method of
//! [`Engine`](quittance_engine::Engine) first.

mod allowance;
mod auth;
mod client;
mod endpoint;
mod envelope;
mod error;
mod feed;
mod health;
#[cfg(feature = "mcp")]
mod mcp;
pub mod methods;
mod metrics;
mod openrpc;
mod page;
mod params;
mod peer;
mod port;
mod resource;
mod routing;
mod server;
mod sign_in;
mod subscriptions;
mod tls;
mod transport;

pub use client::{Client, ClientError};
pub use endpoint::{Endpoint, PublishedEndpoint};
pub use feed::Feed;
#[cfg(feature = "mcp")]
pub use mcp::Mcp;
pub use port::Port;
pub use server::Server;
pub use sign_in::{SignIn, SignInCode};
pub use tls::Tls;
