"""The entry point of the `rigstate` command."""

import signal
import sys


def main() -> None:
    """Run the command line. For `serve`, SIGHUP is blocked before any slow import, until its handler is installed."""
    if sys.argv[1:2] == ["serve"]:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    from rigstate import cli

    cli.main()


if __name__ == "__main__":
    main()
