//! What an agent says, as it is written.

use std::collections::BTreeMap;

use quittance::{
    Answer, CommandId, ErrorCode, Receipt,
    read::TranscriptItem,
    request::{CommandRef, GetCommand, GetTranscript, TaskRef},
    rpc::{Client, ClientError, methods},
};

use crate::{
    failure::Result,
    terminal::{print, prose},
};

/// Prints each of one command's agent messages once, as it grows.
pub struct Speech {
    command_id: CommandId,
    /// The turn that an answer carries on with. Its items bear the id of the command that began it.
    joined_turn: Option<String>,
    is_muted: bool,
    /// How many bytes of each message have been printed, or were there before.
    printed: BTreeMap<String, usize>,
    speaking: Option<String>,
}

impl Speech {
    pub fn new(command_id: CommandId, is_muted: bool) -> Self {
        Self { command_id, joined_turn: None, is_muted, printed: BTreeMap::new(), speaking: None }
    }

    pub async fn join_turn_of(&mut self, client: &Client, command: &CommandRef, answer: &Answer) -> Result<()> {
        let asker = CommandRef::new(command.task_id.clone(), answer.command_id.clone());
        let native = client.call::<methods::GetCommand>(&asker.into()).await?.native;
        self.joined_turn = native.and_then(|native| native.turn_id).map(Into::into);
        Ok(())
    }

    pub async fn skip_history(&mut self, client: &Client, command: &CommandRef) -> Result<()> {
        match client.call::<methods::Transcript>(&newest_page(command)).await {
            Err(ClientError::Refused(error)) if error.code == ErrorCode::NotFound => {}
            page => self
                .printed
                .extend(page?.items.into_iter().map(|item| (item.id, item.text.map_or(0, |text| text.len())))),
        }
        Ok(())
    }

    pub async fn relay(&mut self, client: &Client, command: &CommandRef) -> Result<Receipt> {
        let mut items = client.follow_transcript(&TaskRef { task_id: command.task_id.clone() }).await?;
        let request = GetCommand { wait_ms: Some(u64::MAX), ..command.clone().into() };
        let mut ended = std::pin::pin!(client.call::<methods::GetCommand>(&request));
        let receipt = loop {
            tokio::select! {
                Some(Ok(item)) = items.next() => self.hear(item)?,
                receipt = &mut ended => break receipt?,
            }
        };
        client
            .call::<methods::Transcript>(&newest_page(command))
            .await?
            .items
            .into_iter()
            .try_for_each(|item| self.hear(item))?;
        Ok(receipt)
    }

    fn hear(&mut self, item: TranscriptItem) -> Result<()> {
        let is_ours = item.command_id == self.command_id || self.joined_turn.as_deref() == Some(&item.turn_id);
        let text = item.text.filter(|_| is_ours && item.kind == "agent" && !self.is_muted).unwrap_or_default();
        let printed = self.printed.entry(item.id.clone()).or_default();
        let Some(news) = text.get(*printed..).filter(|news| !news.is_empty()) else { return Ok(()) };
        *printed = text.len();
        let is_another = self.speaking.replace(item.id.clone()).is_some_and(|last| last != item.id);
        print(&format!("{}{}", if is_another { "\n\n" } else { "" }, prose(news)))
    }

    /// A repeat, or a runner that streams nothing, has only its result to show.
    pub fn finish(&self, receipt: &Receipt) -> Result<()> {
        #[derive(serde::Deserialize)]
        struct Reply {
            #[serde(alias = "stdout")]
            text: String,
        }

        match &receipt.result {
            _ if self.speaking.is_some() => print("\n"),
            Some(result) if !self.is_muted => {
                let said = result.decode().map(|Reply { text }| text).or_else(|_| result.decode());
                let said = prose(&said.unwrap_or_else(|_| result.as_str().into()));
                print(&if said.is_empty() || said.ends_with('\n') { said } else { said + "\n" })
            }
            _ => Ok(()),
        }
    }
}

fn newest_page(command: &CommandRef) -> GetTranscript {
    GetTranscript { task_id: command.task_id.clone(), cursor: None, limit: None }
}
