"""The deadline and the retry policy of one operation."""

import math
import random
import time

from zipper_client.connection_options import ConnectionOptions
from zipper_client.errors import BusyError, NotOwnerError, UnavailableError, ZipperError

_INITIAL_DELAY_SECONDS = 0.05
_MAX_DELAY_SECONDS = 1.0


class RetryState:
    """`timeout` covers all attempts. `retry_timeout` counts from the first failure."""

    def __init__(self, options: ConnectionOptions) -> None:
        self._retry_timeout = options.retry_timeout
        self._deadline = time.monotonic() + (options.timeout or math.inf)
        self._retry_deadline = self._deadline
        self._delay = _INITIAL_DELAY_SECONDS
        self._may_have_committed = False

    def get_remaining_seconds(self) -> float | None:
        return None if self._deadline == math.inf else max(self._deadline - time.monotonic(), 0)

    def get_delay(
        self, error: ZipperError, is_idempotent: bool = False, can_resend: bool = True
    ) -> float:
        """Returns the seconds to wait before the next attempt. Raises `error` if there is none."""
        error.may_have_committed |= self._may_have_committed
        self._may_have_committed = error.may_have_committed
        now = time.monotonic()
        self._retry_deadline = min(self._retry_deadline, now + self._retry_timeout)
        delay = self._delay * random.uniform(0.5, 1)
        self._delay = min(2 * self._delay, _MAX_DELAY_SECONDS)
        is_transient = isinstance(error, UnavailableError | NotOwnerError | BusyError)
        is_safe = can_resend and (is_idempotent or not error.may_have_committed)
        if is_transient and is_safe and now + delay < self._retry_deadline:
            return delay
        raise error
