//! A broker process and its data directory.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Client, eventually, in_time};

pub(crate) fn leveret() -> Command {
    Command::new(env!("CARGO_BIN_EXE_leveret"))
}

pub(crate) struct Broker {
    child: Child,
    pub(crate) banner: String,
    options: Vec<String>,
    /// Those of the next start.
    pub(crate) variables: Vec<(&'static str, String)>,
    home: TempDir,
}

/// Returns once the broker has said where it listens, or has ended.
fn launch(home: &Path, options: &[String], variables: &[(&str, String)]) -> (Child, String) {
    let log = File::options().create(true).append(true).open(home.join("log")).unwrap();
    let mut child = leveret()
        .args(["serve", "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir"])
        .arg(home.join("data"))
        .args(options)
        .envs(variables.iter().cloned())
        .stdout(Stdio::piped())
        .stderr(log)
        .spawn()
        .unwrap();
    let mut banner = Vec::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        if banner.push_mut(line.unwrap()).starts_with("  Data") {
            break;
        }
    }
    (child, banner.join("\n"))
}

impl Broker {
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    pub(crate) fn start_with(options: &[&str]) -> Self {
        Self::start_in(&[], options)
    }

    pub(crate) fn start_in(variables: &[(&'static str, &str)], options: &[&str]) -> Self {
        // The system's temporary directory may be in memory.
        let home = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let options: Vec<_> = options.iter().map(ToString::to_string).collect();
        let variables: Vec<_> = variables.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        let (child, banner) = launch(home.path(), &options, &variables);
        Self { child, banner, options, variables, home }
    }

    pub(crate) fn address(&self, scheme: &str) -> &str {
        let (_, rest) = self.banner.split_once(scheme).expect("the broker did not start");
        rest.split(['/', '\n']).next().unwrap()
    }

    pub(crate) fn amqp_address(&self) -> &str {
        self.address("amqp://")
    }

    pub(crate) fn url(&self) -> String {
        format!("amqp://guest:guest@{}/%2F", self.amqp_address())
    }

    pub(crate) fn http_url(&self) -> String {
        format!("http://{}", self.address("http://"))
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// With a channel in confirm mode.
    pub(crate) async fn connect(&self) -> Client {
        let mut client = self.connect_plain().await;
        client.call(super::Method::ConfirmSelect { no_wait: false }).await;
        client
    }

    pub(crate) async fn connect_plain(&self) -> Client {
        Client::open(&self.url()).await
    }

    pub(crate) async fn connect_http(&self) -> TcpStream {
        TcpStream::connect(self.address("http://")).await.unwrap()
    }

    /// The whole response.
    pub(crate) async fn http_get(&self, path: &str) -> String {
        let mut socket = self.connect_http().await;
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        in_time(socket.read_to_string(&mut response)).await.unwrap();
        response
    }

    pub(crate) fn kill(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "the broker ended by itself");
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) fn restart(&mut self) {
        assert!(self.child.try_wait().unwrap().is_some(), "the broker still runs");
        (self.child, self.banner) = launch(self.home.path(), &self.options, &self.variables);
    }

    pub(crate) fn kill_and_restart(&mut self) {
        self.kill();
        self.restart();
    }

    pub(crate) fn send_sigterm(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    pub(crate) fn send_sighup(&self) {
        kill_process(Pid::from_child(&self.child), Signal::HUP).unwrap();
    }

    /// Waits until the log has `text`, and returns all of it.
    pub(crate) async fn await_log(&self, text: &str) -> String {
        let log = || fs::read_to_string(self.home.path().join("log")).unwrap();
        eventually(async || log().contains(text)).await;
        log()
    }

    pub(crate) async fn exit_status(&mut self) -> ExitStatus {
        eventually(async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn limit_open_files(&self, files: u64) {
        use rustix::process::{Resource, Rlimit, prlimit};
        let limit = Rlimit { current: Some(files), maximum: Some(files) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Nofile, limit).unwrap();
    }

    /// Resident memory.
    pub(crate) fn memory_bytes(&self) -> u64 {
        let (pid, mut system) = (sysinfo::Pid::from_u32(self.child.id()), System::new().unwrap());
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        system.process(pid).expect("the broker runs").memory()
    }

    pub(crate) fn disk_bytes(&self) -> u64 {
        size_of_tree(&self.data_dir())
    }
}

/// A file that is deleted while we look counts for nothing.
fn size_of_tree(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of_tree(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let log = fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
        if std::thread::panicking() {
            return eprintln!("The broker's log:\n{log}");
        }
        // A debug build outlives a task's panic, where a release build aborts.
        assert!(!log.contains("panicked") && !log.contains(" ERROR "), "the broker failed:\n{log}");
    }
}
