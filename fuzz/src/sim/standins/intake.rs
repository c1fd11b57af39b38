//! Sources that give events, again and again, and the records that those should make.

use quittance_engine::{Timestamp, machines::SmolStr};
use quittance_standins::{
    intake::{Channel, Intake, Push},
    provider::{Event, Source},
    settings::Connection,
};

use super::{Office, Past, Record, Request, settings::CHANNELS};

/// More than one row of a lane holds.
const FLOOD: u8 = 70;

/// What makes two events of one stand-in's the same.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Identity {
    Message(Source, SmolStr),
    /// Of an object, whichever of the account's sources saw it.
    Version(SmolStr, SmolStr),
}

impl Office {
    pub(super) fn page(&mut self, place: u8, sorts: u8, now: Timestamp) -> Request {
        let id = CHANNELS[usize::from(place % 2)];
        let is_direct = |it: &Connection| it.id == id && it.policy.immediate == Some(true);
        let is_flood = place >= 254 && !self.past.settings.stand_ins().any(|it| it.connections.iter().any(is_direct));
        let count = if is_flood { FLOOD } else { 1 + place / 2 % 2 };
        let sort = |index: u8| if is_flood { 0 } else { sorts >> (4 * index) & 15 };
        let events = (0..count).map(|index| self.event(sort(index), place >> 2, now)).collect();
        self.pages += 1;
        Request::Push(self.pages, Push { source: Channel { id: id.into() }, events })
    }

    fn event(&mut self, sort: u8, choice: u8, now: Timestamp) -> Event {
        let earlier = self.given.iter().rev().cycle().nth(usize::from(choice % 8));
        let new = Event::new(format!("e{}", self.given.len()), "Text.", now.plus_ms(1));
        let event = match (sort, earlier) {
            (5..=7, Some(earlier)) => return earlier.clone(),
            (8..=10, Some(earlier)) => Event { quoted_message_id: Some(earlier.id.clone()), ..new },
            (11 | 12, _) => Event { topic_id: Some("topic".into()), ..new },
            (13 | 14, _) => {
                let version = Some((choice % 4).to_string().into());
                Event { id: "document".into(), object_id: Some("document".into()), version, ..new }
            }
            (15, _) => Event { at: Timestamp::from_unix_ms(now.unix_ms().saturating_sub(3000)), ..new },
            _ => new,
        };
        self.given.push(event.clone());
        event
    }
}

impl Past {
    /// What a page should be answered with, and the records that it should make, each with its event's id.
    pub fn take_in(&mut self, source: &Source, events: &[Event], now: Timestamp) -> (Intake, Vec<(SmolStr, Record)>) {
        let (mut intake, mut records) = (Intake::default(), Vec::new());
        for (link, &spell) in self.spells.iter().filter(|((_, connected), _)| connected == source) {
            intake.stand_ins += 1;
            for event in events {
                let identity = match event.object_id.clone().zip(event.version.clone()) {
                    Some((object, version)) => Identity::Version(object, version),
                    None => Identity::Message(source.clone(), event.id.clone()),
                };
                if event.at <= spell.since {
                    intake.too_old += 1;
                } else if self.known.insert((link.0.clone(), identity)) {
                    intake.stored += 1;
                    let (link, spell, due) = (link.clone(), Some(spell), event.at.min(now));
                    records.push((event.id.clone(), Record { link, spell, due, ..Record::default() }));
                } else {
                    intake.duplicates += 1;
                }
            }
        }
        (intake, records)
    }
}
