//! Runs Z3 in child processes.
//!
//! Z3 4.8.12 can corrupt its heap when a limit interrupts it, and any release can run on for minutes
//! without looking at its limits. So this process never solves. It spawns workers, each of which
//! answers a line of JSON with another. A worker is killed when its time is up, and is not asked again
//! once it has given up, so every answer comes from a Z3 that was never interrupted.
//!
//! A worker is this executable again. A constructor sees the variable that marks it, and serves before `main` begins.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Request, library};

/// Z3 keeps some memory from every query, so a worker is replaced after this many.
const LIFETIME_QUERIES: u32 = 2000;
const STACK_BYTES: usize = 64 << 20;

/// Z3 fills tens of megabytes as it starts. In huge pages that are never given back, that takes half the system time.
const MALLOC_TUNABLES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=33554432:\
                               glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456";

const WORKER_VARIABLE: &str = "LANEPROOF_Z3_WORKER";

fn idle() -> MutexGuard<'static, Vec<Worker>> {
    static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker that cannot start, dies or is late has given up.
pub(super) fn ask(request: &Request, time: Duration) -> Answer {
    let waiting = idle().pop();
    let Ok(mut worker) = waiting.map_or_else(|| Worker::start(own_executable()?), Ok) else {
        return Answer::GaveUp;
    };
    let answer = worker.ask(request, time).unwrap_or(Answer::GaveUp);
    if answer != Answer::GaveUp && worker.queries < LIFETIME_QUERIES {
        idle().push(worker);
    }
    answer
}

struct Channel(BufReader<UnixStream>);

impl Channel {
    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.0.get_mut().write_all(&line)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

fn own_executable() -> io::Result<Command> {
    // On Linux this name stays good if the file is replaced.
    let path = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    Ok(Command::new(path))
}

/// A child process, killed on drop.
struct Worker {
    child: Child,
    channel: Channel,
    queries: u32,
}

impl Worker {
    /// It leaves the terminal's process group, so that an interrupt reaches only the parent.
    fn start(mut command: Command) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        command.env(WORKER_VARIABLE, "1").process_group(0);
        command.env("GLIBC_TUNABLES", MALLOC_TUNABLES);
        let child = command
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self {
            child,
            channel: Channel(BufReader::new(ours)),
            queries: 0,
        })
    }

    fn ask(&mut self, request: &Request, time: Duration) -> io::Result<Answer> {
        self.queries += 1;
        let stream = self.channel.0.get_ref();
        stream.set_write_timeout(Some(time))?;
        stream.set_read_timeout(Some(time))?;
        self.channel.send(&(request, time))?;
        self.channel.receive()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Idle workers would end by themselves. Reaping them makes their CPU time count as this process's.
#[ctor::dtor]
fn reap() {
    idle().clear();
}

#[ctor::ctor]
fn become_worker() {
    if std::env::var_os(WORKER_VARIABLE).is_some() {
        let _ = stacker::grow(STACK_BYTES, serve);
        std::process::exit(0);
    }
}

fn serve() -> io::Result<()> {
    let mut channel = Channel(BufReader::new(
        io::stdin().as_fd().try_clone_to_owned()?.into(),
    ));
    // SAFETY: `alarm` touches no memory.
    let die_in = |seconds| unsafe { libc::alarm(seconds) };
    loop {
        let (request, time): (Request, Duration) = channel.receive()?;
        // The parent ends a late worker, unless the parent has been killed itself.
        die_in(time.as_secs().min(1 << 30) as u32 + 2);
        let answer = library::solve(&request);
        die_in(0);
        channel.send(&answer)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Duration = Duration::from_secs(60);

    fn request(text: &str, work: u32) -> Request {
        Request {
            text: format!("(declare-const x (_ BitVec 32))\n(assert {text})"),
            constants: vec![("x".to_owned(), 32)],
            work,
        }
    }

    #[test]
    fn answers_again_after_giving_up() {
        let third = "(= (bvmul x #x00000003) #x00000001)";
        let hard = "(= (bvmul x x x) #x12345679)";
        assert_eq!(ask(&request(hard, 10), AMPLE), Answer::GaveUp);
        assert_eq!(
            ask(&request(third, 0), AMPLE),
            Answer::Satisfiable(vec![0xaaaa_aaab])
        );
        assert_eq!(ask(&request("false", 0), AMPLE), Answer::Unsatisfiable);
    }

    #[test]
    fn survives_a_solver_that_crashes() {
        let mut worker = Worker::start(Command::new("false")).unwrap();
        assert!(worker.ask(&request("true", 0), AMPLE).is_err());
    }

    #[test]
    fn does_not_wait_for_a_solver_that_hangs() {
        let mut hang = Command::new("sleep");
        hang.arg("600");
        let mut worker = Worker::start(hang).unwrap();
        let late = worker.ask(&request("true", 0), Duration::from_millis(20));
        assert_eq!(late.unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }
}
