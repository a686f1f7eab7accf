//! Runs one child process to its end, whatever the child does.
//!
//! The child is in a process group of its own. A Ctrl-C at the terminal therefore never looks like
//! a crash of the compiler, and one signal ends a wrapper script along with all that it started.
//! The group's leader is a shell that waits on a pipe from this process, and kills the group when that
//! closes. So nothing is left behind however this process ends, be that by SIGKILL.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process_group, setrlimit};

/// What the leader of a group runs. It outlives the signal that asks a hung child for its stack dump.
const LEADER: &str = "trap '' ABRT; read _; kill -KILL 0";

/// How long a hung child gets to print its stack dump, which names the function that it hung on.
const GRACE: Duration = Duration::from_millis(300);

/// A wait that takes longer than this means that this process stood still, as after Ctrl-Z. The rest
/// does not count against the child.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// The pauses between looks at a child. They grow with its age, and so add little to its time.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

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

/// Ends this process with `status`, and with it every llc that is still running. For a signal handler's thread.
pub fn exit_with_children(status: i32) -> ! {
    let _no_drafts = crate::files::finish_drafts();
    std::process::exit(status)
}

/// Ends this process as a child ended: with the same code, or by the same signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        _ = limit(Resource::Core, 0, 0);
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}

fn limit(resource: Resource, soft: u64, hard: u64) -> rustix::io::Result<()> {
    let (current, maximum) = (Some(soft), Some(hard));
    setrlimit(resource, Rlimit { current, maximum })
}

/// On Linux, has the child killed once the thread that starts it is gone, be that by SIGKILL.
pub(super) fn tie_to_this_thread(command: &mut Command) {
    // SAFETY: the hook makes only a system call that is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            #[cfg(target_os = "linux")]
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            Ok(())
        });
    }
}

/// The child dumps no core. After `cpu` seconds of CPU time it gets SIGXCPU, and SIGKILL soon after.
fn confine(command: &mut Command, cpu: Option<u64>) {
    // SAFETY: the hook makes only system calls that are safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            // Either fails only where the limit is lower already.
            _ = limit(Resource::Core, 0, 0);
            _ = cpu.map(|seconds| limit(Resource::Cpu, seconds, seconds + 2));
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
    confine(&mut command, limits.cpu);

    let mut group = Group::spawn(command).map_err(Fault::Start)?;
    let cut_short = group.wait(&outputs, limits).map_err(Fault::Spool)?;
    if let Some(End::TimedOut(_)) = cut_short {
        group.signal(Signal::ABORT);
        let limits = Limits {
            time: GRACE,
            ..limits
        };
        group.wait(&outputs, limits).map_err(Fault::Spool)?;
    }
    let status = group.finish().map_err(Fault::Start)?;
    let end = cut_short.unwrap_or_else(|| match (status.code(), status.signal(), limits.cpu) {
        (Some(code), ..) => End::Exited(code),
        (_, Some(signal), Some(seconds)) if signal == Signal::XCPU.as_raw() => {
            End::TimedOut(Duration::from_secs(seconds))
        }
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

/// A child and its descendants, all killed on drop.
struct Group {
    child: Child,
    /// It is reaped last, which keeps the group's id from reuse.
    leader: Child,
}

impl Group {
    fn spawn(mut command: Command) -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh")
            .args(["-c", LEADER])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        match command.process_group(leader.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, leader }),
            Err(error) => leader.wait().and(Err(error)),
        }
    }

    fn signal(&self, signal: Signal) {
        // It fails only if the whole group has ended.
        _ = kill_process_group(Pid::from_child(&self.leader), signal);
    }

    /// Waits until the child has ended, or returns the limit that it hit.
    fn wait(&mut self, outputs: &[File; 2], limits: Limits) -> io::Result<Option<End>> {
        let (mut waited, mut last) = (Duration::ZERO, Instant::now());
        loop {
            let has_ended = self.child.try_wait()?.is_some();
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

    fn finish(&mut self) -> io::Result<ExitStatus> {
        self.signal(Signal::KILL);
        self.child.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // An error here has nobody to go to; the group is dead either way.
        _ = self.finish();
        _ = self.leader.wait();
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
