//! The programs that ralph starts under Wine: an agent, and a check that hangs and leaves a child behind.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;
use std::{env, io, thread};

fn main() -> io::Result<()> {
    let start = |part| Command::new(env::current_exe()?).arg(part).env_clear().spawn();
    let hang = || thread::sleep(Duration::from_secs(600));
    match env::args().nth(1).unwrap_or_default().as_str() {
        "claude" => claude()?,
        "hang" => {
            start("parent")?.wait()?;
            hang();
        }
        // The child has neither a live parent nor ralph's variables, so only the job object can find it.
        "parent" => drop(start("child")?),
        "child" => {
            let file = File::create("child.lock")?;
            file.lock()?;
            fs::write("child.started", "")?;
            hang();
        }
        "outlive-child" => {
            File::open("child.lock")?.lock()?;
            println!("the child is gone");
        }
        part => return Err(io::Error::other(format!("no such part: {part}"))),
    }
    Ok(())
}

/// Claims to be done at every turn, but does the work only in its second.
fn claude() -> io::Result<()> {
    if fs::exists("prompt.txt")? {
        fs::write("the work.txt", "")?;
    }
    fs::write("prompt.txt", io::read_to_string(io::stdin())?)?;
    fs::write("arguments.txt", env::args().collect::<Vec<_>>().join("\n"))?;
    println!(r#"{{"type": "result", "result": "<promise>DONE</promise>"}}"#);
    Ok(())
}
