"""Write every generated file. With `--check`, only name those that are out of date."""

import sys
from importlib.util import find_spec, module_from_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]


def generated_files():
    # The package's own `__init__` imports generated files, which may be stale or half merged.
    # So the package is registered without running it.
    sys.modules["takeback"] = module_from_spec(find_spec("takeback"))
    from generate import code, pages

    return {
        "core/takeback/client/methods.py": code.methods(),
        "core/takeback/results.py": code.results(),
        "docs/reference/tools.md": pages.tools_page(),
        "docs/reference/settings.md": pages.settings_page(),
    }


def main(check):
    stale = {
        name: text
        for name, text in generated_files().items()
        if not (ROOT / name).exists() or (ROOT / name).read_text(encoding="utf-8") != text
    }
    if check and stale:
        sys.exit(f"Out of date: {', '.join(stale)}. Run `make generate`.")
    for name, text in stale.items():
        (ROOT / name).write_text(text, encoding="utf-8")
        print("wrote", name)


main(check="--check" in sys.argv)
