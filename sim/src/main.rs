//! The `sim` command.

fn main() -> std::process::ExitCode {
    sage_sim::cli::main()
}
