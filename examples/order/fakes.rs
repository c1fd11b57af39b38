//! A fake bank and a fake courier. They write what they do to a file, so that it outlives a crash.

use std::{
    env, fs,
    io::Write,
    sync::{Mutex, PoisonError},
};

pub const LOG: &str = "outside.log";

pub mod bank {
    use super::{hang_if_asked, note, with_log};

    /// Gives the payment's id, which is `key`. The same key twice would charge twice.
    pub async fn charge(key: String, cents: u64) -> Result<String, String> {
        hang_if_asked("before-charge").await;
        with_log(|log| {
            if log.contains(&format!("voided {key}\n")) {
                return Err(format!("{key} is void"));
            }
            note(format!("charged {cents} cents as {key}"));
            Ok(())
        })?;
        hang_if_asked("after-charge").await;
        Ok(key)
    }

    /// The payment that was made under `key`. If there is none, the bank refuses that key from now on.
    pub async fn find_or_void(key: String) -> Option<String> {
        with_log(|log| {
            let is_paid = log.contains(&format!(" cents as {key}\n"));
            if !is_paid {
                note(format!("voided {key}"));
            }
            is_paid.then_some(key)
        })
    }

    pub async fn refund(payment: String) -> Result<(), String> {
        with_log(|_| note(format!("refunded {payment}")));
        Ok(())
    }
}

pub mod courier {
    use super::{hang_if_asked, note, with_log};

    /// The courier has no way to look a parcel up.
    pub async fn ship(address: String) -> Result<String, String> {
        if address == "nowhere" {
            return Err("there is no such address".into());
        }
        with_log(|_| note(format!("shipped to {address}")));
        hang_if_asked("after-ship").await;
        Ok(format!("a parcel is on its way to {address}"))
    }
}

/// Serves one request at a time, so that a charge and a void of one key cannot both succeed.
fn with_log<T>(request: impl FnOnce(&str) -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    request(&fs::read_to_string(LOG).unwrap_or_default())
}

#[expect(clippy::expect_used, reason = "a fake that cannot write has nothing true to say")]
fn note(line: String) {
    let log = fs::File::options().create(true).append(true).open(LOG);
    log.and_then(|mut log| log.write_all((line + "\n").as_bytes())).expect("the log cannot be written");
}

async fn hang_if_asked(point: &str) {
    if env::var("HANG").is_ok_and(|asked| asked == point) {
        eprintln!("hanging {point}; kill this process and run it again");
        std::future::pending().await
    }
}
