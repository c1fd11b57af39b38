//! The simulated process: it carries the core's inputs and outputs as the real driver does, and dies.

use std::{sync::Arc, time::Duration};

use quittance_engine::{
    Catalog, Evidence,
    decide::{Core, Effect, Input, Now, Reply},
    read::Reader,
};
use quittance_store::{Incarnation, Store};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{
    Checked, Simulation, callers::Message, catalog::Code, invariants::check_last_effects, machines::Origin,
    narrator::IDLE_BATCH, step::Crash, workflows::is_pass, world::Style,
};
use crate::disk::{Disk, Life};

pub(super) struct Host {
    pub code: Code,
    pub catalog: Arc<Catalog>,
    pub store: Arc<Store>,
    pub reader: Reader,
    /// When the core next wants to decide, on the monotonic clock.
    pub deadline: Option<Duration>,
    core: Core,
    disk: Disk,
    life: Arc<Life>,
    rng: Xoshiro256PlusPlus,
}

impl Host {
    pub fn new(code: Code) -> Checked<Self> {
        Self::open(Disk::formatted(Incarnation(1))?, code, Xoshiro256PlusPlus::seed_from_u64(0))
    }

    fn open(disk: Disk, code: Code, rng: Xoshiro256PlusPlus) -> Checked<Self> {
        disk.plan(None);
        let (store, life) = disk.open()?;
        let (store, catalog) = (Arc::new(store), code.catalog()?);
        let core = Core::open(Arc::clone(&store), Arc::clone(&catalog))?;
        Ok(Self { code, catalog, store, reader: core.reader(), deadline: Some(Duration::ZERO), core, disk, life, rng })
    }
}

