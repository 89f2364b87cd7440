//! What a `package.json` says about running its scripts.

use std::path::Path;

use serde_json::Value;

/// Each package manager, with the files that show that a project uses file.
const LOCK_FILES: [(&str, &[&str]); 4] = [
    ("pnpm", &["pnpm-lock.yaml", "pnpm-workspace.yaml"]),
    ("yarn", &["yarn.lock"]),
    ("bun", &["bun.lock", "bun.lockb"]),
    ("npm", &["package-lock.json"]),
];

/// The package manager that the manifest names, or else the one with a lock file in the first of `folders` to have one.
pub fn manager<'a>(
    manifest: &Value,
    folders: impl IntoIterator<Item = &'a Path>,
) -> Option<&'static str> {
    let declared = manifest["packageManager"]
        .as_str()
        .and_then(|pinned| pinned.split('@').next());
    let locked_in = |folder: &Path| {
        LOCK_FILES
            .iter()
            .find(|(_, files)| files.iter().any(|file| folder.join(file).exists()))
    };
    let named = LOCK_FILES.iter().find(|(name, _)| Some(*name) == declared);
    named
        .or_else(|| folders.into_iter().find_map(locked_in))
        .map(|&(name, _)| name)
}

/// The command of a script, if the manifest has a real one by that name.
pub fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    // `npm init` writes a `test` that only fails.
    manifest["scripts"][name]
        .as_str()
        .filter(|body| !body.contains("no test specified"))
}
