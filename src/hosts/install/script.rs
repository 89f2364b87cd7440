//! The setup of a CLI that needs one script of ralph's in its folder, and no change to its settings.

use std::path::PathBuf;

use anyhow::Result;

use super::assets::{self, MARK};
use super::binary;
use super::finding::SetupFinding;
use super::local_cli::{CliVersion, LocalCli};
use super::plan::InstallPlan;
use super::setup::{HostSetup, InstallForm, Installation};

/// Installs `hooks/NAME/ralph.js`. The fields other than `script` are those of [`HostSetup`].
pub struct ScriptSetup {
    /// Where the script goes, from the CLI's folder.
    pub script: &'static str,
    pub folder: fn() -> Result<PathBuf>,
    pub folder_variables: &'static [&'static str],
    pub oldest_version: CliVersion,
    pub obstacles: fn(&LocalCli) -> Result<Vec<SetupFinding>>,
}

impl HostSetup for ScriptSetup {
    fn folder(&self) -> Result<PathBuf> {
        (self.folder)()
    }

    fn folder_variables(&self) -> &'static [&'static str] {
        self.folder_variables
    }

    fn oldest_version(&self) -> CliVersion {
        self.oldest_version
    }

    fn install(&self, cli: &LocalCli, _: InstallForm, plan: &mut InstallPlan) -> Result<()> {
        let script = assets::get(&format!("{}/ralph.js", cli.host.name))?;
        plan.write(self.script, &cli.binary.bind_script(script))
    }

    fn uninstall(&self, _: &LocalCli, plan: &mut InstallPlan) -> Result<()> {
        plan.remove(self.script)
    }

    fn installed(&self, cli: &LocalCli) -> Option<Installation> {
        let script = cli
            .read(self.script)
            .ok()
            .filter(|script| script.contains(MARK))?;
        Some(Installation {
            form: InstallForm::Standard,
            hooks: Vec::from_iter(binary::script_command(cli.host, &script)),
            removal: None,
        })
    }

    fn obstacles(&self, cli: &LocalCli, _: InstallForm) -> Result<Vec<SetupFinding>> {
        (self.obstacles)(cli)
    }
}
