//! What ralph added to a CLI's folder that cannot carry a mark: folders, settings files and keys.
//!
//! An empty list or a `true` looks the same whoever wrote it. The receipt lies beside the settings, so it
//! travels with them and outlives ralph's state. Without it, an uninstall leaves such things in place.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::assets::MARK;

pub const NAME: &str = ".ralph-receipt";

/// The folders, files and keys that ralph added. Paths start from the CLI's folder.
#[derive(Default, Serialize, Deserialize)]
pub struct InstallReceipt {
    pub folders: BTreeSet<String>,
    pub files: BTreeSet<String>,
    pub keys: BTreeMap<String, BTreeSet<String>>,
}

impl InstallReceipt {
    pub fn parse(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_default()
    }

    pub fn render(&self) -> Result<String> {
        let mut receipt = serde_json::to_value(self)?;
        receipt["about"] = json!(format!(
            "{MARK}: what `ralph install` added here, for `ralph uninstall`."
        ));
        Ok(format!("{receipt:#}\n"))
    }
}
