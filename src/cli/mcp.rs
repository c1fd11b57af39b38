//! `quittance mcp`

use quittance::rpc::Mcp;

use crate::failure::{Failure, Result};

pub async fn mcp() -> Result<()> {
    Mcp::from_env()?.serve_stdio().await.map_err(Failure::while_trying("speak MCP"))
}
