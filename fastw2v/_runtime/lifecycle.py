"""gensim's `lifecycle_events` log."""

import time
from typing import Any


class LifecycleEvents:
    """Holds only the events that the user adds."""

    @property
    def lifecycle_events(self) -> list[dict[str, Any]] | None:
        """The recorded events. Setting it to None disables recording."""
        return vars(self).setdefault("lifecycle_events", [])  # type: ignore[no-any-return]

    @lifecycle_events.setter
    def lifecycle_events(self, events: list[dict[str, Any]] | None) -> None:
        vars(self)["lifecycle_events"] = events

    def add_lifecycle_event(self, event_name: str, log_level: int = 20, **event: Any) -> None:
        """Records an event with a timestamp, and logs it unless `log_level` is 0."""
        import logging

        event |= {"event": event_name, "datetime": time.strftime("%Y-%m-%dT%H:%M:%S")}
        if log_level:
            logging.getLogger("fastw2v").log(log_level, "%s: %s", type(self).__name__, event)
        if self.lifecycle_events is not None:
            self.lifecycle_events.append(event)
