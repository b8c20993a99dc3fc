//! The `leveret` command.

mod backup;
mod check;
mod http_listener;
mod listeners;
mod logging;
mod machine;
mod management;
mod restore;
mod serve;
mod show_config;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A fast, durable message broker that RabbitMQ's clients run on unchanged.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: Box<leveret_config::Flags>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker. This is also what happens without a command.
    Serve(Box<leveret_config::Flags>),
    /// Check the configuration, and print each value in effect with its source.
    Config(Box<leveret_config::Flags>),
    /// Copy a running broker, messages included, into one file.
    Backup(backup::Args),
    /// Unpack a backup into a new data directory.
    Restore(restore::Args),
    /// Verify a stopped broker's data directory, and salvage what is intact.
    Check(check::Args),
    /// Measure any AMQP 0-9-1 broker, or compare two.
    Bench(Box<leveret_bench::Args>),
    #[command(flatten)]
    Manage(Box<leveret_cli::Command>),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let result = match cli.command.unwrap_or(Command::Serve(cli.serve)) {
        Command::Serve(flags) => serve::run(&flags),
        Command::Config(flags) => show_config::run(&flags),
        Command::Backup(args) => backup::run(args),
        Command::Restore(args) => restore::run(args),
        Command::Check(args) => check::run(args),
        Command::Bench(args) => leveret_bench::run(*args),
        Command::Manage(command) => leveret_cli::run(*command, Cli::command).map_err(Into::into),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    error.downcast_ref().map_or(1, leveret_cli::Error::exit_code).into()
}
