"""Forks and signals during calls. Each case runs in an interpreter of its own."""

import textwrap

import pytest

PRELUDE = """
import faulthandler, os, signal, sys, time
import numpy as np
import chainlat
faulthandler.dump_traceback_later(60, exit=True)  # A hang fails the test.
path = sys.argv[1]
"""

IDLE_FORK = """
alive, lifeline = os.pipe()
if os.fork() == 0:  # As a DataLoader's persistent worker, it lasts as long as its parent.
    os.close(lifeline)
    os.read(alive, 1)
    os._exit(0)
"""


def test_a_writer_to_a_command_closes_after_a_fork(python, tmp_path):
    script = f"""{PRELUDE}
writer = chainlat.TableWriter(f"ark,t:| sort >{{path}}", chainlat.ALIGNMENT, allow_commands=True)
writer["b"] = [2]
{IDLE_FORK}
writer["a"] = [1]
writer.close()
"""
    python("-c", script, tmp_path / "out")
    assert (tmp_path / "out").read_text() == "a 1 \nb 2 \n"


def test_a_reader_of_a_command_closes_after_a_fork(python):
    script = f"""{PRELUDE}
records = chainlat.read_table("ark:yes a 7 |", chainlat.ALIGNMENT, allow_commands=True)
print(next(records)[1])
{IDLE_FORK}
records.close()
"""
    assert python("-c", script, "") == "[7]\n"


def test_a_forked_process_may_still_use_the_pipe(python, tmp_path):
    script = f"""{PRELUDE}
writer = chainlat.TableWriter(f"ark,t,f:| cat >{{path}}", chainlat.ALIGNMENT, allow_commands=True)
if os.fork() == 0:
    writer["child"] = [1]
    os._exit(0)
os.wait()
writer["parent"] = [2]
writer.close()
"""
    python("-c", script, tmp_path / "out")
    assert (tmp_path / "out").read_text() == "child 1 \nparent 2 \n"


# None of these would end within the minute.
LONG_CALLS = {
    "searching": """
endless = "ark,s,cs:seq -f '%012.0f 1' 1e11 |"
"z" in chainlat.TableLookup(endless, chainlat.ALIGNMENT, allow_commands=True)""",
    "waiting to read": 'chainlat.Graph.read("exec sleep 100 |", allow_commands=True)',
    "waiting to write": """
records = {"a": np.zeros((1000, 1000))}
chainlat.write_table("ark:| exec sleep 100", chainlat.MATRIX, records, allow_commands=True)""",
    "waiting for a command to end": """
chainlat.write_table("ark:| exec sleep 100", chainlat.MATRIX, {}, allow_commands=True)""",
    "opening a named pipe": "os.mkfifo(path); chainlat.Graph.read(path)",
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call(python, tmp_path, name):
    script = f"""{PRELUDE}
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
{textwrap.indent(LONG_CALLS[name], "    ")}
except KeyboardInterrupt:
    print(chainlat.Graph.read("data/sample/den.fst").num_states)
"""
    assert python("-c", script, tmp_path / "pipe") == "137\n"


def test_a_handler_that_does_not_raise_lets_the_call_finish(python):
    script = f"""{PRELUDE}
signal.signal(signal.SIGALRM, lambda *_: print("handled"))
signal.setitimer(signal.ITIMER_REAL, 0.1)
print(chainlat.Graph.read("sleep 0.4; cat data/sample/den.fst |", allow_commands=True).num_states)
"""
    assert python("-c", script, "") == "handled\n137\n"