impl Simulation<'_> {
    pub(super) fn commit(&mut self, delay: u8, crash: Option<Crash>) -> Checked {
        if matches!(crash, Some(Crash::BeforeDeciding)) {
            return self.crash(format_args!("between two batches"));
        }
        let mut position = 0..;
        let batch: Vec<_> = self
            .inbox
            .extract_if(.., |_| position.next().is_some_and(|bit| bit >= 8 || delay & 1 << bit == 0))
            .collect();
        if batch.iter().any(|message| matches!(message, Message::Prune)) {
            self.follow_feeds()?;
        }
        self.operator.forcing.clear();
        let mut inputs: Vec<_> = batch.iter().map(|message| self.input_for(message)).collect::<Checked<_>>()?;
        let is_last = crash == Some(Crash::Orderly);
        inputs.extend(is_last.then_some(Input::Drain));
        if self.narrator.is_listening() {
            let messages: Vec<_> = batch.iter().map(|message| self.describe(message).to_string()).collect();
            let line = if messages.is_empty() { IDLE_BATCH.into() } else { format!("batch: {}", messages.join("; ")) };
            self.narrator.say(format_args!("{line}"));
        }

        let host = &mut self.host;
        let writes =
            host.core.decide(inputs, Now { wall: self.clock.wall, monotonic: self.clock.monotonic }, &mut host.rng)?;
        let fault = if let Some(Crash::InCommit(fault)) = crash { Some(fault) } else { None };
        host.disk.plan(fault.map(|fault| (0, fault)));
        let written = host.store.commit(writes);
        let output = host.core.committed(written);
        // An empty batch never reaches the disk, so it cannot fail.
        if let Some(fault) = fault.filter(|_| host.life.failed.initialized()) {
            self.check_nothing_is_revealed(fault, output.is_ok())?;
            return self.crash(format_args!("as the commit {fault}"));
        }
        let output = output?;
        host.deadline = output.deadline;
        if is_last {
            check_last_effects(&output.effects)?;
        }

        self.compare_with_disk()?;
        self.check_no_slot_is_idle()?;
        let survivors = if let Some(Crash::AfterEffects(count)) = crash { usize::from(count) } else { usize::MAX };
        let effects = output.effects.len();
        output.effects.into_iter().take(survivors).try_for_each(|effect| self.perform(effect))?;
        if survivors < usize::from(u8::MAX) {
            return match survivors < effects {
                true => self.crash(format_args!("after the commit and {survivors} of its {effects} effects")),
                false => self.crash(format_args!("before the replies")),
            };
        }
        for (message, reply) in batch.iter().zip(output.replies) {
            self.check_reply(message, &reply)?;
            if let Message::Pass(attempt, word) = message {
                self.answer_pass(*attempt, word, &reply)?;
            } else if let Message::Report { attempt, evidence, .. } = message
                && self.is_workers(*attempt)
            {
                self.answer_worker(*attempt, evidence, &reply)?;
            } else if let Message::Report { attempt, evidence: Evidence::Running(_), is_echo } = message {
                let permission = if let Ok(Reply::Report(permission)) = reply { Some(permission) } else { None };
                self.world.acknowledge(*attempt, permission, *is_echo);
            }
        }
        match crash {
            Some(Crash::Orderly) => self.crash(format_args!("by an orderly stop")),
            Some(_) => self.crash(format_args!("after the replies")),
            None => {
                self.watch_machines();
                Ok(())
            }
        }
    }

    fn perform(&mut self, effect: Effect) -> Checked {
        match effect {
            Effect::Run(attempt, launch) if is_pass(&attempt) => self.launch_pass(attempt, &launch)?,
            Effect::Attend(attempt) if is_pass(&attempt) => self.attend_pass(&attempt),
            Effect::Announce(owner, machine, notice) => self.announce_to_passes(owner, machine, notice),
            Effect::Run(attempt, launch) => {
                let number = self.check_is_durable(attempt.id)?;
                self.narrator
                    .say(format_args!("  c{number} attempt {} is handed to its runner", attempt.id.generation));
                self.check_launch(number, attempt.id, &launch)?;
                if self.ledger.commands[number].origin == Some(Origin::StandIn) {
                    self.brief_agent(number, &attempt, &launch)?;
                }
                if self.ledger.commands[number].style == Style::Courier {
                    self.check_may_send(number, attempt.id)?;
                }
                self.world.hand_over(&attempt, number, self.ledger.commands[number].style);
            }
            Effect::Attend(attempt) => {
                if let Some(number) = self.ledger.number_of(attempt.id.command) {
                    self.world.attend(&attempt, number, self.ledger.commands[number].style);
                }
            }
            Effect::Deliver(poll, attempt, launch) => {
                self.check_delivery(poll, attempt.id)?;
                self.perform(Effect::Run(attempt, launch))?;
            }
            // The simulated turns that ask have ended, so there is nothing to interrupt.
            Effect::Withdraw(_) => {}
            Effect::Release(_, attempt) => {
                self.check_release(attempt)?;
                self.world.jobs.get_mut(&attempt).into_iter().for_each(|job| job.is_forgotten |= !job.is_live());
            }
        }
        Ok(())
    }

    pub(super) fn crash(&mut self, when: std::fmt::Arguments<'_>) -> Checked {
        self.narrator.say(format_args!("CRASH {when}"));
        self.tally.recoveries += 1;
        self.restart_on(self.host.disk.clone())?;
        self.compare_with_disk()
    }

    fn restart_on(&mut self, disk: Disk) -> Checked {
        self.inbox.clear();
        self.world.host_died();
        self.passes.host_died();
        self.clock.monotonic = Duration::ZERO;
        self.host = Host::open(disk, self.code, self.host.rng.clone())?;
        Ok(())
    }

    pub(super) fn back_up(&mut self) -> Checked {
        self.narrator.say(format_args!("a backup is taken"));
        let (bytes, _) = self.backup.insert((Vec::new(), self.machines.clone()));
        self.host.store.back_up(bytes, self.clock.wall.unix_ms())?;
        Ok(())
    }

    pub(super) fn restore(&mut self) -> Checked {
        let Some((backup, machines)) = self.backup.take() else { return Ok(()) };
        self.follow_feeds()?;
        self.narrator.say(format_args!("the backup is restored"));
        let (disk, incarnation) = (Disk::default(), Incarnation(self.host.store.incarnation().0 + 1));
        Store::restore(
            backup.as_slice(),
            disk.backend().0,
            Disk::key(),
            incarnation,
            self.clock.wall.unix_ms(),
            &Default::default(),
        )?;
        self.restart_on(disk)?;
        self.world.jobs.clear();
        (self.passes, self.operator) = Default::default();
        self.machines.rewind_to(machines);
        self.rewind_ledger()
    }
}
