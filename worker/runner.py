"""Execution of one step of a job."""

import logging
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

from birdbin.analyses.registry import ANALYSES
from birdbin.errors import BirdbinError, ConfigurationError
from birdbin.execution import Task, report_progress, track_progress
from birdbin.jobs.database import retry_until_available
from birdbin.jobs.files import DISK_FULL_MESSAGE, is_disk_full, move_durably, remove_path
from birdbin.jobs.logs import format_redacted_traceback
from birdbin.jobs.results import StoredResult
from birdbin.jobs.steps import COMPUTED_PROGRESS, PLANNED_PROGRESS, Action, ClaimLostError, Step, StepStore
from birdbin.jobs.store import JobStore
from birdbin.jobs.submission import QUICK_QUEUE, parse_options
from birdbin.results.result import Result
from birdbin.worker.scratch import ScratchStore, StaleScratchError
from birdbin.worker.state import ProcessState

MAX_INLINE_TASKS = 8  # running this many tasks of a quick job takes less time than distributing them
# Each step costs writes to the database, broker and disk, so a batch takes a fraction of the remaining tasks.
BATCH_DIVISOR, MAX_BATCH_SIZE = 25, 8

logger = logging.getLogger(__name__)


def run_next_step(store: JobStore, queue: str, state: ProcessState) -> bool:
    """Claim and run one step of `queue`. Return False if none could be claimed."""
    steps = StepStore(store.engine)
    step = retry_until_available(lambda: steps.claim(queue))
    if step is None:
        return False
    state.set_claim(step.claim)
    try:
        with suppress(ClaimLostError):
            _StepRunner(store, steps, step, state).run()
    finally:
        state.clear_claim()
    return True


@dataclass
class _StepRunner:
    store: JobStore
    steps: StepStore
    step: Step
    state: ProcessState

    def run(self) -> None:
        step, start_time = self.step, time.monotonic()
        label = f"job {step.job.id} {step.action} {step.batch_index} attempt {step.claim.attempt}"
        handlers = {Action.PLAN: self.plan_job, Action.BATCH: self.run_batch, Action.FINISH: self.finish_job}
        try:
            with self._track_progress(0, PLANNED_PROGRESS):
                handlers[step.action]()
        except ClaimLostError:
            logger.info("%s: claim lost", label)
        except StaleScratchError:
            retry_until_available(lambda: self.steps.restart_job(step.claim))
            logger.info("%s: stale scratch files, restarting the job", label)
        except Exception as error:
            is_expected = isinstance(error, BirdbinError)
            cause = type(error).__name__ if is_expected else format_redacted_traceback(error)
            logger.warning("%s: failed: %s", label, cause)
            self._fail_job(_describe_error(error))
        else:
            logger.info("%s: done in %.2f s", label, time.monotonic() - start_time)

    def plan_job(self) -> None:
        """Read the input and split the job into batches. A job with few tasks runs to completion here."""
        job, analysis = self.step.job, ANALYSES[self.step.job.kind]
        if not (self.store.directory.jobs / job.id).is_dir():
            raise ConfigurationError(
                "A worker cannot find this job's files. Every process must use the same BIRDBIN_DATA_DIR."
            )
        files = self.store.list_input_paths(job)
        options = parse_options(analysis.options, job.options, files)
        plan = analysis.plan([path for field, path in files if field == "counts"], options)
        if len(plan.tasks) <= (MAX_INLINE_TASKS if self.step.queue == QUICK_QUEUE else 1):
            with self._track_progress(PLANNED_PROGRESS, COMPUTED_PROGRESS):
                self._publish_result(plan.run())
            return
        scratch = ScratchStore(self._scratch_root / self._attempt_name)
        report_progress("Distributing the tasks")
        scratch.save("finish", plan.finish)
        scratch.save_batches(batches := _partition_tasks(plan.tasks))
        retry_until_available(lambda: self.steps.split_job(self.step.claim, self._attempt_name, len(batches)))
        self._send_notifications(len(batches))

    def run_batch(self) -> None:
        """Run the tasks of one batch, and save their outputs."""
        scratch, index = self._plan_scratch, self.step.batch_index
        scratch.save(f"output-{index}", [task() for task in scratch.load_batch(index)])
        if retry_until_available(lambda: self.steps.complete_batch(self.step.claim)):
            self._send_notifications(1)

    def finish_job(self) -> None:
        """Build the result from the outputs of all batches, loading one batch at a time."""
        report_progress("Gathering the results")
        scratch = self._plan_scratch
        outputs = (scratch.load(f"output-{index}") for index in range(self.step.batch_count))
        self._publish_result(scratch.load("finish")(chain.from_iterable(outputs)))

    def _send_notifications(self, step_count: int) -> None:
        self.state.clear_claim()
        self.store.broker.send_notifications(self.step.queue, step_count)

    def _publish_result(self, result: Result) -> None:
        report_progress("Storing the result")
        draft_directory = self._scratch_root / self._attempt_name
        result_directory = self.store.directory.get_result_path(self.step.job.id)
        StoredResult(draft_directory).save(result)

        @cache  # runs once, even if a database outage makes the transaction retry
        def move_result() -> None:
            remove_path(result_directory)
            move_durably(draft_directory, result_directory)

        headline = result.summary["headline"]
        retry_until_available(lambda: self.steps.complete_job(self.step.claim, headline, move_result))
        self.state.clear_claim()
        remove_path(self._scratch_root)

    def _fail_job(self, message: str) -> None:
        if self.state.is_revoked:
            raise ClaimLostError
        if message == DISK_FULL_MESSAGE:  # the database needs disk space to record the failure
            remove_path(self._scratch_root)
        retry_until_available(lambda: self.steps.fail_job(self.step.claim, message))

    def _track_progress(self, start: float, end: float) -> AbstractContextManager[None]:
        """Map the fractions that a stage reports to the job's progress from `start` to `end`."""
        return track_progress(
            lambda stage, fraction: self.state.record_progress(stage, start + (end - start) * (fraction or 0))
        )

    @property
    def _scratch_root(self) -> Path:
        return self.store.directory.scratch / self.step.job.id

    @property
    def _attempt_name(self) -> str:
        return "step-{}-attempt-{}".format(*self.step.claim)

    @property
    def _plan_scratch(self) -> ScratchStore:
        return ScratchStore(self._scratch_root / str(self.step.plan_name))


def _partition_tasks(tasks: Sequence[Task]) -> list[Sequence[Task]]:
    """Split `tasks` into batches that shrink to one task, so that workers finish at nearly the same time."""
    batches, start = [], 0
    while remaining_count := len(tasks) - start:
        batch_size = max(1, min(remaining_count // BATCH_DIVISOR, MAX_BATCH_SIZE))
        batches.append(tasks[start : (start := start + batch_size)])
    return batches


def _describe_error(error: Exception) -> str:
    """Return the message that the job's owner sees."""
    if isinstance(error, BirdbinError):
        return str(error)
    if is_disk_full(error):
        return DISK_FULL_MESSAGE
    if isinstance(error, MemoryError):
        return "The server has insufficient memory for this job."
    return f"This is a bug in birdbin, not in your data. Please report it: {type(error).__name__}: {error}"
