//! Instances for whoever drives the [core](crate::decide::Core) without an [`Engine`](crate::Engine).

use super::{
    Event, StateMachine,
    stored::{Input, Stored},
};
use crate::{
    Address, Catalog, Error, Identity, Json, OwnerId, Result, Seq, decide::MachineAction, limits::check_input,
    read::Reader,
};

impl Catalog {
    /// Makes a state machine known, if it is not yet.
    pub fn add_machine<T: StateMachine>(&mut self) -> Result<()> {
        self.add_kind::<Stored<T>>()
    }
}

impl MachineAction {
    /// [`Instance::start`](super::Instance::start) as the core takes it.
    pub fn start_instance<T: StateMachine>(id: &str, state: &T) -> Result<Self> {
        let (identity, instance) = Stored::new(id, state)?;
        Ok(Self::start_once(Some(identity), instance, Input::Offer(Event::Started)))
    }

    /// [`Instance::send`](super::Instance::send) as the core takes it.
    pub fn send_to_instance<T: StateMachine>(id: &str, key: &str, message: T::Message) -> Result<Self> {
        let json =
            Json::encode(&message).map_err(|error| Error::bad_request(format!("the message is not JSON: {error}")))?;
        let identity = Identity { name: key.into(), fingerprint: check_input("the message", &T::KIND.into(), &json)? };
        let (address, input) = (Address::Name(id.into()), Input::Offer(Event::Message(message)));
        Ok(Self::signal_once::<Stored<T>>(address, Some(identity), input).weighing(json.as_str().len()))
    }
}

impl Reader {
    /// The state of the instance with that number, even if it is parked.
    pub fn instance_state<T: StateMachine>(&self, owner: OwnerId, seq: Seq) -> Result<T> {
        self.machine_state::<Stored<T>>(owner, seq)?.read()
    }
}
