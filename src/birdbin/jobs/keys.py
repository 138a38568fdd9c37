"""The API keys of each lab (tenant), and the browser sessions opened with them. Only digests are stored."""

import hashlib
import re
import secrets
import unicodedata
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy.exc import IntegrityError

from birdbin.errors import InvalidInputError
from birdbin.jobs.database import Now
from birdbin.jobs.schema import keys, sessions
from birdbin.jobs.submission import validate_name

DEFAULT_LAB = "default"
"""The owner of the first key, and of the jobs submitted without a key."""

SESSION_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class KeyRecord:
    """The metadata of a key, without its secret. Times are Unix times."""

    id: str
    lab: str
    created_at: float
    revoked_at: float | None


@dataclass(frozen=True)
class KeyStore:
    """Operations on the ``keys`` and ``sessions`` tables."""

    engine: sql.Engine

    def add(self, lab: str, key_id: str | None = None) -> str:
        """Create a key for `lab` and return it. It cannot be retrieved later."""
        lab = self._validate_lab(lab)
        key_id = key_id or secrets.token_hex(4)
        key = f"birdbin_{key_id}_{secrets.token_hex(24)}"
        row = {"id": key_id, "lab": lab, "digest": _hash_secret(key), "created_at": Now()}
        with self.engine.begin() as connection:
            connection.execute(sql.insert(keys).values(row))
        return key

    def list_labs(self) -> set[str]:
        """Return `DEFAULT_LAB`, and every lab that has had a key."""
        return {DEFAULT_LAB, *(key.lab for key in self.list_keys())}

    def _validate_lab(self, name: str) -> str:
        """Reject a variant spelling of a lab, whose key would see none of that lab's jobs."""
        lab, labs = validate_name(name), self.list_labs()
        similar_labs = sorted(other for other in labs if _normalize_lab(other) == _normalize_lab(lab))
        if similar_labs and lab not in labs:
            raise InvalidInputError(
                f"The lab {similar_labs[0]!r} exists. Use that spelling, or a name that differs from it "
                "in more than case, spaces, hyphens and underscores."
            )
        return lab

    def add_first_key(self) -> str | None:
        """Create a key for `DEFAULT_LAB` and return it, or return None if any key has ever existed."""
        try:
            return None if self.list_keys() else self.add(DEFAULT_LAB, key_id="first")
        except IntegrityError:  # another server inserted it concurrently
            return None

    def list_keys(self) -> list[KeyRecord]:
        """Return all keys, including revoked ones, oldest first."""
        query = sql.select(*keys.c["id", "lab", "created_at", "revoked_at"]).order_by(keys.c.created_at)
        with self.engine.connect() as connection:
            return [KeyRecord(*row) for row in connection.execute(query)]

    def revoke(self, key_id: str) -> None:
        """Invalidate a key and its sessions. Raise `InvalidInputError` unless it is active."""
        statement = sql.update(keys).filter_by(id=key_id, revoked_at=None).values(revoked_at=Now())
        with self.engine.begin() as connection:
            if not connection.execute(statement).rowcount:
                raise InvalidInputError(f"No active key has the ID {key_id!r}. See `birdbin keys list`.")

    def get_lab_by_key(self, key: str) -> str | None:
        """Return the lab of `key`, or None if it is unknown or revoked."""
        return self._select_active(keys.c.lab, keys.c.digest == _hash_secret(key))

    def get_lab_by_session(self, token: str) -> str | None:
        """Return the lab of a session, or None if `token` is unknown or expired, or its key is revoked."""
        is_valid = (sessions.c.digest == _hash_secret(token)) & (sessions.c.expires_at > Now())
        return self._select_active(keys.c.lab, keys.c.id == sessions.c.key_id, is_valid)

    def is_session_revoked(self, token: str) -> bool:
        """Return whether the key that opened the session `token` has been revoked."""
        query = sql.select(keys.c.revoked_at).join(sessions).where(sessions.c.digest == _hash_secret(token))
        with self.engine.connect() as connection:
            return connection.scalar(query) is not None

    def open_session(self, key: str) -> str | None:
        """Return a cookie token, so that the browser does not store `key`, or None if `key` is invalid."""
        key_id = self._select_active(keys.c.id, keys.c.digest == _hash_secret(key))
        if key_id is None:
            return None
        token = secrets.token_hex(32)
        row = {"digest": _hash_secret(token), "key_id": key_id, "expires_at": Now() + SESSION_SECONDS}
        with self.engine.begin() as connection:
            connection.execute(sql.delete(sessions).where(sessions.c.expires_at < Now()))
            connection.execute(sql.insert(sessions).values(row))
        return token

    def close_session(self, token: str) -> None:
        """Delete the session of `token`, if it exists."""
        with self.engine.begin() as connection:
            connection.execute(sql.delete(sessions).filter_by(digest=_hash_secret(token)))

    def _select_active(self, column: sql.ColumnElement[str], *filters: sql.ColumnElement[bool]) -> str | None:
        with self.engine.connect() as connection:
            return connection.scalar(sql.select(column).where(keys.c.revoked_at.is_(None), *filters))


def _normalize_lab(lab: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", lab).casefold())


def _hash_secret(secret: str) -> str:
    """Return the SHA-256 digest. Secrets have at least 192 random bits, so a slow hash is unnecessary."""
    return hashlib.sha256(secret.strip().encode()).hexdigest()
