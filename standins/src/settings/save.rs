//! Saving the settings, and all that a change ends.

use std::collections::BTreeMap;

use quittance_engine::{Error, ErrorCode, NewCommand, Result, Scope, Timestamp, decide::Transact};

use super::{
    Enablement, SETTINGS, Settings, StandIn, check,
    check::{CONNECTIONS, place},
};
use crate::{
    Desk, assessment, connections, continuation,
    desk::{DeskEvent, tell},
    lanes, projects,
    prompt::{self, Purpose},
    provider::{Source, Start},
    records::{ONLY, Records},
    work,
};

crate::messages! {
    /// New settings.
    #[schemars(rename = "SaveSettings")]
    pub struct Save {
        /// What `get` returned, with the changes.
        pub settings: Settings,
    }
}

impl Save {
    /// The request as the core takes it. `starts` mark the present in the sources that it newly connects. The
    /// collector does that for any that has none.
    pub fn transaction(self, starts: BTreeMap<Source, Start>) -> Result<Transact<Settings>> {
        check(&self.settings)?;
        Ok(Transact::redefining::<Desk>(move |desk| save(desk, self.settings, &starts)))
    }
}

/// Stores settings that have passed [`check`].
pub fn save(desk: &mut Scope<'_, '_>, mut settings: Settings, starts: &BTreeMap<Source, Start>) -> Result<Settings> {
    let earlier = desk.settings()?;
    if settings.version != earlier.version {
        let (given, stored) = (settings.version, earlier.version);
        let message = format!("the settings are at version {stored}, not {given}; get them again and redo the change");
        return Err(Error::new(ErrorCode::Conflict, message));
    }
    for (index, stand_in) in settings.stand_ins().enumerate() {
        let is_unchanged = earlier.stand_in(&stand_in.id).is_ok_and(|earlier| earlier.execution == stand_in.execution);
        if stand_in.enabled || !is_unchanged {
            let name_it = |error: Error| Error::new(error.code, format!("{}.execution: {error}", place(index)));
            check_execution(desk, stand_in).map_err(name_it)?;
        }
    }
    for (index, reviewer) in
        settings.stand_ins().enumerate().filter_map(|(index, it)| Some((index, it.reviewer.as_ref()?)))
    {
        let sample =
            NewCommand::new("check", "check", reviewer.runtime.clone(), prompt::addressed(reviewer, "Hello.", &())?);
        desk.check_command(sample)
            .map_err(|error| Error::new(error.code, format!("{}.reviewer: {error}", place(index))))?;
    }
    connections::check_added(desk, &settings)?;
    set_cutoffs(&mut settings, &earlier, desk.lookup().now(), starts);
    let has_changed = settings != *earlier;
    settings.version += 1;
    desk.keep(&SETTINGS, &ONLY, settings.clone());
    connections::follow_settings(desk, &earlier, starts)?;
    continuation::outdate_proposals(desk)?;
    if has_changed {
        assessment::outdate_all(desk)?;
        lanes::drain_retired(desk)?;
        work::revoke_unauthorized(desk)?;
        tell(desk, &DeskEvent::Nudge)?;
    }
    Ok(settings)
}

fn check_execution(desk: &mut Scope<'_, '_>, stand_in: &StandIn) -> Result<()> {
    let input = prompt::input(stand_in, Purpose::Conversation, "Hello.", &[])?;
    desk.check_command(NewCommand::new("check", "check", stand_in.execution.runtime.clone(), input))
}

/// Whatever the caller sent for these is dropped, since an earlier cutoff would replay history.
fn set_cutoffs(settings: &mut Settings, earlier: &Settings, now: Timestamp, starts: &BTreeMap<Source, Start>) {
    let kept: BTreeMap<_, _> =
        earlier.links().map(|link| ((link.stand_in.id.clone(), link.connection.source()), link.connection)).collect();
    let mut unused = (earlier.version * CONNECTIONS as u64..).map(Enablement);
    for stand_in in settings.stand_ins_mut() {
        stand_in.fill_in_policies();
        for connection in &mut stand_in.connections {
            let source = connection.source();
            // A connection that was saved without a boundary takes the first that there is.
            let present = starts.get(&source).and_then(|start| start.position.clone());
            (connection.enablement, connection.enabled_after, connection.boundary) =
                match kept.get(&(stand_in.id.clone(), source.clone())) {
                    _ if !stand_in.enabled => (None, None, None),
                    Some(kept) => (kept.enablement, kept.enabled_after, kept.boundary.clone().or(present)),
                    None => (unused.next(), Some(now), present),
                };
        }
        projects::keep_boundaries(stand_in, earlier.stand_in(&stand_in.id.clone()).ok(), now);
    }
}

/// Refuses a caller who could put words before a stand-in that runs on the host, and may not talk to that.
pub fn check_may_instruct(desk: &mut Scope<'_, '_>, is_trusted: bool) -> Result<()> {
    let (settings, placeholder) = (desk.settings()?, Settings::default().primary);
    let runtimes = settings.stand_ins().filter(|it| **it != placeholder).map(|it| &it.execution.runtime);
    let caller = desk.on_behalf(is_trusted);
    let mut refusals = runtimes.filter_map(|runtime| caller.check_runtime(runtime).err());
    refusals.find(|refusal| refusal.code == ErrorCode::PermissionDenied).map_or(Ok(()), Err)
}
