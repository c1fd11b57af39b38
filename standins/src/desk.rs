//! The desk: an owner's one machine that holds their settings and queues, and times the Router.

use std::time::Duration;

use quittance_engine::{
    Clearance, Followed, Kind, Lookup, Refusal, Result, Scope, Timestamp,
    machines::{Concern, Diagram, Explorable, Machine, Moment, Step, diagram},
};
use serde::{Deserialize, Serialize};

use crate::{
    arrangements,
    coordination::{self, protocol::ContextId},
    is_default, lanes, projects,
    records::Records,
};

const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(10);

/// Its commands have the authority of whoever last saved the settings. Field names are part of the stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Desk {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) next_check_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) last_check_at: Option<Timestamp>,
    /// Whether the next plan need not wait for any window.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) force: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wakes: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) problem: Option<String>,
}

#[derive(Clone, Debug)]
pub enum DeskEvent {
    /// Something has changed that the next plan may differ by.
    Nudge,
    Wake,
    Due,
    /// A plan is carried out, and this is when the next is wanted.
    Routed(Option<Timestamp>),
    Refused(String),
}

pub struct Route;

/// The scope of the owner's desk, from that of any machine that came from it.
pub fn desk_of<'s, 'a>(scope: &'s mut Scope<'_, 'a>) -> Result<Scope<'s, 'a>> {
    let desk = scope.number_of::<Desk>(Desk::KIND)?;
    scope.of::<Desk>(desk)
}

pub fn tell(desk: &mut Scope<'_, '_>, event: &DeskEvent) -> Result<()> {
    desk.send::<Desk>(desk.machine(), event)
}

impl Machine for Desk {
    const KIND: &'static str = "desk";
    const VERSION: u32 = 1;
    const TIMER: Option<DeskEvent> = Some(DeskEvent::Due);

    type Event = DeskEvent;
    type Effect = Route;

    fn step(&self, event: &DeskEvent, Moment { now, .. }: Moment) -> std::result::Result<Step<Self>, Refusal> {
        let by = |at: Option<Timestamp>| self.next_check_at.into_iter().chain(at).min();
        let next = match event {
            DeskEvent::Nudge if by(Some(now)) == self.next_check_at => return Ok(Step::Ignored),
            DeskEvent::Nudge => Self { next_check_at: by(Some(now)), ..self.clone() },
            DeskEvent::Wake => {
                Self { next_check_at: by(Some(now)), force: true, wakes: self.wakes + 1, ..self.clone() }
            }
            DeskEvent::Due if self.next_check_at.is_none() => return Ok(Step::Ignored),
            DeskEvent::Due => {
                return Ok(Step::Moved { next: Self { next_check_at: None, ..self.clone() }, effects: vec![Route] });
            }
            DeskEvent::Routed(at) => {
                Self { next_check_at: by(*at), last_check_at: Some(now), force: false, problem: None, ..*self }
            }
            DeskEvent::Refused(why) => {
                Self { next_check_at: Some(now.plus(PAUSE_AFTER_REFUSAL)), problem: Some(why.clone()), ..*self }
            }
        };
        Ok(Step::Moved { next, effects: Vec::new() })
    }

    fn state_name(&self) -> &str {
        if self.next_check_at.is_some() { "waiting" } else { "idle" }
    }

    fn is_busy(&self) -> bool {
        true
    }

    fn cause(event: &DeskEvent) -> &'static str {
        match event {
            DeskEvent::Nudge => "news",
            DeskEvent::Wake => "wake",
            DeskEvent::Due => "timer",
            DeskEvent::Routed(_) => "commit",
            DeskEvent::Refused(_) => "refusal",
        }
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.next_check_at
    }

    fn concern(&self) -> Option<Concern> {
        self.problem.as_ref().map(|_| Concern::Stuck)
    }

    fn problem(&self) -> Option<String> {
        self.problem.clone()
    }
}

impl Kind for Desk {
    const EVENTS_ARE_DATA: bool = true;
    const TIMER_NEEDS_FULL_HOST: bool = true;

    fn perform(Route: Route, desk: &mut Scope<'_, '_>) -> Result<()> {
        lanes::drain_retired(desk)?;
        // A refused timer would not fire again before a restart.
        let owner = desk.owner_id();
        let events = desk.try_part(|desk| coordination::route(desk, ContextId::Personal(owner)))?;
        events.or_else(|refusal| tell(desk, &DeskEvent::Refused(refusal.message)))?;
        let runs = desk.try_part(|desk| {
            arrangements::sweep(desk)?;
            coordination::route(desk, ContextId::Arrangements(owner))
        })?;
        runs.or_else(|refusal| tell(desk, &DeskEvent::Refused(refusal.message)))
    }

    /// Its only commands are publications.
    fn before_launch(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        projects::clear_publication(store, command.seq)
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

impl Explorable for Desk {
    fn samples() -> Vec<Self> {
        vec![Self::default()]
    }

    fn sample_events(&self) -> Vec<DeskEvent> {
        let later = Some(Timestamp::from_unix_ms(1));
        let refused = DeskEvent::Refused("sample".into());
        vec![
            DeskEvent::Nudge,
            DeskEvent::Wake,
            DeskEvent::Due,
            DeskEvent::Routed(None),
            DeskEvent::Routed(later),
            refused,
        ]
    }
}
