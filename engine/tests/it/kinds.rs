//! What an embedder's own kind gets from the engine: storage, timers, indexes and history.

use quittance_engine::{
    AttemptId, Catalog,
    ErrorCode::*,
    Kind, OwnerId, Result, Scope, Seq,
    decide::{Action, MachineAction},
    machines::{
        Machine, Moment, Refusal, Step,
        command::{Command, Event},
    },
    request::ListMachines,
};
use serde::{Deserialize, Serialize};

use crate::{errand::*, rig::*};

fn with_alarm(rig: &mut Rig, ms: u64) -> Seq {
    rig.start(Errand { alarm: Some(rig.in_ms(ms)), ..Errand::default() }, Order::Nothing).unwrap()
}

#[test]
fn a_timer_fires_once_on_time_across_restarts() {
    let mut rig = Rig::with(errands);
    let errand = with_alarm(&mut rig, 3_000);
    rig.restart();
    rig.advance(2_999);
    assert_eq!(rig.errand(errand).rings, 0);
    rig.advance(1);
    assert_eq!(rig.errand(errand).rings, 1);
    rig.restart();
    rig.advance(5_000);
    assert_eq!(rig.causes("errand", errand), "created ring");
}

#[test]
fn a_timer_that_was_moved_or_cleared_does_not_fire_at_its_old_time() {
    let mut rig = Rig::with(errands);
    let (moved, cleared, later) = (with_alarm(&mut rig, 100), with_alarm(&mut rig, 100), rig.in_ms(200));
    rig.signal(moved, change(move |errand| errand.alarm = Some(later))).unwrap();
    rig.signal(cleared, change(|errand| errand.alarm = None)).unwrap();
    rig.advance(199);
    assert_eq!([moved, cleared].map(|seq| rig.errand(seq).rings), [0, 0]);
    rig.advance(1);
    assert_eq!([moved, cleared].map(|seq| rig.errand(seq).rings), [1, 0]);
}

#[test]
fn the_timer_of_a_kind_that_this_host_lacks_waits_for_one_that_has_it() {
    let mut rig = Rig::with(errands);
    let errand = with_alarm(&mut rig, 100);
    rig.restart_with(|_| {});
    rig.advance(1_000);
    assert_eq!((rig.errand(errand).rings, rig.deadline), (0, None));
    rig.restart_with(errands);
    assert_eq!(rig.errand(errand).rings, 1);
}

#[test]
fn a_declared_index_follows_the_machine_and_hides_its_text() {
    let mut rig = Rig::with(errands);
    let [one, two] = [(); 2]
        .map(|()| rig.start(Errand { tag: Some("private".into()), ..Errand::default() }, Order::Nothing).unwrap());
    let by =
        |rig: &Rig, owner, tag| rig.reader().machines_by::<Errand>(OwnerId(owner), &tagged(tag), None).unwrap().items;
    assert_eq!([by(&rig, 0, "private"), by(&rig, 1, "private")], [vec![two, one], vec![]]);
    assert!(rig.disk.rows().iter().all(|(_, key, _)| !String::from_utf8_lossy(key).contains("private")));
    rig.signal(one, change(|errand| errand.tag = Some("moved".into()))).unwrap();
    assert_eq!([by(&rig, 0, "private"), by(&rig, 0, "moved")], [[two], [one]]);
}

