//! The node agent, in this package so that one `cargo install` puts it beside the command.

fn main() -> std::process::ExitCode {
    kubewright_agent::main()
}
