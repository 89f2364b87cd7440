//! Links the program for a quick start, and rebuilds it when a file under `hooks/` changes.

use std::env;

fn main() {
    // `include_dir!` notices a file that has changed, but not a new one.
    println!("cargo::rerun-if-changed=hooks");
    link_for_a_quick_start();
}

/// Links with no relocations and no shared unwinder. They take a fifth of an idle hook call, which every turn makes.
fn link_for_a_quick_start() {
    let target = |what: &str| env::var(format!("CARGO_CFG_TARGET_{what}")).unwrap_or_default();
    if target("OS") == "linux"
        && target("ENV") == "gnu"
        && !target("FEATURE").contains("crt-static")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}
