"""Remembers the latest commit of each table that a client wrote, for read-your-writes."""

import threading

_MAX_TOKENS = 1024
_MAX_TOKENS_PER_CALL = 32


class CommitTokens:
    """A token is TABLE:TABLE_ID:COMMIT. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tokens: dict[str, str] = {}  # By table, least recently written first.

    def get_tokens(self, table: str) -> list[str]:
        """Returns the token of `table`. If `table` is empty, returns the most recent tokens."""
        with self._lock:
            if not table:
                return list(self._tokens.values())[-_MAX_TOKENS_PER_CALL:]
            return [self._tokens[table]] if table in self._tokens else []

    def record_token(self, token: str, allow_older: bool) -> None:
        table, table_id, commit = token.split(":")
        with self._lock:
            old_token = self._tokens.pop(table, token)
            _, old_table_id, old_commit = old_token.split(":")
            is_older = old_table_id == table_id and int(commit) < int(old_commit)
            self._tokens[table] = old_token if is_older and not allow_older else token
            if len(self._tokens) > _MAX_TOKENS:
                del self._tokens[next(iter(self._tokens))]
