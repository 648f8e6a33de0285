"""Refuses the kernels that mpy-cross would compile wrongly."""

import ast

from swinggate_common.errors import UserError
from swinggate_host.release.source import is_kernel

# Xtensa has eight bits for a constant index. For a wider one, mpy-cross 1.29 loads it into the register that is to
# take the result, and that may still hold the pointer.
XTENSA_INDEXES = range(256)
_ARITHMETIC = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)


def refuse_miscompiled(module: str, source: str, architecture: str) -> None:
    """`source` has its constants written in."""
    if not architecture.startswith("xtensa"):
        return
    for kernel in filter(is_kernel, ast.walk(ast.parse(source))):
        for node in ast.walk(kernel):
            if isinstance(node, ast.Subscript) and all(isinstance(each, _ARITHMETIC) for each in ast.walk(node.slice)):
                index = eval(ast.unparse(node.slice), {})
                if isinstance(index, int) and index not in XTENSA_INDEXES:
                    raise UserError(
                        f"{module}, line {node.lineno}: mpy-cross miscompiles {ast.unparse(node.value)}[{index}] for"
                        " Xtensa, as it does any constant index outside 0 to 255. Put the index in a variable."
                    )
