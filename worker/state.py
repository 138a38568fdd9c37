"""The shared memory through which a worker process reports its step, and its supervisor revokes it."""

import ctypes

from birdbin.jobs.steps import Claim, ClaimLostError

MAX_STAGE_BYTES = 120


class ProcessState(ctypes.Structure):
    """The state of one worker process. A ``step_id`` of 0 means that it is idle."""

    _fields_ = (
        ("step_id", ctypes.c_int64),
        ("attempt", ctypes.c_int64),
        ("stage_bytes", ctypes.c_char * MAX_STAGE_BYTES),
        ("progress", ctypes.c_double),
        ("is_ready", ctypes.c_bool),
        ("is_stopping", ctypes.c_bool),  # the supervisor writes this field and the next two
        ("revoked_step_id", ctypes.c_int64),
        ("revoked_attempt", ctypes.c_int64),
    )

    @property
    def claim(self) -> Claim | None:
        """The claim of the running step."""
        step_id = self.step_id
        return Claim(step_id, self.attempt) if step_id else None

    @property
    def stage(self) -> str:
        """The stage that the running step last reported."""
        return bytes(self.stage_bytes).decode(errors="ignore")

    @property
    def is_revoked(self) -> bool:
        """Whether the running step must stop."""
        return self.claim == (self.revoked_step_id, self.revoked_attempt)

    def set_claim(self, claim: Claim) -> None:
        """Record the start of a step."""
        self.stage_bytes, self.progress = b"", 0.0
        self.attempt, self.step_id = claim.attempt, claim.step_id

    def clear_claim(self) -> None:
        """Record the end of the running step."""
        self.step_id = 0

    def revoke_claim(self, claim: Claim) -> None:
        """Make the next progress report under `claim` raise `ClaimLostError`."""
        self.revoked_step_id, self.revoked_attempt = claim

    def record_progress(self, stage: str, progress: float) -> None:
        """Store `stage` and `progress`, or raise `ClaimLostError` if the step is revoked."""
        if self.is_revoked:
            raise ClaimLostError
        self.stage_bytes, self.progress = stage.encode()[:MAX_STAGE_BYTES], progress
