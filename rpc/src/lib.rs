//! JSON-RPC 2.0 over HTTP and WebSocket. It only translates: every method is a typed method of
//! [`Engine`](quittance_engine::Engine) first.

mod auth;
mod client;
mod error;
pub mod methods;
mod openrpc;
mod params;
mod server;

pub use client::{Client, ClientError};
pub use server::{Endpoint, Server};
