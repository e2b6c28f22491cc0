"""`python -m capsched`, and the `capsched` script."""

import sys


def run() -> None:
    try:
        from capsched.cli import main  # noqa: PLC0415 - Ctrl-C may come during the import

        main()
    except KeyboardInterrupt:
        sys.exit(130)  # 128 + SIGINT


if __name__ == "__main__":
    run()
