fn main() -> std::process::ExitCode {
    pith::cli::run()
}
