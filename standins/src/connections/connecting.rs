//! From settings to subscriptions: what may be connected, where it begins, and when it ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use quittance_engine::{
    Engine, Error, Result, Scope, Seq, Shelf,
    limits::PAGE_ITEMS,
    machines::{SmolStr, Term},
    read::Among,
};

use super::{
    Access, Job,
    access::needs_account,
    gates::{CALLS_AN_ACCOUNT, Gate, Gates},
    registry::is_built_in,
    subscription::{CHECKPOINT, Notice, STARTING, Subscription, SubscriptionEvent},
};
use crate::{
    api::read,
    provider::{Provider, ProviderResult, Source, Start},
    records::{ONLY, Records},
    settings::{self, Connection, Settings, place},
};

/// Each connected source's subscription, under [`key`].
const SUBSCRIPTIONS: Shelf<Option<Seq>> = Shelf::new("subscriptions");
/// The settings' version by itself, since the settings grow with the number of sources that ask for it.
pub(super) const VERSION: Shelf<u64> = Shelf::new("settings version");

/// Refuses a source that the stored settings lack and that could not work. The others are left alone, so that
/// settings can be edited while a provider is disabled.
pub fn check_added(desk: &mut Scope<'_, '_>, settings: &Settings) -> Result<()> {
    let has_host_grant = desk.has_host_grant();
    check_added_by(desk, settings, has_host_grant)
}

fn check_added_by(records: &mut impl Records, settings: &Settings, has_host_grant: bool) -> Result<()> {
    let earlier = records.settings()?;
    let known: BTreeSet<_> = earlier.stand_ins().flat_map(|it| &it.connections).map(Connection::source).collect();
    for (role, stand_in) in settings.stand_ins().enumerate() {
        for (index, source) in stand_in.connections.iter().map(Connection::source).enumerate() {
            if is_built_in(&source.provider_id) || known.contains(&source) {
                continue;
            }
            let name_it =
                |error: Error| Error::new(error.code, format!("{}.connections[{index}]: {error}", place(role)));
            let found = Access::find(records, &source.provider_id, source.profile.as_deref())?;
            let provider = found.map_err(|error| name_it(error.into()))?.provider;
            provider.check_source(&source).map_err(|error| name_it(error.into()))?;
            // Whoever saved an account was allowed to.
            if !needs_account(&provider) {
                records.providers().check_may_set_up(&source.provider_id, has_host_grant).map_err(name_it)?;
            }
        }
    }
    Ok(())
}

/// Marks the present in each source that saving `settings` would connect.
pub async fn start_new(engine: &Engine, settings: &Settings) -> Result<BTreeMap<Source, Start>> {
    engine.check_may_change()?;
    settings::check(settings)?;
    let (settings, has_host_grant) = (settings.clone(), engine.caller().has_host_grant());
    let new = read(engine, move |mut records| {
        let (earlier, mut new) = (records.settings()?, Vec::new());
        if earlier.version != settings.version {
            // The save is refused anyway.
            return Ok(new);
        }
        check_added_by(&mut records, &settings, has_host_grant)?;
        for source in newly_connected(&earlier, &settings) {
            // One whose provider or account is gone shows as paused, and starts once that is back.
            let access = Access::find(&mut records, &source.provider_id, source.profile.as_deref())?;
            new.extend(access.ok().map(|access| (source, access)));
        }
        Ok(new)
    });
    let starts = stream::iter(new.await?).map(|(source, access)| async move {
        match start(&Gates::of(engine, &access), &access, &source).await.map_err(Error::from) {
            Ok(start) => Ok((source, start)),
            Err(error) => Err(Error::new(error.code, format!("{:?} cannot be connected: {error}", source.to_string()))),
        }
    });
    starts.buffer_unordered(CALLS_AN_ACCOUNT).try_collect().await
}

/// Marks the present in the sources that were connected without that, as by a proposal. One that fails is paused.
pub async fn start_waiting(engine: &Engine) -> Result<()> {
    let waiting = read(engine, |records| {
        let job = |seq, _: Subscription| Ok(Job::read(records, seq)?.map(|job| (job, 0)));
        Ok(records.page(Among::State(STARTING), None, Some(PAGE_ITEMS), job)?.items)
    });
    let outcomes = stream::iter(waiting.await?).map(|Job { ticket, source, access, .. }| async move {
        let outcome = start(&Gates::of(engine, &access), &access, &source).await;
        engine.transact(ticket.started(outcome)).await.map(drop)
    });
    outcomes.buffer_unordered(CALLS_AN_ACCOUNT).try_collect().await
}

