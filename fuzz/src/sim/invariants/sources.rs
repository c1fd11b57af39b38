//! Collecting loses nothing, repeats nothing and replays nothing, and a source that has stopped says so.

use std::collections::{BTreeMap, BTreeSet};

use quittance_engine::{
    ErrorCode, Result,
    decide::{Reply, Transact},
};
use quittance_standins::{
    connections::{ListSources, SourceState, SourceStatus, Verdict},
    event::EventRecord,
    settings::Settings,
};

use super::{PROGRESS, RESTORED};
use crate::sim::{
    Checked, Simulation, ensure,
    sources::{FEEDS, HINT, Link, Outcome, Request, feed_of, read_by},
};

const EVENTS_FIRST: &str = "events before checkpoints";
const NO_HISTORY: &str = "connecting replays no history";
const COLLECTED_ONCE: &str = "a source is collected once, and each event is stored once";
const LATE_ANSWER: &str = "an answer from before a change is dropped";
const ONLY_HINTS: &str = "only an error with a hint is retried, and not before that";

impl Simulation<'_> {
    pub(in crate::sim) fn source_statuses(&self) -> Checked<Vec<SourceStatus>> {
        Ok(self.look(|records| ListSources::default().read(records))?.items)
    }

    pub(in crate::sim) fn check_sources_reply(&self, request: &Request, reply: &Result<Reply>) -> Checked {
        match (request, reply) {
            (_, Err(error)) => {
                let is_due = match request {
                    Request::Save { .. } => matches!(error.code, ErrorCode::Conflict | ErrorCode::SetupRequired),
                    Request::SignIn => !self.host.code.is_mended,
                    Request::SignOut | Request::Retry(_) => error.code == ErrorCode::NotFound,
                    Request::Answer(_) => false,
                };
                ensure!(is_due, PROGRESS, "{request} was refused: {error}");
            }
            (Request::Answer(answer), Ok(reply)) => {
                let is_late = answer.asked_in != self.machines.sources.began_in || !self.host.code.is_mended;
                let verdict = Transact::<Verdict>::returned(reply.clone())?;
                ensure!(!is_late || verdict == Verdict::Dropped, LATE_ANSWER, "{request}, and that was taken");
            }
            _ => {}
        }
        Ok(())
    }

    pub(in crate::sim) fn compare_sources(&mut self) -> Checked {
        // A page is good only under the settings that its batch began with, so those come second.
        self.take_in_records()?;
        self.take_in_requests()?;
        let (statuses, sources) = (self.source_statuses()?, &self.machines.sources);
        let connected: BTreeSet<_> = sources.past.links.keys().map(|(_, feed)| *feed).collect();
        let mut listed: Vec<_> = statuses.iter().map(|status| feed_of(&status.source)).collect();
        listed.sort_unstable();
        ensure!(listed.iter().eq(&connected), COLLECTED_ONCE, "{listed:?} are collected, and {connected:?} connected");
        for status in &statuses {
            let feed = feed_of(&status.source);
            let (job, is_paused, name) = (self.job_of(feed)?, status.state == SourceState::Paused, FEEDS[feed]);
            let is_explained = status.error.is_some() != (status.state == SourceState::Collecting);
            ensure!(job.is_none() == is_paused && is_explained, PROGRESS, "{name} is shown as {status:?}");
            ensure!(is_paused || !sources.past.held.contains(&feed), RESTORED, "{name} is collected from a backup");
            let read = job.and_then(|job| job.ticket.checkpoint).map(|checkpoint| read_by(&checkpoint));
            let missing = read.and_then(|read| sources.past.missing(feed, read));
            ensure!(missing.is_none(), EVENTS_FIRST, "{}, and the checkpoint is {read:?}", missing.unwrap_or_default());
            self.check_failure_shows(status)?;
        }
        Ok(())
    }

    fn check_failure_shows(&self, status: &SourceStatus) -> Checked {
        let [(request @ Request::Answer(answer), true)] = &self.machines.sources.deciding[..] else { return Ok(()) };
        let (Outcome::Failure(error), true) = (&answer.outcome, answer.feed == feed_of(&status.source)) else {
            return Ok(());
        };
        // A crash may have brought a host whose provider is off, which is then all that shows.
        if !self.host.code.is_mended {
            return Ok(());
        }
        let is_right = match error.retry_after_ms {
            Some(_) => status.state == SourceState::Retrying && status.retry_at >= Some(self.clock.wall.plus(HINT)),
            None => status.state == SourceState::Paused,
        };
        ensure!(is_right && status.error.as_ref() == Some(error), ONLY_HINTS, "{request}, and is shown as {status:?}");
        Ok(())
    }

    fn take_in_records(&mut self) -> Checked {
        for seq in self.machines.sources.stored.clone() {
            let EventRecord { id, role_id, source, .. } = self.event_record(seq)?;
            let (past, feed, post) = (&mut self.machines.sources.past, feed_of(&source), id.parse().unwrap_or(0));
            let boundary = past.links.get(&(role_id.clone(), feed)).and_then(|link| link.boundary);
            let is_new = boundary.is_some_and(|boundary| post > boundary);
            ensure!(is_new, NO_HISTORY, "{role_id} got post {post} of {source}, with the boundary {boundary:?}");
            let is_first = past.records.insert((role_id.clone(), feed, post));
            ensure!(is_first, COLLECTED_ONCE, "{role_id} got post {post} of {source} twice");
        }
        Ok(())
    }

    fn take_in_requests(&mut self) -> Checked {
        let settings = self.look(Settings::read)?;
        let sources = &mut self.machines.sources;
        let (past, mut asked_at) = (&mut sources.past, sources.posts);
        for (request, _) in &sources.deciding {
            match request {
                Request::Save { posts, .. } => asked_at = std::array::from_fn(|feed| asked_at[feed].min(posts[feed])),
                Request::SignIn if sources.was_enabled => past.account_changes += 1,
                Request::SignOut => past.account_changes += 1,
                Request::Retry(feed) => drop(past.held.remove(feed)),
                Request::SignIn | Request::Answer(_) => {}
            }
        }
        let mut links = BTreeMap::new();
        for stand_in in settings.stand_ins().filter(|stand_in| stand_in.enabled) {
            for connection in &stand_in.connections {
                let (feed, enablement) = (feed_of(&connection.source()), connection.enablement);
                let (key, boundary) = ((stand_in.id.clone(), feed), connection.boundary.as_ref().map(|it| it.sequence));
                let new = Link { enablement, asked_at: asked_at[feed], saved_at: sources.posts[feed], boundary };
                let link = past.links.get(&key).copied().filter(|link| link.enablement == enablement).unwrap_or(new);
                let is_late_enough = boundary.is_none_or(|boundary| boundary >= link.asked_at);
                ensure!(is_late_enough, NO_HISTORY, "{key:?} begins at {boundary:?}, before {}", link.asked_at);
                let has_stayed = link.boundary.is_none() || link.boundary == boundary;
                ensure!(has_stayed, EVENTS_FIRST, "the boundary of {key:?} has moved to {boundary:?}");
                links.insert(key, Link { boundary, ..link });
            }
        }
        past.held.retain(|held| links.keys().any(|(_, feed)| feed == held));
        (past.links, past.version) = (links, settings.version);
        Ok(())
    }
}
