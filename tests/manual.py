"""Runs the examples on a page of the manual."""

import re
import shlex
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from revelation.cli.app import main
from revelation.evaluation.demo import shop

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.M | re.S)


def examples(text):
    """The page's blocks of code, each as (language, code)."""
    return BLOCK.findall(text)


def run_examples(text, name, folder):
    """Run a page's Python and `revelation` commands in order, in a folder with offers.csv."""
    with chdir(folder):
        pd.DataFrame(shop(3_000)[0]).to_csv("offers.csv", index=False)
        names = {"__name__": "example"}
        for language, code in examples(text):
            if language == "python":
                exec(compile(code, name, "exec"), names)
                continue
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("revelation "):
                    assert main(shlex.split(line, comments=True)[1:]) == 0, line
    plt.close("all")
