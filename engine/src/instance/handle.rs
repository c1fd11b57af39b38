//! Starting, messaging and reading an instance.

use std::marker::PhantomData;

use quittance_machines::{Machine, SmolStr};

use super::{
    StateMachine,
    parking::Parking,
    stored::{Moved, Stored},
};
use crate::{Engine, Error, Result, Seq, decide::MachineAction};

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
    /// Creates it in `state` and gives it [`Event::Started`]. A repeat does nothing, and another state is a conflict.
    pub async fn start(&self, state: T) -> Result<()> {
        let action = MachineAction::start_instance(&self.id, &state)?;
        self.engine.act_on_machine(action).await.map(drop)
    }

    /// Gives it a message, once for each `key`, and returns when the transition is synced. Another message under
    /// the same key is a conflict. A message that is refused does not spend its key.
    pub async fn send(&self, key: &str, message: T::Message) -> Result<()> {
        self.engine.act_on_machine(MachineAction::send_to_instance::<T>(&self.id, key, message)?).await.map(drop)
    }

    /// Its state. If it is parked, the error says why.
    pub async fn state(&self) -> Result<T> {
        self.read(self.find().await?).await
    }

    /// Waits until its state is as `wanted`, and gives that. It is an error if it is parked or finishes otherwise.
    pub async fn until(&self, wanted: impl Fn(&T) -> bool) -> Result<T> {
        let seq = self.find().await?;
        let (mut moves, mut parkings) = (self.engine.listen::<Moved>(seq)?, self.engine.listen::<Parking>(seq)?);
        let mut state = self.read(seq).await?;
        while !wanted(&state) {
            if state.is_finished() {
                let message = format!("{} {:?} has finished as {}", T::KIND, self.id, state.state_name());
                return Err(Error::new(crate::ErrorCode::Conflict, message));
            }
            state = tokio::select! {
                biased;
                moved = moves.next() => moved?.0.decode().map_err(|error| Error::bad_request(error.to_string()))?,
                _ = parkings.next() => self.read(seq).await?,
            };
        }
        Ok(state)
    }

    async fn find(&self) -> Result<Seq> {
        let id = self.id.clone();
        self.engine.read(move |reader, owner| reader.find_machine::<Stored<T>>(owner, &id)).await
    }

    async fn read(&self, seq: Seq) -> Result<T> {
        let stored: Stored<T> = self.engine.machine_state(seq).await?;
        stored.problem().map_or_else(|| stored.read(), |why| Err(stored.refusal(format_args!("is parked: {why}"))))
    }
}
