"""What was saved opens whole, means the same, and holds no customer's row unless asked."""

import json
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import arviz_stats
import h5py
import numpy as np
import polars as pl
import pytest
import xarray as xr

import revelation as rv
from benchmarks.businesses import forest_with_holdout
from revelation.cli.app import main
from revelation.demand import priors
from revelation.demand.families import FAMILIES
from revelation.propensities.prices import price_logging
from revelation.saving import fits, logging_policy
from tests.saving import write_version_3
from tests.saving.test_released import assert_holds
from tests.saving.write_version_2 import POLICIES, scored_shop

VERSION_1 = Path(__file__).with_name("version_1.nc")
ROLES = {"price": "price", "bought": "bought", "features": ["age", "member"]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.nc"


def assert_same(found, given):
    """Field by field, so that a field which the format lacks cannot go unnoticed."""
    if is_dataclass(given):
        for name in {field.name for field in fields(given)} - {"ends"}:
            assert_same(getattr(found, name), getattr(given, name))
    elif isinstance(given, tuple):
        for pair in zip(found, given, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_equal(found, given)


def contents(path):
    with h5py.File(path) as file:
        stored = {name: values[()] for name, values in file["revelation"].items()}
    return stored["document"].tobytes().decode(), stored["float64"]


@pytest.mark.parametrize("kind", ["pricing", "bandit", "process"])
def test_a_result_opens_whole(request, path, kind):
    result = request.getfixturevalue(kind)
    rv.save(result, path)
    opened = rv.load(path)
    assert (opened.policies, repr(opened)) == (result.policies, repr(result))
    assert json.dumps(opened.to_dict()) == json.dumps(result.to_dict())
    assert_same(opened.draws, result.draws)
    assert_same(opened.fit, result.fit)
    tree = xr.load_datatree(path)
    assert tree.attrs["format_version"] == 3
    assert len(arviz_stats.summary(tree, var_names=["value"], kind="stats")) == 3


def test_a_saved_fit_gives_the_same_answers_without_fitting(log, pricing, path, monkeypatch):
    rv.save(pricing.fit, path)
    policies = [30, 55, "price * 1.1"]
    before = rv.evaluate(log, policies, fit=pricing.fit)
    monkeypatch.delattr("revelation.evaluation.fit.infer")
    assert rv.evaluate(log, policies, fit=rv.load(path)).to_dict() == before.to_dict()


def test_strata_and_list_prices_are_kept(path):
    fit = rv.fit(scored_shop(), family="plain", prior_scales={"linear": 0.3})
    strata = fit.logging.model.strata
    assert all([fit.logging.reference.steps.size, strata.cells.levels, strata.scores])
    assert fit.posterior.design.encoding.extend
    rv.save(fit, path)
    assert_same(rv.load(path), fit)


def test_boosted_trees_are_kept():
    rng = np.random.default_rng(0)
    business = forest_with_holdout(rng)
    features = list(business.features)
    log = rv.read_log(business.columns(rng), price="price", bought="bought", features=features)
    logging = price_logging(log)
    assert all(fit.trees for fit in logging.model.strata.scores.regressions[:1])
    assert_same(logging_policy.restore(logging_policy.dump(logging)), logging)


def test_draws_from_nuts_are_kept(pricing, path):
    posterior = pricing.fit.posterior
    [part] = posterior.components
    draws = np.random.default_rng(0).multivariate_normal(part.theta, part.covariance, part.share)
    sampled = replace(posterior, components=(replace(part, draws=draws),))
    rv.save(replace(pricing.fit, posterior=sampled), path)
    assert_same(rv.load(path).posterior, sampled)


def test_rows_are_saved_only_when_asked(columns, path):
    rng = np.random.default_rng(0)
    own = rng.uniform(20, 60, 3_000)
    frame = {**columns, "price": rng.uniform(20, 60, 3_000), "email": ["a@example.com"] * 3_000}
    result = rv.evaluate(rv.read_log(frame, **ROLES), {"own": own}, family="plain")
    rv.save(result, path)
    document, numbers = contents(path)
    assert "example.com" not in document
    assert "parquet" not in document
    assert not np.isin(own, numbers).any()
    assert np.isin(frame["price"], numbers).mean() < 0.1  # The ends of ranges of prices.
    with pytest.raises(rv.InputError, match="this file lacks"):
        rv.load(path).inclusion_probability("own")
    rv.save(result, path, rows=True)
    opened = rv.load(path)
    assert opened.log.parts.whole.table.frame.equals(pl.DataFrame(frame))
    assert opened.inclusion_probability("own").equals(result.inclusion_probability("own"))


def test_a_fit_is_refused_for_another_log(columns, log, pricing, path):
    rv.save(pricing, path)
    assert rv.load(path, log=log).log is log
    others = [
        rv.read_log({**columns, "bought": ~columns["bought"]}, **ROLES),
        rv.read_log({**columns, "p": np.full(3_000, 0.2)}, **ROLES, propensity="p"),
        rv.read_log({**columns, "id": np.arange(3_000) // 5}, **ROLES, cluster="id"),
        rv.read_log({**columns, "member": np.where(columns["member"], "a", "b")}, **ROLES),
    ]
    for other in others:
        with pytest.raises(rv.InputError, match="another log"):
            rv.load(path, log=other)


def test_a_family_that_changed_its_meaning_is_caught(pricing, path, monkeypatch):
    rv.save(pricing.fit, path)
    plain = FAMILIES["plain"]
    monkeypatch.setattr(fits, "FAMILIES", {"plain": lambda x, a: 1.001 * plain(x, a)})
    with pytest.raises(rv.InputError, match="'plain' does not give the predictions"):
        rv.load(path)


def test_a_model_of_your_own_must_be_given_again(path):
    def straight(x, a):
        return priors.normal("level", 0.0, "intercept") - 3 * a.scaled

    log = rv.read_log(
        {"price": [10, 20] * 50, "bought": [1, 0, 1, 1, 0] * 20}, price="price", bought="bought"
    )
    result = rv.evaluate(log, 15, family=straight)
    rv.save(result, path)
    opened = rv.load(path)
    assert opened.policies == result.policies
    with pytest.raises(rv.InputError, match="family=straight"):
        rv.evaluate(log, 15, fit=opened.fit)
    assert rv.evaluate(log, 15, fit=rv.load(path, family=straight).fit).policies == result.policies


def test_a_file_that_is_not_ours_or_is_damaged(bandit, path):
    rv.save(bandit, path)
    whole = path.read_bytes()
    with h5py.File(path, "r+") as file:
        at = file["posterior/value"].id.get_chunk_info(0).byte_offset + 100
        file.attrs["format_version"] = 4
    with pytest.raises(rv.InputError, match="format version 4"):
        rv.load(path)
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    foreign = bytes(xr.Dataset({"a": 1}).to_netcdf(engine="h5netcdf"))
    for content in (b"", b"price,bought\n", whole[:2_000], flipped, foreign):
        path.write_bytes(content)
        with pytest.raises(rv.InputError, match=r"damaged|not one that revelation saved"):
            rv.load(path)


def test_only_a_result_or_a_fit_is_saved(bandit, log, path):
    for what, options in ((log, {}), (bandit, {"rows": True})):
        with pytest.raises(rv.InputError):
            rv.save(what, path, **options)
    assert not path.exists()


def test_the_command_saves_opens_and_reuses(columns, path, tmp_path, capsys, monkeypatch):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    pl.DataFrame(columns).write_csv(tmp_path / "offers.csv")
    command = ["evaluate", tmp_path / "offers.csv", "--price=price", "--bought=bought"]
    command += ["--features=age,member", "--policy=45"]
    first = run(*command, "--family=plain", "--save", path)
    monkeypatch.delattr("revelation.evaluation.fit.infer")
    assert run(*command, "--fit", path) == first
    assert run("open", path, "--report", tmp_path / "again.html") == first
    assert "The log does not show that “45”" in (tmp_path / "again.html").read_text("utf-8")


def test_version_1_still_opens():
    """Never write this file again after a release. Users hold others like it."""
    opened, then = rv.load(VERSION_1), json.loads(VERSION_1.with_suffix(".json").read_text())
    now = opened.to_dict()
    for policy, expected in zip(now["policies"], then.pop("policies"), strict=True):
        assert policy.items() >= expected.items()
    assert now.items() >= then.items()
    assert opened.draws["value"].mean() == pytest.approx(opened.policies[0].value.estimate)
    [again] = rv.evaluate(opened.log, opened.targets, fit=opened.fit).policies
    assert opened.policies[0].value.lower < again.value.estimate < opened.policies[0].value.upper


def test_a_version_1_fit_is_saved_again_before_or_after_use(path):
    opened = rv.load(VERSION_1)
    used = rv.evaluate(opened.log, 45, fit=opened.fit)
    for fit in (opened.fit, used.fit):
        rv.save(fit, path)
        assert rv.evaluate(opened.log, 45, fit=rv.load(path)).policies == used.policies


def test_version_2_still_opens():
    """Never write this file again after a release."""
    file = VERSION_1.with_name("version_2.nc")
    opened, then = rv.load(file), json.loads(file.with_suffix(".json").read_text())
    assert_holds(json.loads(json.dumps(opened.to_dict())), then)
    assert any(fit.network for fit in opened.fit.logging.model.strata.scores.regressions)
    again = rv.evaluate(scored_shop(), POLICIES, fit=opened.fit)
    for now, saved in zip(again.policies, opened.policies, strict=True):
        assert now.unsupported_share == pytest.approx(saved.unsupported_share)
        assert saved.value.lower < now.value.estimate < saved.value.upper


def test_version_3_still_opens():
    """Never write this file again after a release."""
    file = VERSION_1.with_name("version_3.nc")
    opened, then = rv.load(file), json.loads(file.with_suffix(".json").read_text())
    assert_holds(json.loads(json.dumps(opened.to_dict())), then)
    assert opened.fit.posterior.design.splits
    assert opened.fit.posterior.design.reference
    log, policies = write_version_3.listed_shop(), write_version_3.POLICIES
    again = rv.evaluate(log, policies, fit=opened.fit)
    for now, saved in zip(again.policies, opened.policies, strict=True):
        assert saved.value.lower < now.value.estimate < saved.value.upper
    pinned = {
        checks["family"]
        for fit in (opened.fit, rv.load(VERSION_1).fit)
        for checks in fit.diagnostics["families"]
    }
    assert pinned == set(FAMILIES), "Pin a new family with a saved file of its own."
