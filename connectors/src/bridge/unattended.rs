//! An MCP client with nobody to ask. It offers the server nothing, and notes whether it asked for a person even so.

use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::{
    ErrorData, RoleClient, Service,
    model::{ClientConfig, ClientResult, ErrorCode, Implementation, ServerNotification, ServerRequest},
    service::{NotificationContext, RequestContext},
};

#[derive(Default)]
pub(super) struct Unattended {
    was_asked: AtomicBool,
}

impl Unattended {
    pub fn was_asked(&self) -> bool {
        self.was_asked.load(Ordering::Relaxed)
    }
}

// A `ClientHandler` is not told of requests that it has not offered to take.
impl Service<RoleClient> for Unattended {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => return Ok(ClientResult::empty(())),
            ServerRequest::ElicitRequest(_) => self.was_asked.store(true, Ordering::Relaxed),
            _ => {}
        }
        Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "this client is unattended", None))
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("quittance", env!("CARGO_PKG_VERSION")))
    }
}
