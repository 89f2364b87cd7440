//! Finds files that a running program is writing, such as the log of a server or of ralph itself.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::names;

/// How long after its last change a file is watched for another.
const QUIET_TIME: Duration = Duration::from_millis(1500);

/// The files below `root` that a process holds open only to write to them. Only Linux tells that cheaply.
pub fn being_written(root: &Path) -> HashSet<String> {
    let mut found = HashSet::new();
    #[cfg(target_os = "linux")]
    for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        use std::os::unix::fs::PermissionsExt;
        let descriptors = std::fs::read_dir(process.path().join("fd"));
        for descriptor in descriptors.into_iter().flatten().flatten() {
            // The link's own permissions say how the file was opened.
            if let Ok(file) = std::fs::read_link(descriptor.path())
                && let Ok(path) = file.strip_prefix(root)
                && let Ok(link) = descriptor.metadata()
                && link.permissions().mode() & 0o600 == 0o200
            {
                found.insert(names::of(path));
            }
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (root, &mut found);
    found
}

/// Those of `paths` that change again while no agent and no check is at work. It watches only files that have just
/// changed, and for [`QUIET_TIME`] at most.
pub fn still_changing<'a>(root: &Path, paths: &[&'a str]) -> Vec<&'a str> {
    let start = std::time::Instant::now();
    let mut watched: Vec<_> = paths
        .iter()
        .filter_map(|&path| Some((path, last_write(root, path)?)))
        .collect();
    let mut changing = Vec::new();
    let is_recent = |time: &SystemTime| time.elapsed().is_ok_and(|age| age < QUIET_TIME);
    while start.elapsed() < QUIET_TIME && watched.iter().any(|(_, time)| is_recent(time)) {
        std::thread::sleep(Duration::from_millis(25));
        let changed = watched.extract_if(.., |(path, time)| last_write(root, path) != Some(*time));
        changing.extend(changed.map(|(path, _)| path));
    }
    changing
}

pub fn last_write(root: &Path, path: &str) -> Option<SystemTime> {
    let facts = names::file(root, path).symlink_metadata().ok()?;
    facts.modified().ok()
}

/// When a file was made or, on a file system that does not keep that, last written.
pub fn first_write(root: &Path, path: &str) -> Option<SystemTime> {
    let facts = names::file(root, path).symlink_metadata().ok()?;
    facts.created().or_else(|_| facts.modified()).ok()
}
