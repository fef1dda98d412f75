"""Series, data frames and arrays as plain inputs and labels, for the estimators and the client.

Data frames are read through Narwhals, so those of pandas, Polars and Arrow all serve.

`X` is a list or Series with a text or a dict for each row, a data frame, or a NumPy or SciPy
matrix. In a data frame, strings are text fields, numbers are features, and a missing cell is left
out. A missing cell of a Series is an empty text. Column j of a matrix is the feature named j.

`Y` has a collection of labels for each row, or a string or an integer, which is read as a cell of a
table. A row with `None`, NaN or `NA` is not labelled yet, and is left out with a warning. `Y` may
also be a matrix of 0 and 1, whose column j is the label j, or a data frame of 0 and 1, whose
columns name the labels. Nested lists of 0 and 1 are refused, because they are ambiguous.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from oplt.data.example import as_labels, check_weight
from oplt.errors import InputError
from oplt.formats.cells import IndicatorError, LabelCells, are_indicators, as_indicator, is_missing


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and hasattr(data, "shape")


def frame_rows(frame: Any) -> tuple[list[Any], Iterator[tuple[Any, ...]]]:
    """A data frame's column names, and its rows."""
    import narwhals

    if type(frame).__name__ == "RecordBatch":  # Narwhals takes only Arrow's tables.
        import pyarrow

        frame = pyarrow.Table.from_batches([frame])
    try:
        table = narwhals.from_native(frame, eager_only=True)
    except narwhals.exceptions.DuplicateError:
        raise InputError("", "the data frame has two columns of one name; rename one") from None
    return table.columns, table.iter_rows()


def input_rows(X: Any) -> Any:
    """Inputs as a list, without their missing cells. Numeric matrices and lists stay as they are.

    >>> import pandas as pd
    >>> input_rows(pd.DataFrame({"title": ["Rye", None], "price": [None, 3.5]}))
    [{'title': 'Rye'}, {'price': 3.5}]
    >>> input_rows(pd.Series(["Rye", None]))
    ['Rye', '']
    """
    if is_frame(X):
        if len(X.columns) and hasattr(X, "sparse"):
            return matrix_rows(X.sparse.to_coo(), list(X.columns))
        names, rows = frame_rows(X)
    elif _is_column(X):
        return ["" if type(x) is not str and is_missing(x) else x for x in _as_list(X)]
    elif getattr(X, "ndim", 0) == 2 and X.dtype.kind in "OUT":
        names, rows = list(range(X.shape[1])), X.tolist()
    else:
        return X
    return [
        {name: cell for name, cell in zip(names, row, strict=True) if not is_missing(cell)}
        for row in rows
    ]


def matrix_rows(matrix: Any, names: list[Any] | None = None) -> list[dict[Any, float]]:
    """The entries of each row that are not 0, by the name or else the number of their column."""
    from scipy import sparse

    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    columns, values, bounds = rows.indices.tolist(), rows.data.tolist(), rows.indptr.tolist()
    keys = columns if names is None else [names[column] for column in columns]
    parts = map(slice, bounds, bounds[1:])
    return [dict(zip(keys[part], values[part], strict=True)) for part in parts]


def indicator_rows(matrix: Any, field: str) -> list[list[Any]]:
    """The columns that each row has. An entry above 1 counts, as a repeated label is summed."""
    rows = matrix_rows(matrix)
    for index, row in enumerate(rows):
        for column, value in row.items():
            if not value >= 1:
                raise InputError(f"{field}[{index}, {column}]", f"must be 0 or 1, not {value:g}")
    return [list(row) for row in rows]


def label_rows(Y: Any, count: int, field: str = "Y") -> list[Any]:
    """The labels of each of `count` rows, with None for one that is not labelled yet.

    >>> import numpy as np
    >>> label_rows(["bread", None, "['cake', 'icing']", 7], 4)
    [['bread'], None, ['cake', 'icing'], [7]]
    >>> label_rows(np.array([[1, 0, 1], [0, 0, 0]]), 2)
    [[0, 2], []]
    """
    if is_frame(Y):
        rows = _frame_labels(Y, field)
    elif hasattr(Y, "tocsr"):
        rows = indicator_rows(Y, field)
    elif isinstance(Y, set | frozenset | Mapping):
        raise InputError(field, "must be a list, with the labels of each example in turn")
    elif getattr(Y, "ndim", 0) == 2:
        if Y.dtype.kind in "biuf" and ((Y == 0) | (Y == 1)).all():
            rows = indicator_rows(Y, field)
        elif Y.shape[1] == 1:
            rows = _column_labels(Y[:, 0].tolist(), field)
        else:
            raise InputError(field, "must be lists of labels, or a matrix of 0 and 1")
    else:
        rows = _column_labels(_as_list(Y) if _is_column(Y) else list(as_labels(field, Y)), field)
    if len(rows) != count:
        raise InputError(field, f"has {len(rows)} examples, but X has {count}")
    return rows


