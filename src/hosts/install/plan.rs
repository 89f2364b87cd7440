//! The changes to one CLI's folder, all worked out before any is made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::assets::MARK;
use super::changes::{ChangeSet, FileChange};
use super::local_cli::{LocalCli, MAX_SETTINGS_BYTES};
use super::receipt::InstallReceipt;
use super::{assets, handlers, json, receipt, toml};
use crate::sys::files::TextFile;

/// An install or uninstall that is being worked out. Files are named by their path from the CLI's folder, with `/`.
pub struct InstallPlan<'a> {
    cli: &'a LocalCli,
    files: BTreeMap<String, FileChange>,
    receipt: InstallReceipt,
}

impl<'a> InstallPlan<'a> {
    pub fn new(cli: &'a LocalCli) -> Self {
        let receipt = InstallReceipt::parse(&fs::read(cli.path(receipt::NAME)).unwrap_or_default());
        Self {
            cli,
            files: BTreeMap::new(),
            receipt,
        }
    }

    /// Writes a whole file of ralph's, but never over someone else's.
    pub fn write(&mut self, name: &str, text: &str) -> Result<()> {
        let file = self.file(name)?;
        ensure!(
            file.after
                .as_ref()
                .is_none_or(|old| old.text.contains(MARK)),
            "{} is not ralph's; move it away, then install again",
            file.path.display()
        );
        file.after = Some(TextFile {
            text: text.to_owned(),
            ..TextFile::default()
        });
        Ok(())
    }

