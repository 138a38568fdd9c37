"""The entry point of ``python -m birdbin``."""

from birdbin.cli import main

if __name__ == "__main__":
    main()
