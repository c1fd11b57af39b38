//! Stays with a running turn until it ends or waits for a person.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use quittance_engine::{
    Answer, Evidence, Execution, Outcome, Permission, Question, limits::QUESTIONS, machines::transcript::Item,
};
use smol_str::SmolStr;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    CodexRunner, abridge,
    connection::Connection,
    protocol::{
        calls::Joined,
        events::{Ask, Event, News, Request, RequestId, Review, ToolCall},
        items::{self, Body, ThreadItem},
    },
    questions,
    thread::{self, MOMENT, Turn},
    timeline::{self, Standing, Wanted},
    tools::ToolReply,
    trouble::{Result, Trouble},
};

/// A turn that stops without a notification is noticed within this.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How long Codex gets to send a pending request again.
const RESEND_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Watch<'a> {
    runner: &'a CodexRunner,
    execution: &'a Execution,
    codex: Connection,
    turn: Turn,
    asks: BTreeMap<RequestId, Ask>,
    /// Those that have not been taken up yet.
    calls: BTreeMap<RequestId, ToolCall>,
    running_calls: JoinSet<(RequestId, ToolReply)>,
    /// The items that were seen from their start. Text streamed for any other would lack its beginning.
    streaming: HashSet<SmolStr>,
    /// The unfinished file changes, for the questions about them.
    patches: HashMap<SmolStr, String>,
    interrupt: Interrupt,
    may_have_ended: bool,
    check_at: Instant,
}

#[derive(PartialEq)]
enum Interrupt {
    Unwanted,
    Wanted,
    Taken,
}

impl<'a> Watch<'a> {
    pub fn new(runner: &'a CodexRunner, execution: &'a Execution, codex: Connection, turn: Turn) -> Self {
        turn.observe(execution, [], false);
        Self {
            runner,
            execution,
            codex,
            turn,
            asks: BTreeMap::new(),
            calls: BTreeMap::new(),
            running_calls: JoinSet::new(),
            streaming: HashSet::new(),
            patches: HashMap::new(),
            interrupt: Interrupt::Unwanted,
            may_have_ended: false,
            check_at: Instant::now() + HEARTBEAT,
        }
    }

    /// For a turn that was joined part-way.
    pub fn catching_up(mut self, joined: Joined) -> Self {
        let turns = joined.initial_turns_page.into_iter().flat_map(|page| page.data);
        turns.flat_map(|turn| turn.items).for_each(|item| self.note_patch(&item));
        self
    }

    /// Whether the turn still waits on that question. It replies to no question and runs no tool.
    pub async fn is_asked(&mut self, question_id: &str) -> Result<bool> {
        let deadline = Instant::now() + RESEND_TIMEOUT;
        while self.request_behind(question_id).is_none() {
            let Ok(event) = timeout_at(deadline, self.codex.event()).await else { return Ok(false) };
            self.take(event?).await?;
        }
        Ok(true)
    }

    /// Gives `answer` if its question is pending. After a restart that shows that Codex has not had it yet.
    pub async fn run(mut self, answer: Option<&Answer>) -> Result<Evidence> {
        loop {
            if self.execution.is_stop_requested() {
                self.want_interrupt();
            }
            if self.interrupt == Interrupt::Unwanted {
                self.deliver(answer).await?;
                self.take_up_calls().await;
            }
            tokio::select! {
                event = self.codex.event() => self.take(event?).await?,
                Some(done) = self.running_calls.join_next() => {
                    let (id, reply) = done.map_err(Trouble::lost)?;
                    self.codex.respond(id, &reply).await?;
                    self.check_within(MOMENT);
                }
                () = self.execution.stop_requested(), if self.interrupt == Interrupt::Unwanted => {}
                () = sleep_until(self.check_at) => if let Some(evidence) = self.check().await? {
                    return Ok(evidence);
                },
            }
        }
    }

