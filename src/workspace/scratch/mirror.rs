//! Brings files that git does not hold into a scratch copy: installed packages, build folders and local settings.
//!
//! Each keeps its time, so a build tool takes the fresh checkout for newer than anything built from the user's files.
//! Links and text that name the work tree name the copy instead, which is what moves a `.venv`, an editable install or
//! an npm workspace.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Past this many bytes, files of installed packages are hard links. Installers replace such files, and never edit them.
const PACKAGE_BUDGET: u64 = 32 << 20;
/// Past this many bytes, other files are hard links too.
const OTHER_BUDGET: u64 = 2 << 30;
/// What making a file costs, as so many bytes.
const FILE_COST: u64 = 16 << 10;
/// The largest file in which paths are rewritten.
const MAX_TEXT: u64 = 1 << 20;

/// What a folder holds.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    /// It is `node_modules` or `site-packages`.
    Packages,
    Package,
    CargoBuild,
    Other,
}

/// Copies from the user's work tree to the same paths in a scratch copy.
pub struct Mirror<'a> {
    original: &'a Path,
    copy: &'a Path,
    package_budget: u64,
    other_budget: u64,
}

impl<'a> Mirror<'a> {
    pub fn new(original: &'a Path, copy: &'a Path) -> Self {
        Self {
            original,
            copy,
            package_budget: PACKAGE_BUDGET,
            other_budget: OTHER_BUDGET,
        }
    }

    /// Copies every file, however many there are, for a place in which an agent may edit them.
    pub fn without_links(self) -> Self {
        Self {
            package_budget: u64::MAX,
            other_budget: u64::MAX,
            ..self
        }
    }

