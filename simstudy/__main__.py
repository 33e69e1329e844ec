"""``python -m simstudy``."""

from simstudy.cli.main import main

if __name__ == "__main__":
    main()