    async fn take(&mut self, event: Event) -> Result<()> {
        if !self.turn.is_subject_of(&event) {
            return Ok(());
        }
        match event.news {
            News::ItemStarted(item) => {
                self.note_patch(&item);
                self.turn.observe(self.execution, item.to_transcript(None), false);
                self.streaming.insert(item.id);
            }
            News::ItemCompleted(item) => {
                self.patches.remove(&item.id);
                self.streaming.remove(&item.id);
                self.turn.observe(self.execution, item.to_transcript(None), false);
            }
            News::Delta(kind, text) if self.streaming.contains(&text.item_id) => {
                self.execution.extend_item(text.item_id, kind.name(), &text.delta);
            }
            News::Delta(..) => {}
            // Codex's timeline does not keep these.
            News::Reviewed(Review { review_id: id, review, action }) => {
                let text = format!("{}: {}\n{}", review.status, review.rationale.unwrap_or_default(), action.as_str());
                let verdict = Item { id, position: None, kind: "verdict".into(), text: Some(text) };
                self.turn.observe(self.execution, [verdict], false);
            }
            News::StateChanged => {
                self.may_have_ended = true;
                self.check_within(Duration::ZERO);
            }
            News::Request(id, Request::Ask(ask)) => {
                self.asks.insert(id, ask);
                // Tools that run side by side ask one just after the other.
                self.check_within(MOMENT);
            }
            News::Request(id, Request::Tool(call)) => drop(self.calls.insert(id, call)),
            News::Request(id, Request::Unsupported) => self.codex.refuse(id).await?,
            News::Resolved(id) => drop((self.asks.remove(&id), self.calls.remove(&id))),
        }
        Ok(())
    }

    async fn deliver(&mut self, answer: Option<&Answer>) -> Result<()> {
        let Some(answer) = answer else { return Ok(()) };
        let Some((id, ask)) = self.request_behind(&answer.question_id).and_then(|id| self.asks.remove_entry(&id))
        else {
            return Ok(());
        };
        match questions::reply(&ask, &answer.value) {
            Some(reply) => self.codex.respond(id, &reply).await?,
            None => self.want_interrupt(),
        }
        Ok(())
    }

    async fn take_up_calls(&mut self) {
        while let Some((id, call)) = self.calls.pop_first() {
            // A call that this attempt may no longer make stays pending in Codex, for whoever has the turn next.
            if self.execution.started(self.turn.binding()).await == Permission::Proceed {
                let reply = self.runner.tools.call(self.execution, &self.turn, id, call);
                self.running_calls.spawn(async move { (id, reply.await) });
            }
        }
    }

    async fn check(&mut self) -> Result<Option<Evidence>> {
        self.check_at = Instant::now() + HEARTBEAT;
        if self.interrupt == Interrupt::Wanted && !self.may_have_ended {
            if self.turn.interrupt(&mut self.codex).await? {
                self.interrupt = Interrupt::Taken;
            }
            self.check_within(MOMENT);
            return self.look_if_inactive().await;
        }
        let waits_for_a_person =
            !self.asks.is_empty() && self.running_calls.is_empty() && self.interrupt == Interrupt::Unwanted;
        if !waits_for_a_person && !std::mem::take(&mut self.may_have_ended) {
            return self.look_if_inactive().await;
        }
        let ended = self.look().await?;
        Ok(ended.or_else(|| waits_for_a_person.then(|| Evidence::Ended(Outcome::AwaitingUser(self.questions())))))
    }

    /// As many as one command may ask. The others stay pending in Codex, and an answer's command asks them.
    fn questions(&self) -> Vec<Question> {
        let question = |(id, ask)| {
            let mut question = questions::question(questions::id(&self.turn, id), ask, &self.patches);
            if let Some(whole) = abridge::to_fit(&mut question) {
                self.turn.observe(self.execution, [whole], false);
            }
            question
        };
        self.asks.iter().take(QUESTIONS).map(question).collect()
    }

    async fn look_if_inactive(&mut self) -> Result<Option<Evidence>> {
        if thread::is_active(&mut self.codex, &self.turn.thread_id).await? { Ok(None) } else { self.look().await }
    }

    /// `None` while the turn is running.
    async fn look(&mut self) -> Result<Option<Evidence>> {
        let Turn { thread_id, id } = &self.turn;
        match timeline::look(&mut self.codex, self.execution, thread_id, Wanted::Turn(id)).await? {
            Standing::Running(_) => Ok(None),
            Standing::Lost(evidence) => Ok(Some(evidence)),
            Standing::Ended(record) => {
                self.runner.tools.forget(&self.turn).await;
                Ok(Some(record.evidence(self.execution)))
            }
        }
    }

    fn request_behind(&self, question_id: &str) -> Option<RequestId> {
        self.asks.keys().find(|id| questions::id(&self.turn, id) == question_id).copied()
    }

    fn note_patch(&mut self, item: &ThreadItem) {
        if let Body::FileChange { changes } = &item.body {
            self.patches.insert(item.id.clone(), items::describe(changes));
        }
    }

    fn want_interrupt(&mut self) {
        if self.interrupt == Interrupt::Unwanted {
            self.interrupt = Interrupt::Wanted;
            self.check_within(Duration::ZERO);
        }
    }

    fn check_within(&mut self, delay: Duration) {
        self.check_at = self.check_at.min(Instant::now() + delay);
    }
}
