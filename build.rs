//! On Linux, has the linker lay the binary out so that pith touches few of its pages.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// A panic aborts, so only a debugger would read these 700 kB.
const NO_UNWIND_TABLES: &str = "SECTIONS { /DISCARD/ : { *.rcgu.o(.eh_frame) } } INSERT AFTER .text;\n";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=link/order.txt");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("CARGO_CFG_TARGET_ENV") != "gnu" {
        return Ok(());
    }
    // A fixed address, as Node and Go programs have. Otherwise each start would patch some 23,000 pointers, which takes
    // half a megabyte of the file and as much private memory. A static build says the same in .cargo/config.toml.
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    if variable("PROFILE") == "release" {
        let script = Path::new(&variable("OUT_DIR")).join("order.ld");
        let text = ordering(&fs::read_to_string("link/order.txt")?) + if is_static { NO_UNWIND_TABLES } else { "" };
        fs::write(&script, text)?;
        let argument = format!("-T{}", script.display());
        if links_with(&argument)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Puts the functions that every run needs side by side, a paragraph of `order` after another. The kernel maps code
/// 64 kB at a time, so scattered they would bring in nearly all of it.
fn ordering(order: &str) -> String {
    let group = |paragraph: &str| {
        let symbols = paragraph.lines().filter(|line| !line.starts_with('#'));
        // GNU ld takes minutes over patterns that do not start with a fixed name.
        format!("*({})\n", String::from_iter(symbols.map(|symbol| format!(".text.{symbol} .text.unlikely.{symbol}\n"))))
    };
    let groups = String::from_iter(order.trim_end().split("\n\n").map(group));
    format!("SECTIONS {{ .text.common : {{\n{groups}}} }} INSERT BEFORE .text;\n")
}

/// Tries it on an empty program, since gold and mold take no such script.
fn links_with(argument: &str) -> io::Result<bool> {
    let source = Path::new(&variable("OUT_DIR")).join("empty.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).args(["--out-dir", &variable("OUT_DIR"), "--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg={argument}")).output()?.status.success())
}
