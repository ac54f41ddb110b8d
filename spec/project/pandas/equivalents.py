"""Runs the first column of a section of docs/equivalents.md, and prints each row whose values are not its result's.

    python spec/project/pandas/equivalents.py pandas|PyTorch
"""
import importlib
import math
import re
import sys

library = sys.argv[1]
name, module = {"pandas": ("pd", "pandas"), "PyTorch": ("torch", "torch")}[library]
section = open("docs/equivalents.md").read().split(f"\n## {library}\n")[1].split("\n## ")[0]
setup = re.search(r"```python\n(.*?)```", section, re.S)[1]


def flat(value):
    value = value.tolist() if hasattr(value, "tolist") else value
    return [v for item in value for v in flat(item)] if isinstance(value, (list, tuple)) else [value]


def agree(a, b):
    return a == b or not isinstance(a, str) and math.isnan(a) and math.isnan(b)


rows = re.findall(r"^\| `(.*?)`.* \| `(.*?)` \|$", section, re.M)
for call, result in rows:
    variables = {name: importlib.import_module(module)}
    exec(setup, variables)
    got = flat(eval(call, variables))
    shown = eval("[" + re.sub(r"\w+\[.*?\]|[{}]", "", result) + "]", {"nan": math.nan})
    if len(got) != len(shown) or not all(map(agree, got, shown)):
        print(f"{call} gives {got}, not {result}")
print(len(rows), "rows")
