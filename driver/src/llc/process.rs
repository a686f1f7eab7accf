//! Runs one child process to its end, whatever the child does.
//!
//! The child leads a process group of its own. A Ctrl-C at the terminal therefore never looks like
//! a crash of the compiler, and one signal ends a wrapper script along with all that it started.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a hung child gets to print its stack dump, which names the function that it hung on.
const GRACE: Duration = Duration::from_millis(300);

/// A wait that takes longer than this means that this process stood still, as after Ctrl-Z. The rest
/// does not count against the child.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// The pauses between looks at a child. They grow with its age, and so add little to its time.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// The process groups that are running now.
static GROUPS: Mutex<Vec<libc::pid_t>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) time: Duration,
    /// Seconds of CPU time, which unlike `time` do not depend on the machine's load.
    pub(super) cpu: Option<u64>,
    /// Bytes on standard output and standard error together.
    pub(super) output: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    Flooded(usize),
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) end: End,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// A run whose outputs are in temporary files.
#[derive(Debug)]
pub(crate) struct Spooled {
    pub(crate) end: End,
    pub(crate) stdout: File,
    pub(crate) stderr: File,
}

impl Spooled {
    pub(super) fn read(self) -> io::Result<Finished> {
        let text = |mut file: File| -> io::Result<String> {
            let mut bytes = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            Ok(String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
        };
        Ok(Finished {
            end: self.end,
            stdout: text(self.stdout)?,
            stderr: text(self.stderr)?,
        })
    }
}

/// Why there was no run.
#[derive(Debug)]
pub(super) enum Fault {
    Start(io::Error),
    /// A temporary file could not be made, written or read.
    Spool(io::Error),
}

/// Kills every llc that is still running and ends this process with `status`.
///
/// For a signal handler's thread: llc runs in a process group of its own, which Ctrl-C does not reach.
pub fn exit_with_children(status: i32) -> ! {
    // Holding the lock to the end keeps other threads from reporting the kills as crashes.
    let groups = groups();
    for &group in groups.iter() {
        signal(group, libc::SIGKILL);
    }
    std::process::exit(status)
}

/// Ends this process as a child ended: with the same code, or by the same signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        forbid_core_dump();
        // SAFETY: these calls touch no memory, and only change how this process ends.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}

fn forbid_core_dump() {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the call only reads `none`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

/// On Linux, has the child killed once the thread that starts it is gone, be that by SIGKILL.
pub(super) fn tie_to_this_thread(command: &mut Command) {
    // SAFETY: the hook makes only a system call that is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

/// Has the child get SIGXCPU after so many seconds of CPU time, and SIGKILL soon after.
fn limit_cpu(command: &mut Command, seconds: u64) {
    let limit = libc::rlimit {
        rlim_cur: seconds,
        rlim_max: seconds + 2,
    };
    // SAFETY: the hook makes only a system call that is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_CPU, &limit);
            Ok(())
        });
    }
}

/// Runs a command between files, so that neither side ever waits for the other.
pub(super) fn spool(mut command: Command, input: &[u8], limits: Limits) -> Result<Spooled, Fault> {
    let mut connect = || {
        let (mut stdin, outputs) = (
            tempfile::tempfile()?,
            [tempfile::tempfile()?, tempfile::tempfile()?],
        );
        stdin.write_all(input)?;
        stdin.rewind()?;
        command
            .stdin(stdin)
            .stdout(outputs[0].try_clone()?)
            .stderr(outputs[1].try_clone()?);
        Ok(outputs)
    };
    let outputs = connect().map_err(Fault::Spool)?;
    if let Some(seconds) = limits.cpu {
        limit_cpu(&mut command, seconds);
    }

    let mut group = Group::spawn(command).map_err(Fault::Start)?;
    let cut_short = group.wait(&outputs, limits).map_err(Fault::Spool)?;
    if let Some(End::TimedOut(_)) = cut_short {
        signal(group.id(), libc::SIGABRT);
        let limits = Limits {
            time: GRACE,
            ..limits
        };
        group.wait(&outputs, limits).map_err(Fault::Spool)?;
    }
    let status = group.finish().map_err(Fault::Start)?;
    let end = cut_short.unwrap_or_else(|| match (status.code(), status.signal(), limits.cpu) {
        (Some(code), ..) => End::Exited(code),
        (_, Some(libc::SIGXCPU), Some(seconds)) => End::TimedOut(Duration::from_secs(seconds)),
        (_, signal, _) => End::Signalled(signal.unwrap_or_default()),
    });
    if let End::Flooded(_) = end {
        outputs
            .iter()
            .try_for_each(|file| file.set_len(0))
            .map_err(Fault::Spool)?;
    }
    let [stdout, stderr] = outputs;
    Ok(Spooled {
        end,
        stdout,
        stderr,
    })
}

