import pytest
from click.testing import CliRunner

from capsched.cli import main


@pytest.fixture
def capsched(write):
    """Run the command in a folder that holds queues.yaml and work.yaml."""
    write(
        "queues.yaml",
        """
        queues:
          prod:
            capacity: 50
            maximum-capacity: 80
            queues:
              etl: {capacity: 50, user-limit-factor: 2}
              web: {capacity: 50}
          dev: {capacity: 50}
        """,
    )
    write(
        "work.yaml",
        """
        nodes: [{name: n, count: 10, resources: {memory: 10Gi, vcores: 10}}]
        applications:
          - {name: big, user: ann, queue: dev, tasks: [{count: 99, resources: {memory: 1Gi}}]}
          - {name: brief, user: bob, queue: etl, tasks: [{resources: {memory: 1Gi}, duration: 1m}]}
          - {name: astray, queue: nowhere, tasks: [{resources: {memory: 1Gi}}]}
        """,
    )
    return lambda *arguments, stdin=None: CliRunner().invoke(
        main, arguments, stdin, catch_exceptions=False
    )
