//! The flags of `ralphci run` that `ralph run` does not have under the same name.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::config::ralphci::config::{NO_SERVER, ONLY_GREEN, ONLY_PASSED};
use crate::config::{Options, options};
use crate::store::model::{PullRequestMode, Push, Settings, Strategy};
use crate::sys::span::Span;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "RalphCI's options")]
pub struct RalphCiFlags {
    /// Run as if started in this folder
    #[arg(short, long, value_name = "FOLDER")]
    working_directory: Option<PathBuf>,
    /// The same as --max-iterations
    #[arg(short = 'm', value_name = "N", value_parser = options::cap, conflicts_with = "max_iterations")]
    cap: Option<u32>,
    /// How long to wait for CI's verdict
    #[arg(long, value_name = "SECONDS", value_parser = options::count)]
    ci_wait: Option<u32>,
    /// Commit, but wait for your own push
    #[arg(long)]
    no_auto_push: bool,
    /// Whether to make a branch, or to commit to the default one
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(["feature-branch", "direct-to-main"]))]
    branch_strategy: Option<String>,
    /// Open the pull request as ready for review
    #[arg(long)]
    no_draft_pr: bool,
    /// Finish without waiting for `ralph approve`
    #[arg(long)]
    no_approval_gate: bool,
    #[arg(long, hide = true)]
    push_every_commit: bool,
    #[arg(long, hide = true)]
    no_require_green: bool,
    #[arg(long, hide = true)]
    serve: bool,
    #[arg(long, hide = true)]
    no_serve: bool,
    #[arg(long, hide = true)]
    serve_port: Option<String>,
    #[arg(long, hide = true)]
    serve_dir: Option<String>,
}

impl RalphCiFlags {
    /// Acts on `-w`, so it comes before anything that reads the current folder.
    pub fn enter_folder(&self) -> Result<()> {
        let Some(folder) = &self.working_directory else {
            return Ok(());
        };
        env::set_current_dir(folder).with_context(|| format!("cannot work in {}", folder.display()))
    }

    /// Lays these flags over the settings. Where one of ralph's own says otherwise, that one wins.
    pub fn apply(&self, options: &Options, settings: &mut Settings) {
        if self.cap.is_some() && !options.limits.unlimited {
            settings.max_iterations = self.cap;
        }
        if let Some(seconds) = self.ci_wait {
            settings.ci.timeout = Span::seconds(seconds.into());
        }
        settings.approval &= !self.no_approval_gate;
        if self.no_auto_push {
            settings.git.push = Push::Never;
        }
        if self.no_draft_pr && !options.no_pr {
            settings.git.pr = PullRequestMode::Ready;
        }
        settings.git.strategy = match self.branch_strategy.as_deref() {
            Some("direct-to-main") => Strategy::DirectToMain,
            Some(_) => Strategy::FeatureBranch,
            None => settings.git.strategy,
        };
        let ignored = [
            (self.push_every_commit, "--push-every-commit", ONLY_PASSED),
            (
                self.no_require_green && settings.ci.enabled,
                "--no-require-green",
                ONLY_GREEN,
            ),
            (self.serve && !self.no_serve, "--serve", NO_SERVER),
            (self.serve_port.is_some(), "--serve-port", NO_SERVER),
            (self.serve_dir.is_some(), "--serve-dir", NO_SERVER),
        ];
        for (is_given, flag, instead) in ignored {
            if is_given {
                settings
                    .warnings
                    .push(format!("{flag} is ignored: {instead}."));
            }
        }
    }
}
