"""Teaches Numba the memory layout that `struct` describes."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models
from numba.core.pythonapi import NativeValue, unbox
from numba.core.typing import templates
from numba.extending import intrinsic, overload, overload_method, register_model, typeof_impl
from numba.np.arrayobj import populate_array

SLOT_BYTES = 8
_SLOT = ir.IntType(8 * SLOT_BYTES)


class StructType(types.Type):
    def __init__(self, owner: Any) -> None:
        self.owner = owner
        super().__init__(f"{owner.__module__}.{owner.__qualname__}")


class StructsType(types.SimpleIterableType):
    def __init__(self, item: StructType) -> None:
        self.item = item
        super().__init__(f"Sequence[{item}]", _StructsIterator(f"Iterator[{item}]", item))


class _StructsIterator(types.SimpleIteratorType):
    pass


class _StructClass(types.Type):
    """The class itself, as it appears in `Tank.at(memory)`."""

    def __init__(self, instance: StructType) -> None:
        self.instance = instance
        super().__init__(f"type[{instance}]")


class StructMeta(type):
    """Marks struct classes, so that Numba can tell them from other global names."""


register_model(_StructClass)(models.OpaqueModel)


register_model(StructType)(models.OpaqueModel)
register_model(StructsType)(models.OpaqueModel)


def _moved(builder: Any, block: Any, offset: Any) -> Any:
    return builder.gep(block, [offset], inbounds=True)


def _fixed(builder: Any, block: Any, index: Any) -> Any:
    """An offset, a length or a count."""
    value = builder.load(_slot(builder, block, index))
    value.set_metadata("range", builder.module.add_metadata([_SLOT(0), _SLOT(2**48)]))
    return value


@register_model(_StructsIterator)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: Any) -> None:
        members = [
            ("block", StructsType(iterator.yield_type)),
            ("taken", types.EphemeralPointer(types.int64)),
        ]
        super().__init__(manager, iterator, members)


@typeof_impl.register(StructMeta)
def _type_of_class(owner: Any, context: Any) -> _StructClass:
    return _StructClass(owner._numba_type_)


@imputils.lower_constant(_StructClass)
def _class_constant(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.get_dummy_value()


@unbox(StructType)
def _unbox(kind: StructType, struct: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(struct, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


@intrinsic
def _open(typing_context: Any, owner: Any, memory: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(memory)(context, builder, arguments[1]).data

    return owner.instance(owner, memory), generate


# Not inline="always": Numba then prunes dead code, and takes stores into fields' arrays for dead.
@overload_method(_StructClass, "at", jit_options={"forceinline": True})  # pyright: ignore
def _at(owner, memory):  # noqa: ANN001, ANN202 (Numba wants the lambda's very signature)
    return lambda owner, memory: _open(owner, memory)  # pyright: ignore[reportCallIssue]


def _slot(builder: Any, block: Any, index: Any, holds: Any = _SLOT) -> Any:
    slots = builder.bitcast(block, holds.as_pointer())
    return builder.gep(slots, [_SLOT(index) if isinstance(index, int) else index], inbounds=True)


@templates.infer_getattr
class _FieldTypes(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        field = struct.owner._fields.get(name)
        return field and field.kind


@imputils.lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, struct: StructType, block: Any, name: str) -> Any:
    field = struct.owner._fields[name]
    if field.is_number:
        return builder.load(_slot(builder, block, field.slot, context.get_data_type(field.kind)))
    contents = _moved(builder, block, _fixed(builder, block, field.slot))
    if not isinstance(field.kind, types.Array):
        return contents
    array = context.make_array(field.kind)(context, builder)
    shape = [_fixed(builder, block, field.slot + 1 + i) for i in range(field.dimensions)]
    strides = [_SLOT(field.kind.dtype.bitwidth // 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(contents, array.data.type)
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@imputils.lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (struct, given), (block, value) = signature.args, arguments
    field = struct.owner._fields[name]
    if field.is_fixed or not field.is_number:
        raise AttributeError(f"{struct}.{name} is fixed: assign to its elements")
    value = context.cast(builder, value, given, field.kind)
    builder.store(value, _slot(builder, block, field.slot, value.type))


@intrinsic
def _item(typing_context: Any, structs: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, position = arguments[0], builder.add(arguments[1], _SLOT(1))
        return _moved(builder, block, _fixed(builder, block, position))

    return structs.item(structs, types.int64), generate


@overload(operator.getitem, jit_options={"forceinline": True})  # pyright: ignore
def _get_item(structs, index):  # noqa: ANN001, ANN202 (Numba wants the lambda's very signature)
    if isinstance(structs, StructsType):
        return lambda structs, index: _item(structs, index)  # pyright: ignore[reportCallIssue]
    return None


@imputils.lower_builtin("getiter", StructsType)
def _iterate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.block = arguments[0]
    iterator.taken = cgutils.alloca_once_value(builder, _SLOT(0))
    return iterator._getvalue()


@imputils.lower_builtin("iternext", _StructsIterator)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], arguments[0])
    position = builder.add(builder.load(iterator.taken), _SLOT(1))
    is_left = builder.icmp_signed("<=", position, _fixed(builder, iterator.block, 0))
    result.set_valid(is_left)
    with builder.if_then(is_left):
        result.yield_(_moved(builder, iterator.block, _fixed(builder, iterator.block, position)))
        builder.store(position, iterator.taken)
