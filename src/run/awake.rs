//! Keeps the machine from going to sleep during a run. Where that cannot be done, the run goes on all the same.

#[cfg(unix)]
pub use unix::Awake;
#[cfg(windows)]
pub use windows::Awake;

#[cfg(unix)]
mod unix {
    use std::process::{Child, Command, Stdio};

    /// Each holds off sleep while `cat` runs, and `cat` ends with ralph's end of its pipe, even after `kill -9`.
    const KEEPER: &[&str] = if cfg!(target_os = "macos") {
        &["caffeinate", "-i", "cat"]
    } else {
        &[
            "systemd-inhibit",
            "--what=idle:sleep",
            "--who=ralph",
            "--why=A loop is running",
            "cat",
        ]
    };

    pub struct Awake(Option<Child>);

    impl Awake {
        pub fn keep() -> Self {
            let mut keeper = Command::new(KEEPER[0]);
            keeper
                .args(&KEEPER[1..])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            Self(keeper.spawn().ok())
        }
    }

    impl Drop for Awake {
        fn drop(&mut self) {
            if let Some(keeper) = &mut self.0 {
                // An error means that it has gone already.
                let _ = keeper.kill();
                let _ = keeper.wait();
            }
        }
    }
}

#[cfg(windows)]
mod windows {
    const CONTINUOUS: u32 = 0x8000_0000;
    const SYSTEM_REQUIRED: u32 = 1;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn SetThreadExecutionState(flags: u32) -> u32;
    }

    pub struct Awake;

    impl Awake {
        pub fn keep() -> Self {
            SetThreadExecutionState(CONTINUOUS | SYSTEM_REQUIRED);
            Self
        }
    }

    impl Drop for Awake {
        fn drop(&mut self) {
            SetThreadExecutionState(CONTINUOUS);
        }
    }
}
