"""`python -m odyssey`"""

from odyssey.cli import main

if __name__ == "__main__":
    main()
