from dataclasses import dataclass, field, replace

import pytest

from junction.values import frozen


@pytest.mark.parametrize("decorator", [frozen, dataclass(frozen=True)])
def test_a_value_is_compared_hashed_and_spelt_like_a_frozen_dataclass(decorator):
    @decorator
    class Value:
        text: str
        hidden: int = field(default=0, repr=False)
        aside: int = field(default=0, compare=False)

    @decorator
    class Other:
        text: str
        hidden: int = 0

    value = Value("a")

    assert {value, Value("a"), replace(value, aside=1)} == {value}
    assert value not in (Value("b"), replace(value, hidden=1), Other("a"), ("a", 0))
    assert repr(value) == f"{Value.__qualname__}(text='a', aside=0)"
