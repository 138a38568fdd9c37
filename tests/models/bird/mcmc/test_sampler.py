import contextlib
import os
import pickle
import sys
import time

import numpy as np
import psutil
import pytest

from birdbin.data.alleles import AlleleCountMatrix
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.execution import track_progress
from birdbin.models.bird.mcmc import sampler
from birdbin.models.calling import call_effects, fit_effect_method
from birdbin.options.effects import EffectTest
from birdbin.stan.toolchain import ensure_executable, find_cmdstan

# DNA ref and alt, then RNA ref and alt in each of three replicates.
VARIANTS = {
    "halved": (900, 100, 310, 17, 280, 12, 350, 21),
    "no effect": (500, 480, 310, 300, 280, 290, 350, 330),
    "allele absent": (300, 0, 100, 0, 90, 0, 120, 0),
    "one replicate": (5000, 5000, 2000, 3000, 0, 0, 0, 0),
    "beyond 32 bits": (3 * 10**9, 10**9, 3 * 10**9, 2 * 10**9, 3 * 10**9, 19 * 10**8, 10**9, 7 * 10**8),
    "single reads": (1, 0, 0, 1, 0, 0, 1, 0),
}


def build_counts(*names):
    table = np.array([VARIANTS[name] for name in names])
    dna = AlleleCountMatrix(table[:, :1], table[:, 1:2], ("dna",))
    return ReporterCounts(dna, AlleleCountMatrix(table[:, 2::2], table[:, 3::2], ("a", "b", "c")))


def sample_variants(*names, **options):
    return call_effects(build_counts(*names), EffectTest(method="bird-mcmc", **options))


def list_chain_processes(process):
    result = []
    for child in process.children():
        with contextlib.suppress(psutil.Error):
            result += [child] if "method=sample" in child.cmdline() else []
    return result


def wait_until(condition, timeout):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture(scope="module")
def stan(require):
    require(find_cmdstan(), "CmdStan")
    ensure_executable()


@pytest.mark.parametrize("name", VARIANTS)
def test_draws_follow_the_exact_posterior(stan, name):
    exact = call_effects(build_counts(name), EffectTest(method="bird-published"))
    columns = sample_variants(name, draws=4000, keep_draws=True)
    assert not sampler.flag_poorly_mixed(columns, 4000).any()
    for column, level, tolerance in [("log2_low", 0.025, 0.02), ("log2_effect", 0.5, 0.05)]:
        assert np.mean(columns["draws"] < exact[column]) == pytest.approx(level, abs=tolerance)
    assert np.mean(columns["draws"] > exact["log2_high"]) == pytest.approx(0.025, abs=0.02)
    for column in ("prob_down", "prob_up", "prob_regulatory"):
        assert columns[column] == pytest.approx(exact[column], abs=0.05)


def test_columns_describe_the_kept_draws(stan):
    columns = sample_variants("halved", "no effect", draws=101, keep_draws=True)
    assert columns["draws"].shape == (2, 101)
    assert columns["log2_effect"] == pytest.approx(np.median(columns["draws"], axis=1))
    assert "draws" not in sample_variants("halved", draws=100)


def test_draws_depend_on_the_seed_and_not_on_other_rows(stan):
    single = sample_variants("halved", keep_draws=True)["draws"][0]
    assert np.array_equal(sample_variants("no effect", "halved", keep_draws=True)["draws"][1], single)
    assert not np.array_equal(sample_variants("halved", keep_draws=True, seed=1)["draws"][0], single)


def test_a_task_is_picklable(stan):
    task = fit_effect_method(build_counts("halved"), EffectTest(method="bird-mcmc")).build_task(slice(0, 1))
    assert pickle.loads(pickle.dumps(task))()["log2_effect"] == task()["log2_effect"]


def test_too_many_kept_draws_are_rejected(stan):
    with pytest.raises(InvalidInputError, match="fewer draws"):
        sample_variants(*["halved"] * 501, draws=100_000, keep_draws=True)


def test_without_cmdstan_the_method_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv("BIRDBIN_STAN_DIR", str(tmp_path))
    monkeypatch.delenv("CMDSTAN", raising=False)
    with pytest.raises(InvalidInputError, match="birdbin setup-stan"):
        sample_variants("halved")


def test_cancelling_stops_within_a_variant_and_leaves_no_stan_process(stan):
    stages = []

    def cancel_at_second_run(stage, fraction):
        stages.append(stage)
        if len(stages) == 2:
            raise InterruptedError

    with track_progress(cancel_at_second_run), pytest.raises(InterruptedError):
        sample_variants("halved", draws=100_000)
    assert not list_chain_processes(psutil.Process())


def test_chains_exit_when_their_parent_is_killed(stan, tmp_path):
    code = (
        "import numpy as np; from birdbin.models.bird.mcmc.sampler import *\n"
        "settings = SamplerSettings(warmup=10**8, adapt_delta=0.8, thinning=1)\n"
        "sample_variant(*np.full((4, 3), 50), EffectTest(), (settings,))"
    )
    with psutil.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}) as parent:
        try:
            (chain,) = wait_until(lambda: list_chain_processes(parent), timeout=60)
        finally:
            parent.kill()

    def has_exited():
        with contextlib.suppress(psutil.NoSuchProcess):
            return chain.status() == psutil.STATUS_ZOMBIE
        return True

    try:
        wait_until(has_exited, timeout=10)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            chain.kill()


@pytest.mark.filterwarnings("ignore:.*float_precision")
def test_diagnostics_match_stansummary(stan, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(find_cmdstan()))
    data = {"dna_ref": 90, "dna_alt": 10, "replicates": 1, "rna_ref": [90], "rna_alt": [3]}
    run = sampler.load_stan_model(ensure_executable()).sample(
        data, seed=1, max_treedepth=1, show_progress=False
    )
    chains, expected = run.stan_variable("log_theta").reshape(4, -1), run.summary().loc["log_theta"]
    assert sampler.compute_ess(chains) == pytest.approx(expected["ESS_bulk"], rel=0.02)
    assert sampler.compute_r_hat(chains) == pytest.approx(expected["R_hat"], abs=1e-4)
