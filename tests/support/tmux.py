"""A person at a real terminal emulator: a shell in a tmux server of the test's own."""

import re
import shlex
import time

from support.machine import wait_for

PROMPT = "shell>"
READY = "Press a letter, then Enter"


class Tmux:
    def __init__(self, machine, columns=110, rows=30):
        self.machine = machine
        self.socket = machine.home / f"tmux-{len(machine.started)}"
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket]
        self.server = machine.start(*self.command, "-D")
        wait_for(self.socket.exists, "tmux")
        self.tmux("set", "-g", "status", "off", ";", "set", "-g", "default-terminal",
                  "tmux-256color", ";", "new-session", "-d", "-x", columns, "-y", rows,
                  "env", f"PS1={PROMPT} ", "sh", "-i")
        self.expect(PROMPT)
        self.modes_before = self.modes()

    def tmux(self, *argv, **options):
        return self.machine.run(*self.command, *argv, **options).stdout

    def ask(self, *names):
        """The values of these tmux formats."""
        return self.tmux("display", "-p", " ".join(f"#{{{name}}}" for name in names)).split()

    def modes(self):
        """Everything that a full-screen program changes and must change back."""
        return (self.machine.run("stty", "-g", "-F", *self.ask("pane_tty")).stdout,
                self.ask("alternate_on", "cursor_flag", "keypad_cursor_flag", "wrap_flag"))

    def open(self, *options, env=""):
        """Starts the full screen from the shell."""
        self.enter(f"{env} chock {shlex.join(options)}")
        self.expect("Describe a task", "Type a follow-up")
        return self

    def program(self):
        """The id of the process that the shell has started."""
        return int(self.machine.run("ps", "-o", "pid=", "--ppid", *self.ask("pane_pid")).stdout)

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if styled else []))

    def rows(self):
        return self.screen().split("\n")[:-1]

    def until(self, condition, what, timeout=30):
        """Waits for a screen that satisfies `condition`, and returns it."""
        deadline = time.monotonic() + timeout
        while not condition(screen := self.screen()):
            assert time.monotonic() < deadline, f"timed out waiting for {what}:\n{screen}"
            time.sleep(0.02)
        return screen

    def expect(self, *any_of):
        return self.until(lambda screen: any(words in screen for words in any_of), any_of)

    def expect_gone(self, words):
        return self.until(lambda screen: words not in screen, f"{words!r} to go")

    def press(self, *keys):
        """Sends keys by their tmux names. Several arrive together."""
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, text):
        self.type(text + "\r")

    def paste(self, text, marked=True):
        self.tmux("load-buffer", "-", ";", "paste-buffer", *(["-p"] if marked else []), input=text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def answer(self, letter):
        """Answers an approval at a person's pace."""
        self.expect(READY)
        self.press(letter)
        self.expect("Enter confirms")
        time.sleep(0.05)
        self.press("Enter")
        self.expect_gone("Enter confirms")

    def expect_idle(self):
        return self.until(lambda screen: re.search(r"─\n › ", screen) and not re.search(
            "─ (Working|Stopping|The agent asks)|Approval needed", screen), "the session to end")

    def expect_restored(self, status):
        """Waits for the shell, and checks the terminal and the program's exit status."""
        self.expect(PROMPT)
        wait_for(lambda: self.modes() == self.modes_before, "the terminal's modes")
        self.paste("echo status=$?.\n")  # The shell cannot read this if pastes are still marked.
        return self.expect(f"status={status}.")
