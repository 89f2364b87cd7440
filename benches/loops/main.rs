//! Measures hook calls, iterations, prompts, large inputs and waits: `cargo bench --bench loops [PART]`.
//!
//! `docs/performance.md` has the figures. Set `RALPHY` to ralphy's program to measure that too.

#[cfg(unix)]
mod growth;
#[cfg(unix)]
mod guard;
#[cfg(unix)]
mod hooks;
#[cfg(unix)]
mod idle;
#[cfg(unix)]
mod iterations;
#[cfg(unix)]
mod large;
#[cfg(unix)]
mod lists;
#[cfg(unix)]
mod measure;
#[cfg(unix)]
mod proof;
#[cfg(unix)]
mod repository;
#[cfg(unix)]
#[path = "../usage/mod.rs"]
mod usage;
#[cfg(unix)]
mod waits;

#[cfg(unix)]
fn main() -> anyhow::Result<()> {
    let wanted = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'));
    let parts = [
        ("hooks", hooks::report as fn() -> _),
        ("iterations", iterations::report),
        ("lists", lists::report),
        ("large", large::report),
        ("sizes", iterations::report_sizes),
        ("proof", proof::report),
        ("growth", growth::report),
        ("guard", guard::report),
        ("waits", waits::report),
        ("idle", idle::report),
    ];
    for (name, report) in parts
        .into_iter()
        .filter(|(name, _)| wanted.as_ref().is_none_or(|wanted| wanted == name))
    {
        println!("\n== {name}");
        report()?;
    }
    Ok(())
}

#[cfg(not(unix))]
fn main() -> anyhow::Result<()> {
    anyhow::bail!("this benchmark compares ralph with a Unix shell, so it needs Linux or macOS")
}