fn groups() -> MutexGuard<'static, Vec<libc::pid_t>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn signal(group: libc::pid_t, signal: libc::c_int) {
    // SAFETY: `killpg` touches no memory. The group's leader is not reaped yet, so the id is ours.
    unsafe { libc::killpg(group, signal) };
}

/// A child and its descendants, all killed on drop.
struct Group {
    child: Child,
    reaped: bool,
}

impl Group {
    fn spawn(mut command: Command) -> io::Result<Self> {
        command.process_group(0);
        tie_to_this_thread(&mut command);
        // SAFETY: the hook makes only a system call that is safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                forbid_core_dump();
                Ok(())
            });
        }
        let mut groups = groups();
        let group = Self {
            child: command.spawn()?,
            reaped: false,
        };
        groups.push(group.id());
        Ok(group)
    }

    fn id(&self) -> libc::pid_t {
        self.child.id().cast_signed()
    }

    /// Waits until the child has ended, or returns the limit that it hit.
    fn wait(&self, outputs: &[File; 2], limits: Limits) -> io::Result<Option<End>> {
        let (mut waited, mut last) = (Duration::ZERO, Instant::now());
        loop {
            let has_ended = self.has_ended();
            if outputs[0].metadata()?.len() + outputs[1].metadata()?.len() > limits.output as u64 {
                return Ok(Some(End::Flooded(limits.output)));
            }
            if has_ended {
                return Ok(None);
            }
            let now = Instant::now();
            waited += (now - std::mem::replace(&mut last, now)).min(LONGEST_WAIT);
            if waited > limits.time {
                return Ok(Some(End::TimedOut(limits.time)));
            }
            std::thread::sleep((waited / 50).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }

    /// Whether the child has ended. It stays a zombie, which keeps the group's id from reuse.
    fn has_ended(&self) -> bool {
        // SAFETY: zeroes are a valid `siginfo_t`, and `waitid` writes nothing else.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            libc::waitid(libc::P_PID, self.child.id(), &mut info, options) != 0
                || info.si_signo != 0
        }
    }

    fn finish(&mut self) -> io::Result<ExitStatus> {
        if !std::mem::replace(&mut self.reaped, true) {
            groups().retain(|&id| id != self.id());
            signal(self.id(), libc::SIGKILL);
        }
        self.child.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // An error here has nobody to go to; the group is dead either way.
        let _ = self.finish();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, time: Duration) -> Finished {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        spool(
            command,
            b"input",
            Limits {
                time,
                cpu: Some(1),
                output: 1 << 20,
            },
        )
        .unwrap()
        .read()
        .unwrap()
    }

    const AMPLE: Duration = Duration::from_secs(60);

    #[test]
    fn passes_input_and_both_outputs() {
        let done = shell("cat; echo warning >&2; exit 3", AMPLE);
        assert_eq!(done.end, End::Exited(3));
        assert_eq!((&*done.stdout, &*done.stderr), ("input", "warning\n"));
    }

    #[test]
    fn stops_a_child_that_has_used_up_its_cpu_time() {
        let done = shell("while :; do :; done", AMPLE);
        assert_eq!(done.end, End::TimedOut(Duration::from_secs(1)));
    }

    #[test]
    fn stops_a_flood() {
        assert_eq!(shell("yes", AMPLE).end, End::Flooded(1 << 20));
    }

    #[test]
    fn stops_a_child_that_closed_its_pipes_and_ignores_the_abort() {
        let time = Duration::from_millis(100);
        assert_eq!(
            shell("trap '' ABRT; exec sleep 600 >&- 2>&-", time).end,
            End::TimedOut(time)
        );
    }

    #[test]
    fn does_not_wait_for_a_grandchild_that_holds_the_pipes() {
        assert_eq!(shell("sleep 600 &", AMPLE).end, End::Exited(0));
    }
}
