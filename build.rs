//! Lists the files that `ralph install` hands out, so that a new one under `hooks/` needs no change in the code,
//! and links the program for a quick start.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hooks");
    link_for_a_quick_start();
    let mut names = Vec::new();
    list("hooks", &mut names)?;
    names.sort();
    let entry = |name| {
        format!(
            "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {name:?}))),\n"
        )
    };
    let table = format!("&[{}]", names.iter().map(entry).collect::<String>());
    fs::write(
        PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("assets.rs"),
        table,
    )
}

/// Relocations and the shared unwinder take a fifth of an idle hook call, and every turn of a CLI makes one.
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

fn list(folder: &str, names: &mut Vec<String>) -> io::Result<()> {
    const KINDS: [&str; 5] = [".js", ".json", ".md", ".toml", ".yaml"];
    for entry in fs::read_dir(folder)? {
        let name = format!("{folder}/{}", entry?.file_name().to_string_lossy());
        if Path::new(&name).is_dir() {
            list(&name, names)?;
        } else if KINDS.iter().any(|kind| name.ends_with(kind)) {
            names.push(name);
        }
    }
    Ok(())
}
