//! What a file's path says about it, by convention.

use super::names;

/// Files that hold one machine's secrets, whoever wrote them.
pub fn is_private(path: &str) -> bool {
    let name = names::base(path);
    name == ".env" || (name.starts_with(".env.") && name.ends_with(".local"))
}

/// Whether a name suggests a file of keys or passwords. Source code about them, such as `token.rs`, does not.
pub fn sounds_secret(path: &str) -> bool {
    const WORDS: [&str; 4] = ["secret", "credential", "password", "token"];
    const DATA: &str = "json yaml yml toml txt ini cfg conf properties xml csv dat";
    const KEYS: &str = "env pem key p12 pfx netrc npmrc pypirc tfvars";
    let path = path.to_lowercase();
    let name = names::base(&path);
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let is_among = |list: &str| list.split(' ').any(|it| Some(it) == extension);
    let is_data = extension.is_none() || name.starts_with('.') || is_among(DATA);
    is_among(KEYS)
        || name.starts_with(".env")
        || ["id_rsa", "id_ecdsa", "id_ed25519"].contains(&name)
        || (is_data && WORDS.iter().any(|word| path.contains(word)))
}

/// What running the tests leaves beside them, in a project that does not ignore it.
pub fn is_cache(path: &str) -> bool {
    path.split('/')
        .any(|part| ["__pycache__", ".pytest_cache", ".DS_Store"].contains(&part))
}

/// Whether a path is among the tests, the examples or the manual.
pub fn is_sample(path: &str) -> bool {
    const WORDS: [&str; 9] = [
        "test", "testdata", "spec", "fixture", "snapshot", "example", "sample", "doc", "e2e",
    ];
    let path = path.to_lowercase();
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    words.any(|word| WORDS.contains(&word.trim_end_matches('s')))
}

/// A program's log. One in a folder of samples is part of the project.
pub fn is_log(path: &str) -> bool {
    // `server.log.1` is a log too.
    let name = names::base(path).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    (name.ends_with(".log") || name == "nohup.out") && !names::folders(path).any(is_sample)
}

/// The folder of installed packages or of build output that holds this path, with its final slash.
pub fn dependency_folder(path: &str) -> Option<&str> {
    const NAMES: [&str; 10] = [
        "node_modules/",
        "bower_components/",
        ".pnpm-store/",
        ".venv/",
        "site-packages/",
        ".tox/",
        ".gradle/",
        ".terraform/",
        "vendor/bundle/",
        ".next/",
    ];
    /// Files by which such a folder is known, whatever its name.
    const MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];
    let has_name = |folder: &&str| {
        let mut starts = NAMES.iter().filter_map(|name| folder.strip_suffix(name));
        starts.any(|start| start.is_empty() || start.ends_with('/'))
    };
    match names::folders(path).find(has_name) {
        Some(folder) => Some(folder),
        None if MARKS.contains(&names::base(path)) => names::folders(path).last(),
        None => None,
    }
}
