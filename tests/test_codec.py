from hypothesis import given
from hypothesis import strategies as st

from ksweep.executor.runner.values import Table, decode, encode
from ksweep.executor.runner.wire import FrameBuffer, frame, pack, unpack

ATOMS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.integers(-(2**200), 2**200)
    | st.floats(allow_nan=False)
    | st.text(st.characters(exclude_categories=()), max_size=4)
    | st.binary(max_size=4)
    | st.fractions()
    | st.dates()
)
KEYS = st.recursive(ATOMS, lambda inner: st.tuples(inner, inner), max_leaves=3)
VALUES = st.recursive(
    KEYS | st.sets(KEYS, max_size=1) | st.frozensets(KEYS, max_size=1),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner),
    max_leaves=10,
)


def cross(sender, receiver, roots):
    """Plain data needs neither end's help, so there is none."""
    return decode(None, receiver, unpack(pack(encode(None, sender, roots))))


@given(VALUES)
def test_a_value_arrives_with_its_types(value):
    assert repr(cross(Table(), Table(), [value])) == repr([value])


@given(st.lists(VALUES), VALUES)
def test_a_change_to_an_argument_goes_back(argument, added):
    ours, theirs = Table(), Table()
    [copy] = cross(ours, theirs, [argument])
    copy.insert(0, added)
    [returned] = cross(theirs, ours, [copy])
    assert returned is argument
    assert repr(argument) == repr(copy)


@given(st.lists(st.binary(max_size=20)), st.integers(1, 9))
def test_frames_survive_any_chunking(messages, size):
    stream, frames, received = b"".join(map(frame, messages)), FrameBuffer(), []
    for start in range(0, len(stream), size):
        frames.feed(stream[start : start + size])
        received += map(unpack, iter(frames.take, None))
    assert received == messages