    /// Brings a file or a whole folder, by its path from the top. What the copy has already stays.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        let path: PathBuf = path.components().collect();
        let mut bring = || {
            for folder in path.ancestors().skip(1) {
                // Where the tree has a file or a link in place of a folder, there is nowhere to put it.
                if self
                    .copy
                    .join(folder)
                    .symlink_metadata()
                    .is_ok_and(|it| !it.is_dir())
                {
                    return Ok(());
                }
            }
            fs::create_dir_all(self.copy.join(path.parent().unwrap_or(&path)))?;
            self.bring(&path, Contents::Other)
        };
        bring().with_context(|| format!("cannot copy {}", path.display()))
    }

    fn bring(&mut self, path: &Path, within: Contents) -> io::Result<()> {
        let from = self.original.join(path);
        let to = self.copy.join(path);
        // Java would load a class whose source the copy lacks.
        if within == Contents::Other && path.extension().is_some_and(|it| it == "class") {
            return Ok(());
        }
        let brought = from.symlink_metadata().and_then(|metadata| {
            let present = to.symlink_metadata().ok();
            if metadata.is_dir() && present.as_ref().is_none_or(Metadata::is_dir) {
                self.bring_folder(path, within)
            } else if present.is_some() || path.ends_with(".git") {
                Ok(())
            } else if metadata.is_symlink() {
                self.bring_link(&from, &to)
            } else if metadata.is_file() {
                self.bring_file(&from, &to, &metadata, within)
            } else {
                Ok(())
            }
        });
        match brought {
            // A running program may remove its files, and a check could not read another user's either.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::PermissionDenied
                ) =>
            {
                Ok(())
            }
            brought => brought,
        }
    }

    fn bring_folder(&mut self, path: &Path, within: Contents) -> io::Result<()> {
        let from = self.original.join(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let contents = match (within, &*name) {
            _ if self.copy.starts_with(&from) => return Ok(()),
            (_, ".git")
            | (Contents::Other, "__pycache__")
            | (Contents::Packages, ".cache" | ".vite" | ".vitest")
            | (Contents::CargoBuild, "incremental" | "doc" | "tmp") => return Ok(()),
            (Contents::Packages, ".bin") => Contents::Other,
            (Contents::Packages | Contents::Package, _) => Contents::Package,
            (Contents::CargoBuild, _) => Contents::CargoBuild,
            (Contents::Other, "node_modules" | "site-packages") => Contents::Packages,
            _ if from.join(".rustc_info.json").exists() => Contents::CargoBuild,
            // Some tools mark a virtual environment as a cache, though no check would make it again.
            _ if from.join("CACHEDIR.TAG").exists() && !from.join("pyvenv.cfg").exists() => {
                return Ok(());
            }
            _ => Contents::Other,
        };
        fs::create_dir_all(self.copy.join(path))?;
        for entry in fs::read_dir(from)? {
            self.bring(&path.join(entry?.file_name()), contents)?;
        }
        Ok(())
    }

    fn bring_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut target = fs::read_link(from)?;
        if let Ok(inside) = dunce::simplified(&target).strip_prefix(self.original) {
            target = self.copy.join(inside);
        } else if let Ok(real) = dunce::canonicalize(from)
            && target.starts_with("..")
            && !real.starts_with(self.original)
        {
            target = real;
        }
        #[cfg(unix)]
        return std::os::unix::fs::symlink(target, to);
        #[cfg(windows)]
        if from.is_dir() {
            std::os::windows::fs::symlink_dir(target, to)
        } else {
            std::os::windows::fs::symlink_file(target, to)
        }
    }

    fn bring_file(
        &mut self,
        from: &Path,
        to: &Path,
        metadata: &Metadata,
        within: Contents,
    ) -> io::Result<()> {
        let extension = from.extension().unwrap_or_default().to_string_lossy();
        let is_library = ["rlib", "rmeta", "so", "dylib", "dll"].contains(&&*extension);
        let is_large = metadata.len() > MAX_TEXT;
        let is_build_script = || from.components().any(|part| part.as_os_str() == "build");
        let budget = match within {
            Contents::Package => &mut self.package_budget,
            Contents::CargoBuild if is_library && !is_build_script() => &mut self.package_budget,
            // These are the project's own programs, which Cargo builds again anyway.
            Contents::CargoBuild if is_large && !is_build_script() => return Ok(()),
            _ => &mut self.other_budget,
        };
        match budget.checked_sub(metadata.len() + FILE_COST) {
            Some(left) => *budget = left,
            // A link cannot cross file systems.
            None if fs::hard_link(from, to).is_ok() => return Ok(()),
            None => {}
        }
        let mut copy = File::create_new(to)?;
        if is_large || within == Contents::Package {
            io::copy(&mut File::open(from)?, &mut copy)?;
        } else {
            let bytes = match String::from_utf8(fs::read(from)?) {
                Ok(text) if !text.contains('\0') => {
                    relocate(&text, self.original, self.copy).into()
                }
                Ok(binary) => binary.into(),
                Err(binary) => binary.into_bytes(),
            };
            io::Write::write_all(&mut copy, &bytes)?;
        }
        copy.set_modified(metadata.modified()?)?;
        copy.set_permissions(metadata.permissions())
    }
}

/// The text with `copy` for each whole mention of the folder `original`.
pub fn relocate(text: &str, original: &Path, copy: &Path) -> String {
    let original = original.to_string_lossy();
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    let mut relocated = String::new();
    let mut done = 0;
    for (at, _) in text.match_indices(&*original) {
        let end = at + original.len();
        // `-I/app` names the folder `/app`, and `src/app` does not.
        let word = text[..at]
            .rsplit(|c| !is_in_name(c))
            .next()
            .unwrap_or_default();
        let starts_path = word.is_empty() || (word.len() == 2 && word.starts_with('-'));
        if starts_path && !text[end..].starts_with(is_in_name) {
            relocated.push_str(&text[done..at]);
            relocated.push_str(&copy.to_string_lossy());
            done = end;
        }
    }
    relocated + &text[done..]
}
