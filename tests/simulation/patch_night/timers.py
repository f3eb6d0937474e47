"""The clock of a patch night. It jumps from one due delay to the next, so an hour costs no more than its events."""


class Timers:
    """Models ask in each turn whether a state has lasted long enough. A state that ends sooner is never noticed."""

    def __init__(self, rng, clock):
        self.rng, self.clock = rng, clock
        self.fired = 0
        self._due, self._asked = {}, {}

    def after(self, key, *delays):
        """Whether `key` has been asked for in every turn for one of these numbers of seconds."""
        due = self._due.pop(key, None) or self.clock() + self.rng.choice(delays)
        if due <= self.clock():
            self.fired += 1
            return True
        self._asked[key] = due
        return False

    def end_turn(self):
        """Return the times at which the delays that are still running end."""
        self._due, self._asked = self._asked, {}
        return list(self._due.values())
