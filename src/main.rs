use pith::ui::bench::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting(std::alloc::System);

fn main() -> std::process::ExitCode {
    pith::cli::run()
}
