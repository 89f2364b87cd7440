//! The members of a lead. They are stored inside its folder, so they are listed and deleted only as part of it.

use std::path::{Path, PathBuf};

use super::model::Part;
use super::worktrees::worktree_ids;
use super::{Record, folders_in};

const MEMBERS: &str = "members";

/// The folder of the loop with this id, in a project's folder.
pub(super) fn loop_folder(project_folder: &Path, id: &str) -> PathBuf {
    match Part::split_id(id) {
        Some((lead, number)) => member_folder(&project_folder.join(lead), number),
        None => project_folder.join(id),
    }
}

pub(super) fn member_folder(lead_folder: &Path, number: u32) -> PathBuf {
    lead_folder.join(MEMBERS).join(number.to_string())
}

impl Record {
    /// The loops that this one has given tasks to, by their numbers.
    pub fn members(&self) -> Vec<Record> {
        open_in_order(folders_in(self.folder().join(MEMBERS)))
    }

    /// The members that have a worktree now. It does not read the others, of which there may be hundreds.
    pub fn members_at_work(&self) -> Vec<Record> {
        let folders = worktree_ids().filter_map(|id| {
            let (lead, number) = Part::split_id(&id)?;
            (lead == self.id).then(|| member_folder(self.folder(), number))
        });
        let mut members = open_in_order(folders);
        members.retain(|member| member.is_live());
        members
    }

    /// The folder of this member's lead.
    pub(super) fn lead_folder(&self) -> Option<&Path> {
        self.part.as_ref().and(self.folder().ancestors().nth(2))
    }
}

fn open_in_order(folders: impl Iterator<Item = PathBuf>) -> Vec<Record> {
    let mut members: Vec<_> = folders.flat_map(Record::open).collect();
    members.sort_by_key(|member| member.part.as_ref().map(|part| part.number));
    members
}
