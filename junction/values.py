"""Frozen values whose classes are quick to define, for the modules that every command imports."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: T) -> T:
    """Like `dataclass(frozen=True)`, which compiles six methods for each class. This compiles one.

    It is the type checker that refuses a change to a field.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or one is made from the signature, which is slow too.
    declared = fields(dataclass(cls, eq=False, repr=False))
    compared = attrgetter(*(each.name for each in declared if each.compare))
    shown = [each.name for each in declared if each.repr]

    def equals(self: object, other: object) -> bool:
        return type(other) is type(self) and compared(self) == compared(other)

    def spell(self: object) -> str:
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
        return f"{type(self).__qualname__}({values})"

    methods: dict[str, Any] = {"__eq__": equals, "__hash__": lambda self: hash(compared(self)), "__repr__": spell}
    for name, method in methods.items():
        setattr(cls, name, method)
    return cls
