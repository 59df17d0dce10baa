"""Backs off, and lowers concurrency, while the provider throttles us."""

FIRST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 30
CALM_ATTEMPTS_PER_WORKER = 4


class Throttle:
    def __init__(self, workers: int) -> None:
        self.workers = self._most = workers
        self.resume_at = self._hit_at = float("-inf")
        self._pause = self._calm = 0

    def hit(self, started_at: float, now: float, retry_after: float | None = None) -> None:
        """Halves the workers and doubles the pause, after an attempt was throttled."""
        self._calm = 0
        if retry_after:
            self.resume_at = max(self.resume_at, now + retry_after)
        if started_at < self._hit_at:
            return  # it was under way when we last slowed down, and tells nothing new
        self.workers = max(1, self.workers // 2)
        self._pause = min(2 * self._pause or FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
        self._hit_at, self.resume_at = now, max(self.resume_at, now + self._pause)

    def passed(self) -> None:
        """Adds a worker back after enough attempts in a row went through."""
        self._pause = 0
        self._calm += 1
        if self.workers < self._most and self._calm >= CALM_ATTEMPTS_PER_WORKER * self.workers:
            self.workers, self._calm = self.workers + 1, 0
