from ell0lra.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
