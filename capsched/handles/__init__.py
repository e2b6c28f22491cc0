"""What callers hold: live views of applications, requests and containers, and events about them."""

from capsched.handles.application import Application, Container, Request
from capsched.handles.events import Event, Eviction

__all__ = ["Application", "Container", "Event", "Eviction", "Request"]
