//! The `sage-node` command.

fn main() -> std::process::ExitCode {
    sage_node::cli::main()
}
