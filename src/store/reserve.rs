//! Room on the disk that a live loop holds back, so that it can still save its ending when the disk is full.

use std::fs;
use std::path::Path;

const RESERVE: &str = "reserve";
/// Room for the last events, and for what the ending adds to the state.
const MARGIN: usize = 32 << 10;

/// Holds back room for a state file of this size. A loop works without it, so a failure is passed over.
pub fn keep(folder: &Path, state_size: usize) {
    let path = folder.join(RESERVE);
    let held = fs::metadata(&path).map_or(0, |file| file.len());
    if held < (state_size + MARGIN) as u64 {
        // Zeroes would take no room on a disk that compresses.
        let mut bytes = vec![0; state_size + 2 * MARGIN];
        fastrand::fill(&mut bytes);
        let _ = fs::write(path, bytes);
    }
}

pub fn release(folder: &Path) {
    let _ = fs::remove_file(folder.join(RESERVE));
}
