//! Makes a repository of many files.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::Duration;

use anyhow::Result;

use crate::measure::Place;

/// A project of `files` different files of so many `lines`, a hundred to a folder: `0/0`, `0/1`, and so on.
pub fn with_files(files: usize, lines: usize) -> Result<Place> {
    let place = Place::new()?;
    let settings = "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n";
    fs::write(place.root().join(".gitconfig"), settings)?;
    let mut import = BufWriter::new(File::create(place.root().join("import"))?);
    writeln!(import, "commit refs/heads/main")?;
    writeln!(import, "committer Bench <bench@example.com> 0 +0000")?;
    writeln!(import, "data 5\nFiles\nfrom refs/heads/main^0")?;
    for number in 0..files {
        let text =
            format!("let total = orders.iter().map(price).sum() + {number};\n").repeat(lines);
        writeln!(import, "M 100644 inline {}/{number}", number / 100)?;
        writeln!(import, "data {}\n{text}", text.len())?;
    }
    import.flush()?;
    place.shell("git fast-import --quiet < ../import && rm ../import && git reset -q --hard")?;
    // Git rereads any file that is as new as its index.
    std::thread::sleep(Duration::from_secs(1));
    place.shell("git update-index -q --refresh --force-write-index")?;
    Ok(place)
}
