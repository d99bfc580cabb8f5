# `make hooks` installs these. They use the tools in .venv, so they agree with `make lint`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter, markdown]
      - id: layers
        name: layers and circles
        entry: .venv/bin/lint-imports
        language: system
        files: ^(crowdgrade/.*\.py|\.importlinter)$
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^crowdgrade/.*\.py$
        pass_filenames: false
