//! One WebSocket to Codex, with one call in flight at a time.

use std::{collections::VecDeque, fs::File, path::Path, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use soketto::handshake::{Client, ServerResponse};
use tokio::{net::UnixStream, sync::mpsc, time::timeout};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use super::{
    protocol::{
        calls::{Call, Initialize},
        events::{Event, RequestId},
    },
    trouble::{Result, Trouble},
};

const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const UNREAD_MESSAGES: usize = 1024;

pub(super) struct Connection {
    sender: soketto::Sender<Compat<UnixStream>>,
    incoming: mpsc::Receiver<Incoming>,
    /// What came while a call waited for its reply.
    backlog: VecDeque<Event>,
    last_id: RequestId,
    _usage: Option<File>,
}

enum Incoming {
    Reply(RequestId, Result<Box<RawValue>>),
    Event(Event),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
struct Refusal {
    code: i64,
    message: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outgoing<'a, T> {
    Call { id: RequestId, method: &'a str, params: &'a T },
    Notice { method: &'a str },
    Reply { id: RequestId, result: &'a T },
    Refusal { id: RequestId, error: Refusal },
}

impl Connection {
    pub async fn open(socket: &Path) -> Result<Self> {
        let stream = UnixStream::connect(std::fs::canonicalize(socket)?).await?;
        let mut client = Client::new(stream.compat(), "localhost", "/");
        let response = timeout(REPLY_TIMEOUT, client.handshake()).await.map_err(Trouble::lost)?;
        if !matches!(response.map_err(Trouble::lost)?, ServerResponse::Accepted { .. }) {
            return Err(Trouble::lost("it did not accept a WebSocket"));
        }
        let (sender, receiver) = client.into_builder().finish();
        let (outlet, incoming) = mpsc::channel(UNREAD_MESSAGES);
        // A read that is dropped part-way loses its place in the stream, so reading has a task of its own.
        tokio::spawn(async move {
            tokio::select! {
                () = read(receiver, &outlet) => {}
                () = outlet.closed() => {}
            }
        });
        let mut connection = Self { sender, incoming, backlog: VecDeque::new(), last_id: 0, _usage: None };
        connection.call(&Initialize::new()).await?;
        connection.send::<()>(Outgoing::Notice { method: "initialized" }).await?;
        Ok(connection)
    }

    /// Keeps the lock that holds off an idle stop for as long as the connection lasts.
    pub fn holding(self, usage: File) -> Self {
        Self { _usage: Some(usage), ..self }
    }

    pub async fn call<C: Call>(&mut self, params: &C) -> Result<C::Reply> {
        self.last_id += 1;
        self.send(Outgoing::Call { id: self.last_id, method: C::METHOD, params }).await?;
        let reply = timeout(REPLY_TIMEOUT, self.reply()).await;
        let reply = reply.map_err(|_| Trouble::lost(format!("it did not reply to {}", C::METHOD)))??;
        // Not a refusal: the call was carried out.
        serde_json::from_str(reply.get())
            .map_err(|error| Trouble::lost(format!("its reply to {} has an unknown form: {error}", C::METHOD)))
    }

    /// The next notification or request. It loses nothing when dropped.
    pub async fn event(&mut self) -> Result<Event> {
        if let Some(event) = self.backlog.pop_front() {
            return Ok(event);
        }
        loop {
            if let Incoming::Event(event) = self.receive().await? {
                return Ok(event);
            }
        }
    }

    pub async fn respond(&mut self, id: RequestId, result: &(impl Serialize + Sync)) -> Result<()> {
        self.send(Outgoing::Reply { id, result }).await
    }

    pub async fn refuse(&mut self, id: RequestId) -> Result<()> {
        let error = Refusal { code: -32601, message: "Quittance does not support this request".into() };
        self.send::<()>(Outgoing::Refusal { id, error }).await
    }

    async fn reply(&mut self) -> Result<Box<RawValue>> {
        loop {
            match self.receive().await? {
                Incoming::Reply(id, reply) if id == self.last_id => return reply,
                Incoming::Reply(..) => {}
                Incoming::Event(event) => self.backlog.push_back(event),
            }
        }
    }

    async fn receive(&mut self) -> Result<Incoming> {
        self.incoming.recv().await.ok_or_else(|| Trouble::lost("it closed the connection"))
    }

    async fn send<T: Serialize + Sync>(&mut self, message: Outgoing<'_, T>) -> Result<()> {
        let text = serde_json::to_string(&message).map_err(Trouble::lost)?;
        let sent = async {
            self.sender.send_text_owned(text).await?;
            self.sender.flush().await
        };
        timeout(REPLY_TIMEOUT, sent).await.map_err(Trouble::lost)?.map_err(Trouble::lost)
    }
}

async fn read(mut receiver: soketto::Receiver<Compat<UnixStream>>, outlet: &mpsc::Sender<Incoming>) {
    loop {
        let mut bytes = Vec::new();
        if receiver.receive_data(&mut bytes).await.is_err() {
            return;
        }
        if let Some(incoming) = Incoming::parse(&bytes) {
            outlet.send(incoming).await.ok();
        }
    }
}

impl Incoming {
    /// Codex numbers its requests as we number ours, so only `method` tells one from a reply.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let Envelope { id, method, params, result, error } = serde_json::from_slice(bytes).ok()?;
        match (method, error) {
            (Some(method), _) => Event::parse(&method, id, params?.get()).map(Self::Event),
            (None, Some(error)) => Some(Self::Reply(id?, Err(Trouble::Refused(error.message)))),
            (None, None) => Some(Self::Reply(id?, Ok(result.unwrap_or_default()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_shares_its_number_with_a_call_is_not_taken_for_the_reply() {
        let request = br#"{"id":1,"method":"item/fileChange/requestApproval",
            "params":{"threadId":"t","turnId":"u","itemId":"i"}}"#;
        assert!(matches!(Incoming::parse(request), Some(Incoming::Event(_))));
        assert!(matches!(Incoming::parse(br#"{"id":1,"result":{}}"#), Some(Incoming::Reply(1, Ok(_)))));
    }
}
