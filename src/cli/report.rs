//! `ralph report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::pick::Pick;
use crate::sys::files;
use crate::ui::report;

#[derive(Args)]
pub struct ReportCommand {
    #[command(flatten)]
    pick: Pick,
    /// Write the page here, or to stdout for `-` [default: in the loop's own folder, outside the work tree]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl ReportCommand {
    pub fn run(self) -> Result<ExitCode> {
        let run = self.pick.one_run()?;
        let page = report::page(&run)?;
        let path = self
            .output
            .unwrap_or_else(|| run[0].folder().join("report.html"));
        if path.as_os_str() == "-" {
            say!("{page}")?;
        } else {
            anyhow::ensure!(
                path.is_file() || !path.exists(),
                "{} is not a file; name one, such as report.html",
                path.display()
            );
            files::replace(&path, page.as_bytes())?;
            say!("{}", std::path::absolute(&path)?.display())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
