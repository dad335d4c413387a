"""`python -m pdedsl`, the same as the `pdedsl` command."""

from pdedsl.cli import main

if __name__ == "__main__":
    main()
