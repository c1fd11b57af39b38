//! The ways to and from a delivery, for an inspector.

use quittance_engine::{
    Result, Seq,
    machines::{IndexEntry, Term, command::Command},
    read::{self, Link},
};

use super::DeliveryMachine;
use crate::{event::EventMachine, work::Work};

impl DeliveryMachine {
    /// The index entry that the deliveries of one work share.
    pub(super) fn of_work(work: Seq) -> IndexEntry {
        IndexEntry { index: "work", term: Term::Number(work.0) }
    }

    /// Those of some work, or of one of its turns.
    pub(crate) fn links_from_work(records: &read::Records<'_>, work: Seq, turn: Option<Seq>) -> Result<Vec<Link>> {
        records
            .links_to("delivery", &Self::of_work(work), |delivery: &Self| turn.is_none_or(|turn| turn == delivery.turn))
    }

    pub(super) fn own_links(&self, own: Seq, records: &read::Records<'_>) -> Result<Vec<Link>> {
        let mut links = vec![Link::to::<Work>("work", self.work), Link::to::<Command>("asked_by", self.turn)];
        links.extend(self.original.map(|event| Link::to::<EventMachine>("answers", event)));
        for (relation, ids) in [("approval", self.question(own)), ("command", self.command(own))] {
            links.extend(records.find_command(&ids)?.map(|command| Link::to::<Command>(relation, command)));
        }
        Ok(links)
    }
}