#[test]
fn machines_of_every_kind_are_listed_by_kind_and_state() {
    let mut rig = Rig::with(errands);
    rig.start(Errand::default(), submit(job("a"))).unwrap();
    rig.start(Errand::default(), change(|errand| errand.done = true)).unwrap();
    let list = |kind: Option<&str>, state: Option<&str>| {
        let request = ListMachines { kind: kind.map(Into::into), state: state.map(Into::into), ..Default::default() };
        let page = rig.reader().machines(rig.owner, &request).unwrap();
        page.items.iter().map(|machine| machine.state.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(list(None, None), "done dispatching open");
    assert_eq!(list(Some("errand"), None), "done open");
    assert_eq!([list(None, Some("open")), list(Some("errand"), Some("done"))], ["open", "done"]);
}

#[test]
fn an_effect_that_is_refused_undoes_the_whole_step_on_disk_and_in_memory() {
    let mut rig = Rig::with(errands);
    rig.jobs("running");
    rig.launched();
    let submit = |command| Deed::Submit(Box::new(command));
    let deeds = vec![submit(job("t/1")), Deed::Cancel("running"), submit(on("cobol", "t/2"))];
    let errand = Errand { tag: Some("tag".into()), alarm: Some(rig.in_ms(10)), ..Errand::default() };
    assert_eq!(rig.refusal(|rig| rig.start(errand, Order::Do(deeds))).code, UnknownRuntime);
    rig.advance(100);
    rig.jobs("t/3");
    assert_eq!(rig.run_all(), "t/3");
}

#[test]
fn commands_and_unregistered_kinds_take_no_raw_events() {
    let mut rig = Rig::new();
    rig.jobs("a");
    let AttemptId { command, generation, .. } = rig.launches["a"].0.id;
    let raw = MachineAction::signal::<Command>(command.seq, Event::Report(generation, succeeded()));
    assert_eq!(rig.refusal(|rig| rig.act(Action::Machine(raw))).code, BadRequest);
    assert_eq!(rig.refusal(|rig| rig.start(Errand::default(), Order::Nothing)).code, BadRequest);
}

#[test]
fn a_kind_or_runtime_is_registered_once() {
    let mut catalog = Catalog::default();
    assert!(catalog.add_kind::<Errand>().and_then(|()| catalog.add_kind::<Errand>()).is_ok());
    assert_eq!(code(catalog.add_kind::<NextErrand<u8>>()), Conflict);
    let mut add = || catalog.add_runtime("job".into(), Default::default(), |_| Ok(()));
    assert_eq!((add().is_ok(), code(add())), (true, Conflict));
}

/// The next version of [`Errand`], with whatever shape `T` gives it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
struct NextErrand<T>(T);

impl<T: quittance_store::Value + Clone> Machine for NextErrand<T> {
    const KIND: &'static str = Errand::KIND;
    const VERSION: u32 = Errand::VERSION + 1;

    type Event = ();
    type Effect = ();

    fn step(&self, (): &(), _: Moment) -> std::result::Result<Step<Self>, Refusal> {
        Ok(Step::Ignored)
    }

    fn state_name(&self) -> &'static str {
        "open"
    }

    fn cause((): &()) -> &'static str {
        "nothing"
    }

    fn is_finished(&self) -> bool {
        false
    }
}

impl<T: quittance_store::Value + Clone> Kind for NextErrand<T> {
    fn perform((): (), _: &mut Scope<'_, '_>) -> Result<()> {
        Ok(())
    }
}

fn assert_refused_after_a_downgrade<T: quittance_store::Value + Clone>(shape: T) {
    let mut rig = Rig::with(|catalog| catalog.add_kind::<NextErrand<T>>().unwrap());
    let seq = rig.start(NextErrand(shape), ()).unwrap();
    rig.restart_with(errands);
    let error = rig.refusal(|rig| rig.signal(seq, change(|_| {})));
    assert!(error.code == Conflict && error.message.contains("version 2"), "{error}");
    assert_eq!(code(rig.reader().machine_state::<Errand>(rig.owner, seq)), Conflict);
}

#[test]
fn a_machine_stored_by_a_later_version_is_refused() {
    assert_refused_after_a_downgrade(Errand::default());
}

#[test]
fn a_later_version_with_a_new_shape_is_refused_and_not_taken_for_damage() {
    assert_refused_after_a_downgrade(serde_json::json!({ "gate": "Ajar" }));
}
