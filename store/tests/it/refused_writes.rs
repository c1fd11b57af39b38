//! A write that the operating system really refuses, part-way through a batch.

use std::{env, process::Command, sync::mpsc, thread, time::Duration};

use quittance_store::{Backend, Folder};

use crate::support::*;

const CHILD_FOLDER: &str = "QUITTANCE_TEST_FOLDER";

#[test]
fn fjall_loses_nothing_acknowledged_when_a_write_fails_inside_a_batch() {
    fail_inside_a_batch(Backend::Fjall);
}

#[cfg(feature = "sled")]
#[test]
fn sled_loses_nothing_acknowledged_when_a_write_fails_inside_a_batch() {
    fail_inside_a_batch(Backend::Sled);
}

/// The test runs itself again with a limit on the size of files, which batch B passes.
fn fail_inside_a_batch(backend: Backend) {
    if let Some(path) = env::var_os(CHILD_FOLDER) {
        return write_past_the_limit(&Folder::new(path));
    }
    let scratch = Scratch::new();
    let folder = Folder { backend, ..Folder::new(scratch.join("data")) };
    drop(folder.open().unwrap());
    let child = Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f 512; exec "$0" --exact "$1""#])
        .arg(env::current_exe().unwrap())
        .arg(thread::current().name().unwrap())
        .env(CHILD_FOLDER, &folder.path)
        .output()
        .unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stdout));

    put_note(&folder.open().unwrap().store, 3, "D");
    assert_eq!(rows(&folder.open().unwrap().store, &NOTES), [(1, "A".to_owned()), (3, "D".to_owned())]);
}

fn write_past_the_limit(folder: &Folder) {
    let store = folder.open().unwrap().store;
    put_note(&store, 1, "A");
    let b = try_write(&store, |rows| (100..164).for_each(|key| rows.put(&NOTES, &key, "B".repeat(16 << 10))));
    let c = try_write(&store, |rows| rows.put(&NOTES, &2, "C".to_owned()));
    let (closed, closing) = mpsc::channel();
    thread::spawn(move || {
        drop(store);
        closed.send(())
    });
    closing.recv_timeout(Duration::from_secs(10)).expect("closing the store hangs");
    assert!(b.is_err(), "B fitted within the limit");
    assert!(c.is_err(), "C was taken behind B");
}