def weight_rows(weights: Any, count: int, field: str = "weights") -> list[float]:
    """The weight of each of `count` examples, from a list, an array or a Series. None gives 1s.

    >>> weight_rows([2, 0.5], 2)
    [2.0, 0.5]
    """
    if weights is None:
        return [1.0] * count
    if isinstance(weights, str | bytes | Mapping | set) or not isinstance(weights, Iterable):
        raise InputError(field, "must be a list with a number for each example")
    rows = weights.tolist() if hasattr(weights, "tolist") else list(weights)
    if len(rows) != count:
        raise InputError(field, f"has {len(rows):,} numbers for {count:,} examples")
    return [check_weight(f"{field}[{index}]", weight) for index, weight in enumerate(rows)]


def labelled_only(inputs: Any, labels: list[Any]) -> tuple[Any, list[Any]]:
    """A list or a CSR matrix of inputs, and their labels, without the rows that have None."""
    kept = [index for index, row in enumerate(labels) if row is not None]
    if len(kept) == len(labels):
        return inputs, labels
    counts = f"{len(labels) - len(kept):,} of {len(labels):,} rows"
    _warn(f"left out {counts}, which are not labelled; where no label applies, give []")
    chosen = [inputs[index] for index in kept] if isinstance(inputs, list) else inputs[kept]
    return chosen, [labels[index] for index in kept]


def _frame_labels(frame: Any, field: str) -> list[Any]:
    """One column of labels, or a column of 0 and 1 for each label."""
    names, cells = frame_rows(frame)
    rows, labels = list(cells), []
    if len(names) == 1 and not all(is_missing(row[0]) or _is_flag(row[0]) for row in rows):
        return _column_labels([row[0] for row in rows], field)
    for index, row in enumerate(rows):
        try:
            flags = [as_indicator(cell) for cell in row]
        except InputError as error:
            raise error.within(f"{field}[{index}]") from None
        applying = [name for name, flag in zip(names, flags, strict=True) if flag]
        labels.append(None if {*flags} == {None} else applying)
    return labels


def _is_flag(cell: Any) -> bool:
    return getattr(cell, "ndim", 0) == 0 and cell in (0, 1)


def _column_labels(cells: list[Any], field: str) -> list[Any]:
    plain = set(map(type, cells)) <= {list, tuple, set}
    column = LabelCells(_warn)
    try:
        if plain:
            if are_indicators(cells):
                raise IndicatorError
            return cells
        column.look_at(cells[:100])
        return [_cell_labels(column, cell, f"{field}[{at}]") for at, cell in enumerate(cells)]
    except IndicatorError:
        advice = "give them as a NumPy array, or as a data frame with the labels for its columns"
        raise InputError(field, f"holds lists of 0/1 indicators, not labels; {advice}") from None


def _cell_labels(column: LabelCells, cell: Any, field: str) -> Any:
    """Integers stay integers, as an estimator returns a label in the form that it was given."""
    if getattr(cell, "ndim", None) in (0, 1):
        cell = cell.tolist()
    if type(cell) is int:
        return [cell]
    if isinstance(cell, float) and cell.is_integer():
        return [int(cell)]
    if isinstance(cell, Mapping) or (hasattr(cell, "__iter__") and not isinstance(cell, str)):
        return as_labels(field, cell)
    try:
        return column.read(cell)
    except IndicatorError:
        raise
    except InputError as error:
        raise InputError(field, error.rule) from None


def _is_column(data: object) -> bool:
    return hasattr(data, "to_pylist") or len(getattr(data, "shape", ())) == 1


def _as_list(column: Any) -> list[Any]:
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    raise InputError("", "a sparse array must have two dimensions")


def _warn(remark: str) -> None:
    warnings.warn(remark, stacklevel=2)
