"""What an agent has been told of its children and its jobs, by its journal."""

from collections import Counter

from depute.core import events


class Dealings:
    def __init__(self) -> None:
        self.heard: Counter[str] = Counter()
        """How many reports of each child it has had."""
        self.just_heard: set[str] = set()
        """The children whose reports it has yet to act on."""
        self.mentioned: tuple[str, ...] = ()
        """The agents that the user's latest such message asked for."""
        self.request = ""
        """That message."""
        self.requests = 0
        self._has_ended = False
        self.heard_since_request: set[str] = set()
        self.known_agents: set[str] = set()
        self.jobs: list[str] = []
        self.running_jobs: dict[str, str] = {}
        """The command of each."""
        self.ended_jobs: list[events.JobEnded] = []
        """Those that it has not been told of."""

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self.known_agents = set(event.agents)
            case events.Replied() | events.Closing():
                self.just_heard.clear()
            case events.Ended():
                self._has_ended = True
            case events.Received() if self._has_ended:  # A new request takes the old one's place.
                self.mentioned, self._has_ended = (), False
            case events.JobStarted(job_id, command):
                self.jobs.append(job_id)
                self.running_jobs[job_id] = command
            case events.JobEnded(job_id):
                del self.running_jobs[job_id]
                self.ended_jobs.append(event)
            case events.Prompted(about="job"):
                del self.ended_jobs[0]
            case events.Prompted(text, effects=effects) if effects.mentioned:
                self.mentioned, self.request = effects.mentioned, text
                self.requests += 1
                self.heard_since_request = set()
            case events.Prompted(effects=effects) | events.ToolFinished(effects=effects):
                self.heard.update(effects.reports)
                self.just_heard.update(effects.reports)
                self.heard_since_request.update(effects.reports)
                self.known_agents.update(effects.introduced)
