import math
import time

import pytest

from birdbin.execution import Plan, get_thread_count, read_cpu_quota, report_progress, track_progress


def test_outputs_keep_task_order_and_progress_reaches_one():
    fractions = []
    with track_progress(lambda stage, fraction: fractions.append(fraction)):
        outputs = Plan([lambda: time.sleep(0.05) or "slow", lambda: "fast"], finish=list).run()
    assert outputs == ["slow", "fast"]
    assert fractions == [0.5, 1]


def test_progress_callback_cancels_from_inside_a_task():
    finished = []

    def stop(stage, fraction):
        raise KeyboardInterrupt

    with track_progress(stop), pytest.raises(KeyboardInterrupt):
        Plan([lambda: report_progress("Computing") or finished.append(1)] * 20, finish=list).run()
    assert not finished


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/slurm/job", {"slurm/cpu.max": "200000 100000", "slurm/job/cpu.max": "max 100000"}, 2),
        ("2:cpu:/docker/id", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 0.5),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_thread_count_honours_the_cgroup_quota(tmp_path, monkeypatch, membership, files, expected):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert read_cpu_quota(tmp_path) == expected
    monkeypatch.delenv("BIRDBIN_THREADS", raising=False)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    monkeypatch.setattr("birdbin.execution.read_cpu_quota", lambda: expected)
    assert get_thread_count() == {1.5: 2, 2: 2, 0.5: 1, math.inf: 64}[expected]
