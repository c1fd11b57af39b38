//! Any bytes that decode as a command survive every event and the store's codec, and a finished one stays so.

#![no_main]

use std::sync::LazyLock;

use quittance_fuzz_targets::damaged;
use quittance_machines::{Explorable, Machine, Moment, Step, Timestamp, command::Command, reachable};
use quittance_store::SecretKey;

static RECORDS: LazyLock<Vec<Vec<u8>>> =
    LazyLock::new(|| reachable::<Command>().iter().map(|command| rmp_serde::to_vec_named(command).unwrap()).collect());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(([low, high, walk @ ..], edits)) = bytes.split_first_chunk::<6>() else { return };
    let record = &RECORDS[usize::from(u16::from_le_bytes([*low, *high])) % RECORDS.len()];
    // The store's own call, without the authentication that would turn all of this away.
    let Ok(mut command) = rmp_serde::from_slice::<Command>(&damaged(record, edits)) else { return };
    for &choice in walk {
        check_is_storable(&command);
        let now = if choice < 128 { Timestamp::default() } else { Timestamp::MAX };
        let mut successors = successors(&command, Moment { now, random: u64::MAX / u64::from(choice | 1) });
        let Some(index) = usize::from(choice).checked_rem(successors.len()) else { return };
        command = successors.swap_remove(index);
    }
});

fn successors(command: &Command, moment: Moment) -> Vec<Command> {
    let step = |event| match command.step(event, moment) {
        Ok(Step::Moved { next, .. }) => Some(next),
        Ok(Step::Ignored) | Err(_) => None,
    };
    let found: Vec<_> = command.sample_events().iter().filter_map(step).collect();
    for next in &found {
        assert!(next.state == command.state || !command.is_finished(), "{command:?} became {next:?}");
        assert!(next.generation >= command.generation, "{command:?} became {next:?}");
        assert_eq!(next.accepted.fingerprint, command.accepted.fingerprint);
    }
    found
}

fn check_is_storable(command: &Command) {
    let key = SecretKey::from_bytes([7; 32]);
    let sealed = key.sealer().unwrap().seal(b"place", command).unwrap();
    assert_eq!(key.open::<Command>(b"place", &sealed).unwrap(), *command);
    // The inspector shows it as JSON. That may fail, but must not panic.
    serde_json::to_string(command).ok();
}
