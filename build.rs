//! Has the linker keep the functions of everyday use together in a release build.
//!
//! The kernel maps a program 64 KiB at a time, so scattered among the rest they would keep nearly all of it resident.
//! An outdated list, or a linker that takes no script, costs memory and nothing else.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const HOT_CODE: &str = "benches/hot-code.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={HOT_CODE}");
    if variable("PROFILE") != "release" {
        return Ok(());
    }
    let list = fs::read_to_string(HOT_CODE)?;
    let names = list
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let sections: String = names
        .map(|name| format!("*(.text.{name} .text.unlikely.{name})\n"))
        .collect();
    let script = PathBuf::from(variable("OUT_DIR")).join("hot-code.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"),
    )?;
    if linker_takes(&script) {
        println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    } else {
        println!(
            "cargo::warning=this linker is not known to take {HOT_CODE}, so speakerd will use more memory"
        );
    }
    Ok(())
}

/// GNU ld and LLD do; gold and mold do not.
fn linker_takes(script: &Path) -> bool {
    let flags = variable("CARGO_ENCODED_RUSTFLAGS")
        .to_string_lossy()
        .into_owned();
    let mut trial = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    trial
        .args(["-shared", "-x", "c", "/dev/null", "-T"])
        .arg(script)
        .arg("-o")
        .arg(script.with_extension("so"));
    // Flags may choose another linker than the one that is tried here.
    !["linker", "fuse-ld", "ld-path"]
        .iter()
        .any(|flag| flags.contains(flag))
        && trial.output().is_ok_and(|trial| trial.status.success())
}

fn variable(name: &str) -> OsString {
    env::var_os(name).unwrap_or_default()
}
