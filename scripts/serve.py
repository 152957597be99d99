"""`make serve` and `make stop`."""

import argparse
from pathlib import Path

from scripts.server import destroy, folder_for, folders_of_checkout, relaunch, server_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("--pg-config", type=Path)
    parser.add_argument("--options", default="", help="command-line options for postgres")
    parser.add_argument("--peers", action="store_true", help="offer pgvector instead of pg_braid")
    arguments = parser.parse_args()

    if arguments.action == "stop":
        for folder in folders_of_checkout("serve"):
            destroy(folder)
        return

    folder = folder_for("serve-peers" if arguments.peers else "serve", arguments.pg_config)
    server = server_in(folder, arguments.pg_config, peers=arguments.peers)
    try:
        relaunch(server, arguments.options)
    except RuntimeError as error:
        raise SystemExit(error) from None
    print(f"Log: {server.log}")
    print("`make serve` restarts on a new build and keeps the data; `make stop` deletes it.")
    print(server.dsn())


if __name__ == "__main__":
    main()
