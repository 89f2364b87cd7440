//! Runs the project's checks: ordinary commands, with no model involved.

mod arguments;
mod excerpt;
mod run;
mod schedule;
mod selection;

pub use arguments::{has_quoted_files, takes_files};
pub use run::{Checked, event, is_missing_program, run};
pub use schedule::{CheckObserver, Failed, run_all};
pub use selection::{Selection, idleness, in_order, is_selective};
