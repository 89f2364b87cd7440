//! Finds what must not enter history: in the work tree before a commit, and in commits before a push.
//!
//! It reads only the files that have changed. What an earlier version of them held is in history already, and passes.

mod content;

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use memchr::memmem;

use self::content::Suspect;
pub use self::content::holds_secret;
use super::git::{Blob, Change, ChangeState, CommitFacts, Git};
use super::{Allowed, kinds, names};
use crate::store::model::{Baseline, CommitId, Finding, Hazard, MAX_FILE_SIZE};
use crate::sys::text;

/// Looks at changes on their way into history.
pub struct Guard<'a> {
    pub git: Git<'a>,
    pub baseline: &'a Baseline,
    pub allowed: &'a Allowed,
    /// Someone else's commit that ralph is merging in. A clone of one branch has no remote branch for it.
    pub merging: Option<&'a str>,
}

/// A path that gets new content.
struct Addition<'a> {
    path: &'a str,
    /// `None` in the work tree.
    commit: Option<CommitId>,
    is_new: bool,
    source: Source,
}

/// Where the content of an [`Addition`] is.
enum Source {
    File { size: u64 },
    Blob(Blob),
    Submodule { commit: String },
}

/// What history holds already.
struct Earlier<'a> {
    /// The commits that the changes build on.
    bases: Vec<String>,
    /// Every changed path, deleted ones too, since content may have moved from there.
    paths: BTreeSet<&'a str>,
}

impl Addition<'_> {
    fn finding(&self, hazard: Hazard) -> Finding {
        Finding {
            path: self.path.into(),
            hazard,
            line: None,
            commit: self.commit.clone(),
        }
    }
}

