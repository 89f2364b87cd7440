//! Turns SIGINT, SIGTERM and SIGHUP into a flag, so that ralph can end its children and save before it exits.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts;

static RECEIVED: OnceLock<Arc<AtomicUsize>> = OnceLock::new();

thread_local! {
    static IS_SHIELDED: Cell<bool> = const { Cell::new(false) };
}

const WATCHED: &[(i32, Signal)] = &[
    (
        consts::SIGINT,
        Signal {
            name: "SIGINT",
            exit_code: 130,
        },
    ),
    (
        consts::SIGTERM,
        Signal {
            name: "SIGTERM",
            exit_code: 143,
        },
    ),
    #[cfg(unix)]
    (
        consts::SIGHUP,
        Signal {
            name: "SIGHUP",
            exit_code: 143,
        },
    ),
];

/// A signal that asks ralph to stop.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub name: &'static str,
    pub exit_code: u8,
}

/// Starts to catch the signals.
pub fn watch() {
    RECEIVED.get_or_init(|| {
        let flag = Arc::default();
        for &(number, _) in WATCHED.iter().filter(|(number, _)| !is_nohup(*number)) {
            // Without a handler the signal still ends ralph, and the loop then shows as interrupted.
            let _ = signal_hook::flag::register_usize(number, Arc::clone(&flag), number as usize);
        }
        flag
    });
}

/// The signal that has come, if any.
pub fn received() -> Option<Signal> {
    if IS_SHIELDED.get() {
        return None;
    }
    let received = RECEIVED.get()?.load(Ordering::Relaxed);
    WATCHED
        .iter()
        .find(|(number, _)| *number as usize == received)
        .map(|&(_, signal)| signal)
}

/// A guard that hides signals from this thread, so that the programs that save work can run to their end.
pub struct Shield(());

pub fn shield() -> Shield {
    IS_SHIELDED.set(true);
    Shield(())
}

impl Drop for Shield {
    fn drop(&mut self) {
        IS_SHIELDED.set(false);
    }
}

/// Whether this is SIGHUP under `nohup`, which ignores it so that a run outlives its terminal. A handler would undo that.
#[cfg(unix)]
fn is_nohup(number: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills `current`, for which all zeroes is a valid value.
    number == consts::SIGHUP
        && unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(number, std::ptr::null(), &mut current) == 0
                && current.sa_sigaction == libc::SIG_IGN
        }
}

#[cfg(not(unix))]
fn is_nohup(_: i32) -> bool {
    false
}
