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


@given(st.lists(values, max_size=3), keys, st.sampled_from([None, 2]), st.data())
def test_a_list_gains_and_loses_just_one_item(items, value, indent, data):
    text = json.dumps({"a": items}, indent=indent)
    position = data.draw(st.integers(0, len(items)))

    edited = JsonText(text).with_last_item(("a",), value)

    assert edited.without_member(("a", len(items))).text == text
    items = [*items, value]
    assert json.loads(edited.without_member(("a", position)).text) == {"a": items[:position] + items[position + 1 :]}