pub(super) async fn start(
    gate: &Gate,
    Access { provider, account }: &Access,
    source: &Source,
) -> ProviderResult<Start> {
    gate.pace().await;
    provider.validate(account, source).await?;
    gate.pace().await;
    provider.initialize(account, source).await
}

/// Begins and ends subscriptions to match the settings that have just been stored.
pub fn follow_settings(desk: &mut Scope<'_, '_>, earlier: &Settings, starts: &BTreeMap<Source, Start>) -> Result<()> {
    let (settings, owner) = (desk.settings()?, desk.owner_id());
    desk.put(&VERSION, &ONLY, settings.version);
    desk.announce(Notice::Saved(owner, settings.version));
    let sources = |settings| connected(settings).map(|(_, source)| source).collect::<BTreeSet<_>>();
    for source in sources(earlier).difference(&sources(&settings)) {
        tell(desk, source, &SubscriptionEvent::End)?;
        desk.remove(&SUBSCRIPTIONS, &key(source));
    }
    // A source that had no boundary has just got one from `starts`, so its checkpoint must be no later.
    let mut begun = newly_connected(earlier, &settings);
    begun.extend(sources(&settings).into_iter().filter(|source| starts.contains_key(source)));
    for source in begun {
        let seq = match subscription_to(desk, &source)? {
            Some(seq) => seq,
            None => subscribe(desk, &source)?,
        };
        match starts.get(&source) {
            Some(start) => begin(desk, seq, start)?,
            None => tell(desk, &source, &SubscriptionEvent::Join)?,
        }
    }
    Ok(())
}

fn subscribe(desk: &mut Scope<'_, '_>, source: &Source) -> Result<Seq> {
    let subscription = Subscription::new(source.clone(), desk.life());
    let seq = desk.create(None, subscription)?.seq;
    desk.put(&SUBSCRIPTIONS, &key(source), Some(seq));
    Ok(seq)
}

/// A checkpoint that is there already stays, since other stand-ins have not had what lies between it and the present.
pub(super) fn begin(desk: &mut Scope<'_, '_>, seq: Seq, start: &Start) -> Result<()> {
    if desk.shelved(seq, &CHECKPOINT, &ONLY)?.is_none() {
        desk.as_machine::<Subscription>(seq).put(&CHECKPOINT, &ONLY, start.checkpoint.clone());
    }
    desk.begin_cascade();
    desk.send::<Subscription>(seq, &SubscriptionEvent::Started)
}

pub(super) fn tell(desk: &mut Scope<'_, '_>, source: &Source, event: &SubscriptionEvent) -> Result<()> {
    desk.begin_cascade();
    subscription_to(desk, source)?.map_or(Ok(()), |seq| desk.send::<Subscription>(seq, event))
}

pub(super) fn subscription_to(records: &mut impl Records, source: &Source) -> Result<Option<Seq>> {
    records.desk_row(&SUBSCRIPTIONS, &key(source)).map(Arc::unwrap_or_clone)
}

/// Each enabled stand-in with each of its sources that is collected.
fn connected(settings: &Settings) -> impl Iterator<Item = (&SmolStr, Source)> {
    let enabled = settings.stand_ins().filter(|stand_in| stand_in.enabled);
    let all = enabled.flat_map(|it| it.connections.iter().map(|connection| (&it.id, connection.source())));
    all.filter(|(_, source)| !is_built_in(&source.provider_id))
}

fn newly_connected(earlier: &Settings, settings: &Settings) -> BTreeSet<Source> {
    let before: BTreeSet<_> = connected(earlier).collect();
    connected(settings).filter(|link| !before.contains(link)).map(|(_, source)| source).collect()
}

/// Lengths keep the parts apart, and no profile is empty.
fn key(Source { provider_id, profile, kind, id }: &Source) -> Term {
    let parts = [provider_id.as_str(), profile.as_deref().unwrap_or_default(), kind, id];
    Term::Text(parts.map(|part| format!("{}:{part}", part.len())).concat().into())
}
