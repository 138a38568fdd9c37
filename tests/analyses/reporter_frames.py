"""Simulated reporter tables, and helpers that run analyses on them."""

import json
import pickle

import numpy as np
import polars as pl

from birdbin.analyses.registry import ANALYSES


def run_analysis(job, *sources, **options):
    """Run `job` as a worker does: pickle the plan, and check that the summary is strict JSON."""
    plan = ANALYSES[job].plan(sources, ANALYSES[job].options.parse(options))
    result = pickle.loads(pickle.dumps(plan)).run()
    assert json.loads(json.dumps(result.summary, allow_nan=False)) == result.summary
    return result


def simulate_samples(name, replicates, log2_effects, seed, reads=2000, concentration=500):
    """Return count columns for variants whose alt fraction in DNA ranges from 0.2 to 0.8."""
    rng = np.random.default_rng(seed)
    odds = np.geomspace(0.25, 4, len(log2_effects)) * 2.0 ** np.asarray(log2_effects)
    columns = {}
    for replicate in range(1, replicates + 1):
        alt = rng.binomial(reads, rng.beta(concentration * odds / (1 + odds), concentration / (1 + odds)))
        columns |= {f"{name}{replicate}_ref": reads - alt, f"{name}{replicate}_alt": alt}
    return columns


def build_effects(variants=200, up=slice(0, 10), down=slice(10, 30)):
    effects = np.zeros(variants)
    effects[up], effects[down] = 1.5, -1.5
    return effects


def simulate_table(log2_effects, seed=0, dna_seed=100, **rna):
    return pl.DataFrame(
        {
            "variant": [f"v{index}" for index in range(len(log2_effects))],
            **simulate_samples("dna", 2, np.zeros(len(log2_effects)), dna_seed, concentration=1e5),
            **simulate_samples("rna", 4, log2_effects, seed, **rna),
        }
    )


def clear_counts(table, row, pattern):
    return table.with_columns(pl.col(pattern) * (pl.int_range(pl.len()) != row))


def get_diagnostic_text(result, topic, level=None):
    findings = result.summary["findings"]
    return " ".join(f["text"] for f in findings if f["topic"] == topic and level in (None, f["level"]))
