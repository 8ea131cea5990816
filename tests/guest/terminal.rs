//! The interactive shell, through a pseudo-terminal.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::process::Command;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::common::KilledOnDrop;
use crate::guest::{Counters, HFI1_SIM, take_turn};
use crate::kernel_log::assert_quiet_kernel;

struct Keyboard(BufReader<File>);

impl Keyboard {
    /// Types, and reads until the screen shows `awaited`. The guest's time limit bounds that.
    #[track_caller]
    fn press(&mut self, keys: &str, awaited: &str) {
        self.0.get_ref().write_all(keys.as_bytes()).unwrap();
        let (mut screen, mut byte) = (Vec::new(), [0]);
        while !screen.ends_with(awaited.as_bytes()) {
            let read = self.0.read_exact(&mut byte);
            assert!(read.is_ok(), "{awaited:?} is not in:\n{}", String::from_utf8_lossy(&screen));
            screen.extend(byte);
        }
    }

    fn resize(&self, ws_row: u16, ws_col: u16) {
        tcsetwinsize(self.0.get_ref(), Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }
}

#[test]
fn the_shells_of_run_and_exec_have_job_control_ctrl_c_and_the_windows_size() {
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let mut command = Command::new(HFI1_SIM);
    command.args(["run", "--hfis", "1", "--timeout", "120", "--out"]).arg(results.path());
    let (run, mut keyboard) = start_on_terminal(command);
    keyboard.press("", "# ");

    let mut command = Command::new(HFI1_SIM);
    command.args(["exec", "--twin", &run.0.id().to_string()]);
    let (exec, mut second_keyboard) = start_on_terminal(command);
    second_keyboard.press("", "# ");
    use_shell(exec, second_keyboard);
    use_shell(run, keyboard);
    Counters::read(results.path()).assert_each_moved(&["mad_packets"]);
    assert_quiet_kernel(results.path(), &[]);
}

fn start_on_terminal(mut command: Command) -> (KilledOnDrop, Keyboard) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).unwrap();
    let terminal = unlockpt(&master).and_then(|()| ioctl_tiocgptpeer(&master, flags)).unwrap();
    let keyboard = Keyboard(BufReader::new(master.into()));
    keyboard.resize(31, 101);
    command.stdin(terminal.try_clone().unwrap()).stdout(terminal);
    (command.spawn().map(KilledOnDrop).unwrap(), keyboard)
}

/// Works in a shell that shows its prompt, and ends it.
fn use_shell(mut shell: KilledOnDrop, mut keyboard: Keyboard) {
    keyboard.press("stty size\r", "31 101");
    // Before its prompt, readline reads the size and writes it back, which could undo a change.
    keyboard.press("", "# ");
    keyboard.resize(40, 132);
    keyboard.press("until stty size | grep 40; do :; done\r", "40 132");
    keyboard.press("sh -c 'echo $((6 * 7)); exec cat'\r", "42");
    keyboard.press("\x1a", "Stopped");
    keyboard.press("", "# ");
    // The terminal shows the line once, and cat then repeats it.
    keyboard.press("fg\r", "exec cat'\r");
    keyboard.press("echo\r", "echo\r\necho\r\n");
    keyboard.press("\x03", "# ");
    keyboard.press("exit $?\r", "exit\r");
    assert_eq!(shell.0.wait().unwrap().code(), Some(130), "the code of the interrupted cat");
    assert!(tcgetattr(keyboard.0.get_ref()).unwrap().local_modes.contains(LocalModes::ECHO));
}
