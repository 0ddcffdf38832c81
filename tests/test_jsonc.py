import json

from hypothesis import given
from hypothesis import strategies as st

from junction.jsonc import JsonText

keys = st.text('a"/,}', max_size=2)
values = st.recursive(st.integers() | keys, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)


@given(st.dictionaries(keys, values), keys, values, st.sampled_from([None, 2, "\t"]))
def test_editing_json_changes_just_that_member(data, name, value, indent):
    edited = JsonText(json.dumps(data, indent=indent)).with_member((name,), value)

    assert json.loads(edited.text) == data | {name: value}
    assert json.loads(edited.without_member((name,)).text) == {key: item for key, item in data.items() if key != name}
