//! The `sage-node` command, for the tests in this package.

fn main() -> std::process::ExitCode {
    sage_node::cli::main()
}
