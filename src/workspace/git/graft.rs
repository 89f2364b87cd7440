//! Writes a tree by making anew only the folders that have changed. A draft rewrites the whole index twice for that,
//! which in a large repository takes as long as a look at every file.
//!
//! It knows only the plain cases. Wherever git's index might decide otherwise, it fails, and a draft does the work.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{Change, ChangeState, Git, TreeEntry};
use crate::workspace::memo::Memo;
use crate::workspace::names;

/// For more than this, a draft is as quick.
const MAX_CHANGES: usize = 1000;
const FOLDER_MODE: &str = "40000";
const FILE_MODES: [&str; 4] = ["100644", "100755", "120000", "160000"];

/// A folder's entries in git's order, which is that of their names with a slash after each folder's.
type Folder = BTreeMap<Vec<u8>, Entry>;

#[derive(Clone)]
struct Entry {
    mode: &'static str,
    id: Vec<u8>,
}

/// Folders by their path with its final slash. That of the top is empty.
type Folders = BTreeMap<String, Folder>;

thread_local! {
    static FOLDERS: Memo<Folders> = const { Memo::new() };
}

impl Git<'_> {
    /// Writes the tree that HEAD's tree, `base`, becomes with these changes.
    pub fn graft(&self, base: &str, changes: &[&Change]) -> Result<String> {
        let mut changes = changes.to_vec();
        changes.retain(|change| !change.is_untracked_repository());
        ensure!(changes.len() <= MAX_CHANGES);
        ensure!(changes.iter().all(|change| is_plain_path(&change.path)));
        let edits = self.store_changes(&changes)?;

        let mut folders = Folders::from([(String::new(), Folder::new())]);
        for path in changes.iter().flat_map(|it| names::folders(&it.path)) {
            folders.entry(path.into()).or_default();
        }
        let key = format!("{base} {:?}", folders.keys());
        let mut folders =
            FOLDERS.with(|memo| memo.get_or_ask(Some(key), || self.read_folders(base, folders)))?;
        for (change, entry) in changes.iter().zip(edits) {
            set(&mut folders, &change.path, entry)?;
        }

        // A folder sorts before those in it, so from the end each is complete when its turn comes.
        let mut listings = Vec::new();
        let mut id = Vec::new();
        while let Some((path, folder)) = folders.pop_last() {
            id = tree_id(&folder, base.len());
            list(&folder, &mut listings);
            if !path.is_empty() {
                let entry = (!folder.is_empty()).then(|| Entry {
                    mode: FOLDER_MODE,
                    id: id.clone(),
                });
                set(&mut folders, &path, entry)?;
            }
        }
        let write = self.command(&["mktree", "-z", "--batch"]);
        let written = self.run(write, Some(listings))?;
        let id = hex(&id);
        ensure!(written.trim_ascii_end().ends_with(id.as_bytes()));
        Ok(id)
    }

    /// The entry that each change leads to, with its content stored. `None` for a deletion.
    fn store_changes(&self, changes: &[&Change]) -> Result<Vec<Option<Entry>>> {
        let mut unstaged = Vec::new();
        let mut planned = Vec::new();
        for change in changes {
            ensure!(!change.is_conflicted);
            planned.push(match (change.state, &change.in_index) {
                (ChangeState::Deleted, _) => None,
                (ChangeState::Staged, Some(TreeEntry { mode, id })) => Some((&**mode, Some(id))),
                (ChangeState::Staged, None) => bail!("it is not in the index"),
                (ChangeState::Unstaged, _) => {
                    unstaged.push(change.path.as_str());
                    Some((self.mode_of_plain_file(change)?, None))
                }
            });
        }
        let stored = self.write_files(&unstaged)?;
        let mut stored = stored.iter();
        let mut entry = |(mode, id): (&str, Option<&String>)| {
            let id = id.or_else(|| stored.next()).and_then(|id| unhex(id));
            Ok(Entry {
                mode: known_mode(mode.as_bytes())?,
                id: id.context("git gave no id")?,
            })
        };
        let entries = planned.into_iter().map(|it| it.map(&mut entry).transpose());
        entries.collect()
    }

    /// The mode that git would stage a file with, if neither that nor its content depends on the index.
    fn mode_of_plain_file<'c>(&self, change: &'c Change) -> Result<&'c str> {
        let file = names::file(self.top, &change.path);
        let facts = fs::symlink_metadata(&file)?;
        // Whether git converts CRLF depends on what the index has.
        ensure!(facts.is_file() && !fs::read(file)?.contains(&b'\r'));
        match (change.mode_now.as_deref(), TreeEntry::mode_of(&facts)) {
            (Some(mode @ ("100644" | "100755")), _) | (None, mode @ "100644") => Ok(mode),
            _ => bail!("its mode depends on git's settings"),
        }
    }

    /// Fills in those of these folders that `base` has.
    fn read_folders(&self, base: &str, mut folders: Folders) -> Result<Folders> {
        let ask = |path: &String| format!("{base}:{}\n", path.trim_end_matches('/'));
        let questions: String = folders.keys().map(ask).collect();
        let read = self.command(&["cat-file", "--batch=%(objecttype) %(objectsize)"]);
        let output = self.run(read, Some(questions.into()))?;
        let mut rest = &output[..];
        for (path, folder) in &mut folders {
            let header = str::from_utf8(take_until(&mut rest, b'\n')?)?;
            if header.ends_with(" missing") && !path.is_empty() {
                continue;
            }
            let size = header.strip_prefix("tree ").context("it is no folder")?;
            let mut content = rest.split_off(..size.parse()?).context("it is cut short")?;
            take_until(&mut rest, b'\n')?;
            while !content.is_empty() {
                let mode = known_mode(take_until(&mut content, b' ')?)?;
                let mut name = take_until(&mut content, 0)?.to_vec();
                name.extend((mode == FOLDER_MODE).then_some(b'/'));
                let id = content.split_off(..base.len() / 2);
                let id = id.context("it is cut short")?.to_vec();
                folder.insert(name, Entry { mode, id });
            }
        }
        // Git also calls a folder missing that it cannot read.
        for (path, _) in folders.iter().filter(|(_, folder)| folder.is_empty()) {
            let (parent, name) = split(path);
            ensure!(!folders[parent].contains_key(name.as_bytes()));
        }
        Ok(folders)
    }
}

