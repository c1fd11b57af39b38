//! Making, listing, revoking and checking tokens.

use super::{Engine, mismatched_reply};
use crate::{
    Caller, Error, ErrorCode, NewToken, Result, Token,
    decide::{Action, Reply, TokenEdit},
    read::Page,
    request::{CreateToken, ListTokens},
    workers::AttemptSecret,
};

impl Engine {
    /// Makes a token. Its secret is not stored, so it is shown only here.
    pub async fn create_token(&self, request: CreateToken) -> Result<NewToken> {
        self.caller.check_is_device()?;
        let (edit, token) = TokenEdit::create(&self.shared().secret, request)?;
        Ok(NewToken { token, details: self.edit_token(edit).await? })
    }

    /// A page of the valid tokens.
    pub async fn tokens(&self, request: ListTokens) -> Result<Page<Token>> {
        self.caller.check_is_device()?;
        self.read(move |reader, _| reader.tokens(&request)).await
    }

    /// Revokes a token, also for the connections that are using it.
    pub async fn revoke_token(&self, id: String) -> Result<Token> {
        // On a task of its own, so that a caller who hangs up cannot leave those connections open.
        let engine = self.clone();
        let revoke = async move {
            let token = engine.edit_token(TokenEdit::revoke(id)).await?;
            engine.shared().revoked.send_modify(|revoked| revoked.extend([token.id.clone()]));
            Ok(token)
        };
        tokio::spawn(revoke).await.map_err(|error| Error::new(ErrorCode::Unavailable, error.to_string()))?
    }

    /// The same engine with the authority of a token or an attempt's secret, or `None` if that is not valid.
    pub async fn with_token(&self, secret: String) -> Result<Option<Self>> {
        if let Some(attempt) = AttemptSecret::from(secret.clone()).open(&self.shared().secret) {
            return Ok(Some(self.as_caller(Caller::Attempt(attempt))));
        }
        let token = self.shared().read(move |reader| reader.token(&secret)).await?;
        Ok(token.map(|token| Self { token: Some(token.id.into()), ..self.as_caller(token.caller) }))
    }

    /// Runs `call` unless the token behind this handle is revoked, and drops it if that happens meanwhile.
    pub async fn while_authorized<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(id) = &self.token else { return call.await };
        let mut revoked = self.shared().revoked.subscribe();
        tokio::select! {
            biased;
            () = async { drop(revoked.wait_for(|revoked| revoked.contains(id.as_str())).await) } => {
                Err(Error::new(ErrorCode::PermissionDenied, "the token has been revoked"))
            }
            outcome = call => outcome,
        }
    }

    async fn edit_token(&self, edit: TokenEdit) -> Result<Token> {
        match self.act(Action::Token(edit)).await? {
            Reply::Token(token) => Ok(token),
            _ => Err(mismatched_reply()),
        }
    }
}
