import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("site")
VERIFY = "verify", "door", "alice", "probes/alice/01.png"


def in_terminal(arguments, answers):
    """The exit status and what a terminal shows, typing one answer at each prompt."""
    ours, theirs = pytest.importorskip("pty").openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(
        [sys.executable, "-m", "sidelobe", *arguments], start_new_session=True, **streams
    )
    shown, answers = b"", list(answers)
    try:
        for _ in range(1200):
            if select.select([ours], [], [], 0.05)[0]:
                shown += os.read(ours, 4096)
                if answers and shown.endswith(b": "):
                    os.write(ours, answers.pop(0).encode() + b"\n")
            elif process.poll() is not None:
                break
        return process.poll(), shown.decode()
    finally:
        process.kill()
        os.close(ours), os.close(theirs)


def test_key_file_and_environment(cli, monkeypatch):
    Path("key").write_bytes("\ufeffsésame\r\n".encode())
    assert cli("passphrase", "door", "--new-key-file", "key").status == 0
    outcome = cli(*VERIFY)
    assert outcome.status == 2 and "SIDELOBE_PASSPHRASE" in outcome.err
    monkeypatch.setenv("SIDELOBE_PASSPHRASE", "barley")
    assert cli(*VERIFY) == (2, "", "sidelobe: door: wrong passphrase, or the file was altered\n")
    assert cli(*VERIFY, "--key-file", "key").status == 0
    monkeypatch.setenv("SIDELOBE_PASSPHRASE", "sésame")
    assert cli("passphrase", "door", "--none").status == 0
    assert "not encrypted" in cli(*VERIFY).err


def test_a_terminal_asks_only_for_an_encrypted_gallery_and_hides_the_answer():
    status, shown = in_terminal(VERIFY, [])
    assert status == 0 and "passphrase" not in shown
    Path("door").unlink()
    status, shown = in_terminal(["enroll", "door", "people", "--encrypt"], ["sesame", "sesame"])
    assert status == 0 and "sesame" not in shown
    status, shown = in_terminal([*VERIFY, "--threshold", "8"], ["sesame"])
    assert status == 0 and shown.count("passphrase") == 1 and "sesame" not in shown
