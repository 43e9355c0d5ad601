"""One camera's runs: an object is found when it moves, and followed until it is lost or put down."""

from dataclasses import dataclass, field
from math import dist
from typing import Annotated, NamedTuple

from kinestream.stages.tracker.finding import Sighting, discover
from kinestream.stages.tracker.following import follow
from kinestream.stages.tracker.holds import Hold, Point
from kinestream.stages.tracker.views import View
from kinestream.vision.palettes import difference
from kinestream.vision.unstored import UNSTORED
from kinestream.vision.video import LONGEST_STEP_S
from kinestream_schemas.limits import MAX_TIME_S

RECENT_S, MOST_RECENT = 1.0, 32  # the frames that are kept, through which a new object is followed back
SEARCH_S = 0.09  # between searches
LEASH = 1.5  # the published position trails by this much, so that a hand's tremor draws nothing
PAUSE_S, REST_S = 0.5, 3.0  # of lying still: after the first another object may take over, after the second it ends
GRACE_S, SAME_COLORS = 0.4, 0.6  # an object that is found again so soon, and so like itself, carries on its run


class Stretch(NamedTuple):
    """More of a run's path."""

    fixes: list[Sighting]
    ends: bool = False


@dataclass(slots=True)
class Pursuit:
    recent: list[tuple[float, int]] = field(default_factory=list)  # the time and ticket of each kept frame
    views: Annotated[list[View], *UNSTORED] = field(default_factory=list)
    hold: Hold | None = None  # None between runs
    lost: bool = False
    position: Point = (0.0, 0.0)  # as last published,
    published_t: float = -MAX_TIME_S  # and when
    moved_t: float = -MAX_TIME_S
    searched_t: float = -MAX_TIME_S

    def look(self, t: float, view: View, ticket: int) -> list[Stretch]:
        """Times must rise."""
        stretches = []
        if self.views and (view.shape != self.views[-1].shape or t - self.recent[-1][0] > LONGEST_STEP_S):
            stretches += self.stop()
            self.recent, self.views = [], []
        if self.hold and not self.lost:
            hold = follow(self.hold, self.views[-1], view, t - self.recent[-1][0]) if self.views else None
            self.hold, self.lost = hold or self.hold, hold is None
            stretches += self._publish([(t, hold.center)] if hold else [])
        self._keep(t, view, ticket)
        idle = self.hold is None or self.lost or t - self.moved_t > PAUSE_S
        if idle and t - self.searched_t >= SEARCH_S:
            self.searched_t = t
            stretches += self._search()
        if t - self.moved_t > REST_S or (self.lost and t - self.published_t > GRACE_S):
            stretches += self.stop()
        return stretches

    def stop(self) -> list[Stretch]:
        """Ends the run, if there is one."""
        running, self.hold, self.lost = self.hold is not None, None, False
        return [Stretch([], ends=True)] if running else []

    def _keep(self, t: float, view: View, ticket: int) -> None:
        self.recent.append((t, ticket))
        self.views.append(view)
        while len(self.recent) > MOST_RECENT or (len(self.recent) > 3 and t - self.recent[1][0] >= RECENT_S):
            del self.recent[0], self.views[0]

    def _search(self) -> list[Stretch]:
        if not (found := discover([t for t, _ in self.recent], self.views, None if self.lost else self.hold)):
            return []
        hold, path = found
        resumes = self.hold and self.lost and difference(self.hold.palette(), hold.palette()) < SAME_COLORS
        since = self.published_t if resumes else self.moved_t  # no movement is published twice
        if not (path := [(t, center) for t, center in path if t > since]):
            return []
        ending = []
        if not resumes:
            ending = self.stop()
            self.moved_t, self.position = path[0]
        self.hold, self.lost = hold, False
        return ending + self._publish(path)

    def _publish(self, path: list[Sighting]) -> list[Stretch]:
        fixes = []
        for t, center in path:
            if (away := dist(center, self.position)) > LEASH:
                (x, y), (old_x, old_y), slack = center, self.position, LEASH / away
                self.position, self.moved_t = (x + (old_x - x) * slack, y + (old_y - y) * slack), t
            fixes.append((t, self.position))
            self.published_t = t
        return [Stretch(fixes)] if fixes else []
