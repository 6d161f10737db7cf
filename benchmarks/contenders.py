"""The processes that are timed: long-lived workers, and commands from start to exit."""

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

MEMORY_LIMIT = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
SETUP_SECONDS = 60
TIME_LIMIT = 20  # seconds for one call
LOOP_SECONDS = 0.05  # a round repeats a quick call for this long, and takes the median


class CannotFinish(Exception):
    """Why a contender has no time for a case."""


class OutOfTime(CannotFinish):
    """A timed call was stopped at TIME_LIMIT, which is then a lower bound on its time."""


class Worker:
    """A warm process, stopped between requests so that its spinning threads cost others nothing."""

    def __init__(self, command: list[str]):
        self.command, self.process = command, None

    def first_call(self, job: dict) -> dict:
        """One call, with its results and the memory that it takes beyond the frame."""
        if self.process is None:
            self._start()
        if "warm_up" in job:
            self._ask({"do": "prepare", **job["warm_up"]})
            self._ask({"do": "time", "at_least": 0})
        self._ask({"do": "prepare", **job})
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")  # resets the peak to the present
        before = self._memory("VmRSS")
        reply = self._ask({"do": "time", "at_least": 0}, TIME_LIMIT)
        return reply | {"peak_bytes": max(self._memory("VmHWM") - before, 0)}

    def seconds(self) -> float:
        os.sync()  # Or a contender that waits for the disk would wait for what another wrote.
        return self._ask({"do": "time", "at_least": LOOP_SECONDS}, TIME_LIMIT)["seconds"]

    def release(self) -> None:
        if self.process is not None:
            self._ask({"do": "release"})

    def close(self) -> None:
        if self.process is not None:
            self._signal(signal.SIGKILL)
            self.process.wait()
            self.process = None

    def _start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(self.command, text=True, process_group=0, **pipes)
        self.replies, self.pid = queue.Queue(), self.process.pid
        listener = (self.process.stdout, self.replies)
        threading.Thread(target=_listen, args=listener, daemon=True).start()
        self.pid = self._ask({"do": "hello"})["pid"]  # the command may be a wrapper

    def _ask(self, request, limit=SETUP_SECONDS):
        self._signal(signal.SIGCONT)
        try:
            print(json.dumps(request), file=self.process.stdin, flush=True)
            reply = self._wait(limit)
        except CannotFinish:
            self.close()
            raise
        except OSError as error:
            self.close()
            raise CannotFinish(str(error)) from None
        self._signal(signal.SIGSTOP)
        if "failure" in reply:
            raise CannotFinish(" ".join(reply["failure"].split())[:200])
        return reply

    def _wait(self, limit):
        deadline = perf_counter() + limit
        while perf_counter() < deadline:
            with contextlib.suppress(queue.Empty):
                if (reply := self.replies.get(timeout=0.25)) is None:
                    raise CannotFinish("the process ended")
                return reply
            if self._memory("VmRSS") > MEMORY_LIMIT:
                raise CannotFinish(f"memory limit: over {MEMORY_LIMIT / 1e9:.0f} GB")
        raise OutOfTime if limit == TIME_LIMIT else CannotFinish(f"setting up took over {limit} s")

    def _memory(self, field):
        found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return int(found[1]) * 1024 if found else 0  # a process that is ending has none

    def _signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


def _listen(output, replies):
    for line in output:
        if line.startswith("@reply "):
            replies.put(json.loads(line.removeprefix("@reply ")))
    replies.put(None)


@dataclass
class Command:
    """A new process for every call."""

    command: list[str]

    def first_call(self, job: dict) -> dict:
        return {"seconds": self.seconds()}

    def seconds(self) -> float:
        start = perf_counter()
        try:
            done = subprocess.run(self.command, capture_output=True, timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        if done.returncode:
            raise CannotFinish(done.stderr.decode().strip().rpartition("\n")[2])
        return perf_counter() - start

    def release(self) -> None:
        pass
