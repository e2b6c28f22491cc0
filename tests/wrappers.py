"""A scheduler behind a wrapper, in which a test plants a fault without knowing the engine."""

from capsched import CapacityScheduler


class Handle:
    """An application, with whatever its wrapper answers as `application_NAME` in place of NAME."""

    def __init__(self, wrapper, real):
        self.wrapper, self.real = wrapper, real

    def __getattr__(self, name):
        answer = getattr(type(self.wrapper), f"application_{name}", None)
        return getattr(self.real, name) if answer is None else answer(self.wrapper, self.real)


class Wrapper:
    """Passes every call on."""

    def __init__(self, config):
        self.real = CapacityScheduler(config)

    def __getattr__(self, name):
        return getattr(self.real, name)

    def submit_application(self, **submission):
        return Handle(self, self.real.submit_application(**submission))

    def finish_application(self, app):
        self.real.finish_application(app.real)

    def retry_application(self, app):
        self.real.retry_application(app.real)

    def schedule_without(self, requests):
        """These are withdrawn until the rest have had their turn, and so keep no room."""
        counts = [(request, request.pending) for request in requests]
        for request, _ in counts:
            request.update(0)
        started = self.real.schedule()
        for request, count in counts:
            request.update(count)
        return started + self.real.schedule()
