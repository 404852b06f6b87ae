"""Reversible escaping of text that a spreadsheet would evaluate as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

from graphrec.io.arrow import match_regex, to_mask

# Text that already starts with an apostrophe gets another, so that removing one is always right.
_FORMULA_PREFIX = r"[\s']*[-=+@]|'*[\t\r]"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def escape_formulas(cells: pa.Array) -> pa.Array:
    is_formula = match_regex(cells, f"^({_FORMULA_PREFIX})")
    if not is_formula.any():
        return cells
    is_formula &= ~match_regex(cells, _NEGATIVE_NUMBER)
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    if not to_mask(pc.starts_with(cells, "'")).any():
        return cells
    is_escaped = match_regex(cells, f"^'({_FORMULA_PREFIX})")
    return pc.if_else(is_escaped, pc.utf8_slice_codeunits(cells, 1), cells)
