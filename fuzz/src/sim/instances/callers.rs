//! Callers who start instances and send them orders, again or with other content.

use std::fmt;

use quittance_engine::{
    Result,
    decide::{Action, Input, MachineAction},
};

use super::{
    Instance, Past,
    clerk::{Clerk, Deed, Flaw, Order},
};
use crate::sim::{
    Checked, Simulation,
    callers::{Message, user},
    ledger::{OWNERS, pick},
};

/// More at once would each get too few steps to come far.
const OPEN_INSTANCES: usize = 2;

pub(in crate::sim) enum Request {
    Start,
    Send(Order),
}

impl Instance {
    fn is_open(&self) -> bool {
        self.past.seq.is_some() && !self.past.is_closed
    }
}

impl Simulation<'_> {
    /// With enough of them open, it repeats a start.
    pub(in crate::sim) fn start_instance(&mut self, place: u8) {
        let instances = &mut self.machines.instances;
        let mut number = instances.len();
        if instances.iter().filter(|instance| instance.is_open()).count() < OPEN_INSTANCES {
            let (owner, id) = (OWNERS[usize::from(place % 2)], format!("i{number}"));
            instances.push(Instance { owner, id, sent: Vec::new(), may_be_flawed: false, past: Past::default() });
        } else {
            number = usize::from(place) % number;
        }
        self.inbox.push(Message::Instance(number, Request::Start));
    }

    /// The low bits of `place` choose the order, and the high ones the instance.
    pub(in crate::sim) fn call_instance(&mut self, place: u8, options: u8) {
        let Some(number) = pick(&self.machines.instances, place | 31, Instance::is_open) else { return };
        let instance = &mut self.machines.instances[number];
        let (timer, earlier) = (options % 2, instance.sent.iter().rev().cycle().nth(usize::from(options % 4)).copied());
        let new = |deed| Order { key: instance.sent.len(), deed };
        let order = match (place % 32, earlier) {
            _ if instance.past.seq.is_none() => return self.inbox.push(Message::Instance(number, Request::Start)),
            (0..=3, Some(earlier)) => earlier,
            (4, Some(earlier)) => Order { deed: Deed::Nothing, ..earlier },
            (5..=7, _) => new(Deed::Ask),
            (8 | 9, _) => new(Deed::CancelLatest),
            (10..=14, _) => new(Deed::SetTimer { timer, ms: 1 + u64::from(options) * 8 }),
            (15..=17, _) => new(Deed::CancelTimer { timer }),
            (18 | 19, _) => {
                new(Deed::Develop([Flaw::Refuses, Flaw::Panics, Flaw::RefusesEnds][usize::from(options % 3)]))
            }
            (20, _) => new(Deed::Botch),
            (21, _) => new(Deed::Close),
            _ => new(Deed::Run { recipe: options }),
        };
        instance.may_be_flawed |= matches!(order.deed, Deed::Develop(_));
        instance.sent.push(order);
        self.inbox.push(Message::Instance(number, Request::Send(order)));
    }

    /// The core's input for a request that is being decided. The model notes what it may now lead to.
    pub(in crate::sim) fn instance_input(&mut self, number: usize, request: &Request) -> Checked<Input> {
        let Instance { owner, id, past, .. } = &mut self.machines.instances[number];
        past.may_cancel |= matches!(request, Request::Send(Order { deed: Deed::CancelLatest | Deed::Close, .. }));
        let action = if self.host.code.is_mended { request.action::<true>(id) } else { request.action::<false>(id) };
        Ok(Input::Request { caller: user(*owner), owner: *owner, action: Action::Machine(action?) })
    }
}

impl Request {
    fn action<const IS_MENDED: bool>(&self, id: &str) -> Result<MachineAction> {
        match self {
            Self::Start => MachineAction::start_instance(id, &Clerk::<IS_MENDED>::default()),
            Self::Send(order) => {
                MachineAction::send_to_instance::<Clerk<IS_MENDED>>(id, &order.key.to_string(), *order)
            }
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => write!(f, "start"),
            Self::Send(Order { key, deed }) => write!(f, "{deed:?} under key {key}"),
        }
    }
}
