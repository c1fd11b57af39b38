//! `reply`, `send_email` and `run_action`: asking for something to be sent outside.

use quittance_engine::{AttemptId, Engine, Error, Failure, Json, Result, Seq, machines::SmolStr, request::GetCommand};

use super::{Actor, Call, Post, Tool, actor::select, denied, read_work::work_events};
use crate::{
    Id, api,
    connections::{Access, Providers, access},
    delivery::{DeliveryRef, Drafted},
    provider::{Action, Event, Provider, REPLY, Source},
    records::encoded,
    work::WorkKind,
};

const SEND_EMAIL: &str = "send_email";
/// How long a call waits to tell the outcome of what needs no approval.
const PATIENCE_MS: u64 = 25_000;

crate::messages! {
    pub struct Reply {
        /// The recordId of the event to answer. The source's own id will do if only one event has it.
        #[serde(alias = "recordId")]
        message_id: String,
        /// The whole reply, as plain text.
        text: String,
    }

    pub struct SendEmail {
        /// The addresses that it goes to.
        to: Vec<String>,
        /// Those that get a copy.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        cc: Vec<String>,
        subject: String,
        /// The body, as plain text.
        text: String,
        /// The mailbox to send from, as list_sources gives it. It is needed only if you have several accounts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<Source>,
    }

    pub struct RunAction {
        /// The source, as list_sources gives it.
        source: Source,
        /// One of its actions.
        action: SmolStr,
        /// As that action's inputSchema declares.
        input: Json,
    }

    pub struct Standing {
        delivery_id: Id,
        state: SmolStr,
        meaning: SmolStr,
        #[serde(skip_serializing_if = "Option::is_none")]
        untrusted: Option<Failure>,
    }
}

impl Tool for Reply {
    const NAME: &'static str = REPLY;
    const DESCRIPTION: &'static str = "Answers one of this work's events where it came from. Your owner is asked to approve \
        the exact text, unless they have allowed such replies. Repeating a call sends nothing more, and tells how it stands.";
    type Output = Standing;

    fn is_offered(actor: &Actor) -> bool {
        matches!(&actor.post, Post::Work(_, work) if work.kind == WorkKind::Outside)
    }
}

impl Tool for SendEmail {
    const NAME: &'static str = SEND_EMAIL;
    const DESCRIPTION: &'static str = "Asks your owner to approve a new email, which is sent once they do. To answer a mail, \
        use reply. Repeating a call sends nothing more, and tells how it stands.";
    type Output = Standing;

    fn is_offered(actor: &Actor) -> bool {
        actor.may_send()
    }
}

impl Tool for RunAction {
    const NAME: &'static str = "run_action";
    const DESCRIPTION: &'static str = "Asks your owner to approve one of the actions that list_sources shows, such as a \
        comment. It is done once they do. Repeating a call does nothing more, and tells how it stands.";
    type Output = Standing;

    fn is_offered(actor: &Actor) -> bool {
        actor.may_send()
    }
}

impl Call for Reply {
    async fn call(self, engine: &Engine, attempt: AttemptId, actor: Actor) -> Result<Standing> {
        let Post::Work(work, _) = actor.post else { return Err(denied("only work has events to answer")) };
        let (seq, source, event) = api::read(engine, move |mut records| {
            let events = work_events(records, work)?;
            let (seq, event) = select(&events, &self.message_id)?;
            Ok((*seq, event.source.clone(), Event::clone(&*event.content(&mut records, *seq)?)))
        })
        .await?;
        let input = encoded(&std::collections::BTreeMap::from([("text", self.text)]))?;
        let action = Action { source: actor.source(Some(source))?, action: REPLY.into(), input, original: Some(event) };
        deliver(engine, attempt, action, Some(seq)).await
    }
}

impl Call for SendEmail {
    async fn call(mut self, engine: &Engine, attempt: AttemptId, actor: Actor) -> Result<Standing> {
        let providers = Providers::of(engine.provided());
        let sends_mail = |source: &Source| {
            let provider = providers.get(&source.provider_id);
            provider.is_ok_and(|provider| provider.declared().actions.iter().any(|action| action.id == SEND_EMAIL))
        };
        // Any folder of an account will do.
        let mut accounts: Vec<_> = actor.sources().into_iter().filter(sends_mail).collect();
        accounts.dedup_by(|a, b| (&a.provider_id, &a.profile) == (&b.provider_id, &b.profile));
        let source = match (self.source.take(), &accounts[..]) {
            (Some(source), _) => actor.source(Some(source))?,
            (None, [only]) => only.clone(),
            (None, []) => return Err(denied("none of your sources can send email")),
            (None, _) => {
                return Err(Error::bad_request("source is missing, and you have several accounts; see list_sources"));
            }
        };
        deliver(
            engine,
            attempt,
            Action { source, action: SEND_EMAIL.into(), input: encoded(&self)?, original: None },
            None,
        )
        .await
    }
}

impl Call for RunAction {
    async fn call(self, engine: &Engine, attempt: AttemptId, actor: Actor) -> Result<Standing> {
        let Self { source, action, input } = self;
        if action == REPLY {
            return Err(Error::bad_request("a reply needs its event; use the tool reply"));
        }
        deliver(engine, attempt, Action { source: actor.source(Some(source))?, action, input, original: None }, None)
            .await
    }
}

async fn deliver(engine: &Engine, attempt: AttemptId, action: Action, original: Option<Seq>) -> Result<Standing> {
    let Access { provider, account } = access(engine, &action.source).await?;
    let draft = provider.draft(&account, &action).await?;
    // Anything else goes before the owner anyway.
    let actor = super::actor_of(engine, attempt).await?;
    let may_be_granted =
        draft.only_to_sender && original.is_some() && actor.stand_in()?.may_reply_unasked(&action.source);
    let reviewed = (&action.source, &draft.recipients, &draft.content);
    let needs_owner =
        !(may_be_granted && super::review::is_cleared(engine, attempt, &actor, Reply::NAME, &reviewed).await?);
    let drafted = Drafted { action, original, draft, needs_owner };
    let delivery = DeliveryRef { delivery_id: engine.transact(drafted.transaction(attempt)).await? };
    let first = api::delivery(engine, delivery.clone()).await?;
    if matches!(first.state.as_str(), "queued" | "dispatching" | "started") {
        let (task_id, command_id) = (first.task_id, first.command_id);
        engine.receipt(GetCommand { task_id, command_id, wait_ms: Some(PATIENCE_MS) }).await?;
    }
    let delivery = api::delivery(engine, delivery).await?;
    let meaning = match delivery.state.as_str() {
        "awaiting_user" => {
            "It is not sent. Your owner has been asked, and it is sent if they approve. Do not wait for that."
        }
        "settled" => "The service has taken it. That does not show that anyone has received or read it.",
        "recovery_required" | "abandoned" | "lapsed" => {
            "It may or may not have been sent. Do not send it again in any way; say so."
        }
        "declined" | "cancelled" => "It was not sent, and will not be.",
        _ => "It is on its way, and its outcome is not known yet.",
    };
    Ok(Standing {
        delivery_id: delivery.delivery_id,
        state: delivery.state,
        meaning: meaning.into(),
        untrusted: delivery.error,
    })
}