impl Guard<'_> {
    /// What is wrong with these uncommitted changes.
    pub fn inspect_changes(&self, changes: &[&Change]) -> Result<Vec<Finding>> {
        let mut additions = Vec::new();
        for change in changes {
            if change.state != ChangeState::Deleted
                && !change.is_untracked_repository()
                && let Some(source) = self.in_work_tree(&change.path)
            {
                additions.push(Addition {
                    path: &change.path,
                    commit: None,
                    is_new: change.is_new(),
                    source,
                });
            }
        }
        let earlier = Earlier {
            // What a merge brings is judged by the commits that it comes from.
            bases: vec!["HEAD".into(), "MERGE_HEAD".into()],
            paths: changes.iter().map(|change| change.path.as_str()).collect(),
        };
        let mut findings = self.inspect(additions, &earlier)?;
        // The conflicts of ralph's own merge are feedback of their own. Its commit is still inspected.
        if self.merging.is_some() && self.git.merge_head().as_deref() == self.merging {
            findings.retain(|finding| finding.hazard != Hazard::Conflict);
        }
        Ok(findings)
    }

    fn in_work_tree(&self, path: &str) -> Option<Source> {
        let file = names::file(self.git.top, path);
        let facts = fs::symlink_metadata(&file).ok()?;
        if facts.is_dir() {
            let commit = self.git.in_folder(&file).head()?;
            Some(Source::Submodule { commit })
        } else {
            let size = if facts.is_file() { facts.len() } else { 0 };
            Some(Source::File { size })
        }
    }

    /// What is wrong with the commits up to `head` that the guard has not passed yet, and that no remote has.
    pub fn inspect_commits(&self, head: &CommitFacts) -> Result<Vec<Finding>> {
        let vetted = &self.baseline.vetted;
        let Some(last) = vetted.head.as_deref().filter(|last| *last != head.id) else {
            return Ok(Vec::new());
        };
        // This is how ralph's own commit looks, unless a git hook has added to it.
        if head.parents == [last] && vetted.tree.as_deref() == Some(&head.tree) {
            return Ok(inspect_message(head).into_iter().collect());
        }
        let known = [vetted.start.as_deref(), Some(last), self.merging];
        let known: Vec<_> = known.into_iter().flatten().collect();
        let local = self.git.local_commits(&head.id, &known)?;
        let written = self.git.written_by(&local.commits)?;

        let present: Vec<_> = written
            .iter()
            .filter_map(|it| Some((it, it.entry.as_ref()?)))
            .collect();
        let ids: Vec<_> = present.iter().map(|(_, entry)| entry.id.clone()).collect();
        let mut additions = Vec::new();
        for ((written, entry), blob) in present.into_iter().zip(self.git.find_blobs(&ids)?) {
            let source = match blob {
                Some(blob) => Source::Blob(blob),
                None => Source::Submodule {
                    commit: entry.id.clone(),
                },
            };
            additions.push(Addition {
                path: &written.path,
                commit: Some(written.commit.as_str().into()),
                is_new: written.is_new,
                source,
            });
        }
        let earlier = Earlier {
            bases: local.bases,
            paths: written.iter().map(|it| it.path.as_str()).collect(),
        };
        let mut findings = self.inspect(additions, &earlier)?;
        findings.extend(local.commits.iter().filter_map(inspect_message));
        Ok(findings)
    }

    fn inspect(&self, mut additions: Vec<Addition>, earlier: &Earlier) -> Result<Vec<Finding>> {
        additions.retain(|addition| !self.allowed.has(addition.path));
        let mut findings = self.dependency_folders(&additions, earlier);
        additions.retain(|addition| !findings.iter().any(|it| it.covers(addition.path)));
        let mut readable = Vec::new();
        for addition in &additions {
            match self.hazard_of(addition, earlier)? {
                Some(hazard) => findings.push(addition.finding(hazard)),
                None => readable.push(addition),
            }
        }
        findings.extend(self.inspect_content(&readable, earlier)?);
        Ok(findings)
    }

    /// The folders of installed packages that history does not have yet.
    fn dependency_folders(&self, additions: &[Addition], earlier: &Earlier) -> Vec<Finding> {
        let mut seen = BTreeSet::new();
        let mut findings = Vec::new();
        for addition in additions.iter().filter(|addition| addition.is_new) {
            let Some(folder) = kinds::dependency_folder(addition.path) else {
                continue;
            };
            let is_in = |base: &String| self.git.resolve(&format!("{base}:{folder}")).is_some();
            if seen.insert(folder) && !earlier.bases.iter().any(is_in) {
                findings.push(Finding {
                    path: folder.into(),
                    ..addition.finding(Hazard::Dependencies)
                });
            }
        }
        findings
    }

    /// What is wrong with an addition, as far as that shows without reading it.
    fn hazard_of(&self, addition: &Addition, earlier: &Earlier) -> Result<Option<Hazard>> {
        let path = addition.path;
        let is_private = kinds::is_private(path) || self.baseline.is_barred(path);
        if addition.commit.is_some() && addition.is_new && is_private {
            return Ok(Some(Hazard::LeftOut));
        }
        let size = match &addition.source {
            Source::Submodule { commit } => {
                let folder = names::file(self.git.top, path);
                let is_unpushed =
                    folder.join(".git").exists() && self.git.in_folder(&folder).is_unpushed(commit);
                return Ok(is_unpushed.then_some(Hazard::UnpushedSubmodule));
            }
            Source::File { size } | Source::Blob(Blob { size, .. }) => *size,
        };
        if size <= MAX_FILE_SIZE || (addition.commit.is_none() && self.git.is_in_lfs(path)) {
            return Ok(None);
        }
        let versions = self.versions(&earlier.bases, [path])?;
        let was_large = versions.iter().any(|blob| blob.size > MAX_FILE_SIZE);
        Ok((!was_large).then_some(Hazard::Large))
    }

    fn inspect_content(&self, additions: &[&Addition], earlier: &Earlier) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let mut suspects: Vec<(&Addition, Suspect)> = Vec::new();
        let mut committed = Vec::new();
        let mut blobs = Vec::new();
        for &addition in additions {
            match &addition.source {
                Source::File {
                    size: 1..=MAX_FILE_SIZE,
                } => {
                    // A file that cannot be read cannot be staged either.
                    let text = fs::read(names::file(self.git.top, addition.path));
                    let found = content::suspects(&text.unwrap_or_default());
                    suspects.extend(found.into_iter().map(|suspect| (addition, suspect)));
                }
                Source::Blob(blob) if blob.size <= MAX_FILE_SIZE => {
                    committed.push(addition);
                    blobs.push(blob.clone());
                }
                Source::File { .. } | Source::Blob(_) | Source::Submodule { .. } => {}
            }
        }
        let users = self.baseline.users_content();
        self.git.visit_blobs(&blobs, |index, content| {
            let addition = committed[index];
            if addition.is_new
                && users.has(content.len() as u64, || Some(text::fingerprint(content)))
            {
                findings.push(addition.finding(Hazard::LeftOut));
            } else {
                let found = content::suspects(content);
                suspects.extend(found.into_iter().map(|suspect| (addition, suspect)));
            }
        })?;

        if !suspects.is_empty() {
            let mut versions = self.versions(&earlier.bases, earlier.paths.iter().copied())?;
            versions.retain(|blob| blob.size <= MAX_FILE_SIZE);
            self.git.visit_blobs(&versions, |_, content| {
                suspects.retain(|(_, suspect)| memmem::find(content, &suspect.text).is_none());
            })?;
        }
        let mut named = BTreeSet::new();
        for (addition, suspect) in suspects {
            if named.insert((addition.path, suspect.hazard)) {
                findings.push(Finding {
                    line: Some(suspect.line),
                    ..addition.finding(suspect.hazard)
                });
            }
        }
        Ok(findings)
    }

    /// What these commits have at these paths.
    fn versions<'p>(
        &self,
        commits: &[String],
        paths: impl IntoIterator<Item = &'p str>,
    ) -> Result<Vec<Blob>> {
        let mut wanted = Vec::new();
        for path in paths {
            wanted.extend(commits.iter().map(|commit| format!("{commit}:{path}")));
        }
        Ok(self
            .git
            .find_blobs(&wanted)?
            .into_iter()
            .flatten()
            .collect())
    }
}

fn inspect_message(commit: &CommitFacts) -> Option<Finding> {
    holds_secret(commit.message.as_bytes()).then(|| Finding {
        path: "the message".into(),
        hazard: Hazard::Secret,
        line: None,
        commit: Some(commit.id.as_str().into()),
    })
}
