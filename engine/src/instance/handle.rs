//! Starting, messaging, reading and rescuing an instance.

use std::marker::PhantomData;

use quittance_machines::{Machine, SmolStr};

use super::{
    Parking, StateMachine,
    parking::{Halted, KEPT},
    stored::{Input, Moved, Stored},
};
use crate::{Address, Engine, Error, PARKED, Result, Seq, decide::MachineAction};

/// A handle on the instance of `T` with one id. It need not exist yet.
pub struct Instance<T> {
    engine: Engine,
    id: SmolStr,
    kind: PhantomData<fn() -> T>,
}

impl Engine {
    /// The instance with this id, of a machine that was [registered](crate::Builder::machine).
    pub fn instance<T: StateMachine>(&self, id: &str) -> Instance<T> {
        Instance { engine: self.clone(), id: id.into(), kind: PhantomData }
    }
}

impl<T: StateMachine> Instance<T> {
    /// Creates it in `state` and gives it [`Started`](super::Event::Started). A repeat does nothing, and
    /// another state is a conflict.
    pub async fn start(&self, state: T) -> Result<()> {
        let action = MachineAction::start_instance(&self.id, &state)?;
        self.engine.act_on_machine(action).await.map(drop)
    }

    /// Gives it a message, once for each `key`, and returns when the transition is synced. Another message under
    /// the same key is a conflict. A message that is refused does not spend its key.
    pub async fn send(&self, key: &str, message: T::Message) -> Result<()> {
        self.engine.act_on_machine(MachineAction::send_to_instance::<T>(&self.id, key, message)?).await.map(drop)
    }

    /// Its state. If it is parked, abandoned or pruned, the error says so.
    pub async fn state(&self) -> Result<T> {
        self.read(self.find().await?).await
    }

    /// The name of its state, which outlasts pruning. It may also be `parked` or `abandoned`.
    pub async fn state_name(&self) -> Result<String> {
        let stored: Stored<T> = self.engine.machine_state(self.find().await?).await?;
        Ok(if stored.parking(None).is_some() { PARKED } else { stored.state_name() }.into())
    }

    /// Waits until its state is as `wanted`, and gives that. It is an error if it halts or finishes otherwise.
    pub async fn until(&self, wanted: impl Fn(&T) -> bool) -> Result<T> {
        let seq = self.find().await?;
        let (mut moves, mut halts) = (self.engine.listen::<Moved>(seq)?, self.engine.listen::<Halted>(seq)?);
        let mut state = self.read(seq).await?;
        while !wanted(&state) {
            if state.is_finished() {
                let message = format!("{} {:?} has finished as {}", T::KIND, self.id, state.state_name());
                return Err(Error::new(crate::ErrorCode::Conflict, message));
            }
            state = tokio::select! {
                biased;
                moved = moves.next() => moved?.0.decode().map_err(|error| Error::bad_request(error.to_string()))?,
                _ = halts.next() => self.read(seq).await?,
            };
        }
        Ok(state)
    }

    /// Why it is parked and on what, or `None` if it is not.
    pub async fn parking(&self) -> Result<Option<Parking<T::Message>>> {
        let seq = self.find().await?;
        // The record first: if it moves before the row is read, its mark is stale and a skip is refused.
        let stored: Stored<T> = self.engine.machine_state(seq).await?;
        let Some(first) = stored.parked.as_ref().map(|parked| parked.first) else { return Ok(stored.parking(None)) };
        let oldest = self.engine.read(move |reader, owner| reader.rows((owner, seq), &KEPT, first, 1)).await?;
        Ok(stored.parking(oldest.first().map(|(_, (_, event))| event)))
    }

    /// Gives a parked instance its events again, as a start of the engine does. Returns `None` if it is now free.
    pub async fn retry(&self) -> Result<Option<Parking<T::Message>>> {
        self.give(Input::Retry).await?;
        self.parking().await
    }

    /// Drops the event that `parking` shows it stuck on, notes that in its history, and retries the rest. It is a
    /// conflict if the instance has been retried or has moved since, so a repeat never drops a second event.
    pub async fn skip(&self, parking: Parking<T::Message>) -> Result<Option<Parking<T::Message>>> {
        self.give(Input::Skip(parking)).await?;
        self.parking().await
    }

    /// Finishes it as `abandoned`, parked or not, without running its code. Its timers and questions are withdrawn,
    /// the events that it kept are never delivered, and its commands run on.
    pub async fn abandon(&self) -> Result<()> {
        self.give(Input::Abandon).await
    }

    async fn give(&self, input: Input<T::Message>) -> Result<()> {
        let action = MachineAction::signal_once::<Stored<T>>(Address::Name(self.id.clone()), None, input);
        self.engine.act_on_machine(action).await.map(drop)
    }

    async fn find(&self) -> Result<Seq> {
        let id = self.id.clone();
        self.engine.read(move |reader, owner| reader.find_machine::<Stored<T>>(owner, &id)).await
    }

    async fn read(&self, seq: Seq) -> Result<T> {
        self.engine.machine_state::<Stored<T>>(seq).await?.current()
    }
}
