//! The changes to one CLI's folder, all worked out before any is made.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::assets::MARK;
use super::changes::{Change, Changes};
use super::receipt::Receipt;
use super::{MAX_BYTES, Site, assets, handlers, json, receipt, toml};
use crate::sys::files::TextFile;

/// Files are named by their path from the CLI's folder, with `/`.
pub struct Plan<'a> {
    site: &'a Site,
    files: BTreeMap<String, Change>,
    receipt: Receipt,
}

impl<'a> Plan<'a> {
    pub fn new(site: &'a Site) -> Self {
        let receipt = Receipt::parse(&fs::read(site.path(receipt::NAME)).unwrap_or_default());
        Self {
            site,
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
        if self.site.holds(name, MARK) {
            self.file(name)?.after = None;
        }
        Ok(())
    }

    /// Fills a folder with the assets under `source`, bound to this binary, in place of an earlier version's.
    pub fn write_bundle(&mut self, folder: &str, source: &str) -> Result<()> {
        self.remove_bundle(folder, source)?;
        for (name, text) in assets::under(source) {
            let text = match name {
                "hooks/hooks.json" => format!("{:#}\n", handlers::bind(self.site, text)?),
                _ => self.site.binary.bind_script(text),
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
        for entry in fs::read_dir(self.site.path(folder))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = format!("{folder}/{}", entry.file_name().to_string_lossy());
            if entry.file_type()?.is_dir() {
                found |= self.remove_marked(&name)?;
            } else if self.site.holds(&name, MARK) {
                self.file(&name)?.after = None;
                found = true;
            }
        }
        Ok(found)
    }

    /// Whether a user's file may hold something of ralph's. One that does not need not even parse.
    pub fn has_edited(&self, name: &str) -> bool {
        let call = format!("hook {}", self.site.host.name);
        self.receipt.keys.contains_key(name)
            || [&call, "[ralph", "\"hook\""]
                .iter()
                .any(|t| self.site.holds(name, t))
    }

    pub fn edit_json(
        &mut self,
        name: &str,
        edit: impl FnOnce(&mut json::Document) -> Result<()>,
    ) -> Result<()> {
        self.edit(name, |text, added| {
            let mut document = json::Document { text, added };
            edit(&mut document)?;
            json::parse(&document.text)?;
            Ok((document.text, document.added))
        })
    }

    pub fn edit_toml(
        &mut self,
        name: &str,
        edit: impl FnOnce(&mut toml::Document) -> Result<()>,
    ) -> Result<()> {
        self.edit(name, |text, added| {
            let mut document = toml::Document { text, added };
            edit(&mut document)?;
            toml::parse(&document.text)?;
            Ok((document.text, document.added))
        })
    }

    /// Edits a file that is the user's. One that ralph made goes again once it is empty.
    fn edit(
        &mut self,
        name: &str,
        edit: impl FnOnce(String, BTreeSet<String>) -> Result<(String, BTreeSet<String>)>,
    ) -> Result<()> {
        let (path, old) = (self.site.path(name), self.file(name)?.after.take());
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
        let goes = text.is_empty() && self.receipt.files.remove(name);
        let file = self.file(name)?;
        file.after = (!goes).then_some(TextFile { text, encoding });
        if goes && path.is_symlink() {
            // The link is the user's.
            file.path = dunce::canonicalize(&path).unwrap_or(path);
        }
        Ok(())
    }

    fn file(&mut self, name: &str) -> Result<&mut Change> {
        if !self.files.contains_key(name) {
            let path = self.site.path(name);
            let before = TextFile::read_if_present(&path, MAX_BYTES)?;
            self.files.insert(
                name.to_owned(),
                Change {
                    path,
                    after: before.clone(),
                    before,
                },
            );
        }
        self.files.get_mut(name).context("the plan lost a file")
    }

    pub fn finish_install(mut self) -> Result<Changes> {
        let written = self.files.values().filter(|file| file.after.is_some());
        let new_folders = written
            .flat_map(|file| folders_above(&file.path))
            .filter(|folder| !folder.exists());
        let new_folders: Vec<_> = new_folders
            .map(|folder| relative(&self.site.folder, folder))
            .collect();
        self.receipt.folders.extend(new_folders);
        let text = self.receipt.render()?;
        self.file(receipt::NAME)?.after = Some(TextFile {
            text,
            ..TextFile::default()
        });
        Ok(self.finish())
    }

    pub fn finish_uninstall(mut self) -> Result<Changes> {
        self.file(receipt::NAME)?.after = None;
        Ok(self.finish())
    }

    fn finish(self) -> Changes {
        let files: Vec<_> = self.files.into_values().filter(Change::is_real).collect();
        let is_ours = |folder: &&Path| {
            let name = relative(&self.site.folder, folder);
            self.receipt.folders.contains(&name) || name.split('/').any(|part| part == "ralph")
        };
        let folders: BTreeSet<PathBuf> = files
            .iter()
            .flat_map(|file| folders_above(&file.path))
            .filter(is_ours)
            .map(Path::to_owned)
            .collect();
        Changes {
            host: self.site.host,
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
