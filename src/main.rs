fn main() -> std::process::ExitCode {
    clawpost::cli::main()
}
