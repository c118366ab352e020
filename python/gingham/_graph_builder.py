import copyreg
import operator
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, overload

import numpy as np

from . import _core
from ._tensor import as_array

Size = int | str | tuple[str, int] | None
"""A fixed size, the name of a free one, such a name with an example, or None for a free size without a name."""

# The inputs of an operator that ONNX wants in one type. A Python number among them takes the type of the others.
_SAME_TYPE: dict[str, slice] = {
    **dict.fromkeys(
        "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Clip Concat Conv ConvTranspose Div Einsum Equal Gemm Greater "
        "GreaterOrEqual Less LessOrEqual MatMul Max Mean Min Mod Mul Or Pow PRelu Range Sub Sum Xor".split(),
        slice(None),
    ),
    **dict.fromkeys(["Pad", "ScatterElements", "ScatterND"], slice(0, 3, 2)),
    "Where": slice(1, None),
}
_TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype"}
# NumPy lacks these, so their elements pass through a wider type.
_WIDER = {"bfloat16": "float32", "int4": "int8", "uint4": "uint8"}


def _dtype_name(dtype: Any) -> str:
    return dtype if isinstance(dtype, str) else np.dtype(dtype).name


def _is_untyped(value: Any) -> bool:
    return isinstance(value, int | float | list | tuple) and not isinstance(value, np.generic)


def _tensor(value: Any, dtype: Any = None) -> tuple[np.ndarray, str]:
    """An array that the library can read, and the type to store it in."""
    array = as_array(value)
    if dtype is None:
        dtype = array.dtype
        if _is_untyped(value) and array.dtype.kind == "f":
            dtype = "float32" if array.size else "int64"
    return array, _dtype_name(dtype)


def _sizes(shape: Sequence[Size]) -> list[tuple[int, str, int]]:
    def convert(size: Size) -> tuple[int, str, int]:
        if isinstance(size, tuple):
            return -1, size[0], size[1]
        return (-1, size or "", 0) if size is None or isinstance(size, str) else (operator.index(size), "", 0)

    return [convert(size) for size in shape]


