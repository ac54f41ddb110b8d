"""Runs a program on a pseudo-terminal, and prints all that it wrote there and then its exit status.

    terminal.py STEP... -- PROGRAM [ARGUMENT...]

No step sleeps in hope: each waits for its condition, and the run fails if that does not come.

    type:TEXT       waits until a line editor is reading, then sends the text
    send:TEXT       sends the text at once
    expect:TEXT     waits for that output, after what was last expected
    compiling:TEXT  waits until the program has asked for a compile, or has written the text
"""
import fcntl
import glob
import os
import pty
import select
import signal
import struct
import sys
import termios
import time

PATIENCE_SECONDS, ROWS, COLUMNS = 120, 24, 100


class Session:
    def __init__(self, command):
        self.output, self.position, self.ended = b"", 0, False
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
            for number in signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ:
                signal.signal(number, signal.SIG_DFL)
            os.execvp(command[0], command)

    def wait_until(self, holds, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if self.ended or time.monotonic() > deadline:
                os.kill(self.pid, signal.SIGKILL)
                sys.exit(f"gave up waiting for {what!r} after: {self.output!r}")
            if select.select([self.terminal], [], [], 0.002)[0]:
                try:
                    data = os.read(self.terminal, 1 << 16)
                except OSError:
                    data = b""
                self.output, self.ended = self.output + data, not data

    def has_written(self, text):
        return text in self.output[self.position:]

    def is_in_compiler(self):
        """The program holds a file in memory for each compile that it has asked for."""
        return any("gpulua-kernel" in os.path.realpath(path) for path in glob.glob(f"/proc/{self.pid}/fd/*"))

    def is_editing(self):
        return not termios.tcgetattr(self.terminal)[3] & termios.ICANON

    def send(self, text):
        os.write(self.terminal, text)

    def type(self, text):
        self.wait_until(self.is_editing, "the editor")
        self.send(text)

    def expect(self, text):
        self.wait_until(lambda: self.has_written(text), text)
        self.position = self.output.index(text, self.position) + len(text)

    def compiling(self, text):
        self.wait_until(lambda: self.has_written(text) or self.is_in_compiler(), "a compile")


def main():
    divide = sys.argv.index("--")
    session = Session(sys.argv[divide + 1:])
    for step in sys.argv[1:divide]:
        action, text = step.split(":", 1)
        getattr(session, action)(os.fsencode(text))
    session.wait_until(lambda: session.ended, "the end")
    status = os.waitstatus_to_exitcode(os.waitpid(session.pid, 0)[1])
    sys.stdout.buffer.write(session.output.replace(b"\r\n", b"\n") + b"\n%d" % status)


main()