/// Whether every system takes a path as it is, and git needs no quotes for it.
fn is_plain_path(path: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" ._-+@/()[]$=,".contains(&byte);
    let is_gits = |name: &str| {
        name.trim_end_matches(['.', ' '])
            .eq_ignore_ascii_case(".git")
    };
    path.bytes().all(is_plain) && !path.split('/').any(is_gits)
}

/// A path's folder and its name. A final slash stays with the name.
fn split(path: &str) -> (&str, &str) {
    let slash = path.trim_end_matches('/').rfind('/');
    path.split_at(slash.map_or(0, |at| at + 1))
}

/// Sets or removes an entry, unless its name would stand for both a file and a folder, or differ only in case.
fn set(folders: &mut Folders, path: &str, entry: Option<Entry>) -> Result<()> {
    let (parent, name) = split(path);
    let folder = folders.get_mut(parent).context("its folder is not read")?;
    let bare = name.trim_end_matches('/').as_bytes();
    let is_rival = |other: &Vec<u8>| {
        let bare_other = other.strip_suffix(b"/").unwrap_or(other);
        bare_other.eq_ignore_ascii_case(bare) && other != name.as_bytes()
    };
    ensure!(!folder.keys().any(is_rival));
    match entry {
        Some(entry) => folder.insert(name.into(), entry),
        None => folder.remove(name.as_bytes()),
    };
    Ok(())
}

/// The id that git will give a folder, in a repository whose ids have so many digits.
fn tree_id(folder: &Folder, digits: usize) -> Vec<u8> {
    let mut content = Vec::new();
    for (name, Entry { mode, id }) in folder {
        let name = name.strip_suffix(b"/").unwrap_or(name);
        for part in [mode.as_bytes(), b" ", name, b"\0", id] {
            content.extend_from_slice(part);
        }
    }
    let object = [format!("tree {}\0", content.len()).as_bytes(), &content].concat();
    match digits {
        40 => Sha1::digest(object).to_vec(),
        _ => Sha256::digest(object).to_vec(),
    }
}

/// Adds a folder to the input of `git mktree -z --batch`.
fn list(folder: &Folder, listings: &mut Vec<u8>) {
    for (name, Entry { mode, id }) in folder {
        let kind = match *mode {
            FOLDER_MODE => " tree ",
            "160000" => " commit ",
            _ => " blob ",
        };
        for part in [mode, kind, &hex(id), "\t"] {
            listings.extend_from_slice(part.as_bytes());
        }
        listings.extend_from_slice(name.strip_suffix(b"/").unwrap_or(name));
        listings.push(0);
    }
    listings.push(0);
}

fn known_mode(mode: &[u8]) -> Result<&'static str> {
    let mut known = FILE_MODES.into_iter().chain([FOLDER_MODE]);
    let found = known.find(|known| known.as_bytes() == mode);
    found.context("git no longer writes this mode")
}

/// Takes what comes before `end`, and drops that.
fn take_until<'a>(bytes: &mut &'a [u8], end: u8) -> Result<&'a [u8]> {
    let at = memchr::memchr(end, bytes).context("it is cut short")?;
    let taken = &bytes[..at];
    *bytes = &bytes[at + 1..];
    Ok(taken)
}

fn hex(id: &[u8]) -> String {
    let digits = id.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

fn unhex(id: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(id.get(at..at + 2)?, 16).ok();
    (0..id.len()).step_by(2).map(byte).collect()
}
