//! Owners who create, change, pause, delete and prod arrangements.

use std::num::NonZeroU64;

use quittance_engine::{
    Json, Timestamp,
    decide::{Action, Input},
};
use quittance_workflows::arrangement::protocol::{
    Automation, Backfill, CatchUp, CommandTemplate, DeleteAutomation, Overlap, RunNow, Schedule, Toggle,
};

use super::{Arrangement, Past, Sort, stand_ins::Setup};
use crate::sim::{
    Checked, Simulation,
    callers::{Message, user},
    ledger::{OWNERS, pick},
    recipe::Recipe,
};

/// More would each get too few steps to come far.
const ARRANGEMENTS: usize = 2;
const BACKFILL_MS: u64 = 7000;

/// The bytes choose a definition.
#[derive(Clone, Copy, Debug)]
pub(in crate::sim) enum Request {
    Create(u8),
    Update(u8),
    Pause,
    Resume,
    Delete,
    RunNow(u8),
    Backfill,
    SetUp(Setup),
}

impl Simulation<'_> {
    /// With enough of them, it creates one again.
    pub(in crate::sim) fn start_arrangement(&mut self, place: u8, options: u8) {
        use Overlap::{Allow, CancelEarlier, QueueAll, QueueOne, Skip};
        let arrangements = &mut self.machines.arrangements;
        let number =
            if arrangements.len() < ARRANGEMENTS { arrangements.len() } else { usize::from(place) % ARRANGEMENTS };
        if number == arrangements.len() {
            let sort = match (place & 0x40, options >> 6) {
                (0, _) => Sort::Plain,
                (_, 3) => Sort::CalendarEntry,
                _ => Sort::StandIns,
            };
            let overlap = [Skip, QueueOne, QueueAll, CancelEarlier, Allow][usize::from(options % 5)];
            let overlap = if sort == Sort::CalendarEntry { Allow } else { overlap };
            let (owner, recipe) = (OWNERS[usize::from(place >> 7)], Recipe::from_byte(place));
            self.narrator
                .say(format_args!("a{number} is an arrangement of user {owner}: {sort:?}, {recipe}, {overlap:?}"));
            let (id, past) = (format!("a{number}"), Past::default());
            arrangements.push(Arrangement { owner, id, recipe, overlap, sort, was_deserted: false, past });
        }
        self.set_up_stand_in(number, Setup::Enabled);
        self.inbox.push(Message::Arrangement(number, Request::Create(options)));
    }

    pub(in crate::sim) fn call_arrangement(&mut self, place: u8, options: u8) {
        let Some(number) = pick(&self.machines.arrangements, place >> 4, |_| true) else { return };
        let has_stand_in = self.machines.arrangements[number].sort != Sort::Plain;
        let request = match place % 16 {
            0..=11 if !self.machines.arrangements[number].past.exists() => {
                self.set_up_stand_in(number, Setup::Enabled);
                Request::Create(options)
            }
            7 | 8 if has_stand_in => Request::SetUp(Setup::from_byte(options)),
            0 | 1 => Request::Update(options),
            2 | 3 => Request::Pause,
            4..=8 => Request::Resume,
            9..=12 => Request::RunNow(options % 16),
            13 | 14 => Request::Backfill,
            _ => Request::Delete,
        };
        self.inbox.push(Message::Arrangement(number, request));
    }

    fn set_up_stand_in(&mut self, number: usize, setup: Setup) {
        let has_stand_in = self.machines.arrangements[number].sort != Sort::Plain;
        self.inbox.extend(has_stand_in.then_some(Message::Arrangement(number, Request::SetUp(setup))));
    }

    pub(in crate::sim) fn arrangement_input(&mut self, number: usize, request: Request) -> Checked<Input> {
        let (arrangement, now) = (&mut self.machines.arrangements[number], self.clock.wall);
        let (caller, automation_id) = (user(arrangement.owner), arrangement.id.as_str().into());
        let action = match request {
            Request::SetUp(setup) => Ok(arrangement.set_up(setup, &self.host.reader)?),
            Request::Create(options) => arrangement.definition(options, now).create(),
            Request::Update(options) => arrangement.definition(options, now).update(),
            Request::Pause => Toggle { automation_id, enabled: false, expected_version: None }.action(&caller),
            Request::Resume => Toggle { automation_id, enabled: true, expected_version: None }.action(&caller),
            Request::Delete => DeleteAutomation { automation_id, expected_version: None }.action(),
            Request::RunNow(id) => {
                RunNow { automation_id, request_id: id.to_string().into(), overlap: None }.action(&caller)
            }
            Request::Backfill => {
                let from = Timestamp::from_unix_ms(now.unix_ms().saturating_sub(BACKFILL_MS));
                Backfill { automation_id, from, to: now, request_id: None }.action(&caller)
            }
        };
        Ok(Input::Request { caller, owner: arrangement.owner, action: Action::Machine(action?) })
    }

    /// A schedule never ends of itself, and nor does the run of a calendar that is not automatic.
    pub(in crate::sim) fn pause_arrangements(&mut self) {
        let ticking = self.machines.arrangements.iter().enumerate().filter(|(_, it)| it.past.is_ticking());
        self.inbox.extend(ticking.map(|(number, _)| Message::Arrangement(number, Request::Pause)));
        for number in 0..self.machines.arrangements.len() {
            if self.machines.arrangements[number].past.runs.iter().any(|run| run.event.as_deref() == Some("pending")) {
                self.set_up_stand_in(number, Setup::Enabled);
            }
        }
    }
}

impl Arrangement {
    fn definition(&self, options: u8, now: Timestamp) -> Automation {
        let schedule = match options % 4 {
            0 => Schedule::every_seconds(3),
            1 => Schedule::cron("*/2 * * * * *"),
            2 => Schedule::cron("*/5 * * * * *"),
            _ => Schedule::OneTime { execute_at: now.plus_ms(2000) },
        };
        let (catch_up, window_ms) = [(CatchUp::One, 0), (CatchUp::One, 4000), (CatchUp::None, 0), (CatchUp::All, 8000)]
            [usize::from(options >> 2 & 3)];
        let command = CommandTemplate {
            task_id: options.is_multiple_of(3).then(|| self.id.as_str().into()),
            idempotent: self.recipe.is_idempotent(),
            retry: self.recipe.retry(),
            timeout_ms: self.recipe.timeout_ms(),
            ..CommandTemplate::new(self.recipe.style.runtime(), Json::string(&self.id))
        };
        let (id, plain) = (self.id.as_str(), Automation::new(self.id.as_str(), schedule.clone(), command));
        let blank = match self.sort {
            Sort::Plain => plain,
            Sort::StandIns => Automation { role_id: Some(id.into()), ..plain },
            Sort::CalendarEntry => Automation::calendar(id, schedule, id, "It is time."),
        };
        Automation {
            overlap: self.overlap,
            catch_up,
            catch_up_window_ms: NonZeroU64::new(window_ms),
            jitter_ms: NonZeroU64::new(1500).filter(|_| options & 0x10 != 0),
            hold_on_unknown: options & 0x20 != 0,
            pause_on_failure: options & 0xc0 == 0xc0,
            ..blank
        }
    }
}