def _binary(kind: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def method(self: "Value", other: Any) -> "Value":
        return self.builder.op(kind, other, self) if reflected else self.builder.op(kind, self, other)

    return method


class Value:
    """A tensor in the graph of a GraphBuilder. Python's operators add the ONNX operations of the same meaning, so
    `/` truncates integers. `==` compares identities; use `op("Equal", a, b)` for elements.
    """

    __array_ufunc__ = None  # Makes `array + value` call __radd__.

    def __init__(self, builder: "GraphBuilder", handle: _core.GraphValue) -> None:
        self.builder = builder
        self._handle = handle

    @property
    def dtype(self) -> str:
        return self._handle.dtype

    @property
    def shape(self) -> tuple[int | str | None, ...]:
        """For each axis a number, the name of a free size, or None if neither is known."""
        sizes = zip(self._handle.shape, self._handle.size_names, strict=True)
        return tuple(size if size >= 0 else name or None for size, name in sizes)

    @property
    def ndim(self) -> int:
        return len(self._handle.shape)

    def __repr__(self) -> str:
        return f"<Value {self.dtype} {self.shape}>"

    def __bool__(self) -> bool:
        raise TypeError("a Value has no elements until the model runs; use the operation If or Where")

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __pow__, __rpow__ = _binary("Pow"), _binary("Pow", True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")

    def __neg__(self) -> "Value":
        return self.builder.op("Neg", self)

    def __abs__(self) -> "Value":
        return self.builder.op("Abs", self)


Outputs = Value | Sequence[Value] | Mapping[str, Value]


class GraphBuilder:
    """Builds a model for a Session from operations that are named and defined as in ONNX, at the version `opset`.

    Each call checks its operands and infers the types and shapes of its results. Arrays are copied when they are given.
    """

    opset = _core.GraphBuilder.opset

    def __init__(self, name: str = "graph") -> None:
        self._builder = _core.GraphBuilder(name)
        self._lock = threading.RLock()

    def _add(self, method: Callable[..., _core.GraphValue], *arguments: Any) -> Value:
        with self._lock:
            return Value(self, method(*arguments))

    def input(self, name: str, dtype: Any, shape: Sequence[Size]) -> Value:
        """Declares the model's next input. Sizes of one name must be equal in a run."""
        return self._add(self._builder.input, name, _dtype_name(dtype), _sizes(shape))

    def constant(self, value: Any, dtype: Any = None) -> Value:
        """Without `dtype`, an array keeps its type, and Python's numbers become int64 or float32."""
        return self._add(self._builder.constant, *_tensor(value, dtype))

    def weight(self, name: str, value: Any, dtype: Any = None) -> Value:
        """A named constant, which a session can be told to treat as a parameter."""
        return self._add(self._builder.weight, name, *_tensor(value, dtype))

    def parameter(self, name: str, value: Any, dtype: Any = None) -> Value:
        """A weight that every session may change between runs, without compiling again."""
        return self._add(self._builder.parameter, name, *_tensor(value, dtype))

    def state(self, name: str, initial: Any, dtype: Any = None) -> Value:
        """What a tensor that lasts between runs holds at the start of a run: `initial` in a session's first."""
        return self._add(self._builder.state, name, *_tensor(initial, dtype))

    def assign(self, state: Value, value: Any) -> None:
        """Makes `value` the state of the next run, even if no output depends on it. The last assignment counts."""
        with self._lock:
            self._builder.assign(self._operand(state), self._operand(value, state.dtype))

    def assume_shape(self, value: Value, shape: Sequence[Size]) -> Value:
        """The same tensor, with sizes that could not be inferred. None leaves a size as it is. Runs do not check it."""
        return self._add(self._builder.assume_shape, self._operand(value), _sizes(shape))

    @contextmanager
    def label(self, name: str) -> Iterator[None]:
        """Names the operations inside the `with` block in errors and reports. Nested labels are joined by "/"."""
        with self._lock:
            outer = self._builder.label
            self._builder.label = f"{outer}/{name}" if outer else name
            try:
                yield
            finally:
                self._builder.label = outer

    @overload
    def op(self, kind: str, /, *inputs: Any, outputs: None = None, **attributes: Any) -> Value: ...
    @overload
    def op(self, kind: str, /, *inputs: Any, outputs: int, **attributes: Any) -> list[Value]: ...
    def op(self, kind: str, /, *inputs: Any, outputs: int | None = None, **attributes: Any) -> Value | list[Value]:
        """Adds an operation. Returns its first output or, with `outputs`, a list of that many.

        An input is a Value, an array, a number, a list of numbers, or None if it is omitted. An attribute that is None
        is omitted. A subgraph is a function, which is called once with the inputs that ONNX gives it.
        """
        if outputs is not None and outputs < 1:
            raise _core.Error(f"{kind} cannot have {outputs} outputs")
        alike = range(len(inputs))[_SAME_TYPE.get(kind, slice(0))]
        typed = (_dtype_name(inputs[i].dtype) for i in alike if isinstance(inputs[i], Value | np.ndarray | np.generic))
        dtype = next(typed, None)
        forms = {key: self._attribute(key, value) for key, value in attributes.items() if value is not None}
        with self._lock:
            operands = [self._operand(value, dtype if i in alike else None) for i, value in enumerate(inputs)]
            results = [Value(self, handle) for handle in self._builder.op(kind, operands, forms, outputs or 0)]
        return results[0] if outputs is None else results

    def build(self, outputs: Outputs) -> _core.Model:
        """The model of these outputs. Without names, they are "output_0", "output_1" and so on."""
        with self._lock:
            return self._builder.build(self._named(outputs))

    def to_onnx(self, outputs: Outputs) -> bytes:
        """The same model as the bytes of an ONNX file. Other runtimes can read it unless it has states."""
        with self._lock:
            return self._builder.to_onnx(self._named(outputs))

    def _named(self, outputs: Outputs) -> list[tuple[str, _core.GraphValue]]:
        if not isinstance(outputs, Mapping):
            listed = [outputs] if isinstance(outputs, Value) else outputs
            outputs = {f"output_{i}": value for i, value in enumerate(listed)}
        return [(name, self._operand(value)) for name, value in outputs.items()]

    def _operand(self, value: Any, dtype: str | None = None) -> _core.GraphValue:
        """`dtype` is for Python's numbers, which have none of their own."""
        if value is None:
            return _core.GraphValue()
        if isinstance(value, Value):
            return value._handle
        if dtype is None or not _is_untyped(value):
            return self.constant(value)._handle
        array = _tensor(value)[0]
        with np.errstate(invalid="ignore"):
            if "float" not in dtype and not np.array_equal(array.astype(_WIDER.get(dtype, dtype)), array):
                raise _core.Error(f"{dtype} cannot hold {value}; cast the other operand first")
        return self.constant(array, dtype)._handle

    def _attribute(self, key: str, value: Any) -> tuple[str, Any]:
        if isinstance(value, np.dtype | type) or (isinstance(value, str) and key in _TYPE_ATTRIBUTES):
            return "dtype", _dtype_name(value)
        if callable(value):
            return "body", lambda handles: self._call_body(value, handles)
        if isinstance(value, np.ndarray) and key == "value":
            return "tensor", _tensor(value)[0]
        array = np.asarray(value)
        form = {"b": "int", "i": "int", "u": "int", "f": "float", "U": "str"}.get(
            array.dtype.kind if array.size else "i"
        )
        if form is None or array.ndim > 1:
            raise TypeError(f"the attribute '{key}' must be a number, a text or a list of those, not {value!r}")
        return form + "s" * array.ndim, (array.astype(np.int64) if form == "int" else array).tolist()

    def _call_body(self, body: Callable[..., Any], handles: list[_core.GraphValue]) -> list[_core.GraphValue]:
        results = body(*(Value(self, handle) for handle in handles))
        return [self._operand(value) for value in (results if isinstance(results, list | tuple) else [results])]


def _load_model(content: bytes) -> _core.Model:
    return _core.load_from_memory(content)


def _reduce_model(model: _core.Model) -> tuple[Callable[[bytes], _core.Model], tuple[bytes]]:
    """Pickles a model as its .gingham file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gingham")
        model.save(path)
        return _load_model, (path.read_bytes(),)


copyreg.pickle(_core.Model, _reduce_model)
