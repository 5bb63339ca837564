"""A file of our own that was damaged gives one message, or is made again."""

import gc
import os
import subprocess
import sys

import revelation as rv

COMPILES = """
import revelation.cli.app as app

def main():
    import jax
    print(jax.jit(lambda x: x + 1)(1))

app.main = main
app.run()
"""


def test_a_changed_byte_in_a_saved_file_leaves_no_traceback(tmp_path, refusal, monkeypatch):
    log = rv.read_log({"a": [0, 0, 1, 1], "r": [0, 1, 0, 1]}, action="a", reward="r")
    rv.save(rv.evaluate(log, "0"), path := tmp_path / "saved.nc")
    whole, unraised = path.read_bytes(), []
    monkeypatch.setattr(sys, "unraisablehook", unraised.append)
    for at in (0, 24, 96, 200, 300):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :])
        assert "damaged" in refusal("open", path)
    gc.collect()
    assert not unraised


def test_a_truncated_entry_of_the_compile_cache_is_made_again(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    env |= {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}

    def run():
        done = subprocess.run([sys.executable, "-c", COMPILES], env=env, capture_output=True)
        assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"2", b"")
        return list(tmp_path.rglob("*-cache"))

    (entry,) = run()
    entry.write_bytes(entry.read_bytes()[:20])
    assert run() == [entry]
    assert entry.stat().st_size > 20
