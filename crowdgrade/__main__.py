"""Run the command as ``python -m crowdgrade``."""

from crowdgrade.cli import main

if __name__ == "__main__":
    main(prog_name="crowdgrade")
