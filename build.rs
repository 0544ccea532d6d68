//! On Linux, links the binary at a fixed address, as Node and Go programs are. Otherwise each start would patch some
//! 23,000 pointers, which takes half a megabyte of the file and, once patched, as much private memory.

fn main() {
    let setting = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    // A static build says the same to rustc itself, in .cargo/config.toml.
    if setting("OS") == "linux" && setting("ENV") == "gnu" && !setting("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
