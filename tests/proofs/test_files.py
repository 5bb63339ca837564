"""`revelation prove FILE`."""

import json

import pytest

from revelation.cli.app import main

HEAD = """from revelation.proofs import *
x = constants("x")
def square(relation):
    return Derivation("A square", x**2, [Step(0, "squares", relation=relation)])
"""


@pytest.fixture
def prove(tmp_path, monkeypatch, capsys):
    def run(body, *arguments):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "mine.py").write_text(HEAD + body)
        return main(["prove", "mine.py", *arguments]), *capsys.readouterr()

    return run


def test_a_file_whose_derivations_hold_exits_with_0(prove):
    status, out, _ = prove("sound = square('>=')\nagain = sound", "one-action")
    assert status == 0
    assert "holds     mine.py:sound" in out
    assert "2 of 2 claims hold" in out


def test_one_false_derivation_anywhere_exits_with_1_and_the_json_is_clean(prove):
    body = "print('hello')\nall = {'k': [square('>='), Claim('c', 'Strict.', [square('>')])]}"
    status, out, err = prove(body, "--json")
    sound, false = json.loads(out)["claims"]
    assert (status, err) == (1, "hello\n")
    assert (sound["name"], sound["holds"]) == ("mine.py:all['k'][0]", True)
    assert (false["status"], false["step"], false["counterexample"]) == ("refuted", 1, {"x": "0"})


@pytest.mark.parametrize(
    "body",
    [
        "false = Derivation('Steps', x, (Step(x + k) for k in (0, 1)))",
        "false = Claim('c', 'Both.', (square(r) for r in ('>=', '>')))",
        "sound = square('>=')\nfalse = {1: square('>')}.values()",
    ],
)
def test_a_false_step_is_found_in_whatever_holds_it(prove, body):
    status, out, _ = prove(body)
    assert status == 1
    assert "refuted" in out


def test_an_undecided_derivation_fails(prove):
    status, out, _ = prove("rounded = Derivation('Floats', 0.1 * x, [Step(x / 10)])")
    assert status == 1
    assert "undecided" in out


def test_a_file_can_import_the_module_beside_it(prove, tmp_path):
    (tmp_path / "beside.py").write_text("RELATION = '>='")
    assert prove("from beside import RELATION\nsound = square(RELATION)")[0] == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "names no derivation"),
        ("square('>=')", "names no derivation"),
        ("sound = square('>=')\nraise SystemExit(0)", "mine.py, line 6: SystemExit"),
        ("sound = square('>=')\nmore = map(square, '<>')", "may hide derivations"),
        ("sound = square(", "SyntaxError"),
        ("wrong = square('=')", "line 4: InputError: Step 1's relation"),
        ("wrong = Derivation('Text', 'x', [Step(0)])", "line 5: InputError: A line must be"),
        ("wrong = Claim('c', 'Numbers.', [1])", "line 5: InputError: The claim 'c' needs"),
        ("later = (square('>') for _ in 'a')\nsound = square('>=')", "later is a generator"),
    ],
)
def test_a_file_that_cannot_be_checked_exits_with_2(prove, body, message):
    status, out, err = prove(body, "--json")
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("name", ["absent.py", "notes.txt", "./folder"])
def test_what_is_not_a_python_file_is_refused(name, capsys):
    assert main(["prove", name]) == 2
    assert "is not a Python file" in capsys.readouterr().err
