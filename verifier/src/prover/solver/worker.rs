//! Runs Z3 in child processes.
//!
//! Z3 4.8.12 can corrupt its heap when a limit interrupts it, and any release can run on for minutes
//! without looking at its limits. So this process never solves. It forks workers, each of which
//! answers a line of JSON with another. A worker is killed when its time is up, and is not asked again
//! once it has given up, so every answer comes from a Z3 that was never interrupted.
//!
//! A worker is a fork, not a new program, so that the library works in any executable. The child of a
//! threaded process must not wait for a lock that another thread held. A worker takes only the C
//! library's, which `fork` resets, and Z3's, which the parent never takes. If one did hang, it would
//! be killed like any other.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Answer, Request, library};

/// Z3 keeps some memory from every query, so a worker is replaced after this many.
const LIFETIME_QUERIES: u32 = 2000;
const STACK_BYTES: usize = 64 << 20;

fn idle() -> MutexGuard<'static, Vec<Worker>> {
    static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker that cannot start, dies or is late has given up.
pub(super) fn ask(request: &Request, time: Duration) -> Answer {
    let waiting = idle().pop();
    let Ok(mut worker) = waiting.map_or_else(|| Worker::start(library::solve), Ok) else {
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

/// A child process, killed on drop.
struct Worker {
    id: libc::pid_t,
    channel: Channel,
    queries: u32,
}

impl Worker {
    fn start(solve: fn(&Request) -> Answer) -> io::Result<Self> {
        reap_at_exit();
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: the child keeps to the locks that the module's comment names, and never returns.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let _ = std::panic::catch_unwind(|| {
                    detach(theirs.as_raw_fd());
                    stacker::grow(STACK_BYTES, || {
                        serve(Channel(BufReader::new(theirs)), solve)
                    })
                });
                // SAFETY: `_exit` runs none of the parent's handlers or destructors.
                unsafe { libc::_exit(0) }
            }
            id => Ok(Self {
                id,
                channel: Channel(BufReader::new(ours)),
                queries: 0,
            }),
        }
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
        // SAFETY: the child is not reaped yet, so the id is still its own.
        unsafe {
            libc::kill(self.id, libc::SIGKILL);
            libc::waitpid(self.id, std::ptr::null_mut(), 0);
        }
    }
}

/// Idle workers would end by themselves. Reaping them makes their CPU time count as this process's.
fn reap_at_exit() {
    extern "C" fn reap() {
        idle().clear();
    }
    static REGISTER: Once = Once::new();
    // SAFETY: the handler is a plain function that lives as long as the process.
    REGISTER.call_once(|| _ = unsafe { libc::atexit(reap) });
}

/// Leaves the terminal's process group, and gives up the parent's signal handlers and files.
/// A pipe that stayed open here would never reach its end for whoever reads it.
fn detach(keep: RawFd) {
    let files = std::fs::read_dir("/dev/fd").into_iter().flatten();
    let listed = files.filter_map(|file| file.ok()?.file_name().to_str()?.parse().ok());
    let last: RawFd = listed.max().unwrap_or(1023);
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: these calls touch no memory of ours, and the files' owners never run in this process.
    unsafe {
        libc::setpgid(0, 0);
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        (1..32).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
        (0..=last)
            .filter(|&file| file != keep)
            .for_each(|file| _ = libc::close(file));
    }
}

fn serve(mut channel: Channel, solve: fn(&Request) -> Answer) -> io::Result<()> {
    // SAFETY: `alarm` touches no memory.
    let die_in = |seconds| unsafe { libc::alarm(seconds) };
    loop {
        let (request, time): (Request, Duration) = channel.receive()?;
        // The parent ends a late worker, unless the parent has been killed itself.
        die_in(time.as_secs().min(1 << 30) as u32 + 2);
        let answer = solve(&request);
        die_in(0);
        channel.send(&answer)?;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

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
        let mut worker = Worker::start(|_| std::process::abort()).unwrap();
        assert!(worker.ask(&request("true", 0), AMPLE).is_err());
    }

    #[test]
    fn does_not_wait_for_a_solver_that_hangs() {
        let hang = |_: &Request| {
            std::thread::sleep(10 * AMPLE);
            Answer::Unsatisfiable
        };
        let mut worker = Worker::start(hang).unwrap();
        let late = worker.ask(&request("true", 0), Duration::from_millis(20));
        assert_eq!(late.unwrap_err().kind(), io::ErrorKind::WouldBlock);
    }

    #[test]
    fn holds_no_pipe_of_the_parent_open() {
        let (mut reader, writer) = UnixStream::pair().unwrap();
        let _worker = Worker::start(library::solve).unwrap();
        drop(writer);
        reader.set_read_timeout(Some(AMPLE)).unwrap();
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    }
}