    /// Removes a whole file, if it is ralph's.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        if self.cli.holds(name, MARK) {
            self.file(name)?.after = None;
        }
        Ok(())
    }

    /// Fills a folder with the assets under `source`, bound to this binary, in place of an earlier version's.
    pub fn write_bundle(&mut self, folder: &str, source: &str) -> Result<()> {
        self.remove_bundle(folder, source)?;
        for (name, text) in assets::under(source) {
            let text = match name {
                "hooks/hooks.json" => format!("{:#}\n", handlers::bind(self.cli, text)?),
                _ => self.cli.binary.bind_script(text),
            };
            self.write(&format!("{folder}/{name}"), &text)?;
        }
        Ok(())
    }

    /// Removes the marked files in a folder and, if it has any, the assets under `source` that bear no mark.
    pub fn remove_bundle(&mut self, folder: &str, source: &str) -> Result<()> {
        if self.remove_marked(folder)? {
            for (name, _) in assets::under(source)
                .into_iter()
                .filter(|(_, text)| !text.contains(MARK))
            {
                self.file(&format!("{folder}/{name}"))?.after = None;
            }
        }
        Ok(())
    }

    /// Removes ralph's files anywhere under a folder. True if there were any.
    pub fn remove_marked(&mut self, folder: &str) -> Result<bool> {
        let mut found = false;
        for entry in fs::read_dir(self.cli.path(folder))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = format!("{folder}/{}", entry.file_name().to_string_lossy());
            if entry.file_type()?.is_dir() {
                found |= self.remove_marked(&name)?;
            } else if self.cli.holds(&name, MARK) {
                self.file(&name)?.after = None;
                found = true;
            }
        }
        Ok(found)
    }

    /// Whether a user's file may hold something of ralph's. One that does not need not even parse.
    pub fn has_edited(&self, name: &str) -> bool {
        let call = format!("hook {}", self.cli.host.name);
        self.receipt.keys.contains_key(name)
            || [&call, "[ralph", "\"hook\""]
                .iter()
                .any(|text| self.cli.holds(name, text))
    }

    pub fn edit_json(
        &mut self,
        name: &str,
        edit: impl FnOnce(&mut json::JsonEditor) -> Result<()>,
    ) -> Result<()> {
        self.edit(name, |text, added| {
            let mut editor = json::JsonEditor { text, added };
            edit(&mut editor)?;
            json::parse(&editor.text)?;
            Ok((editor.text, editor.added))
        })
    }

    pub fn edit_toml(
        &mut self,
        name: &str,
        edit: impl FnOnce(&mut toml::TomlEditor) -> Result<()>,
    ) -> Result<()> {
        self.edit(name, |text, added| {
            let mut editor = toml::TomlEditor { text, added };
            edit(&mut editor)?;
            toml::parse(&editor.text)?;
            Ok((editor.text, editor.added))
        })
    }

    /// Edits a file that is the user's. One that ralph made goes again once it is empty.
    fn edit(
        &mut self,
        name: &str,
        edit: impl FnOnce(String, BTreeSet<String>) -> Result<(String, BTreeSet<String>)>,
    ) -> Result<()> {
        let path = self.cli.path(name);
        let old = self.file(name)?.after.take();
        if old.is_none() {
            self.receipt.files.insert(name.to_owned());
        }
        let TextFile { text, encoding } = old.unwrap_or_default();
        let added = self.receipt.keys.remove(name).unwrap_or_default();
        let (text, added) = edit(text, added).map_err(|error| {
            anyhow!(
                "{}, {error:#}; nothing was changed: correct it and try again",
                path.display()
            )
        })?;
        if !added.is_empty() {
            self.receipt.keys.insert(name.to_owned(), added);
        }
        let is_removed = text.is_empty() && self.receipt.files.remove(name);
        let file = self.file(name)?;
        file.after = (!is_removed).then_some(TextFile { text, encoding });
        if is_removed && path.is_symlink() {
            // The link is the user's.
            file.path = dunce::canonicalize(&path).unwrap_or(path);
        }
        Ok(())
    }

    /// The planned change to a file, which starts as no change.
    fn file(&mut self, name: &str) -> Result<&mut FileChange> {
        if !self.files.contains_key(name) {
            let path = self.cli.path(name);
            let before = TextFile::read_if_present(&path, MAX_SETTINGS_BYTES)?;
            self.files.insert(
                name.to_owned(),
                FileChange {
                    path,
                    after: before.clone(),
                    before,
                },
            );
        }
        self.files.get_mut(name).context("the plan lost a file")
    }

    /// The changes, with a receipt for what they add.
    pub fn finish_install(mut self) -> Result<ChangeSet> {
        let written = self.files.values().filter(|file| file.after.is_some());
        let new_folders = written
            .flat_map(|file| folders_above(&file.path))
            .filter(|folder| !folder.exists());
        let new_folders: Vec<_> = new_folders
            .map(|folder| relative(&self.cli.folder, folder))
            .collect();
        self.receipt.folders.extend(new_folders);
        let text = self.receipt.render()?;
        self.file(receipt::NAME)?.after = Some(TextFile {
            text,
            ..TextFile::default()
        });
        Ok(self.finish())
    }

    /// The changes, with the removal of the receipt.
    pub fn finish_uninstall(mut self) -> Result<ChangeSet> {
        self.file(receipt::NAME)?.after = None;
        Ok(self.finish())
    }

    fn finish(self) -> ChangeSet {
        let files: Vec<_> = self
            .files
            .into_values()
            .filter(FileChange::is_real)
            .collect();
        let is_ours = |folder: &&Path| {
            let name = relative(&self.cli.folder, folder);
            self.receipt.folders.contains(&name) || name.split('/').any(|part| part == "ralph")
        };
        let folders: BTreeSet<PathBuf> = files
            .iter()
            .flat_map(|file| folders_above(&file.path))
            .filter(is_ours)
            .map(Path::to_owned)
            .collect();
        ChangeSet {
            host: self.cli.host,
            files,
            folders,
        }
    }
}

fn folders_above(file: &Path) -> impl Iterator<Item = &Path> {
    file.ancestors().skip(1)
}

/// The way from `base` to a folder under or above it.
fn relative(base: &Path, folder: &Path) -> String {
    let steps: Vec<_> = match folder.strip_prefix(base) {
        Ok(under) => under.iter().map(|part| part.to_string_lossy()).collect(),
        Err(_) => base
            .ancestors()
            .take_while(|above| *above != folder)
            .map(|_| "..".into())
            .collect(),
    };
    if steps.is_empty() {
        ".".into()
    } else {
        steps.join("/")
    }
}
