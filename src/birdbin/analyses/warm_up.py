"""Compile or load the kernels before a user waits for them, by running analyses on tiny inputs."""

from birdbin.analyses.registry import ANALYSES


def warm_up(*, all_methods: bool = False) -> None:
    """Run the warm-up runs of every analysis: for its default method or, with `all_methods`, for each."""
    for analysis in ANALYSES.values():
        for run in analysis.list_warm_up_runs(all_methods=all_methods):
            sources = [] if run.simulation is None else [ANALYSES["simulate"].run([], run.simulation).table]
            analysis.run(sources, run.options)
