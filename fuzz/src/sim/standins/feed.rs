//! Keeps the model of stand-ins up with the change feed, and with the requests that a batch has stored.

use quittance_engine::{
    Json, Seq,
    machines::{
        Machine, SmolStr,
        command::{Command, Relation},
    },
    read::Change,
};
use quittance_standins::{
    Id,
    assessment::Assessment,
    continuation::{Continuation, ResolveProposal},
    event::EventMachine,
    intake::channel,
    work,
};

use super::{Batch, Cause, OWNER, Proposal, Record, Request, Turn};
use crate::sim::{
    Checked, Simulation,
    ledger::Number,
    machines::{Origin, command_of, seq_of, stray, subject},
    recipe::Recipe,
    world::Style,
};

impl Simulation<'_> {
    pub(in crate::sim) fn note_for_stand_ins(&mut self, change: &Change) -> Checked {
        let (seq, step) = (seq_of(change)?, &change.step);
        self.note_for_deliveries(seq, change)?;
        if change.kind == Command::KIND {
            return self.note_turns_command(seq, change);
        }
        if step.from.as_ref() != Some(&step.to) {
            self.narrator.say(format_args!("  {}:{seq} is stored as {}, by {}", change.kind, step.to, step.cause));
        }
        self.check_step_of_stand_ins(seq, change)?;
        match change.kind.as_str() {
            EventMachine::KIND => self.note_event(seq, change),
            Assessment::KIND => self.note_batch(seq, change),
            work::Work::KIND => self.note_work(seq, change),
            Continuation::KIND => self.note_proposal(seq, change)?,
            _ => {}
        }
        Ok(())
    }

    fn note_event(&mut self, seq: Seq, Change { step, .. }: &Change) {
        let (past, news) = (&mut self.machines.office.past, &mut self.machines.office.news);
        let record = past.events.entry(seq).or_default();
        let before = std::mem::replace(&mut record.state, step.to.clone());
        news.changed.insert(seq);
        match step.cause.as_str() {
            "created" => news.stored.push(seq),
            "assess" => {
                record.batch = past.batches.keys().next_back().copied();
                news.taken.push((seq, before));
            }
            "handle" => news.taken.push((seq, before)),
            "return" => record.due = self.clock.wall,
            // The refusal of its turn follows, and is checked then.
            "cancel" if news.taken.iter().any(|(taken, _)| *taken == seq) => {}
            "cancel" => {
                let turns = past.turns.iter().filter(|(_, turn)| before == "handled" && turn.events.contains(&seq));
                news.cancelled.push((seq, turns.max_by_key(|(_, turn)| turn.seq).map(|(number, _)| *number)));
            }
            _ => {}
        }
    }

    fn note_batch(&mut self, seq: Seq, change: &Change) {
        let (office, step) = (&mut self.machines.office, &change.step);
        let new = || Batch { role: subject(change, "roleId").into(), ..Batch::default() };
        let batch = office.past.batches.entry(seq).or_insert_with(new);
        batch.state = step.to.clone();
        batch.is_stale |= step.cause == "settings";
        batch.is_checked |= step.cause == "check" && office.deciding.iter().any(|it| matches!(it, Request::Check));
        self.hand_over_events(&step.cause);
    }

    fn note_work(&mut self, seq: Seq, change: &Change) {
        let (past, step) = (&mut self.machines.office.past, &change.step);
        let (work, task) = (past.works.entry(seq).or_default(), subject(change, "taskId"));
        (work.role, work.state) = (subject(change, "roleId").into(), step.to.clone());
        work.task = (!task.is_empty()).then(|| task.into());
        for turn in past.turns.values_mut().filter(|turn| turn.of == seq && step.cause == "cancel") {
            // The work follows such a command only from its launch.
            (turn.is_stopped, turn.was_barred) = (turn.cause != Cause::Direct, true);
        }
        self.hand_over_events(&step.cause);
    }

    fn note_proposal(&mut self, seq: Seq, change: &Change) -> Checked {
        let (office, step) = (&mut self.machines.office, &change.step);
        let conversation = Id(subject(change, "workId").into()).seq::<work::Work>().ok_or_else(|| stray(change))?;
        let asked_in = office.past.works.get(&conversation).ok_or_else(|| stray(change))?.serving;
        let new = Proposal { conversation, asked_in, state: SmolStr::default() };
        let before = std::mem::replace(&mut office.past.proposals.entry(seq).or_insert(new).state, step.to.clone());
        if step.cause == "confirm" {
            office.news.confirmed = Some(seq);
        } else if before == "saved" && step.cause == "receipt" {
            let turn = office.news.submitted.and_then(|number| office.past.turns.get_mut(&number));
            turn.ok_or_else(|| stray(change))?.cause = Cause::Continuation(seq);
        }
        Ok(())
    }

    /// The events that have just been taken go with the command that has just been submitted, unless it was refused.
    fn hand_over_events(&mut self, cause: &str) {
        let (past, news) = (&mut self.machines.office.past, &mut self.machines.office.news);
        if !matches!(cause, "submit" | "turn" | "refuse") {
            return;
        }
        let taken = std::mem::take(&mut news.taken);
        let Some((number, turn)) = news.submitted.and_then(|number| Some((number, past.turns.get_mut(&number)?)))
        else {
            return;
        };
        if cause != "refuse" {
            let restored_at_ms = self.host.store.restored_at_ms();
            let is_from_before = |(seq, state): &(Seq, SmolStr)| {
                state == "pending" && restored_at_ms.is_some_and(|ms| past.events[seq].due.unix_ms() <= ms)
            };
            self.ledger.commands[number].held = turn.cause != Cause::Owner && taken.iter().any(is_from_before);
            turn.events = taken.into_iter().map(|(seq, _)| seq).collect();
        }
    }

    fn note_turns_command(&mut self, seq: Seq, change: &Change) -> Checked {
        let ids = command_of(change);
        if change.step.from.is_some() {
            let number = self.ledger.named(OWNER, &ids).filter(|_| change.step.cause == "dispatch");
            if let Some((work, turn)) = number.and_then(|number| self.turn_of(number)).map(|turn| (turn.of, turn.seq)) {
                self.machines.office.past.works.entry(work).and_modify(|work| work.serving = turn);
            }
            return Ok(());
        }
        let command: Command = self.host.reader.machine_state(OWNER, seq)?;
        let Some(origin) = command.accepted.origin.as_ref().filter(|_| command.relation() != Some(Relation::Answers))
        else {
            return Ok(());
        };
        let past = &self.machines.office.past;
        let role_in = |work: Seq| past.works.get(&work).map(|work| work.role.clone());
        let (cause, role) = match origin.kind.as_str() {
            Assessment::KIND => (Cause::Batch, past.batches.get(&origin.seq).map(|batch| batch.role.clone())),
            Continuation::KIND => {
                (Cause::Question, past.proposals.get(&origin.seq).and_then(|it| role_in(it.conversation)))
            }
            work::Work::KIND if !ids.command_id.as_str().starts_with("turn:") => (Cause::Direct, role_in(origin.seq)),
            work::Work::KIND if command.accepted.policy.automatic => (Cause::Automatic, role_in(origin.seq)),
            work::Work::KIND => (Cause::Owner, role_in(origin.seq)),
            _ => return Ok(()),
        };
        let style = Style::ALL.into_iter().find(|style| style.runtime() == command.accepted.runtime);
        let recipe = style.map_or(Recipe::QUESTION, |style| Recipe { style, options: 0 });
        let number = match cause {
            Cause::Direct => self.ledger.named(OWNER, &ids).ok_or_else(|| stray(change))?,
            _ => self.adopt(OWNER, ids, Origin::StandIn, recipe, Json::null()),
        };
        let (role, of, events) = (role.ok_or_else(|| stray(change))?, origin.seq, Vec::new());
        let turn = Turn { seq, role, of, cause, events, is_stopped: false, was_barred: false };
        self.machines.office.past.turns.insert(number, turn);
        self.machines.office.news.submitted = Some(number);
        Ok(())
    }

    /// Works out from the requests alone what the settings are now, and which records there should be.
    pub(in crate::sim) fn note_requests_to_stand_ins(&mut self) -> Checked {
        let (mut confirmation, now) = (self.confirmation()?, self.clock.wall);
        let (office, mut expected) = (&mut self.machines.office, Vec::<(SmolStr, Record)>::new());
        for place in 0..=office.deciding.len() {
            if let Some((_, proposed)) = confirmation.take_if(|(before, _)| *before == place) {
                office.past.take_in_settings(proposed, now);
            }
            match office.deciding.get(place) {
                Some(Request::Save(settings)) if settings.version == office.past.settings.version => {
                    office.past.take_in_settings(settings.as_ref().clone(), now);
                }
                Some(Request::Push(number, page)) => {
                    let (intake, records) = office.past.take_in(&channel(page.source.id.clone()), &page.events, now);
                    office.intakes.insert(*number, intake);
                    expected.extend(records);
                }
                _ => {}
            }
        }
        self.check_records(expected)?;
        let past = &self.machines.office.past;
        let barred: Vec<Number> =
            past.turns.iter().filter(|(_, it)| past.bar(it).is_some()).map(|(it, _)| *it).collect();
        for number in barred {
            self.machines.office.past.turns.entry(number).and_modify(|turn| turn.was_barred = true);
        }
        Ok(())
    }

    /// The settings that the owner has confirmed in this batch, and how many of its requests came before that.
    fn confirmation(&self) -> Checked<Option<(usize, quittance_standins::settings::Settings)>> {
        let Some(proposal) = self.machines.office.news.confirmed else { return Ok(None) };
        let yes = ResolveProposal { proposal_id: Id::of::<Continuation>(proposal), accept: true };
        let answer = yes.answer()?;
        let says_yes = |(_, number): &&(usize, Number)| {
            let request = &self.ledger.commands[*number].request;
            (&request.task_id, &request.answer) == (&answer.task_id, &answer.answer)
        };
        let place = self.machines.office.answering.iter().find(says_yes).map(|(place, _)| *place);
        Ok(place.zip(self.look(|records| yes.read(records))?.settings))
    }
}

impl super::Past {
    /// Why a turn that has not begun may not.
    pub fn bar(&self, turn: &Turn) -> Option<&'static str> {
        let is_routed = |seq| self.policy_of(&self.events[seq]).is_some_and(|policy| policy.automatic);
        let is_newer = |other: &Turn, proposal: Seq| {
            let is_owners = matches!(other.cause, Cause::Owner | Cause::Direct);
            is_owners && other.of == turn.of && other.seq > self.proposals[&proposal].asked_in
        };
        Some(match turn.cause {
            _ if turn.is_stopped => "its work was cancelled",
            Cause::Question if self.proposals[&turn.of].state != "proposed" => "its proposal is closed",
            _ if self.settings.stand_in(&turn.role).is_err() => "its stand-in is gone",
            Cause::Batch if self.batches[&turn.of].is_stale => "the settings have changed",
            Cause::Batch | Cause::Automatic if !turn.events.iter().all(is_routed) => {
                "a connection has ended, or is not automatic"
            }
            Cause::Continuation(proposal) if self.turns.values().any(|other| is_newer(other, proposal)) => {
                "its owner has sent a newer message"
            }
            _ => return None,
        })
    }
}
