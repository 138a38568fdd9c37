"""The memory limit of a process that reads users' files."""

import resource


def limit_memory(max_bytes: int) -> None:
    """Make allocations beyond `max_bytes` fail, without a core dump, which would hold users' counts.

    ``RLIMIT_AS`` would also count mapped files, and the address space that allocators only reserve.
    """
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    hard_limit = resource.getrlimit(resource.RLIMIT_DATA)[1]
    soft_limit = max_bytes if hard_limit == resource.RLIM_INFINITY else min(max_bytes, hard_limit)
    resource.setrlimit(resource.RLIMIT_DATA, (soft_limit, hard_limit))
