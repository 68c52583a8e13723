// Parsing is mostly small allocations on several threads, where musl's allocator is very slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rolecast::main()
}
