import numpy as np
import polars as pl
import pytest

from revelation.cli.app import main


@pytest.fixture(scope="session")
def clean():
    """A small log whose amounts have both thousands and decimals."""
    rng, rows = np.random.default_rng(0), 120
    price = rng.choice([999.5, 1250.25, 2000.75], rows)
    return pl.DataFrame(
        {
            "price": price,
            "bought": rng.random(rows) < 1 - price / 3000,
            "spend": rng.uniform(1, 90, rows).round(2),
            "region": rng.choice(["Zürich", "東京", "south, east"], rows),
            "member": rng.random(rows) < 0.4,
            "chance": np.full(rows, 0.3333),
        }
    )


@pytest.fixture
def written(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def refusal(capsys):
    """Run the command, which must exit with 2 and print one message; return the message."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1)
        return err

    return run
