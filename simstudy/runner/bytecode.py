"""What a function does and names, read from the code that will run.

The source file would be a worse witness: a notebook has none, and a file may have been edited
since it was imported. Comments, docstrings and layout leave no trace here.
"""

import dis
from dataclasses import dataclass
from types import CodeType
from typing import Any


@dataclass(frozen=True)
class Code:
    """A function's instructions, and the globals, attributes, texts and imports among them."""

    instructions: list[str]
    names: list[str]
    attributes: list[str]
    texts: list[str]
    imports: list[str]


def read_code(code: CodeType) -> Code:
    """Read a code object and those nested in it."""
    found = Code([repr(code.co_varnames)], [], list(code.co_names), [], [])
    for step in dis.get_instructions(code):
        operand: Any = step.argval
        if isinstance(operand, CodeType):
            inner = read_code(operand)
            found.names.extend(inner.names)
            found.attributes.extend(inner.attributes)
            found.texts.extend(inner.texts)
            found.imports.extend(inner.imports)
            operand = inner.instructions
        elif isinstance(operand, frozenset):
            operand = sorted(operand, key=repr)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            found.names.append(operand)
        elif step.opname == "IMPORT_NAME" and operand:
            found.imports.append(operand)
        elif step.opname == "LOAD_CONST":
            constants = operand if isinstance(operand, tuple) else (operand,)
            found.texts.extend(text for text in constants if isinstance(text, str))
        if step.opname != "NOP":
            found.instructions.append(f"{step.opname} {operand!r}")
    return found
