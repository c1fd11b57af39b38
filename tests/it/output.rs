//! A program's output: live, whole, and stored within bounds.

use std::{io::Read, process::ChildStdout};

use quittance::{CommandState, Stream, limits::RESULT_BYTES, request::GetOutput, rpc::methods};

use crate::support::{BEGIN, HOLD, Running, Scratch, files_under, process_result, wait_until};

const MIB: usize = 1 << 20;
const RING_BYTES: usize = 64 * MIB;

/// Bytes of every value. The length is odd, so a chunk that is lost or repeated shows in a stream of these.
fn noise() -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(1), next).map(|state| (state >> 56) as u8).take(MIB + 7).collect()
}

/// A run that prints the noise over and over, to a reader that checks every byte.
struct Flood {
    run: Running,
    pipe: ChildStdout,
    noise: Vec<u8>,
    left: usize,
}

impl Flood {
    const BLOCKS: usize = 100;

    fn start(scratch: &Scratch) -> Self {
        let noise = noise();
        scratch.write("noise", &noise);
        // It floods only once it is being read, since output that nobody has come for is held only briefly.
        let script = format!("cat noise; {HOLD}; for _ in $(seq 2 {}); do cat noise; done; touch ended", Self::BLOCKS);
        let (run, pipe) = scratch.run("flood", &script).spawn_piped();
        let mut flood = Self { run, pipe, noise, left: Self::BLOCKS };
        flood.read(1);
        scratch.release();
        flood
    }

    fn read(&mut self, blocks: usize) {
        let mut block = vec![0; self.noise.len()];
        for _ in 0..blocks {
            self.pipe.read_exact(&mut block).unwrap_or_else(|error| panic!("{error}:\n{}", self.run.stderr()));
            assert!(block == self.noise, "the output differs with {} blocks left", self.left);
            self.left -= 1;
        }
    }

    fn finish(mut self) {
        self.read(self.left);
        assert_eq!(self.pipe.read(&mut [0]).unwrap(), 0, "there is too much output");
        assert!(!self.run.exits(0).err().contains("truncated"));
    }
}

fn spooled_bytes(scratch: &Scratch) -> usize {
    let files = files_under(&scratch.path("data/processes"));
    files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len() as usize).sum()
}

#[test]
fn binary_output_passes_byte_for_byte_live_and_in_a_repeat() {
    let scratch = Scratch::new();
    let _server = scratch.serve();
    let noise = &noise()[..100_000];
    scratch.write("noise", noise);
    let script = r"cat noise; printf 'a\0b\377' >&2";
    let (first, repeat) = (scratch.run("bytes", script).exits(0), scratch.run("bytes", script).exits(0));
    assert!(first.stdout == noise && repeat.stdout == noise);
    assert_eq!(first.stderr, b"a\0b\xff");
    assert!(repeat.stderr.ends_with(b"\na\0b\xff"));
}

#[test]
fn a_result_holding_nul_round_trips_and_the_command_settles() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.run(&scratch.command("nul", r"printf 'a\0b'"));
    server.stop();
    let receipt = scratch.serve().rpc.get("nul", "nul");
    assert_eq!((receipt.state, process_result(&receipt).stdout.as_str()), (CommandState::Settled, "a\0b"));
}

#[test]
fn output_arrives_while_the_program_runs_even_without_a_newline() {
    let scratch = Scratch::new();
    let run = scratch.run("live", &format!("printf early; printf warning >&2; {HOLD}; printf ' late'")).spawn();
    run.wait_for_stdout("early");
    run.wait_for_stderr("warning");
    scratch.release();
    run.exits(0).prints("early late");
}

#[test]
fn two_runs_of_one_id_both_get_all_of_the_output() {
    let scratch = Scratch::new();
    let script = format!("{BEGIN}; echo first; {HOLD}; seq 300000");
    let runs = [(); 2].map(|()| scratch.run("shared", &script).spawn());
    runs.iter().for_each(|run| run.wait_for_stdout("first"));
    scratch.release();
    let expected: String =
        ["first\n".into()].into_iter().chain((1..=300_000).map(|line| format!("{line}\n"))).collect();
    assert!(runs.into_iter().all(|run| run.exits(0).out() == expected));
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_slow_reader_slows_the_program_and_gets_every_byte_far_past_the_ring() {
    let scratch = Scratch::new();
    let flood = Flood::start(&scratch);
    wait_until("the ring to fill", || spooled_bytes(&scratch) >= RING_BYTES);
    // Long enough for a program that was not held to show it.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert!(spooled_bytes(&scratch) < RING_BYTES + 2 * MIB && !scratch.path("ended").exists());
    flood.finish();
}

#[test]
fn very_large_output_stays_whole_while_the_host_is_killed_and_replaced() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let mut flood = Flood::start(&scratch);
    flood.read(10);
    server.kill();
    flood.read(10);
    assert_eq!(scratch.host(), Some(flood.run.id()));
    let server = scratch.serve();
    flood.read(60);
    server.stop();
    flood.finish();
}

#[test]
fn stored_output_is_bounded_and_marked_and_a_repeat_says_so() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let script = "seq 1500000; echo brief >&2";
    let first = scratch.run("long", script).exits(0);
    assert!(first.out().ends_with("\n1500000\n"));

    let receipt = server.rpc.get("long", "long");
    let result = process_result(&receipt);
    let (stored, cut) = result.bytes(Stream::Stdout);
    assert!(receipt.result.unwrap().as_str().len() <= RESULT_BYTES);
    assert!(stored.len() > MIB && cut > 0 && first.stdout.starts_with(&stored));
    assert_eq!(stored.len() + cut as usize, first.stdout.len());
    assert_eq!((result.stderr.as_str(), result.stderr_truncated_bytes), ("brief\n", None));

    let repeat = scratch.run("long", script).exits(0).says("truncated").says(&cut.to_string());
    assert!(repeat.stdout == *stored);
}

#[test]
fn a_reader_that_leaves_early_detaches_and_is_told_how_to_cancel() {
    let scratch = Scratch::new();
    let script = format!("{BEGIN}; while [ -e hold ]; do echo line; sleep 0.05; done");
    let (run, pipe) = scratch.run("chatty", &script).spawn_piped();
    let began = scratch.began(1);
    drop(pipe);
    run.exits(141).says("the program goes on").hint("cancel");
    assert!(began.program.is_alive());
}

#[test]
fn the_output_method_pages_through_live_output_and_ends_with_the_receipt() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&scratch.command("job", &format!("printf early; {HOLD}")));
    let mut request =
        GetOutput { task_id: "job".into(), command_id: "job".into(), cursor: None, wait_ms: Some(u64::MAX) };
    let page = server.rpc.call::<methods::GetOutput>(&request);
    let chunks: Vec<_> = page.items.iter().map(|chunk| (chunk.stream, chunk.offset, chunk.bytes.as_slice())).collect();
    assert_eq!((chunks, &page.receipt), (vec![(Stream::Stdout, 0, &b"early"[..])], &None));

    scratch.release();
    request.cursor = page.next_cursor;
    let last = server.rpc.call::<methods::GetOutput>(&request);
    assert_eq!((last.items, last.receipt.unwrap().state), (vec![], CommandState::Settled));
    request.cursor = Some("nonsense".into());
    assert_eq!(server.rpc.refusal::<methods::GetOutput>(&request).code, quittance::ErrorCode::BadRequest);
}
