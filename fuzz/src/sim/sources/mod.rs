//! The model of collecting: feeds that grow, an owner who connects them, and a collector whose answers may be late.
//!
//! Every event stays pending, since what becomes of one is the matter of the stand-ins' own model.

mod requests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use quittance_engine::{
    Json, Seq, Timestamp,
    machines::{Machine, SmolStr},
    read::Change,
};
use quittance_standins::{
    connections::{Job, SourceState, Subscription},
    event::EventMachine,
    provider::{Collected, Event, Position, Problem, ProviderError, Source, Start},
    settings::{Connection, Enablement, PRIMARY, Policy, Settings, StandIn},
};
pub(super) use requests::{Answer, Board, Outcome, PROVIDER, Request};

use super::{Checked, Simulation, callers::Message, machines::seq_of, world::Style};

pub(super) const FEEDS: [&str; 2] = ["news", "jobs"];
const ROLES: [&str; 2] = [PRIMARY, "clerk"];
pub(super) const HINT: Duration = Duration::from_secs(2);

/// How many posts each feed has.
pub(super) type Posts = [u64; FEEDS.len()];

/// The theme's own sorts of step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Chore {
    Post,
    Connect,
    Collect,
    Tend,
}

#[derive(Clone, Default)]
pub(super) struct Sources {
    pub is_open: bool,
    pub posts: Posts,
    pub past: Past,
    /// The requests of the batch that is being decided, each with whether its ticket was good as that began.
    pub deciding: Vec<(Request, bool)>,
    /// The version of the settings as the latest batch began, and how often the account had changed.
    pub began_in: (u64, u64),
    /// Whether the provider was enabled then. After a crash it may be otherwise.
    pub was_enabled: bool,
    /// The events that it has made.
    pub stored: Vec<Seq>,
}

/// What a restore takes back.
#[derive(Clone, Default)]
pub(super) struct Past {
    pub version: u64,
    pub account_changes: u64,
    /// By stand-in and feed.
    pub links: BTreeMap<(SmolStr, usize), Link>,
    /// A stand-in, a feed and a post.
    pub records: BTreeSet<(SmolStr, usize, u64)>,
    /// The feeds that came from a backup, and have not been retried.
    pub held: BTreeSet<usize>,
    /// Any of them may come late, or again.
    answers: Vec<Answer>,
}

/// One spell of a stand-in's connection to a feed.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub enablement: Option<Enablement>,
    /// The feed's last post when its owner asked to connect it.
    pub asked_at: u64,
    /// The same, when that was stored.
    pub saved_at: u64,
    pub boundary: Option<u64>,
}

pub(super) fn source(feed: usize) -> Source {
    Source { provider_id: PROVIDER.into(), profile: Some("me".into()), kind: "feed".into(), id: FEEDS[feed].into() }
}

pub(super) fn feed_of(source: &Source) -> usize {
    FEEDS.iter().position(|id| source.id == *id).unwrap_or(0)
}

pub(super) fn read_by(checkpoint: &Json) -> u64 {
    checkpoint.decode::<BTreeMap<&str, u64>>().ok().and_then(|fields| fields.get("read").copied()).unwrap_or(0)
}

fn checkpoint(read: u64) -> Json {
    Json::encode(&BTreeMap::from([("read", read)])).unwrap_or_else(|_| Json::null())
}

fn position(sequence: u64) -> Option<Position> {
    Some(Position { partition: "one".into(), sequence })
}

impl Past {
    /// A post up to `last` that a stand-in is owed, and has no record of.
    pub fn missing(&self, feed: usize, last: u64) -> Option<String> {
        self.links.iter().filter(|((_, linked), _)| *linked == feed).find_map(|((role, _), link)| {
            let Some(boundary) = link.boundary else {
                return Some(format!("{role} has no boundary in {}", FEEDS[feed]));
            };
            let mut owed = boundary.max(link.saved_at) + 1..=last;
            let post = owed.find(|&post| !self.records.contains(&(role.clone(), feed, post)))?;
            Some(format!("{role} lacks post {post} of {}", FEEDS[feed]))
        })
    }
}

impl Sources {
    pub fn unfinished(&self) -> Option<String> {
        self.posts.iter().enumerate().find_map(|(feed, &last)| self.past.missing(feed, last))
    }

    pub fn end_batch(&mut self) {
        self.deciding.clear();
        self.stored.clear();
    }

    pub fn rewind_to(&mut self, backup: Self) {
        self.past = Past { held: backup.past.links.keys().map(|(_, feed)| *feed).collect(), ..backup.past };
    }

    fn start(&self, feed: usize) -> Start {
        Start { checkpoint: checkpoint(self.posts[feed]), position: position(self.posts[feed]) }
    }

