"""Jobs in a program that has signals, threads, forks and an end. A pipe holds a job up."""

import os
import pty
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faro
from common import Case, eventually, python, scratch_files, write_lines

SPILLING = {"memory": "4M", "temporary_directory": "scratch"}


class Process(Case):
    def endless_pipe(self) -> None:
        """It has enough for a job to plan and begin, and then stays open."""
        Path("pipe").unlink(missing_ok=True)
        os.mkfifo("pipe")
        pipe = os.open("pipe", os.O_RDWR)
        writer = subprocess.Popen(["seq", "1000000"], stdout=pipe)
        self.addCleanup(os.close, pipe)
        self.addCleanup(writer.wait)
        self.addCleanup(writer.kill)

    def test_ctrl_c_leaves_nothing(self) -> None:
        for call in (
            "faro.sort('pipe', output='out', progress=tell)",
            "faro.partition('pipe', partitions=2, output='out', progress=tell)",
            "list(faro.shuf('pipe', progress=tell))",
        ):
            self.endless_pipe()
            program = f"import faro; tell = lambda now: now.phase and print(now); {call}"
            status, _, err = self.interrupt(program)
            self.assertEqual((status, err.split()[-1]), (-signal.SIGINT, "KeyboardInterrupt"))
            self.assertEqual(sorted(os.listdir()), ["pipe", "scratch"])

    def test_an_interrupted_iterator_does_not_pass_for_ended(self) -> None:
        def stop(progress: faro.Progress) -> None:
            raise ZeroDivisionError

        write_lines("in", 10)
        records = faro.sort("in", progress=stop)
        self.assertRaises(ZeroDivisionError, list, records)
        self.assertRaisesRegex(faro.Error, "interrupted", list, records)

    def test_a_terminal_shows_progress(self) -> None:
        self.endless_pipe()
        screen, terminal = pty.openpty()
        program = "import faro; faro.sort('pipe', output='out')"
        child = python(program, stderr=terminal, env=os.environ | {"TERM": "xterm"})
        os.close(terminal)
        self.addCleanup(os.close, screen)
        self.addCleanup(child.kill)
        self.assertIn(b"\rfaro: ", os.read(screen, 100))
        child.send_signal(signal.SIGINT)
        self.finish(child)

    def test_a_job_lets_other_threads_run(self) -> None:
        os.mkfifo("pipe")
        writer = threading.Thread(target=Path("pipe").write_bytes, args=[b"b\na\n" * 100000])
        writer.start()
        self.assertEqual(list(faro.sort("pipe", unique=True)), [b"a\n", b"b\n"])
        writer.join()

    def test_threads_run_jobs_and_share_a_result(self) -> None:
        lines = sorted(write_lines("in", 20000))
        shared = faro.sort("in")
        with ThreadPoolExecutor(4) as pool:
            own = pool.map(lambda _: list(faro.sort("in", memory="64M")) == lines, range(4))
            self.assertTrue(all(own))
            taken = [record for part in pool.map(list, [shared] * 4) for record in part]
        self.assertTrue(sorted(taken) == lines)

    def test_a_result_dropped_half_read_frees_its_scratch_and_threads(self) -> None:
        write_lines("in", 100000)
        threads = len(os.listdir("/proc/self/task"))
        records = faro.sort("in", **SPILLING)
        next(records)
        self.assertTrue(scratch_files())
        del records
        eventually(lambda: not scratch_files() and len(os.listdir("/proc/self/task")) <= threads)
        with faro.sort("in", **SPILLING) as records:
            next(records)
        eventually(lambda: not scratch_files())
        self.assertRaisesRegex(faro.Error, "closed", list, records)

    def test_exit_ends_jobs(self) -> None:
        self.endless_pipe()
        write_lines("in", 20000)
        program = """
            import faro, threading
            records = faro.sort("in")
            next(records)
            began = threading.Event()
            def run():
                try:
                    tell = lambda now: now.phase and began.set()
                    faro.partition("pipe", partitions=2, output="out", progress=tell)
                except faro.Error:
                    pass
            threading.Thread(target=run, daemon=True).start()
            began.wait()
        """
        self.assertEqual(self.finish(python(program)), (0, "", ""))
        self.assertFalse(os.path.exists("out"))

    def test_a_forked_child_leaves_the_parents_job_alone(self) -> None:
        write_lines("in", 100000)
        program = f"""
            import faro, os, sys, warnings
            warnings.simplefilter("ignore", DeprecationWarning)
            records = faro.sort("in", **{SPILLING})
            first = next(records)
            if os.fork() == 0:
                try:
                    list(records)
                except faro.Error as error:
                    print("fork" in str(error), len(list(faro.shuf("in", head_count=3))))
                sys.exit()
            print(os.wait()[1], [first, *records] == sorted(open("in", "rb")))
        """
        self.assertEqual(self.finish(python(program)), (0, "True 3\n0 True\n", ""))
