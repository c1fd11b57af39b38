//! `notify`: a message for the owner that needs no work.

use quittance_engine::{Error, Result, Scope};

use super::{Actor, Change, Tool};
use crate::work::{self, Message, MessageKind};

crate::messages! {
    pub struct Notify {
        /// What your owner should know.
        text: String,
    }

    pub struct Notified {
        notified: bool,
    }
}

impl Tool for Notify {
    const NAME: &'static str = "notify";
    const DESCRIPTION: &'static str =
        "Leaves a short message for your owner in your conversation with them. It starts no work.";
    type Output = Notified;

    fn is_offered(actor: &Actor) -> bool {
        !actor.is_set_apart()
    }
}

impl Change for Notify {
    fn apply(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<Notified> {
        if self.text.trim().is_empty() {
            return Err(Error::bad_request("text is empty"));
        }
        let message =
            Message { from: Some(actor.id()), ..Message::new(MessageKind::Notice, &self.text, desk.lookup().now()) };
        work::note(desk, &actor.role, message).map(|()| Notified { notified: true })
    }
}
