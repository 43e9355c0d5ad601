"""Follows the open transactions in one partition of the source.

A consumer of committed records cannot read past the last stable offset, which is where the oldest open transaction
began. What lies between there and the high watermark is not lag, but it may hold any stream's next record.
"""

from collections import deque


class OpenTransactions:
    def __init__(self) -> None:
        # High watermarks not yet reached, and when each was last seen.
        self._unread: deque[tuple[int, float]] = deque()
        self._complete_at = 0.0

    def hidden_since(self, position: int, stable_offset: int, high_watermark: int, as_of: float) -> float | None:
        """Takes the broker's latest answer. Returns the time since which records may be hidden, or None if none are.

        A busy transactional producer always has a transaction open. This time still advances as each one commits.

        >>> partition = OpenTransactions()
        >>> [partition.hidden_since(*answer) for answer in [(5, 5, 5, 1.0), (5, 5, 8, 2.0), (9, 9, 12, 3.0)]]
        [None, 1.0, 2.0]
        """
        is_blocked = stable_offset <= position < high_watermark
        if self._unread and self._unread[-1][0] == high_watermark:
            self._unread.pop()
        if stable_offset <= position or not self._unread:  # A long backlog would otherwise fill the queue.
            self._unread.append((high_watermark, as_of))
        while self._unread and self._unread[0][0] <= position:
            self._complete_at = self._unread.popleft()[1]
        return self._complete_at if is_blocked else None
