//! Lists the console's files for the binary to hold, and lays the release binary out by `cold.ld`.

use std::{
    env::var,
    fs,
    hash::{DefaultHasher, Hasher},
    io,
    path::Path,
    process::Command,
};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=console");
    let mut names = Vec::new();
    list(Path::new("console"), &mut names)?;
    names.sort();
    let row = |name: &String| {
        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read(Path::new("console").join(name))?);
        let tag = format!("\"{:016x}\"", hasher.finish());
        Ok(format!(
            r#"({name:?}, {tag:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/console/", {name:?}))),"#
        ))
    };
    let rows = names.iter().map(row).collect::<io::Result<String>>()?;
    fs::write(Path::new(&var("OUT_DIR").map_err(io::Error::other)?).join("console.rs"), format!("&[{rows}]"))?;

    println!("cargo::rerun-if-changed=cold.ld");
    let is = |name, value| var(name).is_ok_and(|found| found == value);
    // LLD and GNU ld read the script, but another linker, such as mold, may not.
    let has_own_linker =
        var("RUSTC_LINKER").is_ok() || var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("PROFILE", "release") && !has_own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/cold.ld", env!("CARGO_MANIFEST_DIR"));
        if var("HOST") == var("TARGET") && glibc_version() >= Some((2, 36)) {
            // The loader reads every relocation, and so they stay in memory. Packed, they take a fiftieth.
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
    Ok(())
}

fn glibc_version() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next())
}

fn list(folder: &Path, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list(&path, names)?;
        } else if path
            .extension()
            .is_some_and(|extension| ["html", "css", "js", "svg"].iter().any(|it| extension == *it))
        {
            names.extend(path.strip_prefix("console").ok().and_then(Path::to_str).map(String::from));
        }
    }
    Ok(())
}
