//! How often a claim runs the checks, by what the work touches.

use std::fs;

use anyhow::{Result, ensure};

use crate::measure::{self, Place, RALPH};

/// Each is what the agent does before it promises.
const WORK: [(&str, &str); 3] = [
    ("source only", "echo 'y = 2' >> lib.py"),
    (
        "source and a new test",
        "echo 'y = 2' >> lib.py; echo 'def test_y(): assert 2' > tests/test_new.py",
    ),
    (
        "an existing test",
        "echo 'y = 2' >> lib.py; echo 'def test_x(): assert 2' > tests/test_lib.py",
    ),
];

pub fn report() -> Result<()> {
    for (name, work) in WORK {
        let place = project_with_a_test()?;
        let runs = place.root().join("runs");
        let cost = measure::run(
            place
                .command(RALPH)
                .args(["run", "Fix the parser", "--max-iterations=1", "--agent-cmd"])
                .arg(format!("{work}; echo '<promise>DONE</promise>'"))
                .args(["--check", "echo ran >> \"$HOME/runs\""]),
        )?;
        println!(
            "{name:<24}runs of the check: {}, in {:.0?}",
            fs::read_to_string(runs)?.lines().count(),
            cost.time
        );
    }
    Ok(())
}

fn project_with_a_test() -> Result<Place> {
    let place = Place::new()?;
    let project = place.root().join("project");
    fs::create_dir(project.join("tests"))?;
    fs::write(project.join("lib.py"), "x = 1\n")?;
    fs::write(
        project.join("tests/test_lib.py"),
        "def test_x(): assert 1\n",
    )?;
    for git in [
        "add .",
        "-c user.name=Bench -c user.email=bench@example.com commit -qm Tests",
    ] {
        let status = place.command("git").args(git.split(' ')).status()?;
        ensure!(status.success(), "git failed");
    }
    Ok(place)
}