    /// A `twist` of 0 is the plain next page.
    fn answer(&mut self, job: Job, twist: u8) -> Request {
        let (feed, from) = (feed_of(&job.source), job.ticket.checkpoint.as_ref().map(read_by));
        let outcome = match (twist % 16, from) {
            (10..=12, _) => Outcome::Failure(ProviderError::passing("the link is down", HINT)),
            (13 | 14, _) => Outcome::Failure(ProviderError::new(Problem::AuthRequired, "the login is refused")),
            (15, _) => Outcome::Failure(ProviderError::new(Problem::BadData, "the page is garbled")),
            (_, None) => Outcome::Start(self.start(feed)),
            (overlap, Some(from)) => {
                let last = self.posts[feed].min(from + 3);
                let event = |post: u64| Event {
                    position: position(post),
                    ..Event::new(post.to_string(), "Text.", Timestamp::default())
                };
                let events = (from.saturating_sub(u64::from(overlap / 3)) + 1..=last).map(event).collect();
                Outcome::Page(Collected {
                    events,
                    next_checkpoint: checkpoint(last),
                    has_more: last < self.posts[feed],
                })
            }
        };
        let answer =
            Answer { feed, ticket: job.ticket, outcome, asked_in: (self.past.version, self.past.account_changes) };
        self.past.answers.push(answer.clone());
        Request::Answer(Box::new(answer))
    }

    /// Most changes connect, so that there is something to collect.
    fn edit(&self, mut settings: Settings, what: u8, how: u8) -> Request {
        if settings.version == 0 {
            let [primary, clerk] = ROLES.map(|role| StandIn::new(role, Style::Worker.runtime()));
            (settings.primary, settings.roles) = (primary, vec![clerk]);
        }
        let stand_in = settings.roles.first_mut().filter(|_| what & 1 == 1).unwrap_or(&mut settings.primary);
        let (source, policy) = (source(usize::from(what >> 1 & 1)), Policy { automatic: false, ..Policy::default() });
        match (what >> 2 & 7, stand_in.connection(&source).is_some()) {
            (0, _) => stand_in.enabled = how > 127,
            (_, false) => stand_in.connections.push(Connection::new(source, policy)),
            (1..=4, true) => stand_in.connections.retain(|connection| connection.source() != source),
            (_, true) => (stand_in.enabled, stand_in.name) = (true, how.to_string()),
        }
        let is_newly_connected = |feed: &usize| {
            let mut enabled = settings.stand_ins().filter(|stand_in| stand_in.enabled);
            enabled.any(|stand_in| {
                let is_new = !self.past.links.contains_key(&(stand_in.id.clone(), *feed));
                is_new && stand_in.connection(&self::source(*feed)).is_some()
            })
        };
        // A confirmed proposal brings none.
        let started = (0..FEEDS.len()).filter(is_newly_connected).filter(|_| how & 1 == 0);
        let starts = started.map(|feed| (self::source(feed), self.start(feed))).collect();
        Request::Save { settings: Box::new(settings), starts, posts: self.posts }
    }
}

impl Simulation<'_> {
    pub(super) fn do_chore(&mut self, chore: Chore, a: u8, b: u8) -> Checked {
        if !std::mem::replace(&mut self.machines.sources.is_open, true) {
            self.inbox.push(Message::Sources(Request::SignIn));
        }
        let (feed, settings) = (usize::from(a) % FEEDS.len(), self.look(Settings::read)?);
        let (job, sources) = (self.job_of(feed)?, &mut self.machines.sources);
        let request = match chore {
            Chore::Post => {
                sources.posts[feed] += u64::from(b % 3 + 1);
                self.narrator.say(format_args!("{} has {} posts", FEEDS[feed], sources.posts[feed]));
                None
            }
            Chore::Connect => Some(sources.edit(settings, a, b)),
            Chore::Collect if a >= 192 => {
                let earlier = sources.past.answers.iter().rev().cycle().nth(usize::from(b % 4));
                earlier.map(|answer| Request::Answer(Box::new(answer.clone())))
            }
            // Some take long, and come only as an earlier one does.
            Chore::Collect => job.map(|job| sources.answer(job, b)).filter(|_| b < 208),
            Chore::Tend => Some(match b % 16 {
                0 => Request::SignOut,
                1..=7 => Request::SignIn,
                _ => Request::Retry(feed),
            }),
        };
        self.inbox.extend(request.map(Message::Sources));
        Ok(())
    }

    pub(super) fn job_of(&self, feed: usize) -> Checked<Option<Job>> {
        let mut jobs = Vec::new();
        for (_, seq) in self.host.reader.unfinished::<Subscription>()? {
            jobs.extend(self.look(|records| Job::read(records, seq))?);
        }
        Ok(jobs.into_iter().find(|job| job.source == source(feed)))
    }

    pub(super) fn note_for_sources(&mut self, change: &Change) -> Checked {
        let (seq, step) = (seq_of(change)?, &change.step);
        if change.kind == Subscription::KIND {
            self.narrator.say(format_args!("  subscription:{seq} is stored as {}, by {}", step.to, step.cause));
        } else if change.kind == EventMachine::KIND && step.from.is_none() {
            self.machines.sources.stored.push(seq);
        }
        Ok(())
    }

    /// The collector does its jobs, and the owner does only what the status asks of them.
    pub(super) fn help_sources(&mut self) -> Checked {
        if !self.inbox.is_empty() || self.machines.sources.unfinished().is_none() {
            return Ok(());
        }
        for status in self.source_statuses()? {
            let feed = feed_of(&status.source);
            let request = match status.error.filter(|_| status.state == SourceState::Paused).map(|error| error.code) {
                Some(Problem::AuthRequired | Problem::SetupRequired) => Some(Request::SignIn),
                Some(_) => Some(Request::Retry(feed)),
                None => self.job_of(feed)?.map(|job| self.machines.sources.answer(job, 0)),
            };
            self.inbox.extend(request.map(Message::Sources));
        }
        Ok(())
    }
}
