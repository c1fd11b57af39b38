//! The names in the store. A change that fails here makes existing stores unreadable.

use std::num::NonZeroU64;

use quittance_machines::{
    Generation, Machine, MachineRef, Seq,
    command::{
        Acceptance, Binding, Command, CommandState, Decision, Failure, Liveness, OwnerResolution, Policy, Retry,
        StopReason, Uncertainty,
    },
    reachable,
};
use serde::Serialize;

use crate::support::{acceptance, at, json};

/// MessagePack of version 1, with every field set.
const FULL_COMMAND: &[u8] = b"\
    \x8d\xa1a\x8a\xa1t\x01\xa2ti\xa1t\xa2id\xa1c\xa1r\xa3job\xa2at\xce\x00\x0f\x42\x40\
    \xa1f\xc4\x20wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww\xa5title\xa5title\xa6labels\x81\xa1a\xa1b\
    \xa1p\x85\xa8priority\x02\xaatimeout_ms\x03\xa5retry\x83\xabmaxAttempts\x04\
    \xaeinitialDelayMs\xcd\x03\xe8\xaamaxDelayMs\xcd\xea\x60\xaaidempotent\xc3\xa9automatic\xc3\xa1o\x82\
    \xa4kind\xa3run\xa3seq\x05\xa1s\xb1recovery_required\xa1g\x06\xacfalse_starts\x01\
    \xa7binding\x82\xa9thread_id\xa6thread\xa7turn_id\xa4turn\xa7wake_at\x07\xa4stop\xa6cancel\
    \xa1r\xa5[1.0]\xa5error\x82\xa4code\xa6killed\xa7message\xa6signal\xabuncertainty\x82\
    \xa8liveness\xa4gone\xa6reason\xa4lost\xaaresolution\x84\xa8decision\xa7abandon\xa9requestId\xa2r1\
    \xaaresolvedAt\x08\xa4note\xa4note\xaaended_late\xc3\xa6erased\xc3";

fn full_command() -> Command {
    let retry = Some(Retry::attempts(4));
    let policy = Policy {
        priority: 2,
        timeout_ms: NonZeroU64::new(3),
        retry,
        idempotent: true,
        automatic: true,
        directs: false,
        alerts: false,
    };
    let accepted = Acceptance {
        fingerprint: serde_json::from_value("77".repeat(32).into()).unwrap(),
        title: Some("title".into()),
        labels: [("a".into(), "b".into())].into(),
        origin: Some(MachineRef { kind: "run".into(), seq: Seq(5) }),
        joined: false,
        ..acceptance(policy)
    };
    let note = Some("note".into());
    Command {
        accepted: accepted.into(),
        state: CommandState::RecoveryRequired,
        generation: Generation(6),
        false_starts: 1,
        binding: Binding { thread_id: Some("thread".into()), turn_id: Some("turn".into()) },
        policy_revision: None,
        wake_at: Some(at(7)),
        stop: Some(StopReason::Cancel),
        result: Some(json("[1.0]")),
        error: Some(Failure::new("killed", "signal")),
        uncertainty: Some(Uncertainty { liveness: Liveness::Gone, reason: "lost".into() }),
        resolution: Some(OwnerResolution {
            decision: Decision::Abandon,
            request_id: "r1".into(),
            resolved_at: at(8),
            note,
        }),
        ended_late: true,
        questions: Vec::new(),
        open_questions: Vec::new(),
        withdrawn: false,
        last_retried: Generation(0),
        was_stopped: false,
        restored: false,
        begun_in_backup: false,
        held_not_before: None,
        pruned: false,
        erased: true,
    }
}

fn stored_name(variant: impl Serialize) -> String {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(&variant).unwrap()).unwrap()
}

#[test]
fn a_command_is_written_and_read_as_in_the_fixture() {
    assert_eq!((Command::KIND, Command::VERSION), ("command", 1));
    let written = rmp_serde::to_vec_named(&full_command()).unwrap();
    assert_eq!(written.escape_ascii().to_string(), FULL_COMMAND.escape_ascii().to_string());
    assert_eq!(rmp_serde::from_slice::<Command>(FULL_COMMAND).unwrap(), full_command());
}

#[test]
fn a_field_that_a_later_build_adds_is_passed_over() {
    let mut later = [FULL_COMMAND, b"\xa5added\xc3"].concat();
    later[0] += 1;
    assert_eq!(rmp_serde::from_slice::<Command>(&later).unwrap(), full_command());
}

#[test]
fn states_and_reasons_are_stored_by_name() {
    use CommandState::*;
    let states = [Queued, Dispatching, Started, Settled, Failed, Cancelled, RecoveryRequired, Abandoned];
    let names = "queued dispatching started settled failed cancelled recovery_required abandoned";
    assert_eq!(states.map(stored_name).join(" "), names);
    assert_eq!(states.map(CommandState::name).join(" "), names);
    assert_eq!([StopReason::Cancel, StopReason::Timeout].map(stored_name), ["cancel", "timeout"]);
    assert_eq!([Liveness::Gone, Liveness::Unsure, Liveness::Alive].map(stored_name), ["gone", "unsure", "alive"]);
}

#[test]
fn every_reachable_command_is_read_back_as_it_was() {
    for command in reachable::<Command>() {
        assert_eq!(rmp_serde::from_slice::<Command>(&rmp_serde::to_vec_named(&command).unwrap()).unwrap(), command);
    }
}
