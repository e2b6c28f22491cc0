"""What callers hold: live views of applications, requests and containers, and events about them."""

from capsched.handles.application import Application, Request
from capsched.handles.container import Container
from capsched.handles.events import Event, Eviction

__all__ = ["Application", "Container", "Event", "Eviction", "Request"]
